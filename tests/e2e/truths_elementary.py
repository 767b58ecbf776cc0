"""Arithmetic and the elementary functions."""
import mpmath as mp

from truth import Truth, inf, nan


def power(a, b):
    if a == 0 or a < 0 and b == int(b):
        return (inf if b < 0 else b == 0) if a == 0 else (-1) ** (int(b) % 2) * power(-a, b)
    return mp.exp(b * mp.log(a)) if a > 0 else nan


def modulo(a, b):
    with mp.workprec(2200):
        return a - b * mp.floor(a / b) if b else nan


VALUES = {
    **{name: getattr(mp, name) for name in """sin cos tan sinc asin acos atan atan2 tanh asinh acosh
       atanh expm1 log log1p log10 sqrt hypot floor ceil sign""".split()},
    "exp": mp.exp, "sinh": mp.sinh, "cosh": mp.cosh, "ln": mp.log, "log2": lambda x: mp.log(x, 2),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)), "round": mp.nint,
    "abs": abs, "float": lambda x: x, "isnan": lambda x: 0, "min": min, "max": max,
    "mod": modulo, "pow": power, "where": lambda condition, a, b: a if condition else b,
}
TRUTHS = {name: Truth(value) for name, value in VALUES.items()}
