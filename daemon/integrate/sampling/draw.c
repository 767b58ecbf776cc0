/* One launch of sampling.cu. */
#include "daemon/integrate/analysis/nonfinite.h"
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MOST_POWER 900 /* in one factor, so that it can take a value without overflow */

/* Tuned: points so many are not lone ones. Fewer are added to the error. */
#define MOST_LOST_SHARE 0.25

struct layout {
    struct sampling_args args;
    struct sampling_run runs[MAX_STRATA];
    u64 tiles;
};

static int within_range(int power)
{
    return MAX(-MOST_POWER, MIN(power, MOST_POWER));
}

/* Enough tiles to fill a device, each long enough to pay for its sums, and aligned in every run. */
static int choose_tile_bits(const struct sampling *s, const struct design *design, int level)
{
    int size = ilogb(design_points(design, level)), lane_bits = s->tuning.lane_bits;
    int bits = MAX(MIN(size - 8, 12), size - 12);
    bits = MIN(bits > lane_bits + 3 ? bits : MIN(lane_bits + 3, 8), s->tuning.tile_bits);
    int aligned = design->level == NO_LEVEL ? level : design->level;
    return MIN(bits, aligned - design_least_level(design));
}

/* Without maps the Jacobian is the box's volume. Returns it as a fraction and a power of two. */
static double volume_of(const struct box *box, int *power)
{
    double fraction = 1;
    *power = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        int side_power = 0, carry = 0;
        fraction = frexp(fraction * frexp(side_length(box->sides[k]), &side_power), &carry);
        *power += side_power + carry;
    }
    return fraction;
}

static void lay_out(const struct sampling *s, const struct design *design, int level,
                    struct layout *layout)
{
    int volume_power = 0;
    double volume = design->channels ? 1 : volume_of(s->box, &volume_power);
    for (unsigned i = 0; i < design->stratum_count; i++) {
        const struct stratum *stratum = &design->strata[i];
        u64 first = design->level == NO_LEVEL ? 0 : 1ULL << (design->level - stratum->lag);
        u64 count = (1ULL << (level - stratum->lag)) - first;
        int power = design->channels ? design->channels->powers[stratum->channel] : volume_power;
        power += stratum->lag - (int)design->sobol->cell_bits - design->power;
        layout->runs[i] = (struct sampling_run){
            .first_tile = layout->tiles,
            .first_index = first | (u64)stratum->cell << SOBOL_CELL_SHIFT,
            .channel = stratum->channel,
            .scale = ldexp(1, within_range(power)),
            .weight = ldexp(volume, power - within_range(power)),
        };
        layout->tiles += SAMPLING_REPLICATES * (count >> layout->args.tile_bits);
    }
}

gpuq_status sampling_write_points(const struct sobol *sobol, uint32_t stream, const struct box *box,
                                  struct text *input, gpuq_error *err)
{
    size_t dims = box->dims, row = dims * sizeof(u64);
    input->size = 0;
    text_append(input, sobol->columns, SAMPLING_COLUMNS * row);
    void *rows = text_reserve(input, (INPUT_SHAPES - INPUT_SHIFTS) * row);
    TRY(text_check(input, "Sobol points", err));
    input->size = INPUT_SHAPES * row;
    sobol_shifts(sobol, stream, rows);
    double *sides = (double *)rows + SAMPLING_REPLICATES * dims;
    for (unsigned k = 0; k < dims; k++) {
        struct interval inner = side_interior(box->sides[k]);
        sides[k] = inner.lower;
        sides[dims + k] = nextafter(side_length(inner), 0);
    }
    return GPUQ_OK;
}

static gpuq_status write_input(struct sampling *s, const struct design *design,
                               const struct layout *layout, gpuq_error *err)
{
    size_t dims = s->box->dims, row = dims * sizeof(u64);
    TRY(sampling_write_points(design->sobol, design->stream, s->box, &s->input, err));
    if (design->channels)
        text_append(&s->input, design->channels->shapes,
                    design->channels->count * SHAPE_ROWS * row);
    text_append(&s->input, layout->runs, design->stratum_count * sizeof *layout->runs);
    if (design->channels && design->channels->shear)
        text_append(&s->input, design->channels->shear, dims * row);
    if (design->rotation)
        text_append(&s->input, design->rotation, row);
    return text_check(&s->input, "Sobol points", err);
}

/* The position of a point that the kernel has named. */
static void locate(const struct sampling *s, const struct design *design,
                   const struct layout *layout, u64 name, double *position)
{
    unsigned dims = s->box->dims;
    u64 tile = (uint32_t)(name >> SAMPLING_MAX_TILE_BITS);
    const struct sampling_run *run = &layout->runs[design->stratum_count - 1];
    while (run->first_tile > tile)
        run--;
    u64 block = (tile - run->first_tile) / SAMPLING_REPLICATES;
    u64 index = run->first_index + (block << layout->args.tile_bits) +
                name % (1U << SAMPLING_MAX_TILE_BITS);
    const void *input = s->input.data;
    sobol_point(design->sobol,
                (const u64 *)input + (INPUT_SHIFTS + tile % SAMPLING_REPLICATES) * dims, index,
                position);
    if (design->rotation)
        rotation_apply(design->rotation, dims, position);
    const double *sides = (const double *)input + INPUT_SIDES * dims;
    for (unsigned k = 0; k < dims; k++)
        position[k] =
            design->channels
                ? map_position(&design->channels->maps[run->channel * dims + k], position[k])
                : sides[k] + position[k] * sides[dims + k];
    if (design->channels)
        channels_shear(design->channels, dims, position);
}

/* `share` of the points were not finite, and that at `position` stands for them. */
static void judge_non_finite(struct sampling *s, struct design *design, const double *position,
                             double share)
{
    enum nonfinite_kind kind = nonfinite_classify_sample(s->run.analysis, position);
    enum ending ending = nonfinite_ending(kind);
    if (kind == NONFINITE_ISOLATED) {
        design->lost_share = fmax(design->lost_share, share);
        ending = share < MOST_LOST_SHARE ? END_NOT_YET : END_BEYOND_DOUBLES;
    }
    double x[MAX_DIMS];
    box_place(s->box, position, x);
    if (ending)
        run_end(&s->run, ending, x);
}

static gpuq_status tally_summands(const struct sampling *s, struct design *design,
                                  const u64 *maxima, gpuq_error *err)
{
    size_t count = s->run.integral->summand_count, bytes = count * sizeof *design->summand_tallies;
    if (count == 0)
        return GPUQ_OK;
    if (!design->summand_tallies && !(design->summand_tallies = malloc(bytes)))
        return error_no_memory(err, "sampling");
    if (design->level == NO_LEVEL)
        memset(design->summand_tallies, 0, bytes);
    for (size_t i = 0; i < count; i++)
        tally_add(&design->summand_tallies[i], s->all_words + SUMMAND_SUM_WORDS(i),
                  maxima + SUMMAND_MAXIMA(i));
    return GPUQ_OK;
}

struct draw_progress {
    struct sampling *s;
    uint64_t evaluations_before;
    unsigned tile_bits;
};

static void on_step(void *context, uint64_t tiles_done)
{
    const struct draw_progress *watch = context;
    struct estimate *estimate = &watch->s->run.estimate;
    estimate->evaluations = watch->evaluations_before + (tiles_done << watch->tile_bits);
    double expected = watch->s->expected_evaluations;
    run_report(&watch->s->run,
               expected > 0 ? fmin((double)estimate->evaluations / expected, 1) : -1);
}

gpuq_status design_draw(struct sampling *s, struct design *design, int level,
                        struct draw_options options, gpuq_error *err)
{
    const struct channels *channels = design->channels;
    enum placing placing = channels && channels->shear ? PLACED_BY_SHEAR
                           : design->rotation          ? PLACED_BY_ROTATION
                                                       : PLACED_PLAINLY;
    if (!s->kernels[placing])
        TRY(sampling_compile(s, placing, err));
    struct layout layout = {
        .args = {
            .tile_bits = (u32)(options.tile_sums ? level : choose_tile_bits(s, design, level)),
            .run_count = design->stratum_count,
            .channel_count = channels ? channels->count : 0,
            .is_mapped = channels != NULL,
            .inverse_cap = options.cap > 0 ? 1 / options.cap : 0,
        }};
    lay_out(s, design, level, &layout);
    TRY(write_input(s, design, &layout, err));

    size_t histogram_words = options.cap > 0 ? 2 * MAP_BINS * s->box->dims : 0;
    size_t summands = s->run.integral->summand_count;
    bool is_on_cpu = pool_of(s->run.job)->backend == BACKEND_CPU;
    double tile_points = ldexp(1, (int)layout.args.tile_bits);
    struct draw_progress watch = {s, s->run.estimate.evaluations, layout.args.tile_bits};
    struct launch launch = {
        .kernel = s->kernels[placing],
        .args = &layout.args,
        .args_size = sizeof layout.args,
        .bindings = &s->run.integral->bindings,
        .buffers = channels ? &channels->device_maps : NULL,
        .buffer_count = channels ? 1 : 0,
        .scratch_bytes = is_on_cpu ? histogram_words * sizeof(u64) : 0,
        .tiles = layout.tiles,
        .tile_cost = (tile_points + ldexp(4, s->tuning.lane_bits)) * design_point_cost(s, design),
        .input = s->input.data,
        .input_size = s->input.size,
        .tile_output = options.tile_sums,
        .tile_output_size = options.tile_sums ? sizeof *options.tile_sums : 0,
        .layout = {(1 + summands) * SAMPLING_SUMS, 1 + histogram_words,
                   SAMPLING_MAXIMA + SUMMAND_MAXIMA(summands)},
        .words = s->all_words,
        .on_step = on_step,
        .context = &watch,
    };
    TRY(pool_launch(s->run.job, &launch, err));

    const u64 *maxima = s->words + WORD_HISTOGRAMS + histogram_words;
    tally_add(&design->tally, s->words, maxima);
    TRY(tally_summands(s, design, maxima + SAMPLING_MAXIMA, err));
    bool is_first = design->level == NO_LEVEL;
    design->level = level;
    locate(s, design, &layout, maxima[MAXIMUM_LARGEST_POINT], s->largest);
    if (s->words[WORD_NON_FINITE]) {
        double position[MAX_DIMS];
        locate(s, design, &layout, maxima[MAXIMUM_NON_FINITE_POINT], position);
        double share = (double)s->words[WORD_NON_FINITE] / (double)layout.tiles / tile_points;
        judge_non_finite(s, design, position, share);
    }
    design_read(s, design);
    if (is_first) {
        design->first_level = level;
        design->first_log_extreme = design->reading.log_extreme;
    }
    return GPUQ_OK;
}
