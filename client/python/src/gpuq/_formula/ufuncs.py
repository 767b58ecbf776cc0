"""The ufuncs of NumPy and scipy.special that formulas can express."""

import dataclasses
import functools
import sys
from typing import Any

import numpy as np

from . import operations as op
from .operations import InexpressibleError, Kind, Operation

_OPERATORS = {
    "add": op.ADD,
    "subtract": op.SUBTRACT,
    "multiply": op.MULTIPLY,
    "divide": op.DIVIDE,
    "remainder": op.MODULO,
    "floor_divide": op.FLOOR_DIVIDE,
    "power": op.POWER,
    "float_power": op.POWER,
    "negative": op.NEGATE,
    "less": op.LESS,
    "less_equal": op.LESS_EQUAL,
    "greater": op.GREATER,
    "greater_equal": op.GREATER_EQUAL,
    "equal": op.EQUAL,
    "not_equal": op.NOT_EQUAL,
    "logical_and": op.AND,
    "logical_or": op.OR,
    "logical_xor": op.XOR,
    "logical_not": op.NOT,
    "bitwise_and": op.BIT_AND,
    "bitwise_or": op.BIT_OR,
    "bitwise_xor": op.BIT_XOR,
    "invert": op.INVERT,
    "absolute": op.ABS,
    "fabs": op.ABS,
    "conjugate": op.CONJUGATE,
    "minimum": op.MIN,
    "maximum": op.MAX,
}

_SAME_NAME = """
    sin cos tan sinh cosh tanh exp expm1 log log1p log2 log10 sqrt cbrt floor ceil sign hypot isnan
    logaddexp erf erfc erfcx erfinv erfi dawsn ndtr ndtri log_ndtr expit logit xlogy wofz gamma
    gammaln loggamma gammainc gammaincc beta betaln betainc betaincc spence j0 j1 y0 y1 jv yv iv ive
    kv kve kn i0 i1 i0e i1e k0 k1 k0e k1e expi exp1 expn ellipk ellipe ellipkinc ellipeinc
    eval_legendre eval_hermite eval_genlaguerre
"""
_OTHER_NAME = {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "rint": "round",
    "psi": "digamma",
}

_ZETA = "2/3*abs({0})^1.5"
_AIRY_AI_SLOPE = (
    f"where({{0}} > 0, -{{0}}/(pi*sqrt(3))*kv(2/3, {_ZETA}),"
    f" -{{0}}/3*(jv(2/3, {_ZETA}) - jv(-2/3, {_ZETA})))"
)
_AIRY_BI_SLOPE = (
    f"abs({{0}})/sqrt(3)*where({{0}} > 0, iv(2/3, {_ZETA}) + iv(-2/3, {_ZETA}),"
    f" jv(2/3, {_ZETA}) + jv(-2/3, {_ZETA}))"
)
_STUDENT_TAIL = "betainc({0}/2, 0.5, {0}/({0} + {1}^2))/2"
# In these, {0} is the first argument. A bar parts the outputs.
_DERIVED = {
    "positive": "{0}",
    "square": "{0}^2",
    "reciprocal": "1/{0}",
    "exp2": "2^{0}",
    "exp10": "10^{0}",
    "logaddexp2": "logaddexp({0}*log(2), {1}*log(2))/log(2)",
    "trunc": "where({0} < 0, ceil({0}), floor({0}))",
    "fmod": "sign({0})*(abs({0})%abs({1}))",
    "divmod": op.FLOOR_DIVIDE.template + " | {0}%{1}",
    "modf": "sign({0})*(abs({0})%1) | sign({0})*floor(abs({0}))",
    "fmin": "where(isnan({0}), {1}, where(isnan({1}), {0}, min({0}, {1})))",
    "fmax": "where(isnan({0}), {1}, where(isnan({1}), {0}, max({0}, {1})))",
    "copysign": "where(1/{1} < 0 || {1} < 0, -abs({0}), abs({0}))",
    "signbit": "1/{0} < 0 || {0} < 0",
    "heaviside": "where({0} > 0, 1, where({0} < 0, 0, where({0} == 0, {1}, nan)))",
    "isinf": "abs({0}) == inf",
    "isfinite": "abs({0}) < inf",
    "deg2rad": "{0}*(pi/180)",
    "radians": "{0}*(pi/180)",
    "rad2deg": "{0}*(180/pi)",
    "degrees": "{0}*(180/pi)",
    "sindg": "sin({0}*(pi/180))",
    "cosdg": "cos({0}*(pi/180))",
    "tandg": "tan({0}*(pi/180))",
    "cosm1": "-2*sin({0}/2)^2",
    "powm1": "expm1({1}*log({0}))",
    "exprel": "where({0} == 0, 1, expm1({0})/{0})",
    "log_expit": "-logaddexp(0, -{0})",
    "xlog1py": "where({0} == 0, 0, {0}*log1p({1}))",
    "entr": "where({0} < 0, -inf, -xlogy({0}, {0}))",
    "rel_entr": "where({0} > 0 && {1} > 0, {0}*log({0}/{1}), where({0} == 0 && {1} >= 0, 0, inf))",
    "boxcox": "where({1} == 0, log({0}), expm1({1}*log({0}))/{1})",
    "boxcox1p": "where({1} == 0, log1p({0}), expm1({1}*log1p({0}))/{1})",
    "erfcinv": "-ndtri({0}/2)/sqrt(2)",
    "voigt_profile": "where({1} == 0, {2}/pi/({0}^2 + {2}^2),"
    " real(wofz(complex({0}, {2})/({1}*sqrt(2))))/({1}*sqrt(2*pi)))",
    "rgamma": "where({0} <= 0 && {0} == floor({0}), 0, 1/gamma({0}))",
    "poch": "where(min({0}, {0} + {1}) > 100, exp(gammaln({0} + {1}) - gammaln({0})),"
    " gamma({0} + {1})/gamma({0}))",
    "yn": "where({0} == floor({0}), yv({0}, {1}), nan)",
    "inv_boxcox": "where({1} == 0, exp({0}), exp(log1p({1}*{0})/{1}))",
    "inv_boxcox1p": "where({1} == 0, expm1({0}), expm1(log1p({1}*{0})/{1}))",
    "binom": "where({0} < 0, nan, 1/(({0} + 1)*beta({0} - {1} + 1, {1} + 1)))",
    "zetac": "zeta({0}) - 1",
    "ellipkm1": "ellipk(1 - {0})",
    "hankel1": "complex(jv({0}, {1}), yv({0}, {1}))",
    "hankel2": "complex(jv({0}, {1}), -yv({0}, {1}))",
    "airy": f"airy_ai({{0}}) | {_AIRY_AI_SLOPE} | airy_bi({{0}}) | {_AIRY_BI_SLOPE}",
    "sici": "si({0}) | ci({0})",
    "fresnel": "fresnel_s({0}) | fresnel_c({0})",
    "eval_laguerre": "eval_genlaguerre({0}, 0, {1})",
    "eval_hermitenorm": "eval_hermite({0}, {1}/sqrt(2))/2^({0}/2)",
    "eval_sh_legendre": "eval_legendre({0}, 2*{1} - 1)",
    "eval_chebyt": "where(abs({1}) <= 1, cos({0}*acos({1})),"
    " sign({1})^{0}*cosh({0}*acosh(abs({1}))))",
    "chdtr": "gammainc({0}/2, {1}/2)",
    "chdtrc": "gammaincc({0}/2, {1}/2)",
    "gdtr": "where({2} < 0, nan, gammainc({1}, {0}*{2}))",
    "gdtrc": "where({2} < 0, nan, gammaincc({1}, {0}*{2}))",
    "pdtr": "where({0} < 0, nan, gammaincc(floor({0}) + 1, {1}))",
    "pdtrc": "where({0} < 0, nan, gammainc(floor({0}) + 1, {1}))",
    "fdtr": "betainc({0}/2, {1}/2, {0}*{2}/({1} + {0}*{2}))",
    "fdtrc": "betainc({1}/2, {0}/2, {1}/({1} + {0}*{2}))",
    "stdtr": f"where({{1}} < 0, {_STUDENT_TAIL}, 1 - {_STUDENT_TAIL})",
}

_CUTS = {
    **dict.fromkeys("log log1p log2 log10 sqrt loggamma".split(), op.on_negative_axis),
    **dict.fromkeys("arcsin arccos arctan arcsinh arccosh arctanh".split(), op.on_either_axis),
}
_TAKES_COMPLEX = """
    sin cos tan sinh cosh tanh exp expm1 isnan isinf isfinite erf erfc wofz gamma psi positive
    square reciprocal exp2 exp10
""".split()
_KINDS = {
    **dict.fromkeys(["isnan", "isinf", "isfinite", "signbit"], Kind.BOOL),
    **dict.fromkeys(["wofz", "hankel1", "hankel2"], Kind.COMPLEX),
}
_FUNCTIONS = {name: name for name in _SAME_NAME.split()} | _OTHER_NAME

NAMES = [*_OPERATORS, *_FUNCTIONS, *_DERIVED]


def _one_output(ufunc: np.ufunc, index: int, *operands: Any) -> Any:
    return ufunc(*operands)[index]


def _of_whole_degree(ufunc: np.ufunc, degree: Any, x: Any) -> Any:
    return ufunc(np.asarray(degree).astype(int), x)


def is_genuine(ufunc: np.ufunc) -> bool:
    """Anybody can make a ufunc and call it gamma."""
    homes = (np, sys.modules.get("scipy.special._ufuncs"))
    return any(getattr(home, ufunc.__name__, None) is ufunc for home in homes)


@functools.lru_cache(maxsize=1024)
def operations_of(ufunc: np.ufunc) -> tuple[Operation, ...]:
    """One for each of its outputs."""
    name = ufunc.__name__
    if name not in NAMES or not is_genuine(ufunc):
        raise InexpressibleError(f"the function {name}, which formulas do not have")
    if name in _OPERATORS:
        return (_OPERATORS[name],)
    traits = {
        "kind": _KINDS.get(name),
        "takes_complex": name in _TAKES_COMPLEX or name in _CUTS,
        "is_on_cut": _CUTS.get(name),
    }
    compute = functools.partial(_of_whole_degree, ufunc) if "hermite" in name else ufunc
    if name in _FUNCTIONS:
        operation = op.function(_FUNCTIONS[name], ufunc.nin, compute, **traits)
        return (dataclasses.replace(operation, name=name),)
    if ufunc.nout == 1:
        return (op.derived(name, _DERIVED[name], compute, **traits),)
    return tuple(
        op.derived(
            f"output {index + 1} of {name}",
            template,
            functools.partial(_one_output, ufunc, index),
            **traits,
        )
        for index, template in enumerate(_DERIVED[name].split(" | "))
    )
