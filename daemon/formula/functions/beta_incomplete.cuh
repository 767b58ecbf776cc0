/* The maths of beta_incomplete.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BETA_INCOMPLETE_CUH
#define GPUQ_FORMULA_FUNCTIONS_BETA_INCOMPLETE_CUH

#include "daemon/formula/functions/gamma_incomplete.cuh"

/* The uniform expansion serves where ab/(a + b) is at least the first, within the second's number
 * of standard deviations of the mean; its terms then fall ninefold each. Elsewhere the continued
 * fraction takes under 150 levels. */
#define BETA_UNIFORM_FROM 100
#define BETA_UNIFORM_WITHIN 4
enum {
    BETA_UNIFORM_TERMS = BY_PRECISION(18, 22),
    BETA_MOST_LEVELS = 400,
};

/* With p = a/(a + b), q = 1 - p and x = p + pqv, the t of uniform_share has
 * v dv/dt = t (1 + qv)(1 - pv). That gives the series of v^2, then of v, and then of t/v. */
SHARED_FUNCTION void beta_coefficients(num p, num q, num *c)
{
    num v[BETA_UNIFORM_TERMS + 1], square = 1, square_before = 0; /* v[k] is of t^(k + 1) */
    v[0] = 1;
    NUM_UNROLL
    for (int k = 1; k <= BETA_UNIFORM_TERMS; k++) {
        num next = ((q - p) * v[k - 1] - p * q * square_before) * ((num)2 / (k + 2)), cross = 0,
            sum = 0;
        square_before = square;
        square = next;
        NUM_UNROLL
        for (int step = 1; step < k; step++) {
            int i = k / 2 + (step % 2 ? -(step / 2) : step / 2); /* the newest terms come last */
            cross += v[i] * v[k - i];
            sum += v[i] * c[k - i - 1];
        }
        v[k] = 0.5 * (square - cross);
        c[k - 1] = -(sum + v[k]);
    }
}

NUM_OUTLINED num beta_uniform(num a, num b, struct twofold exponent, num excess)
{
    num c[BETA_UNIFORM_TERMS];
    beta_coefficients(a / (a + b), b / (a + b), c);
    return uniform_share(c, BETA_UNIFORM_TERMS, a * (b / (a + b)), exponent, excess, 0);
}

/* gamma(1 + a + b)/(gamma(1 + a) gamma(1 + b)), for a and b below STIRLING_FROM. */
SHARED_FUNCTION num binomial_of_small(num a, num b)
{
    struct twofold sum = twofold_sum(a, b);
    num binomial =
        reciprocal_factorial(a) * reciprocal_factorial(b) / reciprocal_factorial(sum.high);
    return binomial + binomial * (sum.low * log(sum.high + 0.55));
}

/* The arguments, with y = 1 - x, and how far x is above the mean: (a + b) x - a. */
struct beta_point {
    num a, b;
    struct twofold x, y, excess;
};

/* x^a y^b/(a beta(a, b)), times a factor that may keep it from underflowing. If a or b is large, it
 * is a ratio of three terms of Poisson's. */
SHARED_FUNCTION num beta_front(struct beta_point at, num factor)
{
    num a = at.a, b = at.b;
    if (a < STIRLING_FROM && b < STIRLING_FROM) {
        num front = factor * (b / (a + b)) * binomial_of_small(a, b) * pow(at.y.high, b) *
                    pow(at.x.high, a);
        return front + front * (a * (at.x.low / at.x.high) + b * (at.y.low / at.y.high));
    }
    struct twofold sum = twofold_sum(a, b);
    num of_sum = ROOT_TWO_PI * (b / sqrt(sum.high)) * exp(num_stirling_rest(sum.high));
    return of_sum * factor *
           poisson_term(b, twofold_multiply(sum, at.y), twofold_negate(at.excess)) *
           poisson_term(a, twofold_multiply(sum, at.x), at.excess);
}

/* The even part of DLMF 8.17.22, written in the excess so that nothing cancels (DiDonato and Morris
 * 1992), and summed as the differences of its convergents. */
NUM_OUTLINED num beta_by_fraction(struct beta_point at)
{
    num a = at.a, b = at.b, x = at.x.high, lead = 1 - at.excess.high, rise = 1 + at.y.high;
    num inverse = 1 / (a + 1), first = (a + 1) / lead, front = beta_front(at, first), term = 1,
        sum = 0;
    if (front == 0)
        return 0;
    num before = first, below = 1; /* the convergents' denominators, to a common scale */
    num share = 1; /* a + n - 1, but for the first level, whose a has gone to the front */
    for (int n = 1; n < BETA_MOST_LEVELS && fabs(term) > NUM_EPSILON / 16; n++) {
        num part = n * ((b - n) * x * inverse), next_inverse = 1 / (a + (2 * n + 1));
        num above = share * inverse * ((a + b + (n - 1)) * x) * part * before;
        share = a + n;
        before = below;
        below = (n + part + share * next_inverse * (lead + n * rise)) * below + above;
        term *= -above / below;
        sum += term;
        inverse = next_inverse;
        if (below > 0x1p300) {
            before *= 0x1p-300;
            below *= 0x1p-300;
        }
    }
    return front * (1 + sum);
}

/* log(gamma(q + p)/gamma(q)) - p log(*far) for p below 1, with every term proportional to p. The
 * recurrence takes q to *far, and Stirling's series is differenced term by term. */
SHARED_FUNCTION num log_rising_rest(num q, num p, num *far)
{
    num growth = 0;
    while (q < STIRLING_FROM) {
        growth += (1 + growth) * (p / q);
        q += 1;
    }
    num u = 1 / q, v = 1 / (q + p), power = u, between = 1, difference = 0;
    for (int k = 0; k < TERMS_OF(STIRLING); k++) {
        difference += STIRLING[k] * between; /* (u^n - v^n)/(u - v), for n = 2k + 1 */
        between = between * v * v + power * (u + v);
        power *= u * u;
    }
    *far = q;
    num ratio = p * u, log_ratio = ratio > NUM_EPSILON ? log1p(ratio) / ratio : 1;
    return p * ((log_ratio - 1) + (p - 0.5) * u * log_ratio - u * v * difference) - log1p(growth);
}

/* 1 less the function at (b, a, y), for b below 1 and a small y, with every term proportional to b:
 * DLMF 8.17.7. */
NUM_OUTLINED num beta_by_complement(num a, num b, num y)
{
    num term = 1, sum = 0, far, rest = log_rising_rest(a, b, &far);
    for (int k = 1; fabs(term) > 0.25 * NUM_EPSILON * k; k++) {
        term *= (k - a) * y / k;
        sum += term / (b + k);
    }
    num lead = expm1(rest + b * log(far * y) + log1p(num_reciprocal_gamma_rest(b)));
    return -lead - (1 + lead) * b * sum;
}

NUM_OUTLINED num incomplete_beta(num a, num b, struct twofold x, struct twofold y)
{
    if (!(a > 0 && b > 0 && x.high >= 0 && y.high >= 0) || (a == NUM_INFINITY && b == a))
        return NUM_NAN;
    if (x.high == 0 || y.high == 0)
        return y.high == 0;
    if (a == NUM_INFINITY || b == NUM_INFINITY)
        return a < b;
    if (a + b == NUM_INFINITY) { /* it is a step by then */
        a *= 0.5;
        b *= 0.5;
    }
    if (b < 1 && y.high * (a + 1.5) <= FRACTION_FROM)
        return beta_by_complement(a, b, y.high);
    struct twofold excess = twofold_subtract(twofold_times(x, b), twofold_times(y, a));
    num size = a * (b / (a + b));
    if (size >= BETA_UNIFORM_FROM && fabs(excess.high) < BETA_UNIFORM_WITHIN * sqrt(size)) {
        struct twofold exponent = twofold_add(
            deviance(a, twofold_plus(excess, a), excess),
            deviance(b, twofold_plus(twofold_negate(excess), b), twofold_negate(excess)));
        return beta_uniform(a, b, exponent, excess.high);
    }
    struct beta_point at = {a, b, x, y, excess}, mirrored = {b, a, y, x, twofold_negate(excess)};
    if (b >= 1 && excess.high > 0 && a + excess.high > FRACTION_FROM)
        return 1 - beta_by_fraction(mirrored);
    num share = beta_by_fraction(at);
    return share > 1 ? 1 : share;
}

SHARED_FUNCTION num num_betainc(num a, num b, num x)
{
    return incomplete_beta(a, b, twofold_of(x, 0), twofold_sum(1, -x));
}
NUM_TERNARY(betainc)

SHARED_FUNCTION num num_betaincc(num a, num b, num x)
{
    return incomplete_beta(b, a, twofold_sum(1, -x), twofold_of(x, 0));
}
NUM_TERNARY(betaincc)

#endif
