/* What a sampling job needs before its first point. */
#include "daemon/integrate/sampling/sampling.h"

#include "daemon/integrate/problem/integral_code.h"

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
    const struct integral *integral = s->run.integral;
    expr_id normal[2] = {EXPR_NONE, EXPR_NONE};
    const bool is_rotated = placing == PLACED_BY_ROTATION;
    if (is_rotated)
        TRY(rotation_formulas(integral, &normal[0], &normal[1], err));
    struct kernel_code code = integral_code(integral);
    code_set(&code, "IS_SHEARED", placing == PLACED_BY_SHEAR);
    code_set(&code, "IS_ROTATED", is_rotated);
    code_function(&code, "normal_quantile", &(struct code_roots){normal, .count = is_rotated});
    code_function(&code, "normal_probability",
                  &(struct code_roots){normal + 1, .count = is_rotated});
    integral_add_box(integral, &code);
    code_reserve(&code, SAMPLING_POINT_ARRAYS * (size_t)integral->dims);
    return code_load(s->run.job, &code, "daemon/integrate/sampling/sampling.cu", 0,
                     &s->kernels[placing], err);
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
