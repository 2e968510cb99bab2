import pytest

from followspot_cli.main import run
from tests.client.media import write_video
from tests.scenes import moving_target


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("media") / "scene.mp4", moving_target(20)[0])


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "FOLLOWSPOT_WEIGHTS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, and gives its exit code, output and messages."""
    return lambda *arguments: (run([*map(str, arguments)]), *capfd.readouterr())


@pytest.fixture(params=["track", "stream"])
def command(request):
    """Both commands, up to their source."""
    if request.param == "track":
        return ["track"]
    return ["stream", "--url", request.getfixturevalue("server").url]
