import shlex
from typing import NamedTuple

import pytest

from qevo.cli import run


class Ending(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, inside `tmp_path`, with errors as a user gets them."""
    monkeypatch.chdir(tmp_path)

    def ending(line):
        status, (out, err) = run(shlex.split(line)), capfd.readouterr()
        return Ending(status, out, err)

    return ending
