"""A run of a kept request may add columns of data, which must not outlive it."""
import math

import pytest

from test_kept_requests import answer, fresh_answer, put, value_of
from wire import connect

DATA = [math.sin(i) for i in range(130)]  # long enough to get columns


def test_the_columns_of_a_factor_go_with_their_run(pool):
    request = dict(formula="mean(sin(x*exp(D*sqrt(a))))*exp(-b*y)",
                   ranges=[dict(variable=name, lower="0", upper="1") for name in "xy"],
                   parameters=[dict(name="a", value=2), dict(name="b", value=1)])
    sweep = dict(request, sweeps=[dict(name="b", first=0.5, last=3)])
    with connect(pool) as client:
        put(client, "D", DATA)
        # The goal decides which tiers run before the factors, and so their nodes' numbers.
        for items, rtol, most in [(20, 1e-5, 3000), (20, 1e-9, 300), (2, 1e-14, 20_000),
                                  (2, 1e-14, 3000), (20, 1e-2, 300), (20, 1e-2, 3000)]:
            sweep.update(sweep_items=items, rtol=rtol, max_evaluations=most)
            assert answer(client, sweep) == fresh_answer(client, sweep)
        rates = [math.exp(d * math.sqrt(2)) for d in DATA]
        true = sum((1 - math.cos(k)) / k for k in rates) / len(DATA) * (1 - math.exp(-1))
        for _ in range(2):
            assert value_of(client, request) == pytest.approx(true, rel=1e-6)
