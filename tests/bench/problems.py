"""An integral or a reduction, written once for gpuq, for its peers and for the check of answers."""

import math
import re
from dataclasses import dataclass, field
from typing import Callable

import numpy as np

from references import gauss_rule

FUNCTIONS = "exp expm1 log sqrt sin cos pi inf".split()
SAMPLED_FROM_DIMS = 5
# Panels and nodes on each axis, by the number of variables. Doubling them moves no reference here
# by a hundredth of its tolerance.
PRODUCT_RULES = {1: (999, 6), 2: (2, 14), 3: (1, 14), 4: (1, 8)}


def names_in(module, **others):
    """What a formula's Python text may call, from math, NumPy or JAX."""
    return {name: getattr(module, name) for name in FUNCTIONS} | {"np": module} | others


def worst_miss(values, truths):
    """Relative; infinite if a value is NaN."""
    assert values.shape == truths.shape, f"{values.shape} values for {truths.shape}"
    return np.nan_to_num(abs(values - truths) / abs(truths), nan=np.inf, posinf=np.inf).max()


@dataclass
class Integral:
    """`truth` maps an array of the parameter a to the values; without it, a product rule does.

    `python` is the formula for the peers, where it is not valid Python. In it, the variables of a
    run such as x1..x20 are the rows of x.
    """

    formula: str
    limits: str
    truth: Callable = None
    python: str = None
    name: str = None
    rtol: float = None
    any_shape: bool = False
    arrays: dict = field(default_factory=dict)

    def __post_init__(self):
        self.ranges = [re.split("[=:]", word) for word in self.limits.split()]
        run = re.fullmatch(r"x1\.\.x(\d+)", self.ranges[0][0])
        self.dims = int(run[1]) if run else len(self.ranges)
        self.variables = ["x"] if run else [variable for variable, *_ in self.ranges]
        self.is_sampled = self.dims >= SAMPLED_FROM_DIMS
        self.rtol = self.rtol or (1e-3 if self.is_sampled else 1e-6 if self.dims > 1 else 1e-10)
        # A sampled answer promises 99%, so some items of a sweep lie outside their tolerance.
        self.allowed_miss = self.rtol * (2 if self.is_sampled else 1)
        self.name = f"`{self.formula}`, {self.limits}" if self.name is None else self.name

    def time(self, timer, daemon, calls, **options):
        """`timer` is a Rig's run_calls or time_calls."""
        return timer(daemon, calls, "vector" if self.any_shape else "integrate", "-", "auto", 0,
                     self.rtol, *(word for words in self.ranges for word in words),
                     input=self.formula, **options)

    def function(self, names):
        """Of the variables, and then a."""
        text = self.python or self.formula.replace("^", "**")
        return eval(f"lambda {', '.join(self.variables)}, a: {text}", names | self.arrays)

    def limit_functions(self, names):
        """For each variable, a function from a and the earlier ones to its two limits."""
        return [eval(f"lambda a, {', '.join(self.variables[:axis])}: ({lower}, {upper})", names)
                for axis, (_, lower, upper) in enumerate(self.ranges)]

    def by_product_rule(self, parameters):
        panels, nodes = PRODUCT_RULES[self.dims]
        unit_points, unit_weights = gauss_rule(np.linspace(0, 1, panels + 1), nodes)
        function, all_limits = self.function(names_in(np)), self.limit_functions(names_in(np))

        def value_at(a):
            points, weights = [], np.ones(())
            for limits in all_limits:
                points, weights = [earlier[..., None] for earlier in points], weights[..., None]
                lower, upper = limits(a, *points)
                points.append(lower + (upper - lower) * unit_points)
                weights = weights * (upper - lower) * unit_weights
            return (function(*points, a) * weights).sum()
        return np.array([value_at(a) for a in parameters])

    def truths(self, parameters=(1.0,)):
        """A row for each value of a."""
        truths = (self.truth or self.by_product_rule)(np.asarray(parameters))
        if np.size(truths) == 1:
            return np.full((len(parameters), 1), truths)
        return np.reshape(truths, (len(parameters), -1))

    def miss(self, values, parameters=(1.0,), most_checked=200):
        """The worst of items spread over all. A complex value may be a pair of reals."""
        checked = np.unique(np.linspace(0, len(parameters) - 1, most_checked).astype(int))
        truths = self.truths(np.asarray(parameters)[checked])
        values = np.ascontiguousarray(values).view(truths.dtype).reshape(len(parameters), -1)
        return worst_miss(values[checked], truths)

    def check(self, values, parameters=(1.0,)):
        miss = self.miss(values, parameters)
        assert miss <= self.allowed_miss, f"off by {miss:.2g} at a tolerance of {self.rtol:g}"


@dataclass
class Reduction:
    """Over n=1:rows. `by_numpy` maps n to all the results: it is the peer and the reference."""

    formulas: list
    by_numpy: Callable
    by: str = None
    rows: int = 10**6
    name: str = None

    def __post_init__(self):
        key = f" by `{self.by}`" if self.by else ""
        self.name = self.name or f"`{self.formulas[0]}`{key}, n=1:1e{math.log10(self.rows):.0f}"

    def time(self, timer, daemon, calls, **options):
        return timer(daemon, calls, "reduce", "", *self.formulas, rows=self.rows, by=self.by,
                     **options)

    def solve(self):
        return np.ravel(self.by_numpy(np.arange(1.0, self.rows + 1)))

    def check(self, values):
        """NumPy's sums round, and the terms of some cancel."""
        np.testing.assert_allclose(values, self.solve(), rtol=1e-12, atol=1e-14)
