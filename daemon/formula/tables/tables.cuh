/* Arrays and tables for kernels. Each is its count, as a double, any xs, and then its ys. */
#ifndef GPUQ_FORMULA_TABLES_TABLES_CUH
#define GPUQ_FORMULA_TABLES_TABLES_CUH

#include "daemon/formula/functions/maths.cuh"

/* At a position that is known to lie in the array. */
DEVICE double array_element(const double *array, int position)
{
    return array[1 + position];
}

/* Lane by lane from such a position on, but none after `last`. */
DEVICE real array_elements(const double *array, int position, int last)
{
    real found = splat(0);
    if (LANES == 1 || position + LANES <= last + 1) {
        UNROLL
        FOR_LANES (lane)
            LANE(found, lane) = array[1 + position + lane];
        return found;
    }
    FOR_LANES (lane)
        LANE(found, lane) = array[1 + (position + lane < last ? position + lane : last)];
    return found;
}

DEVICE real real_element(real position, const double *array)
{
    FOR_LANES (lane) {
        double own = LANE(position, lane);
        LANE(position, lane) = own >= 0 && own < array[0] ? array[1 + (i64)own] : REAL_NAN;
    }
    return position;
}

COSTLY real real_interp(real x, const double *table)
{
    i64 count = (i64)table[0];
    FOR_LANES (lane)
        LANE(x, lane) = scalar_interp(LANE(x, lane), table + 1, table + 1 + count, count);
    return x;
}

DEVICE real real_knot_position(const double *table, real g)
{
    FOR_LANES (lane)
        LANE(g, lane) = scalar_knot_position(table + 1, (u64)table[0], LANE(g, lane));
    return g;
}

#endif
