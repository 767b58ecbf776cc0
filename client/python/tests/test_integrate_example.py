import re
import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "fit_supernovae.py"


def test_the_fit_finds_what_was_simulated_and_draws_it(pool, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    runpy.run_path(EXAMPLE)["main"](tmp_path / "fit.png")
    found = re.findall(r"(\w+) = (\S+) \+- (\S+)", capsys.readouterr().out)
    assert [name for name, _, _ in found] == ["matter", "w"]
    for (_, value, sigma), truth in zip(found, (0.3, -1), strict=True):
        assert abs(float(value) - truth) < 3 * float(sigma) < 0.5
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
