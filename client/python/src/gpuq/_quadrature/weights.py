"""quad's `weight` and `points`, as factors of the integrand, poles and breaks."""

from typing import Any

import numpy as np

from .._formula.graph import Node
from .._tracing import arrays
from .._tracing.values import Scalar
from .call import Range

_LOGARITHMS = {"alg": "", "alg-loga": "a", "alg-logb": "b", "alg-log": "ab"}


def factor(of: Range) -> Any:
    """A traced number or array; None without a weight."""
    weight, given, x = of.options.get("weight"), of.options.get("wvar"), Scalar(of.variable)
    if weight is None:
        return None
    if weight not in ("cos", "sin", "cauchy", *_LOGARITHMS):
        raise ValueError(f"{weight} not a recognized weighting function.")
    if given is None:
        raise ValueError(f"the weight {weight} needs wvar")
    if weight == "cauchy":
        return 1 / (x - given)
    if weight in ("cos", "sin"):
        return getattr(np, weight)(given * x)
    # As in SciPy, `a` is the smaller limit.
    ends: Any = Scalar(of.lower), Scalar(of.upper)
    if of.lower.uses or of.upper.uses:
        ends = np.minimum(*ends), np.maximum(*ends)
    elif of.lower.value > of.upper.value:
        ends = ends[::-1]
    distances = {"a": x - ends[0], "b": ends[1] - x}
    alpha, beta = given
    result = distances["a"] ** alpha * distances["b"] ** beta
    for end in _LOGARITHMS[weight]:
        result = result * np.log(distances[end])
    return result


def pole(of: Range) -> Node | None:
    if of.options.get("weight") != "cauchy":
        return None
    return arrays.uniform_node(arrays.operand_of(of.options["wvar"]))


def breaks(of: Range) -> list[float]:
    """Without those that move with another variable, which the daemon has to find itself."""
    given = of.options.get("points")
    points: Any = [] if given is None else arrays.cells_of(given).flat
    return [float(point) for point in points if type(point) is not Scalar]
