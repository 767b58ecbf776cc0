/* What a sampling job needs before its first point. */
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>

/* In additions: a few seconds' work for a couple of cores, or for one large GPU. */
#define CPU_WORK 2e11
#define GPU_WORK 3e13
/* The same for a tile, for each lane. */
#define TILE_WORK 1e5

static void tune(struct sampling *s)
{
    const struct pool_info *pool = pool_of(s->run.job);
    bool is_on_gpu = pool->backend == BACKEND_CUDA;
    int lane_bits = ilogb(pool->team * pool->lanes);
    double cost = sampling_point_cost(s, NULL);
    int steps = (int)fmax(0, fmin(log2(TILE_WORK / cost), 8));
    s->tuning = (struct tuning){
        .first_size = is_on_gpu ? 16 : 14,
        .cheap_size = is_on_gpu ? 24 : 20,
        .lane_bits = lane_bits,
        .tile_bits = (int)fmin(lane_bits + steps, SAMPLING_MAX_TILE_BITS),
        .work = is_on_gpu ? GPU_WORK : CPU_WORK,
    };
}

gpuq_status sampling_compile(struct sampling *s, enum placing placing, gpuq_error *err)
{
    struct text code = {0};
    text_printf(&code, "#define IS_SHEARED %d\n#define IS_ROTATED %d\n", placing == PLACED_BY_SHEAR,
                placing == PLACED_BY_ROTATION);
    integral_emit_box_place(s->run.integral, &code);
    gpuq_status status =
        placing == PLACED_BY_ROTATION ? rotation_emit(s->run.integral, &code, err) : GPUQ_OK;
    if (status == GPUQ_OK)
        status = integral_compile(s->run.job, "daemon/integrate/sampling/sampling.cu", 0, &code,
                                  &s->kernels[placing], err);
    text_free(&code);
    return status;
}

static gpuq_status set_budget(struct sampling *s, gpuq_error *err)
{
    const struct goal *goal = s->run.goal;

    if (goal->max_evaluations && goal->points > goal->max_evaluations)
        return error_set(err, GPUQ_ERR_INVALID, "more points are asked for than max-evals allows");
    if (goal->points > (uint64_t)SAMPLING_REPLICATES << MAX_LEVEL)
        return error_set(err, GPUQ_ERR_LIMIT, "qmc and vegas take at most %g points",
                         ldexp(SAMPLING_REPLICATES, MAX_LEVEL));
    run_set_budget(&s->run, goal->points ? 4 * fmax((double)goal->points, LEAST_POINTS)
                                         : fmax(s->tuning.work / sampling_point_cost(s, NULL),
                                                64 * LEAST_POINTS));
    return GPUQ_OK;
}

gpuq_status sampling_open(struct sampling *s, gpuq_error *err)
{
    const struct analysis *analysis = s->run.analysis;
    unsigned dims = s->run.integral->dims;
    TRY(sobol_create(dims, 0, s->run.goal->seed, &s->run.integral->graph->pacer, &s->sobol, err));
    TRY(run_survey(&s->run, err));
    s->box = &analysis->box;
    s->survey = analysis->survey;
    tune(s);
    TRY(set_budget(s, err));
    size_t summands = s->run.integral->summand_count;
    s->all_words = malloc((SUMMAND_SUM_WORDS(summands) + WORD_HISTOGRAMS + 2 * MAP_BINS * dims +
                           SAMPLING_MAXIMA + SUMMAND_MAXIMA(summands)) *
                          sizeof(u64));
    if (!s->all_words)
        return error_no_memory(err, "sampling");
    s->words = s->all_words + SUMMAND_SUM_WORDS(summands);

    s->has_jumps = analysis->features.misses_breaks;
    for (size_t i = 0; i < analysis->features.break_count; i++)
        s->has_jumps |= analysis->features.items[i].effect == FEATURE_JUMP;
    for (unsigned i = 0; i < s->survey->peak_count; i++)
        s->has_pole |= s->survey->peaks[i].is_singular;
    return GPUQ_OK;
}

void sampling_close(struct sampling *s)
{
    text_free(&s->input);
    free(s->sobol);
    free(s->all_words);
}
