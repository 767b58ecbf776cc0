"""Runs the Python blocks of docs/python.md in order. A print's comment is what it must show."""

import re

from harness import ROOT


def test_the_examples_print_what_they_say(daemon, shared_pool, monkeypatch, capsys):
    monkeypatch.setenv("GPUQ_HOME", str(daemon.home))
    page = (ROOT / "docs" / "python.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    names = {}
    try:
        exec(code, names)
    finally:
        names["pool"].close()
    promised = re.findall(r"^print\(.*\) +# (.*)", code, re.MULTILINE)
    assert promised and capsys.readouterr().out.splitlines() == promised
