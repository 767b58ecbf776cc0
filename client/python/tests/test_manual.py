"""Runs each page's Python blocks in order. A print's comment is what it must show."""

import re

import pytest

import gpuq
from harness import ROOT

BLOCK = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/python*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_print_what_they_say(page, daemon, pool, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("GPUQ_HOME", str(daemon.home))
    monkeypatch.chdir(tmp_path)
    code = "".join(BLOCK.findall(page.read_text()))
    names = {}
    try:
        exec(compile(code, page.name, "exec"), names)
    finally:
        for made in names.values():
            if isinstance(made, gpuq.Pool) and made is not pool:
                made.close()
    promised = re.findall(r"^print\(.*?\) +# (.*)", code, re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == promised
