"""Rewritten code does what the original does: whole modules of the standard library run in it."""

import importlib.util
import types
from pathlib import Path

import pytest

from gpuq._tracing import rewriting


class Counting:
    def __init__(self, act):
        self.act, self.count = act, 0

    def __getitem__(self, key):
        self.count += 1
        return self.act(key)


def uses_contexts(module):
    log = []

    @module.contextmanager
    def noting(name):
        try:
            yield log.append(name)
        except KeyError as error:
            log.append(repr(error))

    with module.ExitStack() as stack:
        stack.enter_context(noting("a"))
        stack.enter_context(module.suppress(ValueError))
        raise KeyError(1)
    return log


TEXT = Path(__file__).read_text()
USES = {
    "contextlib": uses_contexts,
    "difflib": lambda module: list(module.ndiff(TEXT.split()[:60], TEXT.title().split()[9:70])),
    "_pydecimal": lambda module: str((module.Decimal("2.5").ln() ** module.Decimal(".3")).exp()),
    "statistics": lambda module: (module.stdev([1, 2.5, 7]), module.quantiles(range(20))),
    "pprint": lambda module: module.pformat({i: [TEXT[:i], {i}] for i in range(40)}, width=30),
}


@pytest.mark.parametrize("name", USES)
def test_a_rewritten_module_gives_the_same_results(name):
    calls, subscripts = Counting(lambda function: function), Counting(lambda p: p[0][p[1]])
    origin = Path(importlib.util.find_spec("difflib").origin).with_name(f"{name}.py")
    code = compile(origin.read_text(), str(origin), "exec")
    copy = rewriting.rewrite(code, rewriting.Hooks(calls, calls, subscripts)).code
    results = []
    for each in (code, copy):
        module = types.ModuleType(name)
        exec(each, vars(module))
        results.append(USES[name](module))
    assert results[0] == results[1]
    assert calls.count > 20 and (subscripts.count or name == "contextlib")
