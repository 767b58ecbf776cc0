#include "daemon/integrate/cubature/setup.h"

#include "daemon/integrate/analysis/layer.h"
#include "daemon/integrate/analysis/rays.h"
#include "daemon/integrate/cubature/powers.h"

#include <stdlib.h>
#include <string.h>

/* Near enough to a corner to feel a pole there, and not so near as to be swamped by it. */
#define POLE_EDGE_INSET (1.0 / 64)
#define POLE_MASS_OCTAVES 24 /* in from a pole's units, where it is weighed */

void setup_place(const struct setup *setup, const double *t, double *x)
{
    double new_x[CUBATURE_MAX_DIMS];
    box_place(&setup->analysis->box, t, setup->straightened ? new_x : x);
    if (setup->straightened)
        straightened_restore(setup->straightened, new_x, x);
}

static gpuq_status straighten_box(struct setup *setup, gpuq_error *err)
{
    TRY(straightened_create(setup->analysis, &setup->straightened, err));
    if (!setup->straightened)
        return GPUQ_OK;
    struct analysis *own = &setup->of_straightened;
    own->integral = &setup->straightened->integral;
    TRY(analysis_lay_out(own, err));
    TRY(survey_copy(setup->analysis->survey, own->box.dims, &own->survey, err));
    for (unsigned i = 0; i < own->survey->peak_count; i++) {
        own->survey->peaks[i].lone_term = NULL; /* which is in the old variables */
        if (!straightened_move_peak(setup->straightened, &own->box, &own->survey->peaks[i])) {
            free(setup->straightened);
            setup->straightened = NULL;
            return GPUQ_OK;
        }
    }
    for (struct crest *crest = own->survey->crests;
         crest < own->survey->crests + own->survey->crest_count; crest++) {
        double typical[CREST_MAX_DIMS];
        memcpy(typical, crest->at, sizeof typical);
        straightened_move_peak(
            setup->straightened, &own->box,
            &(struct peak){crest->at, typical, crest->below, .above = crest->above});
    }
    layers_watch_unsurveyed(&own->box, own->survey, own->gates);
    setup->analysis = own;
    return GPUQ_OK;
}

static void choose_probes(struct setup *setup, const struct cuts *cuts)
{
    unsigned dims = setup->analysis->box.dims;
    setup->rules.inset =
        cuts->has_curved_breaks && !cuts->has_singularities ? INSET_NARROW : INSET_WIDE;
    setup->rule.edge_inset = probe_inset_share(setup->rules.inset);
    setup->rule.edge_weight = 1;
    if (cuts->has_curved_breaks)
        return;
    /* With no jump to clip a corner, an edge's line stands for the thin strip that it runs in. */
    setup->rule.edge_weight = PROBE_LINES(dims) * pow(POLE_EDGE_INSET, dims - 1);
    if (cuts->has_singularities)
        setup->rule.edge_inset = POLE_EDGE_INSET;
}

static bool note_slow_pole(struct ray *ray, void *context)
{
    struct setup *setup = context;
    if (ray->is_tail)
        return true;
    struct slow_pole pole = {.fading = ray_free_axes(ray) < 2 ? NAN : ray_slow_fading(ray)};
    if (isnan(pole.fading))
        return false;
    for (unsigned k = 0; k < ray->log_f->box->dims; k++) {
        pole.at[k] = ray->origin[k];
        pole.units[k] = fabs(ray->units[k]);
    }
    pole.log_mass = ray_log_mass_after(ray, POLE_MASS_OCTAVES) + ray_log_breadth(ray) -
                    log(pole.fading) + pole.fading * POLE_MASS_OCTAVES * M_LN2;
    setup->poles[setup->pole_count++] = pole;
    return setup->pole_count == MOST_SLOW_POLES;
}

gpuq_status setup_prepare(const struct run *run, struct setup *setup, gpuq_error *err)
{
    setup->analysis = run->analysis;
    TRY(straighten_box(setup, err));
    const struct analysis *analysis = setup->analysis;
    struct cuts *cuts = setup->cuts = malloc(sizeof *cuts);
    if (!cuts)
        return error_no_memory(err, "the first regions");
    cuts_find(analysis, setup->straightened ? setup->straightened->seams : NULL, cuts);
    powers_find(&analysis->box, cuts, &setup->rules);
    choose_probes(setup, cuts);
    if (cuts->has_singularities)
        rays_visit(&analysis->whole, analysis->survey, note_slow_pole, setup);
    return partition_create(&analysis->box, cuts, analysis->survey, run->goal->rtol, run->budget,
                            &setup->first, err);
}

void setup_release(struct setup *setup)
{
    free(setup->cuts);
    free(setup->first.list.data);
    analysis_forget_item(&setup->of_straightened);
    free(setup->straightened);
}
