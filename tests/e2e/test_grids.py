"""Lists, geometric runs and grids: the values that each item gets."""

import struct

import mpmath
import numpy as np
import pytest

from standin import StandIn
from sweeps import FULL_METHOD
from wire import assert_fails, connect, pb

SLOPE = ["integrate", "a*b*x + c", "x=0:1"]
# One midpoint of a unit range gives the parameter itself, to the bit.
ITSELF = ["integrate", "a", "x=0:1", "--method", "midpoint", "--points", "1"]


def swept(pool, values, *options):
    answer = pool.ask(*ITSELF, "--sweep", f"a={values}", *options)
    assert answer["value"] == answer["sweep"]["a"]
    return answer["value"]


@pytest.mark.parametrize("values, expected", [
    ("0.25, 0.5,1", [0.25, 0.5, 1]),
    ("7", [7]),
    ("max(1,k),-pi", [2, -np.pi]),
    ("log:10:1000:3", [10, 100, 1000]),
    ("log:0.3:300:4", [0.3, 3, 30, 300]),
    ("log:1024:1:11", [2.0**n for n in range(10, -1, -1)]),
    ("log:-k:-162:5", [-2, -6, -18, -54, -162]),
    ("log:0.005:2:3", [0.005, 0.1, 2]),
    ("log:3:5:1", [3]),
    ("log:1e-300:1.7976931348623157e308:2", [1e-300, 1.7976931348623157e308]),
    ("log:1e-300:1e300:601", [float(f"1e{n}") for n in range(-300, 301)]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_values_are_exact(pool, values, expected):
    assert swept(pool, values, "--param", "k=2") == expected


@pytest.mark.parametrize("first, last, count", [("10", "3000", 100), ("7e200", "1.3e-250", 777),
                                                ("1e-3", "1e3", 601), ("1", "1.000000001", 300)])
def test_geometric_run_is_rounded_well(pool, first, last, count):
    values = swept(pool, f"log:{first}:{last}:{count}")
    with mpmath.workdps(40):
        low, ratio = mpmath.mpf(first), mpmath.mpf(last) / mpmath.mpf(first)
        for i, value in enumerate(values):
            exact = low * ratio ** (mpmath.mpf(i) / (count - 1))
            assert abs(value - exact) <= 0.51 * np.spacing(value)


def test_parameter_named_log_still_starts_an_even_run(pool):
    assert swept(pool, "log:3:3", "--param", "log=1") == [1, 2, 3]


@pytest.mark.parametrize("options, status, words", [
    ("--sweep a=log:10:1000", "invalid", "log:LO:HI:COUNT"),
    ("--sweep a=log:1:2:3:4", "invalid", "log:LO:HI:COUNT"),
    ("--sweep a=log:0:3:4", "invalid", "not exponents"),
    ("--sweep a=log:-1:3:4", "invalid", "of one sign"),
    ("--sweep a=log:1:3:0", "invalid", "no items"),
    ("--sweep a=log:1:2:1e9", "limit", "the limit is 10000000"),
    ("--sweep a=1,,2", "invalid", "value 2"),
    ("--sweep a=1,2,", "invalid", "value 3"),
    ("--sweep a=1,2j", "invalid", "complex"),
    ("--sweep a=1,b --sweep b=1,2", "invalid", "swept"),
    ("--sweep a=1,2 --sweep b=1,2,3", "invalid", "--grid"),
    ("--grid", "invalid", "--sweep"),
    ("--sweep a=1,2 --sweep a=1,2,3 --grid", "invalid", "twice"),
    ("--sweep a=0:1:1e4 --sweep b=0:1:1e4 --grid", "limit", "the limit is 10000000"),
    ("--sweep a=0:1:1e9 --sweep b=0:1:1e9 --sweep c=0:1:1e9 --grid", "limit", "items"),
    (" ".join(f"--sweep a{i}=1" for i in range(31)) + " --grid", "limit", "31 axes"),
])
def test_refusals(pool, options, status, words):
    answer = pool.ask(*ITSELF, *options.split(), exit=2)
    assert answer["status"] == status and words in answer["message"]


def test_grid_in_json(pool):
    answer = pool.ask(*SLOPE, "--sweep", "a=1,2", "--sweep", "b=2:6:3", "--sweep", "c=10", "--grid")
    assert answer["shape"] == [2, 3, 1] and answer["items"] == len(answer["statuses"]) == 6
    assert answer["axes"] == dict(a=[1, 2], b=[2, 4, 6], c=[10])
    assert answer["sweep"] == dict(a=[1, 1, 1, 2, 2, 2], b=[2, 4, 6] * 2, c=[10] * 6)
    assert answer["value"] == pytest.approx([11, 12, 13, 12, 14, 16], rel=1e-14)


def grid(pool, folder, axes, *options):
    """Checks the grid of SLOPE over these axes, of which those that are no arrays are even runs."""
    arguments = []
    for name, axis in zip("abc", axes):
        if isinstance(axis, np.ndarray):
            np.save(folder / f"{name}.npy", axis)
        values = f"@{folder / name}.npy" if isinstance(axis, np.ndarray) else "%r:%r:%d" % axis
        arguments += ["--sweep", f"{name}={values}"]
    pool.ask(*SLOPE, *arguments, "--grid", *options, "-o", folder / "out.npy")
    table = np.load(folder / "out.npy")
    a, b, c = np.meshgrid(*(axis if isinstance(axis, np.ndarray) else np.linspace(*axis)
                            for axis in axes), indexing="ij")
    assert np.array_equal(table[..., :3], np.stack([a, b, c], axis=-1))
    np.testing.assert_allclose(table[..., 3], a * b / 2 + c, rtol=1e-13)
    return table


def random_axis(count):
    return 1 + np.random.default_rng(count).random(count)


# A batch has 2^17 items, so these have batches that start in the middle of an axis, an axis that is
# longer than a batch, and a value that lasts longer than one.
@pytest.mark.parametrize("axes", [
    (random_axis(37), (0.1, 0.7, 101), random_axis(41)),
    (random_axis(2), (0.3, 0.3, 1), random_axis(140001)),
], ids=["short", "long"])
def test_grid_across_batches_has_the_same_bits_on_any_workers(pools, tmp_path, axes):
    assert grid(pools(1), tmp_path, axes).tobytes() == grid(pools(3), tmp_path, axes).tobytes()


def test_grid_of_items_that_are_integrated_one_by_one(pool, tmp_path):
    grid(pool, tmp_path, [(0.1, 0.7, 4), random_axis(3), (1, 2, 2)], *FULL_METHOD)


@pytest.mark.slow
def test_grid_in_the_cuda_kernel(tmp_path):
    with StandIn(tmp_path).running(workers=1) as daemon:
        grid(daemon, tmp_path, [(0.1, 0.7, 11), random_axis(7), (1, 2, 5)])


def slope(items, **axes):
    return dict(formula="a*b*x + c", ranges=[dict(variable="x", lower="0", upper="1")],
                sweep_items=items, sweeps=[dict(name=name, **axis) for name, axis in axes.items()])


def test_sweeps_may_share_an_axis_on_the_wire(pool):
    with connect(pool) as client:
        request = client.send(integrate=slope(6, a=dict(streamed=True, count=2, stride=3),
                                              b=dict(first=2, last=4, count=2, stride=3),
                                              c=dict(streamed=True, count=3)))
        client.upload(request, struct.pack("<5d", 1, 3, 10, 20, 30), piece=7)
        part, last = client.replies(request)
    assert last.integral.outcome == pb.OUTCOME_CONVERGED
    assert struct.unpack("<6d", part.sweep_items.values) == pytest.approx([11, 21, 31, 16, 26, 36])


@pytest.mark.parametrize("axis", [
    dict(count=4), dict(count=12), dict(stride=2), dict(count=2, stride=4),
    dict(count=2**63 + 3, stride=2), dict(count=2**64 - 1, streamed=True),
])
def test_axis_that_does_not_fill_the_items_is_refused(pool, axis):
    with connect(pool) as client:
        assert_fails(client.ask(integrate=slope(6, a=axis, b={}, c={})), "ERR_INVALID", "evenly")
