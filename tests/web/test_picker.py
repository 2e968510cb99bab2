"""The commands that open the page for their boxes."""

import pytest

from followspot_cli.main import run
from tests.programs import free_port
from tests.web.camera import Clip


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["track", "--tracker=fuzed"], "unknown tracker 'fuzed'"),
        (["stream", "--tracker=fuzed", "--url={server}"], "unknown tracker 'fuzed'"),
        (["stream", "--url={nowhere}"], "cannot reach"),
    ],
)
def test_a_mistake_is_reported_before_any_drawing(arguments, cause, server, tmp_path, capfd):
    addresses = {"server": server.url, "nowhere": f"http://127.0.0.1:{free_port()}"}
    video = Clip(count=2).save(tmp_path / "a.mp4")
    assert run([*(argument.format(**addresses) for argument in arguments), str(video)]) != 0
    messages = capfd.readouterr().err
    assert cause in messages and "Draw the boxes" not in messages
