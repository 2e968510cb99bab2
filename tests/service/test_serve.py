"""`followspot serve`, as a process."""

import json
import mimetypes
import os
import signal
import socket as sockets
import subprocess
import sys
from types import SimpleNamespace

import pytest

from followspot_cli.main import run
from followspot_service import ServerSettings
from tests.service.wire import FRAMES, TRACKER, Remote, http, raw

SERVE = [sys.executable, "-m", "followspot_cli", "serve", "--port=0"]


def test_it_serves_until_sigterm_and_then_asks_for_a_reconnect():
    variables = {"FOLLOWSPOT_PRELOAD": TRACKER, "FOLLOWSPOT_MAX_TARGETS": "5"}
    variables |= {"FOLLOWSPOT_MAX_PIXELS": "1", "FOLLOWSPOT_WEIGHTS": ""}
    command = [*SERVE, "--max-pixels=99999"]
    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE) as process:
        try:
            events = map(json.loads, process.stderr)
            server = SimpleNamespace(**next(line for line in events if line["event"] == "ready"))
            assert http.get(f"{server.url}/readyz").status_code == 200
            remote = Remote.create(server)
            limits = remote.state()["limits"]
            assert (limits["max_targets"], limits["max_pixels"]) == (5, 99999)
            with remote.stream() as socket:
                assert socket.ask(raw(FRAMES[0]))["type"] == "result"
                process.send_signal(signal.SIGTERM)
                assert socket.close_code() == 1012
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--host 0.0.0.0", "--allow-anonymous"),
        ("--store postgres://x", "redis://HOST:PORT"),
        ("--store redis://127.0.0.1:port", "store"),
        ("--port {port}", "another --port"),
    ],
)
def test_mistakes_get_one_line(server, capsys, options, advice):
    assert run(["serve", *options.format(port=server.port).split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert advice in line


def test_the_address_that_kubernetes_gives_a_service_is_not_taken_for_a_port(monkeypatch):
    monkeypatch.setenv("FOLLOWSPOT_PORT", "tcp://10.0.0.1:80")
    assert ServerSettings().port == 8000


def test_replies_are_not_delayed_without_uvloop(start_server, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvloop", None)
    server = start_server()
    http.get(f"{server.url}/healthz")
    (connection,) = server.http.server_state.connections
    assert type(connection.transport).__module__.startswith("asyncio")
    accepted = connection.transport.get_extra_info("socket")
    assert accepted.getsockopt(sockets.IPPROTO_TCP, sockets.TCP_NODELAY)


def test_media_types_do_not_depend_on_the_system(start_server):
    for extension in (".js", ".css", ".html", ".svg"):
        mimetypes.add_type("text/plain", extension)
    server = start_server()
    for path, media_type in {
        "": "text/html",
        "static/app.js": "text/javascript",
        "static/style.css": "text/css",
        "static/icon.svg": "image/svg+xml",
        "static/docs/swagger-ui-bundle.js": "text/javascript",
    }.items():
        assert http.get(f"{server.url}/{path}").headers["Content-Type"].startswith(media_type)


def test_a_budget_that_the_workers_alone_would_pass_stops_the_start(monkeypatch, capsys):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setenv("FOLLOWSPOT_PRELOAD", TRACKER)
    assert run(["serve", "--port=0", "--log-level=warning", "--max-memory-bytes=9000000"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs at least" in line and "9,000,000" in line


def test_counting_cores_loads_no_web_framework():
    code = "import sys, followspot_service.workers; sys.exit('fastapi' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_missing_weights_stop_the_start(tmp_path):
    command = [*SERVE, "--log-level=error", f"--weights={tmp_path}"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert ended.returncode == 1 and str(tmp_path) in ended.stderr
