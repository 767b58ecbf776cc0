/* In long doubles, so that the slopes are right to rounding also where the steps are uneven. */
#include "daemon/formula/tables/slopes.h"

#include <math.h>

enum {
    SLOPE_WORK = 50
};

/* The stretch from one knot to the next. */
struct chord {
    long double step, slope;
};

static struct chord chord_from(const struct knot_line *line, size_t i)
{
    long double step = (long double)line->xs[i + 1] - line->xs[i];
    long double rise = (long double)line->ys[(i + 1) * line->stride] - line->ys[i * line->stride];
    return (struct chord){step, rise / step};
}

static void set_slope(const struct knot_line *line, size_t i, long double slope)
{
    line->slopes[i * line->stride] = (double)slope;
}

/* Of the parabola through two chords, at the free end of the first. */
static long double parabola_end_slope(struct chord end, struct chord next)
{
    return end.slope + (end.slope - next.slope) * end.step / (end.step + next.step);
}

static void set_parabola(const struct knot_line *line)
{
    struct chord left = chord_from(line, 0), right = chord_from(line, line->count - 2);
    set_slope(line, 0, parabola_end_slope(left, right));
    set_slope(line, 1,
              (right.step * left.slope + left.step * right.slope) / (left.step + right.step));
    set_slope(line, line->count - 1, parabola_end_slope(right, left));
}

/* ---- Splines ---- */

/* below*s[i-1] + own*s[i] + above*s[i+1] = right */
struct slope_equation {
    long double below, own, above, right;
};

/* s[i] = right - above*s[i+1] */
struct eliminated_row {
    long double above, right;
};

static long double not_a_knot_right(struct chord end, struct chord next)
{
    long double both = end.step + next.step;
    return ((end.step + 2 * both) * next.step * end.slope + end.step * end.step * next.slope) /
           both;
}

static struct slope_equation equation_at(const struct knot_line *line, size_t i)
{
    size_t middle = i == 0 ? 1 : i == line->count - 1 ? i - 1 : i;
    struct chord left = chord_from(line, middle - 1), right = chord_from(line, middle);
    long double both = left.step + right.step;
    if (i < middle)
        return (struct slope_equation){0, right.step, both, not_a_knot_right(left, right)};
    if (i > middle)
        return (struct slope_equation){both, left.step, 0, not_a_knot_right(right, left)};
    return (struct slope_equation){right.step, 2 * both, left.step,
                                   3 * (right.step * left.slope + left.step * right.slope)};
}

size_t spline_scratch_bytes(size_t count)
{
    return count * sizeof(struct eliminated_row);
}

/* Elimination needs no pivoting: after the first row, all but the last are diagonally dominant. */
void spline_slopes(const struct knot_line *line, void *scratch, struct pacer *pacer)
{
    if (line->count <= 3) {
        set_parabola(line);
        return;
    }
    struct eliminated_row *rows = scratch, last = {0, 0};
    for (size_t i = 0; i < line->count; i++) {
        struct slope_equation own = equation_at(line, i);
        long double pivot = own.own - own.below * last.above;
        last = rows[i] = (struct eliminated_row){own.above / pivot,
                                                 (own.right - own.below * last.right) / pivot};
        pacer_count(pacer, SLOPE_WORK);
    }
    long double slope = 0;
    for (size_t i = line->count; i-- > 0;) {
        slope = rows[i].right - rows[i].above * slope;
        set_slope(line, i, slope);
        pacer_count(pacer, SLOPE_WORK / 4);
    }
}

/* ---- Monotonic pieces ---- */

static long double held_end_slope(struct chord end, struct chord next)
{
    long double slope = parabola_end_slope(end, next);
    if (slope * end.slope <= 0)
        return 0;
    return fabsl(slope) > 3 * fabsl(end.slope) ? 3 * end.slope : slope;
}

void pchip_slopes(const struct knot_line *line, struct pacer *pacer)
{
    size_t last = line->count - 1;
    if (last == 1) {
        set_parabola(line);
        return;
    }
    set_slope(line, 0, held_end_slope(chord_from(line, 0), chord_from(line, 1)));
    set_slope(line, last, held_end_slope(chord_from(line, last - 1), chord_from(line, last - 2)));
    for (size_t i = 1; i < last; i++) {
        struct chord left = chord_from(line, i - 1), right = chord_from(line, i);
        long double of_left = 2 * right.step + left.step, of_right = right.step + 2 * left.step;
        set_slope(line, i,
                  left.slope * right.slope <= 0
                      ? 0
                      : (of_left + of_right) / (of_left / left.slope + of_right / right.slope));
        pacer_count(pacer, SLOPE_WORK);
    }
}
