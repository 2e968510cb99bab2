"""Sessions without a server: their rules need no socket."""

import json

from followspot_protocol import CreateSession, parse_command
from followspot_service import ServerSettings
from followspot_service.metrics import Metrics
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
    chosen = ServerSettings(weights=None, **settings)
    return Surroundings(chosen, Metrics(), False, lambda: chosen.history_bytes)


def new_session(around=None, **fields):
    request = CreateSession(**{"box": BOX, "tracker": TRACKER} | fields)
    return finish(open_session(request, around or surroundings()))


def take(session, message, **options):
    return json.loads(finish(session.take_frame(message, 0.0, **options)).text)


def change(session, **command):
    return finish(apply_change(session, parse_command(json.dumps(command))))[0]
