/* What lies ahead in an oscillating tail. Extrapolation takes the mean to go on by the law that the
 * first levels show. A slow beat breaks that law far out, and so does slow damping. The first shows
 * in the formula's spectrum, and the second as a bend in a log-log plot of an amplitude. */
#include "daemon/integrate/adaptive/spectrum.h"

enum {
    STRIDE_OCTAVES = 4,
    FAST_LINE_RATIO = 64, /* to the fastest line: a window for a slower one costs too much */
};

/* All tuned. A bend is the change in the logarithm of a growth, from one stride to the next. */
#define LEAST_BEND 1e-12
#define PLAIN_BEND 1e-3
#define BEND_GROWTH 1.5
#define VISIBLE_PHASE 4.0 /* over a level, from which the sums show a beat themselves */
#define DEAD_SHARE 1e-30  /* of the mass of the first octave */

static void put_off(const struct tail *tail, double *offset, double until)
{
    if (*offset == 0 || tail_is_before(tail, *offset, until))
        *offset = until;
}

static void note_change(const struct tail *tail, struct foresight *ahead, double onset,
                        double visible, double settled)
{
    if (ahead->onset == 0 || tail_is_before(tail, onset, ahead->onset))
        ahead->onset = onset;
    put_off(tail, &ahead->visible, visible);
    put_off(tail, &ahead->settled, settled);
}

/* The power of the distance with which a line's phase grows. */
static double power_of(const struct spectral_line *line)
{
    return line->near == 0 ? 1 : (double)log2l(line->far / fabsl(line->near)) / SPECTRUM_OCTAVES;
}

static double advance_at(const struct tail *tail, const struct spectral_line *line, double offset)
{
    double octaves = fabs(log2(offset / tail->start));
    return (double)line->far * exp2(power_of(line) * (octaves - SPECTRUM_OCTAVES));
}

/* Where the line advances so far in an octave. */
static double offset_for(const struct tail *tail, const struct spectral_line *line, double advance)
{
    double octaves = SPECTRUM_OCTAVES + (double)log2l(advance / line->far) / power_of(line);
    double offset = tail_octave(tail, fmax(octaves, 0));
    return tail_is_before(tail, offset, tail_horizon(tail)) ? offset : tail_horizon(tail);
}

/* Over a stretch that holds whole periods, and is the same share of any distance. */
static double height_at(const struct mesh *mesh, const struct tail *tail, expr_id id, int stride)
{
    double offset = tail_octave(tail, stride * STRIDE_OCTAVES);
    struct interval x = between(tail->origin + offset, tail->origin + 1.125 * offset);
    return magnitudes(evaluate_interval(mesh->run->integral->evaluator, id, &x)).upper;
}

/* Returns the strides that it took before the values, times the distance, died away. */
static int find_bends(const struct mesh *mesh, const struct tail *tail, expr_id id, int strides,
                      struct foresight *ahead)
{
    double first = height_at(mesh, tail, id, -1), height = first, growth = NAN, bend = NAN;
    int stride = 0, onset = 0, last = 0;
    for (bool is_plain = false; stride < strides && isnormal(height); stride++) {
        double offset = tail_octave(tail, stride * STRIDE_OCTAVES);
        /* Beside an origin that is not zero, the stretch itself is rounded. */
        double least = LEAST_BEND + 1e3 * DBL_EPSILON * fabs(tail->origin / offset);
        if (!tail_is_before(tail, offset, tail_horizon(tail)) ||
            (id == mesh->run->integral->integrand &&
             height / first * (offset / tail->start) < DEAD_SHARE))
            break;
        double next = height_at(mesh, tail, id, stride), next_growth = log(next / height);
        double next_bend = fabs(next_growth - growth);
        /* A fall to zero is a bend, unless a mere power has left the range of doubles. */
        bool is_bend = isnormal(next) ? next_bend > least && next_bend > BEND_GROWTH * bend
                                      : next == 0 && fabs(log(height)) < 100;
        if (is_bend) {
            onset = is_plain ? onset : stride;
            is_plain |= next_bend > PLAIN_BEND;
            last = stride;
        }
        height = next, growth = next_growth;
        bend = fmax(next_bend, bend / 4); /* those of a staircase die away by fits and starts */
    }
    if (last > 0) {
        double past = tail_octave(tail, (last - 0.5) * STRIDE_OCTAVES);
        note_change(tail, ahead, tail_octave(tail, (onset - 2) * STRIDE_OCTAVES), past, past);
    }
    return stride;
}

static void find_damping(const struct mesh *mesh, const struct tail *tail,
                         const struct spectrum *spectrum, struct foresight *ahead)
{
    const struct integral *integral = mesh->run->integral;
    int strides = find_bends(mesh, tail, integral->integrand, TAIL_MAX_STEPS, ahead);
    for (int i = 0; i < spectrum->amplitude_count; i++)
        find_bends(mesh, tail, spectrum->amplitudes[i], strides > 1 ? strides : TAIL_MAX_STEPS,
                   ahead);
}

/* In the variable |offset|^power. */
static double frequency_of(const struct tail *tail, double power, long double advance, int octave)
{
    return (double)(fabsl(advance) / (powl(fabs(tail_octave(tail, octave + 1)), power) -
                                      powl(fabs(tail_octave(tail, octave)), power)));
}

static void sort_lines(const struct tail *tail, const struct spectrum *spectrum,
                       struct foresight *ahead)
{
    const struct spectral_line *top = &spectrum->lines[spectrum->count - 1];
    ahead->power = (double)fmaxl(rintl(power_of(top) * 12), 1) / (tail_is_inward(tail) ? -12 : 12);
    ahead->kernel_phase = advance_at(tail, top, ahead->settled);
    ahead->least_frequency = INFINITY;
    for (const struct spectral_line *line = spectrum->lines; line <= top; line++) {
        if (line->far * FAST_LINE_RATIO >= top->far) {
            double near = frequency_of(tail, ahead->power, line->near, 0);
            double far = frequency_of(tail, ahead->power, line->far, SPECTRUM_OCTAVES);
            ahead->least_frequency = fmin(ahead->least_frequency, fmin(near, far));
            ahead->most_frequency = fmax(ahead->most_frequency, fmax(near, far));
        } else if (line->far > 0 && power_of(line) > 0) {
            ahead->mean_phase = fmax(ahead->mean_phase, advance_at(tail, line, ahead->settled));
            ahead->mean_power = fmax(ahead->mean_power, power_of(line));
        }
    }
}

struct foresight foresight_find(struct mesh *mesh, const struct tail *tail)
{
    struct foresight ahead = {0};
    struct spectrum spectrum;
    spectrum_find(mesh, tail, &spectrum);
    bool has_mean = false;
    for (const struct spectral_line *line = spectrum.lines; line < spectrum.lines + spectrum.count;
         line++) {
        if (line->far == 0 || !(power_of(line) > 0)) {
            has_mean = true;
        } else if (fabsl(line->near) < LEVEL_PHASE) {
            note_change(tail, &ahead, offset_for(tail, line, VISIBLE_PHASE / 64),
                        offset_for(tail, line, VISIBLE_PHASE), offset_for(tail, line, LEVEL_PHASE));
        }
    }
    if (has_mean)
        find_damping(mesh, tail, &spectrum, &ahead);
    if (ahead.onset != 0 && spectrum.lines[spectrum.count - 1].far > 0)
        sort_lines(tail, &spectrum, &ahead);
    return ahead;
}
