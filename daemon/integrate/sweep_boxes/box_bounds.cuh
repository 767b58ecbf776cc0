/* What the bounds of formula/passes/roughness.h say of fresh boxes: the error that nodes cannot
 * show, whether a rule is worth applying, and across which axis to split. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOX_BOUNDS_CUH
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOX_BOUNDS_CUH

#include "daemon/integrate/sweep_boxes/box_store.cuh"

/* These stand for infinity, and for zero at a pole. The square of the second is still a double. */
#define BOX_FARTHEST 0x1p990
#define BOX_NEAREST 0x1p-500
/* What reaches either counts 2^80 times, so that a tail or pole that does not fade is refused even
 * if it is faint. */
#define LOG_WEIGHT_OF_END 55.0

/* Elsewhere a pole is approached to these shares of its place, which shows its power. */
#define FACE_GAP 0x1p-51
#define WIDE_FACE_GAP 0x1p-39
#define LOG_GAP_RATIO 8.3178
#define LEAST_MEASURED_SIDE 0x1p-30
#define LEAST_SIDE 0x1p-48
#define MOST_POLE_POWER 0.75

/* Tuned: a rule is applied if under e^-3 of the integrand's size is rough. */
#define LOG_MOSTLY_TAME 3.0

#define LEAST_LAST_MERIT 0.15 /* that is worth a split of a box with a side at its limit; tuned */

#define LOG_OF_TWO 0.693

/* For each node on a side, how far a phase or the argument of exp may move in a tame box. Samples
 * are then about 2 apart in it at most, as quadrature/panel_watch.cuh asks of a phase. */
#define SPAN_OF_NODE 1.25

#define TRIALS (TRIAL_HALVES + 2 * DIMS)

DEVICE double root_of(double x)
{
    return LANE(real_sqrt(splat(x)), 0);
}

DEVICE double log_of(double x)
{
    return LANE(real_log(splat(x)), 0);
}

/* Towards zero and infinity the steps grow, so that some dozens of them reach either. */
DEVICE double side_cut(double lower, double upper, const double *limits)
{
    if (lower < 0 && upper > 0)
        return lower == -BOX_FARTHEST || upper == BOX_FARTHEST ? 0 : lower / 2 + upper / 2;
    const double near = upper > 0 ? lower : -upper, far = upper > 0 ? upper : -lower;
    double cut = near / 2 + far / 2;
    if (near == 0) {
        const double share = far / double_min(1, limits[1] - limits[0]);
        cut = far == BOX_FARTHEST ? 2
              : far > 64          ? far / 8
              : share < 0.0625    ? double_max(2 * far * root_of(share), 0x1p10 * BOX_NEAREST)
                                  : cut;
    } else if (far > 8 * near) {
        cut = double_min(root_of(near) * root_of(far), double_max(near * near, 4));
    }
    return upper > 0 ? cut : -cut;
}

DEVICE int can_split(double lower, double upper)
{
    const double far = double_max(double_abs(lower), double_abs(upper));
    return upper - lower > 2 * LEAST_SIDE * far && far > 0x1p10 * BOX_NEAREST;
}

DEVICE double gap_at(double end, int trial)
{
    if (end == 0)
        return trial >= TRIAL_OFF_ALL ? BOX_NEAREST : 0;
    return double_abs(end) * (trial == TRIAL_AS_IT_IS       ? 0
                              : trial == TRIAL_WELL_OFF_ALL ? WIDE_FACE_GAP
                                                            : FACE_GAP);
}

/* Puts one trial of a box in a lane. */
DEVICE void lay_trial(struct box_team *team, struct live_box *box, int trial, int lane, real *x)
{
    FOR_AXES (k) {
        double lower = lowers_of(box)[k], upper = uppers_of(box)[k];
        LANE(x[2 * DIMS + k], lane) = lower / 2 + upper / 2;
        if (trial >= TRIAL_HALVES && (trial - TRIAL_HALVES) / 2 == k) {
            const double cut = side_cut(lower, upper, layout_of(team, k));
            lower = (trial - TRIAL_HALVES) % 2 ? cut : lower;
            upper = (trial - TRIAL_HALVES) % 2 ? upper : cut;
        }
        const double room = (upper - lower) / 4;
        LANE(x[k], lane) = lower + double_min(gap_at(lower, trial), room);
        LANE(x[DIMS + k], lane) = upper - double_min(gap_at(upper, trial), room);
    }
}

/* Sets team->trials for `count` fresh boxes from `first` on. */
DEVICE void try_bounds(struct box_team *team, u32 first, u32 count, const struct box_args *args,
                       struct env env)
{
    const u32 tasks = count * TRIALS;
    NO_UNROLL
    for (u32 task = (u32)team_rank() * LANES; task < tasks; task += TEAM * LANES) {
        real x[ROOM_FOR_VARIABLES], bounds[BOUND_RESULTS], log_volume = splat(0), blur = splat(0);
        FOR_AXES (k)
            x[k] = x[DIMS + k] = x[2 * DIMS + k] = splat(0);
        NO_UNROLL
        FOR_LANES (lane) {
            const u32 own = task + lane < tasks ? task + lane : task;
            lay_trial(team, box_in(team, fresh_slot(team, first + own / TRIALS)), own % TRIALS,
                      lane, x);
        }
        FOR_AXES (k) {
            const real length = x[DIMS + k] - x[k];
            log_volume += real_log(length);
            blur += (real_abs(x[k]) + real_abs(x[DIMS + k])) / length;
        }
        x[3 * DIMS + BOUNDS_SPAN] = splat(SPAN_OF_NODE * args->nodes);
        x[3 * DIMS + BOUNDS_LOG_BLUR] = real_log(4 * BOX_EPSILON * blur);
        box_bounds(x, env, bounds);
        const real unknown = splat(REAL_INFINITY), undefined = bounds[BOUND_UNDEFINED];
        const real most = bounds[BOUND_LOG_MOST] + log_volume;
        const real rough = bounds[BOUND_LOG_ROUGH] + log_volume;
        const real log_most = choose((most == most) & (undefined < 2.0), most, unknown);
        const real log_rough = choose((rough == rough) & (undefined < 2.0), rough, unknown);
        FOR_LANES (lane) {
            const struct box_trial found = {
                LANE(log_most, lane), LANE(log_rough, lane), LANE(bounds[BOUND_LOG_POLES], lane),
                LANE(bounds[BOUND_SPREAD], lane), LANE(undefined, lane)};
            if (task + lane < tasks)
                team->trials[task + lane] = found;
        }
    }
}

/* For a box whose bounds are infinite, those that hold if only poles at its faces make them so. */
DEVICE struct box_trial bound_poles(struct live_box *box, const struct box_trial *trials)
{
    const struct box_trial *near = &trials[TRIAL_OFF_ALL], *far = &trials[TRIAL_WELL_OFF_ALL];
    double narrowest = 1;
    FOR_AXES (k) {
        const double lower = lowers_of(box)[k], upper = uppers_of(box)[k];
        narrowest = double_min(narrowest,
                               (upper - lower) / double_max(double_abs(lower), double_abs(upper)));
    }
    if (narrowest >= LEAST_MEASURED_SIDE)
        box->power =
            (float)(double_max(near->log_poles - far->log_poles, near->log_rough - far->log_rough) /
                    LOG_GAP_RATIO);
    /* The gap itself holds the rest of that power. */
    const double of_gap = box->power <= MOST_POLE_POWER
                              ? DIMS * FACE_GAP / narrowest / (1 - double_max(box->power, 0))
                              : REAL_INFINITY;
    const double log_factor =
        log_of(1 + of_gap) +
        (trials[TRIAL_OFF_FACES].log_rough == REAL_INFINITY ? LOG_WEIGHT_OF_END : 0);
    struct box_trial found = *near;
    if (near->log_most > -REAL_INFINITY) {
        /* Nodes could not tell of a pole that only the gap makes tame. */
        const int is_told = near->log_rough > -REAL_INFINITY && narrowest >= LEAST_MEASURED_SIDE;
        found.log_most += log_factor;
        found.log_rough = is_told ? near->log_rough + log_factor : found.log_most;
    }
    return found;
}

DEVICE double log_error_of(const struct box_trial *trial, int is_sampled)
{
    return is_sampled ? trial->log_rough : trial->log_most;
}

/* By how much, in the log, the halves' errors together are below the whole's. Roughly. */
DEVICE double gain_of_halves(const struct box_trial *whole, const struct box_trial *halves)
{
    const int by_rough =
        whole->log_rough > -REAL_INFINITY && whole->log_rough < whole->log_most + 1;
    const double first = log_error_of(halves, by_rough),
                 second = log_error_of(halves + 1, by_rough);
    const double evenness = double_max(1 - double_abs(first - second) / 4, 0);
    const double both = double_max(first, second) + LOG_OF_TWO * evenness * evenness * evenness;
    return double_max(log_error_of(whole, by_rough) - both, 0);
}

/* A side that spans decades of a tail comes first; and then one whose halves have far less error.
 * Beside a pole any split gains by the volume alone, so beyond a halving's worth that is no merit,
 * and the side along which the features that are not tame move most decides. The weights are tuned.
 */
DEVICE double merit_of_side(double lower, double upper, const double *limits,
                            const struct box_trial *whole, const struct box_trial *halves)
{
    const double gain = gain_of_halves(whole, halves), length = upper - lower;
    const double change =
        double_abs(whole->spread - halves->spread) + double_abs(whole->spread - halves[1].spread);
    const double near = double_max(double_max(lower, -upper), 0);
    if (length >= BOX_FARTHEST / 2 || (near >= 1 && length > 1e3 * near))
        return 8 + (gain > 4096 ? 2 : 1 / (1 + log_of(1 + near)));
    return (gain > 16 ? 2 - 16 / gain : double_min(gain, LOG_OF_TWO)) + double_min(change, 2) / 4 +
           0.05 * length /
               double_min(limits[1] - limits[0], 1 + double_abs(lower) + double_abs(upper));
}

DEVICE void choose_axis(struct box_team *team, struct live_box *box, const struct box_trial *trials)
{
    double best = -1;
    int is_at_limit = 0;
    box->axis = -1;
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        const double lower = lowers_of(box)[k], upper = uppers_of(box)[k];
        const double merit = merit_of_side(lower, upper, layout_of(team, k), &trials[TRIAL_OFF_ALL],
                                           &trials[TRIAL_HALVES + 2 * k]);
        if (!can_split(lower, upper)) {
            is_at_limit = 1;
        } else if (merit > best) {
            best = merit;
            box->axis = (short)k;
        }
    }
    if (is_at_limit && best < LEAST_LAST_MERIT)
        box->axis = -1;
    if (box->axis >= 0)
        box->cut = side_cut(lowers_of(box)[box->axis], uppers_of(box)[box->axis],
                            layout_of(team, box->axis));
}

/* Whether a cut runs through the box, which is then to be split at one near the middle. */
DEVICE int find_cut(struct box_team *team, struct live_box *box)
{
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        const double lower = lowers_of(box)[k], upper = uppers_of(box)[k];
        double nearest = REAL_INFINITY;
        NO_UNROLL
        for (int i = 0; i < CUTS; i++) {
            const double cut = layout_of(team, k)[2 + i],
                         distance = double_abs(lower + upper - 2 * cut);
            if (cut > lower && cut < upper && distance < nearest) {
                nearest = distance;
                box->axis = (short)k;
                box->cut = cut;
            }
        }
        if (nearest < REAL_INFINITY)
            return 1;
    }
    return 0;
}

/* Zero only for a mass that is exactly so. */
DEVICE double mass_from_log(double log_mass)
{
    return LANE(real_exp(splat(log_mass)), 0) + (log_mass > -REAL_INFINITY ? BOX_TINY : 0);
}

DEVICE void judge_box(struct box_team *team, struct live_box *box, const struct box_trial *trials)
{
    box->value = box->size = box->rounding = 0;
    box->wants_rule = 0;
    if (find_cut(team, box)) {
        box->error = box->urgency = REAL_INFINITY;
        return;
    }
    int is_endless = 0;
    double log_near_share = 0; /* of the volume, where a tail has its mass */
    FOR_AXES (k) {
        const double lower = lowers_of(box)[k], upper = uppers_of(box)[k];
        is_endless |= lower == -BOX_FARTHEST || upper == BOX_FARTHEST;
        const double near_share = 8 * double_max(1, double_max(lower, -upper)) / (upper - lower);
        if (near_share < 1)
            log_near_share += log_of(near_share);
    }
    const struct box_trial whole = trials[TRIAL_AS_IT_IS].log_rough == REAL_INFINITY
                                       ? bound_poles(box, trials)
                                       : trials[TRIAL_AS_IT_IS];
    const double log_rough = whole.log_rough;
    const double log_most = whole.log_most + (is_endless ? LOG_WEIGHT_OF_END : 0);
    box->error = mass_from_log(log_most);
    /* One that no rule is applied to might be undefined all over. */
    const int may_be_undefined = whole.undefined > 0 && log_most > -REAL_INFINITY;
    if (!is_endless && (may_be_undefined ? log_rough < REAL_INFINITY
                                         : box->error > team->negligible &&
                                               log_rough + LOG_MOSTLY_TAME < log_most)) {
        box->wants_rule = 1;
        box->error = 2 * mass_from_log(log_rough) + BOX_TINY;
    }
    box->urgency = mass_from_log(trials[TRIAL_OFF_ALL].log_most + log_near_share);
    choose_axis(team, box, trials);
}

/* The whole team calls it. */
DEVICE void bound_fresh_boxes(struct box_team *team, const struct box_args *args, struct env env)
{
    const u32 at_once = BOX_TRIALS_AT_ONCE / TRIALS, fresh = team->fresh;
    NO_UNROLL
    for (u32 first = 0; first < fresh; first += at_once) {
        const u32 count = fresh - first < at_once ? fresh - first : at_once;
        try_bounds(team, first, count, args, env);
        team_sync();
        for (u32 i = (u32)team_rank(); i < count; i += TEAM)
            judge_box(team, box_in(team, fresh_slot(team, first + i)), team->trials + i * TRIALS);
        team_sync();
    }
}

#endif
