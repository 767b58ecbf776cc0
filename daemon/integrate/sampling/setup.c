/* What a sampling job needs before its first point. */
#include "daemon/formula/passes/features.h"
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>

/* In additions: a few seconds' work for a couple of cores, or for one large GPU. */
#define CPU_WORK 2e11
#define GPU_WORK 3e13
/* The same for a tile, for each lane. */
#define TILE_WORK 1e5

static void tune(struct sampling *s)
{
    const struct pool_info *pool = pool_of(s->job);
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

static enum dependence dependence_of(const struct axis *axis)
{
    if (!axis->is_dependent)
        return FIXED_LIMITS;
    if (isinf(axis->lower_value))
        return FROM_UPPER;
    return isinf(axis->upper_value) ? FROM_LOWER : FROM_LOWER_TO_UPPER;
}

gpuq_status sampling_compile(struct sampling *s, bool is_sheared, gpuq_error *err)
{
    struct text definitions = {0};
    bool has_dependent_axes = false;
    text_add(&definitions, "#define DEPENDENCE(axis) (");
    for (unsigned k = 0; k < s->box->dims; k++) {
        const struct axis *axis = &s->integral->axes[k];
        if (axis->is_dependent)
            text_printf(&definitions, "(axis) == %u ? %d : ", k, dependence_of(axis));
        has_dependent_axes |= axis->is_dependent;
    }
    text_printf(&definitions, "%d)\n#define HAS_DEPENDENT_AXES %d\n", FIXED_LIMITS,
                has_dependent_axes);
    text_printf(&definitions, "#define IS_SHEARED %d\n", is_sheared);
    gpuq_status status = text_check(&definitions, "generated code", err);
    if (status == GPUQ_OK)
        status = integral_kernel(s->job, s->integral, "daemon/integrate/sampling/sampling.cu",
                                 definitions.data, &s->kernels[is_sheared], err);
    text_free(&definitions);
    return status;
}

static gpuq_status set_budget(struct sampling *s, gpuq_error *err)
{
    const struct goal *goal = s->goal;

    if (goal->max_evaluations && goal->points > goal->max_evaluations)
        return error_set(err, GPUQ_ERR_INVALID, "more points are asked for than max-evals allows");
    if (goal->points > (uint64_t)SAMPLING_REPLICATES << MAX_LEVEL)
        return error_set(err, GPUQ_ERR_LIMIT, "qmc and vegas take at most %g points",
                         ldexp(SAMPLING_REPLICATES, MAX_LEVEL));
    s->budget = (double)goal->max_evaluations;
    if (!goal->max_evaluations)
        s->budget = goal->points
                        ? 4 * fmax((double)goal->points, LEAST_POINTS)
                        : fmax(s->tuning.work / sampling_point_cost(s, NULL), 64 * LEAST_POINTS);
    return GPUQ_OK;
}

gpuq_status sampling_open(struct sampling *s, struct integral *integral, gpuq_error *err)
{
    unsigned dims = integral->dims;
    TRY(sobol_create(dims, 0, s->goal->seed, &s->sobol, err));
    TRY(box_create(integral, &s->box, err));
    tune(s);
    TRY(set_budget(s, err));
    s->points = calloc(SCRATCH_POINTS * dims, sizeof *s->points);
    s->words = malloc((WORD_HISTOGRAMS + 2 * MAP_BINS * dims + SAMPLING_MAXIMA) * sizeof(u64));
    if (!s->points || !s->words)
        return error_no_memory(err, "sampling");

    struct expr_features features;
    TRY(integral_find_features(integral, &features, err));
    s->has_jumps = features.misses_breaks;
    for (size_t i = 0; i < features.break_count; i++)
        s->has_jumps |= features.items[i].effect == FEATURE_JUMP;
    TRY(survey_create(integral, &s->survey, err));
    for (unsigned i = 0; i < s->survey->peak_count; i++)
        s->has_pole |= s->survey->peaks[i].is_singular;
    return GPUQ_OK;
}

void sampling_close(struct sampling *s)
{
    survey_destroy(s->survey);
    box_destroy(s->box);
    text_free(&s->input);
    free(s->sobol);
    free(s->points);
    free(s->words);
}
