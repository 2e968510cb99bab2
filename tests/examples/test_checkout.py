"""What a user's clone holds."""

import shutil
import subprocess
from pathlib import Path

from tests.programs import find_program

ROOT = Path(__file__).parents[2]
KEPT_AS_THEY_ARE = ("docker/entrypoint.sh", "docker/valkey.conf", "docker/haproxy.cfg", ".ci/run")


def test_scripts_keep_their_line_ends_where_git_would_write_crlf(tmp_path):
    for name in (".gitattributes", *KEPT_AS_THEY_ARE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    git = [find_program("git"), "-c", "core.autocrlf=true"]
    for command in ("init --quiet", "add .", "checkout-index --all --prefix=clone/"):
        subprocess.run([*git, *command.split()], cwd=tmp_path, check=True)
    for name in KEPT_AS_THEY_ARE:
        assert b"\r" not in (tmp_path / "clone" / name).read_bytes()
