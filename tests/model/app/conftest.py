import sys
from dataclasses import dataclass

import pytest

from heartage_model.app import cli
from tests.helpers import write_wfdb


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def heartage(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["heartage", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def folder(tmp_path, short):
    """Three good records; the first is of a woman of 50."""
    mv = short.recording.to_millivolts()
    for name, gain, comments in (("00123", 1, ["# age: 50", "# sex: F"]), ("b", 0.8, []), ("visit/c", 1.2, [])):
        write_wfdb(tmp_path / "in" / name, gain * mv, comments=comments)
    return tmp_path / "in"
