/* The maths of beta.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_BETA_CUH
#define GPUQ_FORMULA_FUNCTIONS_BETA_CUH

#include "daemon/formula/functions/gamma_incomplete.cuh"

/* exp(exponent)/divisor. */
struct beta_parts {
    struct twofold exponent;
    num divisor;
};

/* To 2%: enough to make good the rounding of an argument. */
SHARED_FUNCTION num rough_digamma(num x)
{
    return log(x + 0.53) - 1 / x;
}

/* gamma(1 + a + b)/(gamma(1 + a) gamma(1 + b)), for a and b below STIRLING_FROM. */
SHARED_FUNCTION num binomial_of_small(num a, num b)
{
    struct twofold sum = twofold_sum(a, b);
    num binomial =
        reciprocal_factorial(a) * reciprocal_factorial(b) / reciprocal_factorial(sum.high);
    return binomial + binomial * (sum.low * log(sum.high + 0.55));
}

/* Stirling's series for each gamma function that is large, with the great terms cancelled. */
NUM_OUTLINED struct beta_parts beta_of_positive(num one, num other)
{
    num a = one < other ? one : other, b = one < other ? other : one;
    struct beta_parts parts = {{0, 0}, 0};
    if (b < STIRLING_FROM) {
        parts.divisor = a * (b / (a + b)) * binomial_of_small(a, b);
        return parts;
    }
    if (!num_is_finite(a + b)) { /* then only the logarithm is of use, and this is all of it */
        parts.exponent.high = b < NUM_INFINITY ? -a * log1p(b / a) - b * log1p(a / b) : -b;
        parts.divisor = 1;
        return parts;
    }
    struct twofold sum = twofold_sum(a, b);
    int is_small = a < STIRLING_FROM;
    num rest = num_stirling_rest(b) - num_stirling_rest(sum.high);
    struct twofold base = is_small ? sum : twofold_divide(sum, twofold_of(a, 0));
    parts.exponent =
        twofold_add(deviance(b, sum, twofold_of(a, 0)), twofold_times(twofold_log(base), -a));
    if (!is_small)
        parts.exponent = twofold_plus(parts.exponent, -a);
    parts.exponent = twofold_plus(parts.exponent, is_small ? rest : rest + num_stirling_rest(a));
    parts.divisor = is_small ? a * reciprocal_factorial(a) * sqrt(b / sum.high)
                             : sqrt(a * (b / sum.high) / (2 * NUM_PI));
    return parts;
}

/* x sin(pi x)/pi, which is -1/(gamma(x) gamma(-x)): DLMF 5.5.3. */
SHARED_FUNCTION num reflection_factor(struct twofold x)
{
    num whole = rint(x.high), turn = (x.high - whole) + x.low, sine = sin(NUM_PI * turn) / NUM_PI;
    return x.high * (2 * floor(0.5 * whole) == whole ? sine : -sine);
}

/* For a up to 0, and up to b. At a pole of gamma(a) it is infinite, unless b is whole and one of
 * gamma(a + b) cancels that. */
NUM_OUTLINED struct beta_parts beta_of_negative(num a, num b)
{
    struct twofold sum = twofold_sum(a, b);
    struct beta_parts parts = {{0, 0}, 0};
    if (a == rint(a) && b == rint(b) && b > 0 && sum.high <= 0 && num_is_finite(a)) {
        parts = beta_of_positive(1 - sum.high, b);
        parts.divisor *= 2 * floor(0.5 * b) == b ? 1 : -1;
        return parts;
    }
    if (a == rint(a) || (b <= 0 && b == rint(b)))
        return parts;
    num of_a = reflection_factor(twofold_of(a, 0));
    if (b == NUM_INFINITY) {
        parts.divisor = copysign(0.0, -of_a);
    } else if (sum.high > 0) {
        parts = beta_of_positive(-a, sum.high);
        parts.exponent = twofold_plus(twofold_negate(parts.exponent),
                                      sum.low * (rough_digamma(b) - rough_digamma(sum.high)));
        parts.divisor = -of_a / parts.divisor;
    } else if (sum.high == rint(sum.high) && sum.low == 0) {
        parts.divisor = NUM_INFINITY;
    } else if (b > 0) {
        parts = beta_of_positive(-sum.high, b);
        parts.exponent =
            twofold_plus(parts.exponent, sum.low * (rough_digamma(-a) - rough_digamma(-sum.high)));
        parts.divisor *= of_a / reflection_factor(sum);
    } else {
        parts = beta_of_positive(-a, -b);
        parts.exponent = twofold_negate(parts.exponent);
        num of_b = reflection_factor(twofold_of(b, 0));
        parts.divisor = -of_a / reflection_factor(sum) * (of_b / parts.divisor);
    }
    return parts;
}

SHARED_FUNCTION struct beta_parts beta_parts_of(num a, num b)
{
    struct beta_parts none = {{0, 0}, NUM_NAN};
    return a != a || b != b ? none
           : a > 0 && b > 0 ? beta_of_positive(a, b)
                            : beta_of_negative(a < b ? a : b, a < b ? b : a);
}

NUM_OUTLINED num num_beta(num a, num b)
{
    struct beta_parts parts = beta_parts_of(a, b);
    if (fabs(parts.exponent.high) < 700)
        return (parts.exponent.high == 0 ? 1 : twofold_exp(parts.exponent)) / parts.divisor;
    num root = twofold_exp(twofold_of(0.5 * parts.exponent.high, 0.5 * parts.exponent.low));
    return root / parts.divisor * root;
}
NUM_BINARY(beta)

NUM_OUTLINED num num_betaln(num a, num b)
{
    struct beta_parts parts = beta_parts_of(a, b);
    return parts.exponent.high - log(fabs(parts.divisor));
}
NUM_BINARY(betaln)

/* ---- The incomplete function ---- */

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
        for (int i = 1; i < k; i++) {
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

/* The arguments, with y = 1 - x, and how far x is above the mean: (a + b) x - a. */
struct beta_point {
    num a, b;
    struct twofold x, y, excess;
};

/* x^a y^b/(a beta(a, b)): a ratio of three terms of Poisson's, if a or b is large. */
SHARED_FUNCTION num beta_front(struct beta_point at)
{
    num a = at.a, b = at.b;
    if (a < STIRLING_FROM && b < STIRLING_FROM) {
        num front = b / (a + b) * binomial_of_small(a, b) * pow(at.y.high, b) * pow(at.x.high, a);
        return front + front * (a * (at.x.low / at.x.high) + b * (at.y.low / at.y.high));
    }
    struct twofold sum = twofold_sum(a, b);
    num of_sum =
        NUM(2.50662827463100050241576528) * b / sqrt(sum.high) * exp(num_stirling_rest(sum.high));
    return of_sum * poisson_term(b, twofold_multiply(sum, at.y), twofold_negate(at.excess)) *
           poisson_term(a, twofold_multiply(sum, at.x), at.excess);
}

/* The even part of DLMF 8.17.22, written in the excess so that nothing cancels (DiDonato and Morris
 * 1992), and summed as the differences of its convergents. */
NUM_OUTLINED num beta_by_fraction(struct beta_point at)
{
    num front = beta_front(at);
    if (front == 0)
        return 0;
    num a = at.a, b = at.b, x = at.x.high, lead = 1 - at.excess.high, rise = 1 + at.y.high;
    num inverse = 1 / (a + 1), ratio = (a + 1) / lead, first = ratio, term = ratio, sum = 0;
    num share = 1; /* (a + n - 1), but for the first level, whose a has gone to the front */
    for (num n = 1; n < (num)BETA_MOST_LEVELS && fabs(term) > NUM_EPSILON / 16 * first; n++) {
        num part = n * ((b - n) * x * inverse), next_inverse = 1 / (a + (2 * n + 1));
        num above = share * inverse * ((a + b + (n - 1)) * x) * part * ratio;
        share = a + n;
        ratio = 1 / (n + part + share * next_inverse * (lead + n * rise) + above);
        term *= -above * ratio;
        sum += term;
        inverse = next_inverse;
    }
    return front * (first + sum);
}

/* log(gamma(q + p)/gamma(q)) - p log(*far) for p below 1, with every term proportional to p. The
 * recurrence takes q to *far, and Stirling's series is differenced term by term. */
SHARED_FUNCTION num log_rising_rest(num q, num p, num *far)
{
    num growth = 0;
    for (; q < STIRLING_FROM; q++)
        growth += (1 + growth) * (p / q);
    num u = 1 / q, v = 1 / (q + p), power = u, between = 1, difference = 0;
    for (int k = 0; k < TERMS_OF(STIRLING); k++, power *= u * u) {
        difference += STIRLING[k] * between; /* (u^n - v^n)/(u - v), for n = 2k + 1 */
        between = between * v * v + power * (u + v);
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
    for (num k = 1; fabs(term) > 0.25 * NUM_EPSILON * k; k++) {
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
