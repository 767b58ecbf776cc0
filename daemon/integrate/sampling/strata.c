/* Adaptive stratification, as in VEGAS+ (Lepage, 2021): more points for the cells in which the
 * integrand varies most. Counts are powers of two, so that each cell holds a net. */
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>

#define DAMPING 0.75

double strata_allocate(struct design *design, const double *deviations)
{
    double most = 0, even_variance = 0, variance = 0, points = 0;
    for (unsigned i = 0; i < design->stratum_count; i++)
        most = fmax(most, deviations[i]);
    if (!(most > 0 && most < INFINITY))
        return 1;
    for (unsigned i = 0; i < design->stratum_count; i++) {
        double ratio = deviations[i] / most;
        int lag = (int)fmin(round(-DAMPING * log2(ratio)), MAX_LAG);
        design->strata[i].lag = lag;
        even_variance += ratio * ratio;
        variance += ldexp(ratio * ratio, lag);
        points += ldexp(1, -lag);
    }
    return even_variance * design->stratum_count / (variance * points);
}

static void begin_on_cells(struct sampling *s, const struct design *model,
                           const struct sobol *sobol, struct design *design)
{
    design_begin(s, design, GPUQ_METHOD_VEGAS, model->channels);
    design->sobol = sobol;
    design->stratum_count = 1U << sobol->cell_bits;
    for (unsigned cell = 0; cell < design->stratum_count; cell++)
        design->strata[cell] = (struct stratum){.cell = cell};
}

static double deviation_of(const struct tile_sums *tiles, int level)
{
    double sum = 0, squares = 0, points = ldexp(SAMPLING_REPLICATES, level);
    for (unsigned r = 0; r < SAMPLING_REPLICATES; r++) {
        sum += tiles[r].sum;
        squares += tiles[r].squares;
    }
    return sqrt(fmax(0, squares - sum * sum / points));
}

gpuq_status strata_measure(struct sampling *s, const struct design *model,
                           const struct sobol *sobol, struct design *design, double *gain,
                           gpuq_error *err)
{
    struct tile_sums *tiles = calloc(MAX_STRATA * SAMPLING_REPLICATES, sizeof *tiles);
    if (!tiles)
        return error_no_memory(err, "strata");
    int level = (int)fmin(STRATA_SURVEY_SIZE - SOBOL_MAX_CELL_BITS - 4, s->tuning.tile_bits);
    begin_on_cells(s, model, sobol, design);
    gpuq_status status =
        design_draw(s, design, level, (struct draw_options){.tile_sums = tiles}, err);
    double deviations[MAX_STRATA];
    for (unsigned cell = 0; cell < MAX_STRATA; cell++)
        deviations[cell] = deviation_of(tiles + cell * SAMPLING_REPLICATES, level);
    free(tiles);
    begin_on_cells(s, model, sobol, design);
    *gain = strata_allocate(design, deviations);
    return status;
}
