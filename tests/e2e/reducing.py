"""Asking for reductions, and their answers from Python's exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

SCALE = 1074  # every double is a whole number of 2^-SCALE


def ask(pool, folder, formulas, *options, exit=0, **arrays):
    """The answer to `gpuq reduce`, with the arrays sent as --file."""
    files = []
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        files += ["--file", f"{name}={folder / name}.npy"]
    return pool.ask("reduce", *formulas, *options, *files, exit=exit)


def decode(value):
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, str):
        return float(value) if value in ("nan", "inf", "-inf") else int(value)
    return value


def values(answer):
    return [decode(result["value"]) for result in answer["results"]]


def same(got, expected):
    """Equal in value and in type, where NaN equals NaN."""
    if isinstance(expected, list):
        return len(got) == len(expected) and all(map(same, got, expected))
    return type(got) is type(expected) and (got == expected or got != got and expected != expected)


def rounded(fraction):
    try:
        return fraction.numerator / fraction.denominator
    except OverflowError:
        return math.inf if fraction > 0 else -math.inf


def square_root(fraction):
    scale = 1 << 2400
    square = fraction * scale**2
    root = math.isqrt(math.floor(square))
    return rounded(Fraction(2 * root + (root * root != square), 2 * scale))


def moment(items, power=1):
    """The exact sum of the powers of finite numbers."""
    ratios = (item.as_integer_ratio() for item in items)
    total = sum(top**power << power * (SCALE + 1 - bottom.bit_length()) for top, bottom in ratios)
    return Fraction(total, 1 << power * SCALE)


def quantile(items, level):
    if not items or any(item != item for item in items):
        return math.nan
    rank = Fraction(level) * (len(items) - 1)
    items = sorted(items)
    below, above = items[math.floor(rank)], items[math.ceil(rank)]
    if math.isinf(below) or math.isinf(above):
        return below + above
    return rounded(Fraction(below) + (Fraction(above) - Fraction(below)) * (rank % 1))


def extreme(reducer, items):
    nans = [i for i, item in enumerate(items) if item != item]
    index = nans[0] if nans else items.index((min if reducer.endswith("min") else max)(items))
    return index if reducer.startswith("arg") else items[index]


def exact(reducer, items, integers=False):
    """A reducer's value over a list of Python floats, or of ints."""
    if reducer.startswith("nan"):
        return exact(reducer[3:], [item for item in items if item == item], integers)
    if reducer in ("count", "any", "all"):
        return int({"count": sum, "any": any, "all": all}[reducer](item != 0 for item in items))
    if reducer.endswith(("min", "max")):
        return extreme(reducer, items)
    if reducer == "median":
        return quantile(items, 0.5)
    odd = [item for item in items if not math.isfinite(item)]
    if odd:
        totals = {"sum": sum(odd), "mean": sum(odd), "norm": sum(map(abs, odd))}
        return totals.get(reducer, math.nan)
    if reducer == "sum":
        return sum(items) if integers else rounded(moment(items))
    if reducer == "norm":
        return square_root(moment(items, 2))
    if not items:
        return math.nan
    mean = moment(items) / len(items)
    if reducer == "mean":
        return rounded(mean)
    variance = moment(items, 2) / len(items) - mean**2
    return {"var": rounded, "std": square_root}[reducer](variance)


def items_of(array):
    """The elements in C order, as Python floats or ints."""
    flat = np.ravel(array)
    return (flat.astype("i1") if flat.dtype == bool else flat).tolist()


def spread(random, count, least_power, greatest_power):
    """Doubles of both signs, with exponents spread evenly."""
    powers = random.integers(least_power, greatest_power, count, endpoint=True).astype("i4")
    return np.ldexp(random.uniform(-1, 1, count), powers)
