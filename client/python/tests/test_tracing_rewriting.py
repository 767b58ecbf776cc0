"""Rewritten code does what the original does: whole modules of the standard library run in it."""

import importlib.util
import types
from pathlib import Path

import pytest

from gpuq._tracing import assembler, rewriting


class Counting:
    def __init__(self, act):
        self.act, self.count = act, 0

    def __getitem__(self, key):
        self.count += 1
        return self.act(key)


def hooks_that_change_nothing():
    same = Counting(lambda value: value)
    return rewriting.Hooks(
        calls=same,
        calls_beside_stores=same,
        subscripts=Counting(lambda pair: pair[0][pair[1]]),
        attributes=Counting(lambda pair: getattr(*pair)),
        changes=same,
        item_stores=same,
        attribute_stores=same,
    )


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


def code_of(name):
    origin = Path(importlib.util.find_spec("difflib").origin).with_name(f"{name}.py")
    return compile(origin.read_text(), str(origin), "exec")


def all_code_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from all_code_in(constant)


def lines_of(code):
    return [position[0] for position in code.co_positions()]


@pytest.mark.parametrize("name", ["argparse", "tarfile", "contextlib"])
def test_code_that_is_taken_apart_goes_together_as_it_was(name):
    for code in all_code_in(code_of(name)):
        copy = assembler.put_together(code, assembler.take_apart(code))
        assert (copy.co_code, copy.co_exceptiontable) == (code.co_code, code.co_exceptiontable)
        assert lines_of(copy) == lines_of(code)


def test_jumps_that_grow_longer_keep_their_targets():
    """Each count of calls moves the loop's jumps, some across 256 words and one across 65,536."""
    hooks = hooks_that_change_nothing()
    for count in (*range(1, 30), 4000):
        body = "\n   total += abs(i)" * count
        source = f"total = 0\nfor i in range(4):\n  try:\n   1 / i{body}"
        source += "\n  except ZeroDivisionError:\n   total -= 1"
        copy = rewriting.rewrite(compile(source, "", "exec"), hooks).code
        exec(copy, names := {})
        assert names["total"] == 6 * count - 1


@pytest.mark.parametrize("name", USES)
def test_a_rewritten_module_gives_the_same_results(name):
    hooks = hooks_that_change_nothing()
    code = code_of(name)
    copy = rewriting.rewrite(code, hooks).code
    results = []
    for each in (code, copy):
        module = types.ModuleType(name)
        exec(each, vars(module))
        results.append(USES[name](module))
    assert results[0] == results[1]
    assert hooks.calls.count > 20 and hooks.attributes.count > 10
