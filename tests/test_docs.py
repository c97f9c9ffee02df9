import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from scripts import write_dictionary
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENCODER_PAGE = pytest.param(
    "ct-encoder.md", marks=[pytest.mark.learn, pytest.mark.skipif(not find_spec("monai"), reason="needs `learn`")]
)


@pytest.mark.skipif(sys.platform == "win32", reason="the shell blocks need sh")
@pytest.mark.parametrize("page", ["walkthroughs.md", "fitting.md", "outcomes.md", "ct.md", ENCODER_PAGE])
def test_the_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "sample_records").symlink_to(ROOT / "sample_records")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
        else:
            code = re.sub(r"--epochs \d+", "--epochs 1", code.replace("--patients 400", "--patients 60"))  # for speed
            done = subprocess.run(["sh", "-e", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


def test_the_dictionary_is_current():
    assert write_dictionary.PAGE.read_text(encoding="utf-8") == write_dictionary.dictionary()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
