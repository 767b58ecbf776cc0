/* Tails that oscillate without end, for one item.
 *
 * As in adaptive/oscillation.c, a smooth window over enough periods removes a wave to rounding.
 * Here each line of lines.h has a window of its own, as near as its frequency allows. The integrand
 * goes up to the first of them, and the slower lines go on from there, each by itself, so a slow
 * beat costs no more than a fast one. A line that never gets fast, such as the mean, goes on to
 * infinity like any plain tail. So nothing is extrapolated, and no change of law can be missed.
 *
 * A window comes only after every *landmark*: a place where the line's envelope or frequency is
 * not smooth over many periods. */
#ifndef GPUQ_INTEGRATE_SWEEP_ITEM_WAVES_CUH
#define GPUQ_INTEGRATE_SWEEP_ITEM_WAVES_CUH

#include "daemon/integrate/sweep/item_view.cuh"

#define FIRST_OCTAVE 0x1p-40
#define CLOSE_OCTAVES 0x1p64 /* after a window, up to which every octave is looked at */
#define LEAST_BEAT 0x1p-40   /* of the phases; derived: less may be their rounding */
#define PHASE_GROWTH 1.1     /* in an octave, of one that is endless; tuned */
/* Tuned: how far lobes must be seen to shrink, and how far if doubles lose sight of them early. */
#define LOBES_SHRINK 0x1p-20
#define LOST_LOBES_SHRINK 0x1p-60
#define SMOOTH_PHASE 64.0 /* derived: over it, no polynomial of the rule has such a wave */
/* Derived: watchers clear nothing narrower than 5e-4 of a panel, which is then 500 radians. */
#define WATCHED_PHASE 1e6
#define SMOOTH_SHARE 1e-13 /* of an envelope's mass or its first lobe, that is rounding; tuned */
#define PHASE_OF_PANEL 2.5 /* on average, with those that are split; tuned */

struct line_point {
    double envelope, phase, frequency, phase_size, sides;
    int is_early;
};

OUTLINED struct line_point line_at(int line, double x, struct env env)
{
    const real at[] = {splat(x), splat(0)};
    real found[LINE_SHAPE_COUNT];
    line_shape(line, at, env, found);
    struct line_point point = {LANE(found[LINE_ENVELOPE], 0),  LANE(found[LINE_PHASE], 0),
                               LANE(found[LINE_FREQUENCY], 0), LANE(found[LINE_PHASE_SIZE], 0),
                               LANE(found[LINE_SIDES], 0),     LANE(found[LINE_IS_EARLY], 0) != 0};
    return point;
}

/* What the octaves of a line show. A lobe is its mass over one radian. */
struct line_course {
    double start; /* of the octaves that are all fast; 0 if the last is not */
    double end;   /* of those in which its phase is finite */
    double first_lobe, most_lobe, lobes[2], last_lobe_at; /* of those that doubles hold */
    int is_unbounded;
};

DEVICE void note_lobe(struct line_course *course, double x, double envelope, double advance)
{
    double lobe = envelope * (x / double_abs(advance));
    course->is_unbounded |= envelope == REAL_INFINITY;
    course->first_lobe = x == course->start ? lobe : course->first_lobe;
    if (!(envelope > PANEL_NEAREST && lobe < REAL_INFINITY))
        return;
    course->most_lobe = lobe > course->most_lobe ? lobe : course->most_lobe;
    course->lobes[0] = course->lobes[1], course->lobes[1] = lobe, course->last_lobe_at = x;
}

/* From a power of two on; `sign` says on which side of zero. */
DEVICE struct line_course follow_line(int line, double sign, double from, struct env env)
{
    const struct line_course slow = {0};
    struct line_course course = slow;
    struct line_point near = line_at(line, sign * from, env);
    double before = 0, x = from, sides = near.sides;
    while (x < ITEM_FARTHEST) {
        const struct line_point far = line_at(line, sign * 2 * x, env);
        double advance = far.phase - near.phase;
        if (!(double_abs(advance) + far.phase_size < REAL_INFINITY) && x > CLOSE_OCTAVES)
            break;
        if (double_abs(advance) >= LEVEL_PHASE &&
            double_abs(advance) > LEAST_BEAT * far.phase_size && !near.is_early &&
            far.sides == sides && (course.start == 0 || advance / before > PHASE_GROWTH)) {
            course.start = course.start == 0 ? x : course.start;
            note_lobe(&course, x, near.envelope, advance);
        } else {
            course = slow;
        }
        int strides = course.start > 0 ? x > course.start * CLOSE_OCTAVES
                                       : double_abs(advance) + double_abs(before) < 0x1p-8;
        before = advance, sides = far.sides;
        x *= strides ? 256 : 2;
        near = strides ? line_at(line, sign * x, env) : far;
    }
    course.end = x < ITEM_FARTHEST ? x / 256 : ITEM_FARTHEST;
    return course;
}

/* A window gives sin(x) itself an integral. */
DEVICE int lobes_die_away(const struct line_course *course)
{
    double share = course->last_lobe_at > 0x1p400 ? LOBES_SHRINK : LOST_LOBES_SHRINK;
    if (course->is_unbounded || course->end < course->start * CLOSE_OCTAVES)
        return 0;
    return course->most_lobe == 0 ? course->first_lobe < REAL_INFINITY
                                  : course->lobes[1] <= share * course->most_lobe &&
                                        course->lobes[1] < 0.99 * course->lobes[0];
}

DEVICE int is_smooth_for_waves(const struct view_report *report, double x, double phase,
                               double first_lobe)
{
    const struct panel_report *panel = &report->panel;
    if (panel_may_hide(panel) || report->is_slow || (panel->events.undefined && x < ITEM_FAR))
        return 0;
    return phase > WATCHED_PHASE || panel->residual <= panel->rounding ||
           panel_error(panel) <= SMOOTH_SHARE * (panel->magnitude + first_lobe);
}

/* Marches out in steps that grow while all is smooth. Gives the start of the line's window, or 0 if
 * the integral up to there would cost too much. */
DEVICE double pass_landmarks(struct item *item, int line, double sign,
                             const struct line_course *course, const struct sweep_args *args,
                             struct env env)
{
    struct view view = {tiles_are_sparse(args), VIEW_ENVELOPE, line, 0, 0, 0, {0, 0}};
    double start = course->start, x = start, growth = 4;
    for (u32 last_panel = item->panels + args->max_panels / 4; x < course->end;) {
        view.frequency = line_at(line, sign * x, env).frequency;
        double speed = double_abs(view.frequency * x),
               phase = speed * (growth < 2 ? growth - 1 : 1);
        double next = x * growth < course->end ? x * growth : course->end;
        struct view_report report;
        sample_between(item, &view, sign * x, sign * next, env, &report);
        if (item->panels > last_panel)
            return 0;
        if (is_smooth_for_waves(&report, x, phase, course->first_lobe)) {
            x = next;
            growth = growth < 0x1p64 ? growth * growth : growth;
        } else if (phase > 2 * SMOOTH_PHASE && growth > 1 + 1e-4) {
            growth = LANE(real_sqrt(splat(growth)), 0);
        } else if (speed < PHASE_OF_PANEL * args->most_panels) {
            while (start < next)
                start *= 2;
            x = start, growth = 4;
        } else {
            return 0;
        }
    }
    return start;
}

/* Where each line's window starts on one side of zero; 0 for a line that has none. */
struct windows {
    double of_line[SWEEP_MAX_LINES];
    double first; /* 0 if no line has one */
    double phase; /* that must be integrated in all, roughly */
};

/* Past the finite limit and the user's breaks. */
DEVICE double first_free_octave(const double *limits, double sign)
{
    double from = FIRST_OCTAVE;
    for (int i = 0; i < 2 + SWEEP_BREAKS; i++) {
        while (sign * limits[i] < ITEM_FARTHEST && from < 2 * sign * limits[i])
            from *= 2;
    }
    return from;
}

/* If a line is fast and yet can have none, then none has: the tail may just be cut off or dead. */
OUTLINED void place_windows(struct item *item, struct windows *windows, const double *limits,
                            double sign, const struct sweep_args *args, struct env env)
{
    const double from = first_free_octave(limits, sign);
    for (int line = 0; line < LINES; line++) {
        const struct line_course course = follow_line(line, sign, from, env);
        double start = 0;
        if (course.start > 0 && lobes_die_away(&course))
            start = pass_landmarks(item, line, sign, &course, args, env);
        if (course.start > 0 && start == 0) {
            windows->first = windows->phase = 0;
            return;
        }
        windows->of_line[line] = start;
        if (start == 0)
            continue;
        windows->first = windows->first == 0 || start < windows->first ? start : windows->first;
        windows->phase += 2 * start * double_abs(line_at(line, sign * 2 * start, env).frequency);
    }
}

#endif
