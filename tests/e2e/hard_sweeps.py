"""Sweeps in one variable that need the later tiers, with their closed forms.

Each is the formula, its limits, the run of a, the value as a function of a, and a bound on the mean
evaluations of an item."""

import mpmath as mp
from mpmath import beta, besselk, exp, gamma, hyp1f1, log, pi, sin, sqrt

SINGULAR = {
    "power-at-an-end": ("(1-x)^-0.3*exp(a*x)", "x=0:1", "0.5:2",
                        lambda a: hyp1f1(1, 1.7, a) / 0.7, 900),
    "both-ends": ("x^(a-1)*(1-x)^(-a/2)", "x=0:1", "0.2:1.8", lambda a: beta(a, 1 - a / 2), 2000),
    "reversed": ("(1-x^2)^-a", "x=1:-1", "0.1:0.9", lambda a: -beta(0.5, 1 - a), 2000),
    "with-a-logarithm": ("log(2-x)*(2-x)^-a", "x=1:2", "0.1:0.9", lambda a: -1 / (1 - a)**2, 1500),
    "logarithm-at-one": ("log(1-x)^2*(1-x)^-a", "x=0:1", "0.1:0.9", lambda a: 2 / (1 - a)**3, 1500),
    "inverse-tanh": ("x*atanh(x)*(1-x^2)^-a", "x=-1:1", "0.1:0.9",
                     lambda a: beta(0.5, 1 - a) / 2 / (1 - a), 3000),
    "nearly-divergent": ("(1-x)^-a", "x=0:1", "0.96:0.999", lambda a: 1 / (1 - a), 1500),
    "swept-limit": ("(a^2-x^2)^-0.7", "x=0:a", "0.1:90",
                    lambda a: a**-0.4 * beta(0.5, 0.3) / 2, 1200),
    "rounded-limit": ("(a-x^2)^-0.7", "x=0:sqrt(a)", "0.1:9",
                      lambda a: a**-0.2 * beta(0.5, 0.3) / 2, 1200),
    "inside": ("abs(x-a)^-0.6", "x=0:1", "0.01:0.99",
               lambda a: (a**0.4 + (1 - a)**0.4) / 0.4, 2000),
    "zeros-of-a-wave": ("abs(sin(x))^-a", "x=0:3*pi", "0.1:0.9",
                        lambda a: 3 * beta(0.5, (1 - a) / 2), 6000),
    "zero-of-a-logarithm": ("(-log(x))^-a", "x=0:1", "0.1:0.9", lambda a: gamma(1 - a), 3000),
    "tangent": ("tan(x)^a", "x=0:pi/2", "0.1:0.9", lambda a: pi / 2 / mp.cos(pi * a / 2), 2500),
    "arc": ("acos(x)^-a/sqrt(1-x^2)", "x=0:1", "0.1:0.8",
            lambda a: (pi / 2)**(1 - a) / (1 - a), 2000),
    "in-a-branch": ("where(x<1,(1-x)^-a,0)", "x=0:2", "0.1:0.9", lambda a: 1 / (1 - a), 1500),
    "zero-above-too": ("(1-x^2)/(1-x)*(1-x)^-a", "x=0:1", "0.1:0.9",
                       lambda a: 2 / (1 - a) - 1 / (2 - a), 1500),
    "underflow-at-an-end": ("(1-x^2)/(1-x)^(1+a)", "x=0:1", "0.1:0.8",
                            lambda a: 2 / (1 - a) - 1 / (2 - a), 1500),
    "and-a-tail": ("(x-1)^-a/x", "x=1:inf", "0.1:0.9", lambda a: pi / sin(pi * a), 2500),
    "slow-tail": ("(1+x)^-a", "x=0:inf", "1.001:1.05", lambda a: 1 / (a - 1), 2000),
    "overflowing-base": ("(1+x^2)^-a", "x=-inf:inf", "0.6:3", lambda a: beta(0.5, a - 0.5), 2000),
    "slow-tail-with-a-logarithm": ("log(x)*x^-a", "x=1:inf", "1.01:1.05",
                                   lambda a: 1 / (a - 1)**2, 2000),
    "cut-off-beside-an-end": ("(1-x+10^-a)^-0.9", "x=0:1", "10:200",
                              lambda a: 10 * ((1 + 10**-a)**0.1 - 10**(-a / 10)), 3000),
}

OSCILLATING = {
    "cosine": ("cos(a*x)/(1+x^2)", "x=0:inf", "0.5:2", lambda a: pi / 2 * exp(-a), 12000),
    "bessel": ("x*j0(a*x)/(1+x^2)^1.5", "x=0:inf", "0.5:2", lambda a: exp(-a), 12000),
    "both-ways": ("x*sin(a*x)/(1+x^2)", "x=-inf:inf", "-3:-0.01", lambda a: -pi * exp(a), 25000),
    "slowly-fading": ("sin(a*x)/sqrt(x)", "x=0:inf", "1e-3:1e3", lambda a: sqrt(pi / 2 / a), 15000),
    "underflow-at-zero": ("sin(a*x)/x^1.5", "x=0:inf", "0.5:2", lambda a: sqrt(2 * pi * a), 12000),
    "swept-power": ("x^(a-1)*cos(x)", "x=0:inf", "0.1:0.7",
                    lambda a: gamma(a) * mp.cos(pi * a / 2), 15000),
    "with-a-mean": ("sin(a*x)^2/x^2", "x=0:inf", "0.5:2", lambda a: pi * a / 2, 15000),
    "mean-of-bessels": ("j1(a*x)^2/x", "x=0:inf", "0.5:2", lambda a: mp.mpf(0.5), 15000),
    "beats": ("sin(x)*cos(a*x)/x", "x=0:inf", "0.9001:1.1", lambda a: pi / 2 * (a < 1), 40000),
    "slow-beats": ("sin(x)*sin(a*x)/x", "x=0:inf", "1.0000001:1.00001",
                   lambda a: log((a + 1) / (a - 1)) / 2, 30000),
    "bessel-and-sine": ("j0(x)*sin(a*x)", "x=0:inf", "1.1:3", lambda a: 1 / sqrt(a * a - 1), 40000),
    "three-frequencies": ("sinc(x)*sinc(x/3)*sinc(a*x)", "x=0:inf", "0.01:0.6",
                          lambda a: pi / 2, 50000),
    "chirp": ("cos(x^2-a*x)", "x=-inf:inf", "-9:9",
              lambda a: sqrt(pi) * mp.cos(a * a / 4 - pi / 4), 60000),
    "slow-damping": ("sin(x)^2/x^2*exp(-x/10^a)", "x=0:inf", "1:12",
                     lambda a: mp.atan(2 * 10**a) - log(1 + 4 * 100**a) / 4 / 10**a, 20000),
    "peak-in-the-tail": ("sin(x)/x+cos(x)*exp(-(x-a)^2)", "x=0:inf", "10:1000",
                         lambda a: pi / 2 + sqrt(pi) * exp(-0.25) * mp.cos(a), 50000),
    "cut-off-in-the-tail": ("where(x<a,sin(x)/x,0)", "x=0:inf", "10:2000", mp.si, 50000),
    "singular-start": ("cos(a*x)/(x^2-1)^0.75", "x=1:inf", "0.5:2",
                       lambda a: -sqrt(pi) / 2 * gamma(0.25) * (a / 2)**0.25 * mp.bessely(0.25, a),
                       30000),
    "modified": ("cos(a*x)/sqrt(1+x^2)", "x=0:inf", "0.01:3", lambda a: besselk(0, a), 12000),
}

LOOPS = {
    "peaks-in-a-loop": ("sum(i=1:400,exp(-a*(x-i/400)^2))", "x=-inf:inf", "5:500",
                        lambda a: 400 * sqrt(pi / a), 4000),
    "poles-in-a-loop": ("sum(i=1:400,1/(a+(x-sqrt(i))^2))", "x=-inf:inf", "0.5:2",
                        lambda a: 400 * pi / sqrt(a), 4000),
    "needle-in-a-loop": ("sum(i=1:400,exp(-where(i==37,10^a,100)*(x-i/400)^2))", "x=-3:4", "3:9",
                         lambda a: sqrt(pi) * (mp.mpf(399) / 10 + 10**(-a / 2)), 4000),
}


def diverges(_):
    return None


def cut_power(cut, power=0.9):
    return ((1 + cut)**(1 - power) - cut**(1 - power)) / (1 - power)


# These may be flagged, but never wrong. The value is None where there is no integral.
TRAPS = {
    "through-divergence": ("(1-x)^-a", "x=0:1", "0.997:1.003",
                           lambda a: 1 / (1 - a) if a < 1 else None),
    "faint-pole": ("(1-x)^-0.5+10^-a/(1-x)", "x=0:1", "3:15", diverges),
    "faint-pole-inside": ("exp(x)+1e-13/abs(x-a)", "x=0:1", "0.1:0.9", diverges),
    "undefined-in-a-dead-tail": ("sqrt(a-x)*exp(-x)", "x=0:inf", "800:8000", diverges),
    "near-pole-in-a-loop": ("sum(i=1:400,1/(1+where(i==37,10^a,9)*(x-i/400)^2))", "x=-inf:inf",
                            "4:22", lambda a: pi * (133 + 10**(-a / 2))),
    "pole-in-a-loop": ("sum(i=1:400,1e-12/((i!=37)+(x-a*i/400)^2))", "x=0:1", "1:2", diverges),
    "pole-that-overflows": ("x^-0.5+10^-a/x^2", "x=0:1", "20:200", diverges),
    "shelf-at-a-lost-end": ("(exp(-x^-2)+10^-a/(1+(1e-6/x)^2))/x^2", "x=0:inf", "9:15",
                            lambda a: sqrt(pi) / 2 + 10**(6 - a) * pi / 2),
    "shelf-at-an-end": ("1+a/(1+(1e-9/(1-x))^-2)", "x=0:1", "20:900",
                        lambda a: 1 + a * mp.atan(10**9) / 10**9),
    "term-lost-before-an-overflow": (
        "u=(x-102.1)/38.45; abs(u-3.101)*exp(-u)+2.009e-11*cosh(a*u)/cosh(u)", "x=102.1:inf",
        "0.998688:0.9989", lambda a: 38.45 * (2.101 + 2 * exp(-3.101)
                                              + 2.009e-11 * pi / 2 / mp.cos(pi * a / 2))),
    "faint-tail-that-underflows": ("exp(-x)+10^-a/(1+x)", "x=0:inf", "40:160", diverges),
    "peak-behind-a-power": ("exp(-x)+(x/10^a)^2*exp(-x/10^a)/10^a", "x=0:inf", "-100:86",
                            lambda a: 3),
    "remote-needle": ("exp(-x^2)+exp(-(x/10^a-30)^2)/10^a", "x=-inf:inf", "110:290",
                      lambda a: 2 * sqrt(pi)),
    "faint-tail": ("x^-1.01+10^-a/x", "x=1:inf", "3:12", diverges),
    "simple-pole": ("exp(x)/(x-a)", "x=0:1", "0.1:0.9", diverges),
    "cut-off-at-a-root": ("1/sqrt(1-x+10^-a)", "x=0:1", "12:24", lambda a: cut_power(10**-a, 0.5)),
    "absorbed-cut-off": ("(1+10^-a-x)^-0.9", "x=0:1", "3:9", lambda a: cut_power(10**-a)),
    "cut-off-in-a-product": ("(1-x*exp(-10^-a))^-0.9", "x=0:1", "3:13",
                             lambda a: 10 * (1 - (-mp.expm1(-10**-a))**0.1) * exp(10**-a)),
    "cut-off-by-a-gate": ("(1-x)^-0.99*(1-exp(-(1-x)*10^a))", "x=0:1", "5:305",
                          lambda a: 100 - gamma(0.01) * 10**(-a / 100)),
    "cut-off-by-a-jump": ("where(1-x>10^-a,(1-x)^-0.9,0)", "x=0:1", "5:95",
                          lambda a: 10 * (1 - 10**(-a / 10))),
    "peak-beside-an-end": ("(1-x)^-0.3+10^a*exp(-((1-x)*10^a-50)^2)", "x=0:1", "4:244",
                           lambda a: 1 / mp.mpf(0.7) + sqrt(pi)),
    "late-damping": ("x^-1.01*exp(-x/10^a)", "x=1:inf", "188:308",
                     lambda a: 100 + gamma(-0.01) * 10**(-a / 100)),
    "stairs-at-a-pole": ("ceil(x)*(x-1)^-a", "x=1:2", "0.3:0.9", lambda a: 2 / (1 - a)),
    "remainder-at-a-pole": ("(x%1)^-a", "x=1:2", "0.3:0.9", lambda a: 1 / (1 - a)),
    "double-zero": ("(1+cos(x))^-a", "x=0:pi", "0.15:0.45", lambda a: beta(0.5, 0.5 - a) / 2**a),
    "double-root": ("(x^2-2*x+1)^-a", "x=0:1", "0.15:0.45", lambda a: 1 / (1 - 2 * a)),
    "pendulum": ("(cos(x)-cos(a))^-0.5", "x=0:a", "0.001:3.1415",
                 lambda a: sqrt(2) * mp.ellipk(sin(a / 2)**2)),
    "steady-waves": ("sin(x)*(1/x+10^-a)", "x=1:inf", "1:19", diverges),
    "growing-waves": ("sin(x)*x^a", "x=1:inf", "0:0.06", diverges),
    "faint-mean": ("(sin(x)+10^-a)/x", "x=1:inf", "1:7", diverges),
    "divergent-mean": ("sin(a*x)^2/x", "x=1:inf", "1:2", diverges),
    "frequency-through-zero": ("sin(a*x)/x", "x=0:inf", "-3e-30:3e-30",
                               lambda a: pi / 2 * mp.sign(a)),
    "diverges-at-zero-frequency": ("cos(a*x)/(1+x)", "x=0:inf", "-3:3",
                                   lambda a: mp.re(exp(-1j * a) * mp.e1(-1j * a)) if a else None),
    "beat-through-zero": ("sin(x)*cos(a*x)/x", "x=0:inf", "0.25:1.75",
                          lambda a: pi / 4 * (1 + mp.sign(1 - a))),
    "far-peak": ("sin(x)/x+exp(-(x-10^a)^2)", "x=0:inf", "1:7", lambda a: pi / 2 + sqrt(pi)),
    "far-peak-on-the-wave": ("sin(x)*(1/x+exp(-(x-a)^2/9))", "x=0:inf", "100:3e4",
                             lambda a: pi / 2 + 3 * sqrt(pi) * exp(-2.25) * sin(a)),
    "far-near-pole": ("cos(x)/(1+(x-a)^2)", "x=-inf:inf", "100:3e4",
                      lambda a: pi / mp.e * mp.cos(a)),
    "far-centre": ("sinc(x-a)", "x=-inf:inf", "10:1000", lambda a: pi),
    "far-edge": ("sin(x)/x*(1+(x>a))", "x=0:inf", "100:3e4", lambda a: pi - mp.si(a)),
    "far-resonance": ("cos(x-x^2/a)", "x=-inf:inf", "100:3e4",
                      lambda a: sqrt(pi * a) * mp.cos(a / 4 - pi / 4)),
    "large-order": ("jn(200,a*x)", "x=0:inf", "0.5:2", lambda a: 1 / a),
    "both-sides-of-bessels": ("j1(x)*j0(a*x)/x*x/x*x", "x=-inf:0", "0.3:0.9", lambda a: -1),
    "slow-phase": ("sin(a*sqrt(x))/x", "x=0:inf", "0.5:2", lambda a: pi),
}
