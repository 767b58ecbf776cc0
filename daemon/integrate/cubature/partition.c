/* Round each peak goes a nest of boxes, each four times as wide as the last. What lies between two
 * is sliced into two slabs for each axis, so every region is about as wide as it is far from the
 * peak, and its nodes see whatever spills into it. */
#include "daemon/integrate/cubature/partition.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FIRST_CELLS = 1 << 16,
    PIECE_MAX_SIDES = 2,
    NEST_GROWTH_BITS = 2,
    POWER_PEAK_WIDTHS = 32, /* the innermost box of a peak that falls as a power */
    FEW_DIMS = 4,           /* in which a few more regions cost nothing */
};

struct cell_side {
    struct cut lower, upper;
    double centre, scale; /* where and how wide the integrand is, for an infinite piece */
    double core;          /* the width of a peak at `centre` that falls as a power; or 0 */
};

struct cell {
    struct cell_side pieces[CUBATURE_MAX_DIMS];
};

struct partitioner {
    const struct box *box;
    struct cell *cells;
    size_t count, capacity;
    size_t room; /* the most cells that there may be */
    bool is_coarsened, lacks_memory;
};

static struct cell *cell_at(const struct partitioner *b, size_t i)
{
    integral_pace(b->box->integral, REGION_WORK);
    return &b->cells[i];
}

static bool add_cell(struct partitioner *b, struct cell cell)
{
    b->is_coarsened |= b->count >= b->room;
    if (b->count >= b->room)
        return false;
    if (b->count == b->capacity) {
        size_t capacity = 2 * b->capacity + 1;
        struct cell *more = pacer_grow(&b->box->integral->graph->pacer, b->cells,
                                       b->count * sizeof cell, capacity * sizeof cell);
        b->lacks_memory |= !more;
        if (!more)
            return false;
        b->cells = more;
        b->capacity = capacity;
    }
    *cell_at(b, b->count++) = cell;
    return true;
}

/* Moves what lies below or above the cut to a cell of its own. */
static void slice(struct partitioner *b, size_t i, unsigned axis, struct cut cut, bool takes_upper)
{
    struct cell slab = *cell_at(b, i);
    struct cell_side *taken = &slab.pieces[axis];
    if (!(cut.at > taken->lower.at && cut.at < taken->upper.at))
        return;
    *(takes_upper ? &taken->lower : &taken->upper) = cut;
    if (add_cell(b, slab)) {
        struct cell_side *left = &cell_at(b, i)->pieces[axis];
        *(takes_upper ? &left->upper : &left->lower) = cut;
    }
}

static void divide_at_cuts(struct partitioner *b, const struct cuts *cuts)
{
    struct cell whole = {0};
    for (unsigned k = 0; k < b->box->dims; k++) {
        const struct axis_cuts *axis = &cuts->axes[k];
        whole.pieces[k] = (struct cell_side){axis->items[0], axis->items[axis->count - 1], 0, 1, 0};
    }
    add_cell(b, whole);
    for (unsigned k = 0; k < b->box->dims; k++) {
        const struct axis_cuts *axis = &cuts->axes[k];
        size_t count = b->count;
        if (count * (axis->count - 1) > b->room) {
            b->is_coarsened = true;
            continue;
        }
        for (size_t i = 0; i < count; i++)
            for (size_t j = 1; j + 1 < axis->count; j++)
                slice(b, i, k, axis->items[j], false);
    }
}

/* ---- Peaks ---- */

static bool meets(const struct cell *cell, const struct interval *nest, unsigned dims)
{
    for (unsigned k = 0; k < dims; k++)
        if (cell->pieces[k].upper.at < nest[k].lower || cell->pieces[k].lower.at > nest[k].upper)
            return false;
    return true;
}

struct nest {
    const struct peak *peak;
    double radii[CUBATURE_MAX_DIMS]; /* of the innermost box */
    double cores[CUBATURE_MAX_DIMS];
    struct interval box[CUBATURE_MAX_DIMS]; /* the one being carved */
};

/* A tail needs only the innermost box: halving it makes the rest. */
static void carve_cell(struct partitioner *b, size_t i, const struct nest *nest, bool is_innermost)
{
    for (unsigned k = 0; k < b->box->dims; k++) {
        struct cell_side *piece = &cell_at(b, i)->pieces[k];
        double radius = side_length(nest->box[k]) / 2;
        piece->centre = nest->peak->centre[k];
        /* A nest that is deep for the sake of a thin axis says nothing of another's tail. */
        bool is_tail = isinf(piece->upper.at - piece->lower.at);
        piece->scale = is_tail ? fmin(radius, fmax(nest->radii[k], piece->scale)) : radius;
        piece->core = 0;
    }
    for (unsigned k = 0; k < b->box->dims; k++) {
        struct cell_side piece = cell_at(b, i)->pieces[k];
        struct interval inner = nest->box[k];
        if (inner.lower - piece.lower.at > piece.scale &&
            (is_innermost || isfinite(piece.lower.at)))
            slice(b, i, k, (struct cut){.at = inner.lower}, false);
        if (piece.upper.at - inner.upper > piece.scale &&
            (is_innermost || isfinite(piece.upper.at)))
            slice(b, i, k, (struct cut){.at = inner.upper}, true);
    }
    for (unsigned k = 0; is_innermost && k < b->box->dims; k++)
        cell_at(b, i)->pieces[k].core = nest->cores[k];
}

static double peak_width(const struct peak *peak, unsigned k)
{
    double least = fmax(1e-11 * fabs(peak->centre[k]), 1e-305);
    return fmin(fmax(fmax(peak->below[k], peak->above[k]), least), 1e297);
}

/* NaN outside the box. */
static double log_size_beside(const struct partitioner *b, const struct peak *peak, unsigned k,
                              double offset)
{
    double t[CUBATURE_MAX_DIMS];
    memcpy(t, peak->centre, b->box->dims * sizeof *t);
    t[k] += offset;
    return contains(b->box->sides[k], t[k]) ? box_log_size(b->box, t) : NAN;
}

/* At twice the distance the log of an exponential has fallen twice as far, and of a power less. */
static bool falls_as_power(const struct partitioner *b, const struct peak *peak, unsigned k)
{
    struct interval side = b->box->sides[k];
    bool goes_up = side.upper - peak->centre[k] > peak->centre[k] - side.lower;
    double step = (goes_up ? 8 : -8) * peak_width(peak, k), top = log_size_beside(b, peak, k, 0);
    double near = top - log_size_beside(b, peak, k, step);
    double far = top - log_size_beside(b, peak, k, 2 * step);
    return !peak->is_singular && far > 1.1 * near && far < 1.5 * near;
}

/* The number of boxes after which the nest reaches every finite end. */
static int nest_depth(const struct box *box, const struct nest *nest)
{
    double most = 1;
    for (unsigned face = 0; face < 2 * box->dims; face++) {
        unsigned k = face / 2;
        double end = face % 2 ? box->sides[k].upper : box->sides[k].lower;
        double reach = log2(fabs(end - nest->peak->centre[k])) - log2(nest->radii[k]);
        if (isfinite(reach))
            most = fmax(most, ceil(reach / NEST_GROWTH_BITS));
    }
    return (int)most;
}

static void carve_peak(struct partitioner *b, const struct peak *peak, double widths)
{
    unsigned dims = b->box->dims;
    struct nest nest = {.peak = peak};
    for (unsigned k = 0; k < dims; k++) {
        bool is_power = falls_as_power(b, peak, k);
        nest.cores[k] = is_power ? 1.5 * peak_width(peak, k) : 0;
        nest.radii[k] = (is_power ? POWER_PEAK_WIDTHS : widths) * peak_width(peak, k);
    }
    for (int level = nest_depth(b->box, &nest) - 1;
         level >= 0 && !integral_is_abandoned(b->box->integral); level--) {
        for (unsigned k = 0; k < dims; k++) {
            double radius = fmin(ldexp(nest.radii[k], NEST_GROWTH_BITS * level), 1e299);
            nest.box[k].lower = peak->centre[k] - radius;
            nest.box[k].upper = peak->centre[k] + radius;
        }
        for (size_t i = 0, count = b->count; i < count; i++)
            if (meets(cell_at(b, i), nest.box, dims))
                carve_cell(b, i, &nest, level == 0);
    }
}

/* At a corner a pole looks the same at every depth, which lets the history measure the error. */
static void cut_at_pole(struct partitioner *b, const struct peak *peak)
{
    unsigned dims = b->box->dims;
    struct interval point[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < dims; k++)
        point[k] = (struct interval){peak->centre[k], peak->centre[k], false};
    for (unsigned k = 0; k < dims; k++) {
        for (size_t i = 0, count = b->count; i < count; i++) {
            struct cell_side piece = cell_at(b, i)->pieces[k];
            double gap = fmin(peak->centre[k] - piece.lower.at, piece.upper.at - peak->centre[k]);
            if (meets(cell_at(b, i), point, dims) && gap > 1e-3 * peak_width(peak, k))
                slice(b, i, k, (struct cut){.at = peak->centre[k]}, false);
        }
    }
}

static void divide_at_peaks(struct partitioner *b, const struct survey *survey, double rtol)
{
    /* Beyond so many widths a Gaussian holds well under the tolerance. */
    double widths = sqrt(-2 * log(fmin(fmax(rtol, DBL_EPSILON), 1e-2))) + 1.5;
    for (unsigned i = 0; i < survey->peak_count; i++) {
        const struct peak *peak = &survey->peaks[i];
        if (peak->is_narrow || b->box->dims <= FEW_DIMS)
            carve_peak(b, peak, widths);
        if (peak->is_singular && b->box->dims <= FEW_DIMS)
            cut_at_pole(b, peak);
    }
}

/* ---- From cells to regions ---- */

static struct side side_between(struct cut from, double to)
{
    struct side side = {.from = from.at, .to = to};
    side.rule = to > from.at ? from.rule_above : from.rule_below;
    side.kind = from.is_singular && !side.rule ? SIDE_GRADED : SIDE_PLAIN;
    return side;
}

static struct side tail_from(double from, const struct cell_side *piece, double direction)
{
    double span = fmax(piece->scale, fabs(from - piece->centre));
    return (struct side){.from = from, .to = from + direction * span, .kind = SIDE_TAIL};
}

static unsigned sides_of_half_line(const struct cell_side *piece, struct cut end, double direction,
                                   struct side *sides)
{
    double start = end.at;
    if ((piece->centre - end.at) * direction > piece->scale / 8)
        start = piece->centre;
    else if (end.is_singular)
        start = tail_from(end.at, piece, direction).to;
    sides[0] = tail_from(start, piece, direction);
    sides[1] = side_between(end, start);
    return start == end.at ? 1 : 2;
}

static unsigned sides_from_core(const struct cell_side *piece, struct side *sides)
{
    double ends[2] = {piece->lower.at, piece->upper.at};
    double from = fmin(fmax(piece->centre, ends[0]), ends[1]);
    if (fmin(from - ends[0], ends[1] - from) < piece->core / 4)
        from = ends[ends[1] - from < from - ends[0]];
    double scale = fmax(piece->core, fabs(from - piece->centre));
    unsigned count = 0;
    for (unsigned i = 0; i < 2; i++)
        if (ends[i] != from)
            sides[count++] = (struct side){
                .from = from, .to = ends[i], .stretch = (float)(fabs(ends[i] - from) / scale)};
    return count;
}

static unsigned sides_of_piece(const struct cell_side *piece, struct side *sides)
{
    struct cut lower = piece->lower, upper = piece->upper;
    if (isinf(lower.at) && isinf(upper.at)) {
        sides[0] = tail_from(piece->centre, piece, -1);
        sides[1] = tail_from(piece->centre, piece, 1);
        return 2;
    }
    if (isinf(upper.at))
        return sides_of_half_line(piece, lower, 1, sides);
    if (isinf(lower.at))
        return sides_of_half_line(piece, upper, -1, sides);
    if (piece->core > 0 && !lower.is_singular && !upper.is_singular)
        return sides_from_core(piece, sides);
    if ((lower.is_singular && upper.is_singular) || isinf(upper.at - lower.at)) {
        sides[0] = side_between(lower, lower.at / 2 + upper.at / 2);
        sides[1] = side_between(upper, sides[0].to);
        return 2;
    }
    sides[0] = upper.is_singular ? side_between(upper, lower.at) : side_between(lower, upper.at);
    return 1;
}

/* Returns the number of a cell's regions, and appends them if there is an `out`. */
static size_t regions_of_cell(const struct partitioner *b, size_t number, struct text *out)
{
    const struct cell *cell = cell_at(b, number);
    unsigned dims = b->box->dims;
    struct side sides[CUBATURE_MAX_DIMS][PIECE_MAX_SIDES];
    unsigned counts[CUBATURE_MAX_DIMS];
    size_t total = 1;
    for (unsigned k = 0; k < dims; k++)
        total *= counts[k] = sides_of_piece(&cell->pieces[k], sides[k]);
    for (size_t i = 0; out && i < total; i++) {
        integral_pace(b->box->integral, REGION_WORK);
        struct any_region region = {0};
        size_t rest = i;
        for (unsigned k = 0; k < dims; rest /= counts[k++])
            region.sides[k] = sides[k][rest % counts[k]];
        text_append(out, &region, REGION_BYTES(dims, 0));
    }
    return total;
}

static uint64_t evaluations_at_order(unsigned dims, unsigned order)
{
    struct side sides[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < dims; k++)
        sides[k].order = (unsigned short)order;
    return region_work(sides, dims).evaluations;
}

static gpuq_status list_regions(const struct partitioner *b, uint64_t max_evaluations,
                                struct partition *partition, gpuq_error *err)
{
    unsigned dims = b->box->dims, order = CUBATURE_USUAL_ORDER;
    struct text regions = {.failed = b->lacks_memory};
    size_t count = 0;
    for (size_t i = 0; i < b->count; i++)
        count += regions_of_cell(b, i, NULL);
    text_reserve(&regions, count * REGION_BYTES(dims, 0));
    for (size_t i = 0; i < b->count; i++)
        regions_of_cell(b, i, &regions);
    *partition =
        (struct partition){{regions.data, count, .is_fresh_only = true}, 0, b->is_coarsened};
    TRY(text_check(&regions, "the first regions", err));

    while (order > CUBATURE_LEAST_ORDER &&
           count * evaluations_at_order(dims, order) > max_evaluations)
        order--;
    for (size_t i = 0; i < count; i++) {
        struct region *region = box_region_at(b->box, partition->list, i);
        for (unsigned k = 0; k < dims; k++)
            SIDES_OF(region)[k].order = (unsigned short)order;
    }
    partition->evaluations = count * evaluations_at_order(dims, order);
    return GPUQ_OK;
}

gpuq_status partition_create(const struct box *box, const struct cuts *cuts,
                             const struct survey *survey, double rtol, uint64_t max_evaluations,
                             struct partition *partition, gpuq_error *err)
{
    uint64_t affordable = max_evaluations / evaluations_at_order(box->dims, CUBATURE_LEAST_ORDER);
    struct partitioner b = {.box = box, .room = affordable > 0 ? affordable : 1};
    if (b.room > MAX_FIRST_CELLS)
        b.room = MAX_FIRST_CELLS;
    divide_at_cuts(&b, cuts);
    divide_at_peaks(&b, survey, rtol);
    gpuq_status status = list_regions(&b, max_evaluations, partition, err);
    pacer_free(&box->integral->graph->pacer, b.cells, b.count * sizeof *b.cells);
    return status;
}
