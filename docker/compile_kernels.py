"""Run while the image is built: starting a server once compiles all that a start needs."""

from followspot_service import ServerSettings, running_server

with running_server(ServerSettings(port=0)):
    pass
