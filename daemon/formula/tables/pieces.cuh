/* The pieces of a table, for host code and kernels alike. Host code includes <math.h> first.
 *
 * A piece is a line, or a cubic in Hermite's form, given by the values and slopes at two knots. It
 * is expanded about the nearer of them, so it is exact at each, and keeps its digits beside a zero
 * there. In two axes the same is done across, and then along. */
#ifndef GPUQ_FORMULA_TABLES_PIECES_CUH
#define GPUQ_FORMULA_TABLES_PIECES_CUH

#include "daemon/formula/functions/scalar.cuh"

/* In a degree: not the value is wanted, but the sum of its terms' sizes, for its rounding. */
enum {
    TERM_SIZES = 128
};

/* x = xs[near] + share * step, and xs[far] = xs[near] + step. */
struct piece_place {
    i64 near, far;
    double share, step;
};

/* Each layer is in C order: the values, and of a cubic the slopes along, those across, and both. */
struct piece_grid {
    const double *xs, *ys, *layers;
    i64 along, across; /* in one axis, `across` is 1 */
};

/* The knot at which the piece that holds x begins; outside, the nearest piece. */
SHARED_FUNCTION i64 piece_holding(double x, const double *xs, i64 count)
{
    return scalar_knots_below(x, xs + 1, count - 2);
}

/* Of the point of that piece which is nearest to x. */
SHARED_FUNCTION struct piece_place piece_place_of(double x, const double *xs, i64 left)
{
    int is_right = x - xs[left] > xs[left + 1] - x;
    struct piece_place place = {left + is_right, left + 1 - is_right, 0, 0};
    place.step = xs[place.far] - xs[place.near];
    double share = (x - xs[place.near]) / place.step;
    place.share = share < 0 ? 0 : share;
    return place;
}

/* The derivative of that order of a + b*u + c*u^2 + d*u^3, where u moves by 1 in a step. */
SHARED_FUNCTION double piece_polynomial(double a, double b, double c, double d, double u,
                                        double step, int order)
{
    return order == 0   ? a + u * (b + u * (c + u * d))
           : order == 1 ? (b + u * (2 * c + u * (3 * d))) / step
           : order == 2 ? (2 * c + u * (6 * d)) / step / step
           : order == 3 ? 6 * d / step / step / step
                        : 0;
}

/* `rise` is the far value less the near one, or with TERM_SIZES a bound on its size. */
SHARED_FUNCTION double piece_value(double near, double rise, double near_slope, double far_slope,
                                   struct piece_place place, int degree, int order)
{
    double b = near_slope * place.step, far = far_slope * place.step, u = place.share;
    if (degree == 1)
        return piece_polynomial(near, rise, 0, 0, u, place.step, order);
    if (degree == 3)
        return piece_polynomial(near, b, 3 * rise - 2 * b - far, b + far - 2 * rise, u, place.step,
                                order);
    double r = fabs(rise), step = fabs(place.step);
    if (degree == (1 | TERM_SIZES))
        return piece_polynomial(fabs(near), r, 0, 0, u, step, order);
    return piece_polynomial(fabs(near), fabs(b), 3 * r + 2 * fabs(b) + fabs(far),
                            fabs(b) + fabs(far) + 2 * r, u, step, order);
}

/* A cubic's slopes lie `to_slopes` after the values. */
SHARED_FUNCTION double piece_on_line(const double *values, i64 to_slopes, struct piece_place place,
                                     int degree, int order)
{
    const double *slopes = (degree & ~TERM_SIZES) == 3 ? values + to_slopes : values;
    return piece_value(values[place.near], values[place.far] - values[place.near],
                       slopes[place.near], slopes[place.far], place, degree, order);
}

SHARED_FUNCTION double piece_on_grid(struct piece_grid grid, struct piece_place x,
                                     struct piece_place y, int degree, int x_order, int y_order)
{
    i64 size = grid.along * grid.across;
    const double *near = grid.layers + x.near * grid.across,
                 *far = grid.layers + x.far * grid.across;
    double at_near = piece_on_line(near, 2 * size, y, degree, y_order),
           at_far = piece_on_line(far, 2 * size, y, degree, y_order), near_slope = 0, far_slope = 0;
    if ((degree & ~TERM_SIZES) == 3) {
        near_slope = piece_on_line(near + size, 2 * size, y, degree, y_order);
        far_slope = piece_on_line(far + size, 2 * size, y, degree, y_order);
    }
    return piece_value(at_near, degree & TERM_SIZES ? at_far + at_near : at_far - at_near,
                       near_slope, far_slope, x, degree, x_order);
}

SHARED_FUNCTION int piece_is_level(double x, const double *xs, i64 count, int order)
{
    return order > 0 && (x < xs[0] || x > xs[count - 1]);
}

/* A table of one axis, or a derivative of it, at x. Outside its knots it is level. */
SHARED_FUNCTION double scalar_line_table(double x, const double *xs, const double *ys, i64 count,
                                         int degree, int order)
{
    if (degree == 1 && order == 0)
        return scalar_interp(x, xs, ys, count);
    if (x != x)
        return x;
    if (piece_is_level(x, xs, count, order))
        return 0;
    i64 left = count > 1 ? piece_holding(x, xs, count) : 0;
    if (count == 1 || xs[left] == xs[left + 1]) /* interp's, at an end */
        return order > 0 ? 0 : fabs(scalar_interp(x, xs, ys, count));
    return piece_on_line(ys, count, piece_place_of(x, xs, left), degree, order);
}

SHARED_FUNCTION double scalar_grid_table(double x, double y, struct piece_grid grid, int degree,
                                         int x_order, int y_order)
{
    if (x != x || y != y)
        return x + y;
    if (piece_is_level(x, grid.xs, grid.along, x_order) ||
        piece_is_level(y, grid.ys, grid.across, y_order))
        return 0;
    return piece_on_grid(grid, piece_place_of(x, grid.xs, piece_holding(x, grid.xs, grid.along)),
                         piece_place_of(y, grid.ys, piece_holding(y, grid.ys, grid.across)), degree,
                         x_order, y_order);
}

#endif
