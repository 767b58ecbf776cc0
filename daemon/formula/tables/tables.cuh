/* Arrays and tables for kernels. struct expr_table in tables.h says how they lie. */
#ifndef GPUQ_FORMULA_TABLES_TABLES_CUH
#define GPUQ_FORMULA_TABLES_TABLES_CUH

#include "daemon/formula/functions/maths.cuh"
#include "daemon/formula/tables/pieces.cuh"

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

DEVICE double array_element_or_nan(const double *array, double position)
{
    return position >= 0 && position < array[0] ? array[1 + (i64)position] : REAL_NAN;
}

DEVICE real real_element(real position, const double *array)
{
    FOR_LANES (lane)
        LANE(position, lane) = array_element_or_nan(array, LANE(position, lane));
    return position;
}

COSTLY real real_line_table(real x, const double *table, int degree, int order)
{
    i64 count = (i64)table[0];
    FOR_LANES (lane)
        LANE(x, lane) =
            scalar_line_table(LANE(x, lane), table + 1, table + 1 + count, count, degree, order);
    return x;
}

COSTLY real real_grid_table(real x, real y, const double *table, int degree, int x_order,
                            int y_order)
{
    i64 along = (i64)table[0], across = (i64)table[1 + along];
    const double *ys = table + 2 + along;
    const struct piece_grid grid = {table + 1, ys, ys + across, along, across};
    FOR_LANES (lane)
        LANE(x, lane) =
            scalar_grid_table(LANE(x, lane), LANE(y, lane), grid, degree, x_order, y_order);
    return x;
}

DEVICE real real_knot_position(const double *table, real g)
{
    FOR_LANES (lane)
        LANE(g, lane) = scalar_knot_position(table + 1, (u64)table[0], LANE(g, lane));
    return g;
}

#endif
