/* The maths of elliptic.c, for host code and kernels. m is the square of the modulus. */
#ifndef GPUQ_FORMULA_FUNCTIONS_ELLIPTIC_CUH
#define GPUQ_FORMULA_FUNCTIONS_ELLIPTIC_CUH

#include "daemon/formula/functions/maths_real.cuh"
#include "daemon/formula/functions/phase.cuh"

/* Derived: with 1 - m between this and its reciprocal, the series below reach 1e-20. */
#define ELLIPTIC_NEAR_ONE 0x1p-10

/* DLMF 19.12.1 and 19.12.2, in c = 1 - m, which is positive and at most ELLIPTIC_NEAR_ONE. */
NUM_OUTLINED num num_elliptic_near_one(num c, num is_e)
{
    num logarithm = NUM(1.38629436111989061883) - log(c) / 2; /* of 4/sqrt(c) */
    num first = is_e != 0 ? 1 : logarithm, rest = 0, power = 1;
    NUM_UNROLL
    for (int k = 1; k < 8; k++) {
        num half_step = 1 / (num)(2 * k * (2 * k - 1)), ratio = (num)(2 * k - 1) / (2 * k);
        power *= c * ratio;
        rest += is_e != 0 ? power * (logarithm - half_step)
                          : power * ratio * (logarithm - 2 * half_step);
        power *= ratio;
        logarithm -= 2 * half_step;
    }
    return first + rest;
}

/* ((1/2)_k / k!)^2 and ((-1/2)_k / k!)^2, from k = 1. */
NUM_TABLE(ELLIPTIC_K_SERIES, 1.0 / 4, 9.0 / 64, 25.0 / 256, 1225.0 / 16384, 3969.0 / 65536,
          53361.0 / 1048576, 184041.0 / 4194304, 41409225.0 / 1073741824);
NUM_TABLE(ELLIPTIC_E_SERIES, 1.0 / 4, 1.0 / 64, 1.0 / 256, 25.0 / 16384, 49.0 / 65536,
          441.0 / 1048576, 1089.0 / 4194304, 184041.0 / 1073741824);

NUM_OUTLINED num elliptic_far_from_zero(num c, int is_e)
{
    if (c <= ELLIPTIC_NEAR_ONE)
        return c > 0 ? num_elliptic_near_one(c, is_e) : c < 0 ? NUM_NAN : is_e ? 1 : NUM_INFINITY;
    num mirrored = num_is_finite(c) ? num_elliptic_near_one(1 / c, is_e) : 1; /* DLMF 19.7.5 */
    return is_e ? mirrored * sqrt(c) : mirrored / sqrt(c);
}

/* Two steps of the arithmetic-geometric mean (DLMF 19.8.i), and then the series of Gauss and Kummer
 * in the gap that remains. */
REAL_INLINED real elliptic_complete(real m, int is_e)
{
    real c = 1.0 - m, b0 = real_sqrt(c), a1 = 0.5 * (1.0 + b0), b1 = real_sqrt(b0);
    real a2 = 0.5 * (a1 + b1), b2 = real_sqrt(a1 * b1);
    real reciprocal = 1.0 / (a2 + b2), gap = (a2 - b2) * reciprocal, square = gap * gap;
    real rest = square * REAL_POLYNOMIAL(ELLIPTIC_K_SERIES, square), value = NUM_PI * reciprocal;
    value += value * rest;
    /* Each step takes E to 2 E - a b K. With the last E written as K (a + b)^2/4 and a small
     * excess, the large parts cancel on paper. */
    if (is_e)
        value = value * (a1 * a1 - 0.5 * (a1 - b1) * (a1 - b1) - (a2 - b2) * (a2 - b2)) +
                NUM_PI * (a2 + b2) * (square * REAL_POLYNOMIAL(ELLIPTIC_E_SERIES, square) - rest);
    real is_far =
        choose((c <= ELLIPTIC_NEAR_ONE) | (c >= 1 / ELLIPTIC_NEAR_ONE), splat(1), splat(0));
    if (any_lane(is_far > 0.0)) {
        FOR_LANES (lane)
            if (LANE(is_far, lane) > 0)
                LANE(value, lane) = elliptic_far_from_zero(LANE(c, lane), is_e);
    }
    return value;
}

REAL_FUNCTION real real_ellipk(real m)
{
    return elliptic_complete(m, 0);
}
REAL_UNARY(ellipk)

REAL_FUNCTION real real_ellipe(real m)
{
    return elliptic_complete(m, 1);
}
REAL_UNARY(ellipe)

struct carlson {
    num f, d;
};

/* Carlson's R_F and R_D (DLMF 19.16), for finite x, y >= 0 that are not both 0, and z > 0. The
 * duplication theorem draws the three together, until DLMF 19.36.1 and 19.36.2 hold. */
SHARED_FUNCTION struct carlson carlson_integrals(num x, num y, num z)
{
    num xz = x - z, yz = y - z, sum = 0, scale = 1; /* a step divides each gap by exactly 4 */
    num gap = fabs(xz) > fabs(yz) ? fabs(xz) : fabs(yz);
    /* Derived: the first term left out is under the eighth power of this. */
    while (gap * scale > BY_PRECISION(0.012, 0.005) * z) {
        num root_x = sqrt(x), root_y = sqrt(y), root_z = sqrt(z);
        num shift = (root_x * root_y + root_z * (root_x + root_y)) / 4;
        x = x / 4 + shift, y = y / 4 + shift, z = z / 4 + shift;
        scale /= 4;
        sum += scale / root_z / z;
    }
    xz *= scale, yz *= scale;
    struct carlson result;

    num mean = z + (xz + yz) / 3, dx = (yz - 2 * xz) / 3 / mean, dy = (xz - 2 * yz) / 3 / mean;
    num e2 = dx * dy - (dx + dy) * (dx + dy), e3 = -dx * dy * (dx + dy);
    num rest =
        e2 * (e2 * (1 / (num)24 - 5 / (num)208 * e2 + e3 / 16) - 3 / (num)44 * e3 - 1 / (num)10) +
        e3 * (1 / (num)14 + 3 / (num)104 * e3);
    result.f = (1 + rest) / sqrt(mean);

    mean = z + (xz + yz) / 5, dx = (yz - 4 * xz) / 5 / mean, dy = (xz - 4 * yz) / 5 / mean;
    num dz = (dx + dy) * (-1 / (num)3), xy = dx * dy, zz = dz * dz;
    num e4 = 3 * (xy - zz) * zz, e5 = xy * zz * dz;
    e2 = xy - 6 * zz, e3 = (3 * xy - 8 * zz) * dz;
    rest = e2 * (e2 * (9 / (num)88 - e2 / 16 + 45 / (num)272 * e3) - 9 / (num)52 * e3 +
                 3 / (num)20 * e4 - 9 / (num)68 * e5 - 3 / (num)14) +
           e3 * (1 / (num)6 + 3 / (num)40 * e3 - 9 / (num)68 * e4) - 3 / (num)22 * e4 +
           3 / (num)26 * e5;
    result.d = 3 * sum + scale * (1 + rest) / mean / sqrt(mean);
    return result;
}

NUM_OUTLINED num num_carlson_rd(num x, num y, num z)
{
    if (!(x >= 0 && y >= 0 && z >= 0))
        return NUM_NAN;
    if (x + y == 0 || z == 0)
        return NUM_INFINITY;
    return num_is_finite(x) && num_is_finite(y) && num_is_finite(z) ? carlson_integrals(x, y, z).d
                                                                    : 0;
}

/* Whole half turns give complete integrals, and DLMF 19.25.5, 19.25.9 and 19.25.10 the rest, in the
 * forms whose terms are all of one sign. */
SHARED_FUNCTION num elliptic_incomplete(num phi, num m, int is_e)
{
    if (!(m <= 1) || phi != phi)
        return NUM_NAN;
    if (!num_is_finite(m))
        return phi == 0 ? phi : is_e ? phi * NUM_INFINITY : phi * 0;
    if (!num_is_finite(phi))
        return phi;
    struct phasor at = phasor_at(phi);
    num s = at.cosine < 0 ? -at.sine : at.sine, c = fabs(at.cosine);
    num half_turns = rint(phi * (1 / NUM_PI) - (s < 0 ? -0.25 : 0.25));
    num whole = half_turns == 0 ? 0 : half_turns * (2 * LANE(elliptic_complete(splat(m), is_e), 0));
    num square = c * c + (1 - m) * s * s; /* 1 - m s^2 */
    int is_swapped = is_e && m > 0;
    struct carlson r = carlson_integrals(c * c, is_swapped ? 1 : square, is_swapped ? square : 1);
    if (!is_e)
        return whole + s * r.f;
    num second = m * s * s * r.d / 3;
    return whole + s * (m > 0 ? (1 - m) * (r.f + second) + m * c / sqrt(square) : r.f - second);
}

NUM_OUTLINED num num_ellipkinc(num phi, num m)
{
    return elliptic_incomplete(phi, m, 0);
}

NUM_OUTLINED num num_ellipeinc(num phi, num m)
{
    return elliptic_incomplete(phi, m, 1);
}

NUM_BINARY(elliptic_near_one)
NUM_BINARY(ellipkinc)
NUM_BINARY(ellipeinc)
NUM_TERNARY(carlson_rd)

#endif
