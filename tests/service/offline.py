"""Sessions without a server: their rules need no socket."""

import json

from followspot_protocol import CreateSession, parse_command
from followspot_service import ServerSettings
from followspot_service.sessions import archive
from followspot_service.sessions.changes import apply_change, open_session
from followspot_service.sessions.session import Surroundings
from tests.service.wire import BOX, TRACKER


def finish(steps):
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def surroundings(**settings):
    return Surroundings(None, ServerSettings(**settings).limits)


def new_session(around=None, history_bytes=2**27, **fields):
    request = CreateSession(**{"box": BOX, "tracker": TRACKER} | fields)
    return finish(open_session(request, None, history_bytes, around or surroundings()))


def export(session):
    return bytes(finish(archive.export(session)))


def saved(session):
    return finish(archive.save(session, {}))[0]


def take(session, message, **options):
    return json.loads(finish(session.take_frame(message, 0.0, **options)).text)


def change(session, **command):
    return finish(apply_change(session, parse_command(json.dumps(command))))[0]
