import json
from typing import NamedTuple

import pytest

from followspot_cli.main import run


class Ended(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def evaluate(capsys, monkeypatch):
    """Runs `followspot eval` in this process."""
    monkeypatch.delenv("FOLLOWSPOT_WEIGHTS", raising=False)

    def call(*arguments):
        code = run(["eval", "--jobs", "1", *map(str, arguments)])
        return Ended(code, *capsys.readouterr())

    return call
