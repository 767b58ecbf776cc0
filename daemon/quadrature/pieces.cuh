/* The adaptive loop of one integral on one thread: an item of a sweep, or an inner integral.
 *
 * It uses the same samples, watchers and error estimate as the full method, and a stack of pieces,
 * worst on top. It has neither interval arithmetic nor extra precision, so it trusts no piece in
 * which the watchers see anything, and gives the item up when splitting does not clear that.
 *
 * Its user evaluates the integrand: it covers the range, and then does what item_next asks. */
#ifndef GPUQ_QUADRATURE_PIECES_CUH
#define GPUQ_QUADRATURE_PIECES_CUH

#include "daemon/quadrature/sampler.cuh"

enum {
    MAX_PIECES = 56
};

#define ITEM_NEAREST 0x1p-990 /* to a singular zero */
/* The same for a formula that underflows on the way there: in a power of up to 2, and up to 4. No
 * split of a piece comes to such a number. */
#define ITEM_NEAR 0x1.1p-480
#define ITEM_LESS_NEAR 0x1.1p-240
#define ITEM_FARTHEST 0x1p990
#define ITEM_FAR 1e30  /* a tail that still counts there may diverge; tuned */
#define ITEM_LONG 1e20 /* the ratio of the ends of a piece that shows how a tail fades; tuned */
/* Tuned: the share of its distance from zero to which a cliff that matters is closed in on. Going
 * on would only lose it between two pieces. */
#define ITEM_CLIFF_WIDTH 0x1p-6
#define ITEM_LEVEL_SHARE 0.25 /* of an end piece's mean, that is left at its end; tuned */
/* Tuned: a piece that keeps this share of its parent's error has met noise or a singular point. */
#define ITEM_STALL 0.25

struct item_goal {
    double rtol, atol;
    double slack; /* a piece that has stalled may keep so many times its share of the tolerance */
    u32 max_panels;
};

struct piece {
    double lower, upper;
    double value, magnitude, noise;
    double error;      /* its parent's, until it is sampled */
    double body_error; /* for its user: what the samples themselves are off by */
    double cut;        /* where to split it */
    unsigned char map; /* an enum panel_map: its own, and once it is sampled, its end piece's */
    unsigned char is_noisy;     /* its error is rounding alone */
    unsigned char skips_to_cut; /* a cap stands for the side of the cut that ends at zero */
    unsigned char has_cliff;    /* that is most of its error, and that splitting does not lower */
    unsigned char has_stalled;
    unsigned char may_lose_range; /* for its user */
};

struct item {
    int count, sampled; /* of pieces; those on top are not sampled yet */
    u32 panels, retired;
    int has_failed, has_overflow, may_underflow;
    double tolerance; /* 0 while it follows the estimate */
    double cap;
    int capped_ends;    /* by cap_bit: its user has counted what lies beyond these */
    double far_cliff;   /* the most mass for a unit of log x, where a far tail overflows */
    int has_level_tail; /* far out it hardly fades, so that a cliff may hide a divergence */
    double lost_mass;   /* for its user: the same, where a loss of range leaves a finite value */
    /* Sums over the pieces that are done with. */
    double value, lost_digits, magnitude, error, noise, cancellation;
    /* Distances above zero and below it: where the first piece that overflows ends, or 0, and where
     * the last that does not begins. */
    double overflow_ends[2], finite_begins[2];
};

DEVICE void push_piece(struct item *item, struct piece *pieces, double lower, double upper, int map,
                       double parent_error)
{
    if (item->count == MAX_PIECES || !(lower < upper)) {
        item->has_failed = 1;
        return;
    }
    struct piece *piece = &pieces[item->count++];
    piece->lower = lower;
    piece->upper = upper;
    piece->map = (unsigned char)map;
    piece->error = parent_error;
}

/* Before any piece is sampled. */
DEVICE void break_pieces(struct item *item, struct piece *pieces, double x)
{
    NO_UNROLL
    for (int i = 0, count = item->count; i < count; i++) {
        if (pieces[i].lower < x && x < pieces[i].upper) {
            push_piece(item, pieces, x, pieces[i].upper, MAP_PLAIN, REAL_INFINITY);
            pieces[i].upper = x;
        }
    }
}

CONSTANT double tail_rungs[] = {1, 16, 1e3, 1e12, 1e36, 1e101};

/* `limits` has the lower and the upper, in order. */
DEVICE void cover_item(struct item *item, struct piece *pieces, const double *limits)
{
    int below = limits[0] == -REAL_INFINITY, above = limits[1] == REAL_INFINITY;
    push_piece(item, pieces, below ? -ITEM_FARTHEST : limits[0], above ? ITEM_FARTHEST : limits[1],
               MAP_PLAIN, REAL_INFINITY);
    break_pieces(item, pieces, 0);
    int rungs = below || above ? sizeof tail_rungs / sizeof tail_rungs[0] : 0;
    NO_UNROLL
    for (int i = 0; i < 2 * rungs; i++) {
        if (i % 2 ? below : above)
            break_pieces(item, pieces, i % 2 ? -tail_rungs[i / 2] : tail_rungs[i / 2]);
    }
}

/* Whether watched value k, which is a break, lies across a level from where it was. */
DEVICE int has_crossed(struct watch_layout layout, int k, double first, double now)
{
    return any_lane(k < layout.first_stair ? signs_differ(splat(first), splat(now))
                                           : floors_differ(splat(first), splat(now)));
}

/* The sample after the middle one of several crossings, which keeps the stack shallow. */
DEVICE int middle_crossing(u32 crossings)
{
    int count = 0, sample = 0;
    for (u32 rest = crossings; rest; rest &= rest - 1)
        count++;
    for (int passed = 0; passed <= count / 2; sample++)
        passed += (int)(crossings >> sample & 1);
    return sample - 1;
}

/* At zero. */
DEVICE void plan_for_pole(struct piece *piece, int side)
{
    piece->skips_to_cut = piece->upper - piece->lower <= 1;
    piece->cut = (side ? -1 : 1) * (piece->skips_to_cut ? ITEM_NEAREST : 1);
}

/* Toward an end that is at fault: a near miss is closed in on, a pole at zero is followed in
 * log x, and anything else is tried under a squared map. */
DEVICE void plan_for_end(struct piece *piece, const struct panel_report *report, int side)
{
    double end = side ? piece->upper : piece->lower, far = side ? piece->lower : piece->upper;
    if ((report->events.dips | report->events.steeps) >> (side * RULE_LAST) & 1) {
        piece->cut = end + (far - end) / 16;
        piece->map = MAP_PLAIN;
    } else if (end == 0 && panel_end_is_unbounded(report, side)) {
        plan_for_pole(piece, side);
    } else {
        piece->map = side ? MAP_SQUARED_AT_UPPER : MAP_SQUARED_AT_LOWER;
    }
}

DEVICE void plan_split(struct piece *piece, const struct panel_report *report)
{
    const struct panel_events *events = &report->events;
    double lower = piece->lower, upper = piece->upper;
    int is_geometric = piece->map == MAP_PLAIN && panel_is_geometric(lower, upper);
    double share = piece->map == MAP_PLAIN              ? 0.5
                   : piece->map == MAP_SQUARED_AT_LOWER ? 0.125
                                                        : 0.875;
    piece->cut = is_geometric ? lower * LANE(real_sqrt(splat(upper / lower)), 0)
                              : lower + (upper - lower) * share;
    piece->skips_to_cut = 0;
    if (events->crossings || is_geometric || events->waves ||
        ((events->dips | events->steeps) & PANEL_NODES))
        return;
    if (panel_end_is_rough(report, 0) || (events->steeps & 1))
        plan_for_end(piece, report, 0);
    else if (panel_end_is_rough(report, 1) || events->steeps)
        plan_for_end(piece, report, 1);
}

/* Of an end that stands for zero or infinity; else 0. */
DEVICE int cap_bit(double end)
{
    const double size = double_abs(end);
    int is_near = size == ITEM_NEAREST || size == ITEM_NEAR || size == ITEM_LESS_NEAR;
    int bit = is_near ? 1 : size == ITEM_FARTHEST ? 4 : 0;
    return end < 0 ? 2 * bit : bit;
}

/* The integrand's mass for a unit of log x, at an end of a geometric piece. */
DEVICE double density_at_end(const struct piece *piece, const struct panel_report *report, int side,
                             int *hardly_fades)
{
    double span = double_abs(LANE(real_log(splat(piece->upper / piece->lower)), 0));
    double last =
        double_abs(panel_knows_end(report, side) ? report->end[side] : report->edge[side]);
    *hardly_fades = last > ITEM_LEVEL_SHARE * report->magnitude;
    return last / span;
}

/* Bounds what lies beyond the ends that stand for zero and infinity. */
DEVICE void note_caps(struct item *item, const struct piece *piece,
                      const struct panel_report *report)
{
    if ((piece->lower > ITEM_FAR || piece->upper < -ITEM_FAR) &&
        report->cliff > PANEL_UNSEEN_SPAN * item->far_cliff)
        item->far_cliff = report->cliff / PANEL_UNSEEN_SPAN;
    if (piece->lower > ITEM_FAR
            ? piece->upper > ITEM_LONG * piece->lower
            : piece->upper < -ITEM_FAR && piece->lower < ITEM_LONG * piece->upper) {
        double last = double_abs(piece->lower > 0 ? report->end[1] : report->end[0]);
        item->has_level_tail |= last > (1 - ITEM_LEVEL_SHARE) * report->magnitude;
    }
    UNROLL
    for (int side = 0; side < 2; side++) {
        if (!(cap_bit(side ? piece->upper : piece->lower) & ~item->capped_ends))
            continue;
        int hardly_fades;
        double cap = PANEL_UNSEEN_SPAN * density_at_end(piece, report, side, &hardly_fades);
        item->cap = cap > item->cap ? cap : item->cap;
        item->has_failed |= hardly_fades; /* however faint, it may diverge */
    }
}

/* In quadrature, without squares that could overflow or underflow. */
DEVICE void add_noise(struct item *item, double noise)
{
    double most = noise > item->noise ? noise : item->noise;
    double ratio = most > 0 ? (noise > item->noise ? item->noise : noise) / most : 0;
    item->noise = most * LANE(real_sqrt(splat(1 + ratio * ratio)), 0);
}

/* A cut misses a jump by a rounding error, which counts beside a narrow support. */
DEVICE double jump_noise(const struct piece *piece, const struct panel_report *report)
{
    u32 crossings = report->events.crossings;
    double drop = report->variation + (crossings & 2 ? panel_mismatch(report, 0) : 0) +
                  (crossings >> RULE_LAST ? panel_mismatch(report, 1) : 0);
    double spread = double_abs(piece->cut) / (piece->upper - piece->lower);
    return PANEL_EPSILON * drop * (panel_is_geometric(piece->lower, piece->upper) ? 1 : spread);
}

/* An overflow that ends again is a peak, whatever the integrand has fallen to before it. */
DEVICE void note_overflow(struct item *item, const struct piece *piece, u32 non_finite)
{
    item->has_overflow |= non_finite != 0;
    UNROLL
    for (int side = 0; side < 2; side++) {
        double near = side ? -piece->upper : piece->lower,
               far = side ? -piece->lower : piece->upper;
        double *ends = &item->overflow_ends[side], *begins = &item->finite_begins[side];
        if (non_finite & (non_finite - 1) && far > 0 && (*ends == 0 || far < *ends))
            *ends = far;
        if (!non_finite && near > *begins)
            *begins = near;
        item->has_failed |= *ends > 0 && *ends <= *begins;
    }
}

/* Takes in the report on a piece. If that shows crossings, piece_cut_at must follow. */
DEVICE void judge_piece(struct item *item, struct piece *piece, const struct panel_report *report)
{
    item->panels++;
    note_overflow(item, piece, report->events.non_finite);
    u32 undefined = report->events.undefined;
    if ((undefined & (undefined - 1)) || !(report->rounding < REAL_INFINITY))
        item->has_failed = 1;

    note_caps(item, piece, report);
    double error = panel_error(report), parent_error = piece->error;
    piece->value = report->value;
    piece->magnitude = report->magnitude;
    piece->error = panel_may_hide(report) || undefined || error != error ? REAL_INFINITY : error;
    piece->is_noisy = piece->error <= report->rounding && !report->events.waves;
    piece->has_cliff =
        report->cliff > piece->error / 2 &&
        (report->events.cancelled || double_abs(piece->error - parent_error) < piece->error / 8);
    piece->has_stalled = piece->error > ITEM_STALL * parent_error;
    piece->noise = panel_noise(report, error, piece->is_noisy);
    plan_split(piece, report);
}

DEVICE void piece_cut_at(struct item *item, struct piece *piece, const struct panel_report *report,
                         double crossing)
{
    piece->cut = crossing > piece->lower && crossing < piece->upper ? crossing : piece->cut;
    piece->map = MAP_PLAIN;
    add_noise(item, jump_noise(piece, report));
}

DEVICE void retire_piece(struct item *item, const struct piece *piece)
{
    double sum = item->value + piece->value, taken = sum - item->value; /* Knuth's two-sum */
    item->lost_digits += (item->value - (sum - taken)) + (piece->value - taken);
    item->value = sum;
    item->magnitude += piece->magnitude;
    item->retired++;
    item->error += piece->is_noisy ? 0 : piece->error;
    add_noise(item, piece->noise);
}

DEVICE double item_tolerance(const struct item_goal *goal, double value)
{
    double relative = goal->rtol * double_abs(value);
    return relative > goal->atol ? relative : goal->atol;
}

/* The error that the top piece may keep. */
DEVICE double allowance(const struct item *item, const struct piece *pieces,
                        const struct item_goal *goal)
{
    double value = item->value, magnitude = item->magnitude;
    for (int i = 0; i < item->sampled; i++)
        value += pieces[i].value, magnitude += pieces[i].magnitude;
    double tolerance = item->tolerance > 0 ? item->tolerance : item_tolerance(goal, value);
    if (tolerance < PANEL_EPSILON * magnitude)
        tolerance = PANEL_EPSILON * magnitude;
    return tolerance / (double)(1 + item->count + (int)item->retired);
}

DEVICE void split_piece(struct item *item, struct piece *pieces)
{
    const struct piece piece = pieces[--item->count];
    item->sampled = item->count;
    if (panel_is_tiny(piece.lower, piece.upper) ||
        (piece.has_cliff && piece.upper - piece.lower < ITEM_CLIFF_WIDTH * double_abs(piece.lower)))
        item->has_failed = 1;
    if (!(piece.skips_to_cut && piece.lower == 0))
        push_piece(item, pieces, piece.lower, piece.cut,
                   piece.map == MAP_SQUARED_AT_LOWER ? piece.map : MAP_PLAIN, piece.error);
    if (!(piece.skips_to_cut && piece.upper == 0))
        push_piece(item, pieces, piece.cut, piece.upper,
                   piece.map == MAP_SQUARED_AT_UPPER ? piece.map : MAP_PLAIN, piece.error);
}

enum item_need {
    ITEM_IS_OVER,
    ITEM_NEEDS_SAMPLES, /* of pieces[item->sampled], which is then to be judged and counted there */
    ITEM_HAS_RETIRED,   /* pieces[item->count] */
};

DEVICE enum item_need item_next(struct item *item, struct piece *pieces,
                                const struct item_goal *goal)
{
    if (item->sampled == item->count && item->count > 0 && !item->has_failed) {
        struct piece *top = &pieces[item->count - 1];
        if (item->count > 1 && top[-1].error > top->error) {
            const struct piece worse = top[-1];
            top[-1] = *top;
            *top = worse;
        }
        if (top->is_noisy ||
            top->error <= (top->has_stalled ? goal->slack : 1) * allowance(item, pieces, goal)) {
            retire_piece(item, top);
            item->sampled = --item->count;
            return ITEM_HAS_RETIRED;
        }
        split_piece(item, pieces);
    }
    item->has_failed |= item->count > 0 && item->panels >= goal->max_panels;
    return item->count > 0 && !item->has_failed ? ITEM_NEEDS_SAMPLES : ITEM_IS_OVER;
}

/* The error that no splitting would lower. */
DEVICE double item_fixed_error(const struct item *item, double rounding_share)
{
    return item->cap + 2 * item->noise + item->cancellation +
           (4 * PANEL_EPSILON + rounding_share) * item->magnitude;
}

/* Whether its sums stand for the whole range. */
DEVICE int item_is_complete(const struct item *item)
{
    return !item->has_failed &&
           item->far_cliff <= (item->has_level_tail ? 0 : PANEL_EPSILON * item->magnitude);
}

/* Early pieces are judged by a rough estimate of the whole. If that proves too large, as it does
 * where the integrand cancels, a second pass knows better. Gives its tolerance, or 0 for none. */
DEVICE double second_tolerance(const struct item *item, const struct item_goal *goal)
{
    double tolerance = item_tolerance(goal, item->value + item->lost_digits) / 4;
    int is_in_vain = item->has_failed || item->tolerance > 0 || !(tolerance > 0) ||
                     item->error <= item->noise + item->cap + item->cancellation;
    return is_in_vain ? 0 : tolerance;
}

#endif
