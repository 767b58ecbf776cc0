"""What test_functions.py must be told of a function. Each truths_*.py has a TRUTHS, by name."""
import dataclasses
import math
from collections.abc import Callable, Sequence

import mpmath as mp

mp.mp.dps = 40
nan, inf = math.nan, math.inf

SIZES = [1e-300, 1e-100, 1e-20, 1e-9, 1e-5, 0.03, 0.25, 0.26, 0.5, 0.5 + 1e-12, 0.7, 0.93, 0.999,
         1 - 1e-15, 1, 1.0001, 1.5, 2, 2.5, 3.25, 7.7, 12.5, 21.5, 25.1, 26.9, 28, 37.3, 150, 171.5,
         172, 706, 708, 709.7, 710.4, 730, 745, 1e5 + 0.25, 1e22, 1e300]
ARGUMENTS = [0, 5e-324, *SIZES, *(-size for size in SIZES)]
FEW_ARGUMENTS = [0, 1e-300, 1e-9, 0.7, -0.7, 1, 2, -3, 7.7, 1e5, 1e300, -1e300]
ORDERS = [0, 1, 2, 5, -3, 40]


@dataclasses.dataclass(frozen=True)
class Truth:
    value: Callable  # in mpmath; a complex one counts as NaN
    cases: Sequence = ()  # tuples of arguments; by default, from the lists above
    others: Sequence = ()  # ordinary values for each argument but the last
    draw: Callable = None  # from a NumPy generator to one tuple of arguments, for --slow
    height: Callable = lambda *arguments: 0  # where errors are in units of more than the value
    slack: Callable = lambda *arguments: 0  # a further absolute error that the docs allow
    is_complex: bool = False  # even of a real argument; `value` is then its real part
    ulps_of: str = ""  # of a definition: the function whose stated error it has


def level_beyond(limit, function):
    """For functions that have long reached their limits there, and that mpmath would toil over."""
    return lambda x: function(max(-limit, min(x, limit)))


def log_uniform(draws, least, most):
    return float(10 ** draws.uniform(math.log10(least), math.log10(most)))


def either_sign(draws, size):
    return size if draws.random() < 0.5 else -size
