#include "daemon/integrate/cubature/setup.h"

#include "daemon/integrate/cubature/powers.h"

#include <stdlib.h>
#include <string.h>

/* Near enough to a corner to feel a pole there, and not so near as to be swamped by it. */
#define POLE_EDGE_INSET (1.0 / 64)

struct nonfinite_setting setup_nonfinite_setting(const struct setup *setup, double negligible)
{
    const struct survey *survey = setup->survey;
    struct nonfinite_setting setting = {.box = setup->box, .negligible = negligible};
    for (unsigned k = 0; k < setup->box->dims; k++)
        setting.anchor[k] = survey->peak_count > 0 ? survey->peaks[0].typical[k]
                                                   : side_middle(setup->box->sides[k]);
    return setting;
}

void setup_restore(const struct setup *setup, double *x)
{
    if (!setup->straightened)
        return;
    double new_x[CUBATURE_MAX_DIMS];
    memcpy(new_x, x, setup->box->dims * sizeof *x);
    straightened_restore(setup->straightened, new_x, x);
}

static gpuq_status straighten_box(struct setup *setup, gpuq_error *err)
{
    TRY(straightened_create(setup->box, &setup->straightened, err));
    if (!setup->straightened)
        return GPUQ_OK;
    box_destroy(setup->box);
    setup->box = NULL;
    TRY(box_create(&setup->straightened->integral, &setup->box, err));
    for (unsigned i = 0; i < setup->survey->peak_count; i++)
        straightened_move_peak(setup->straightened, setup->box, &setup->survey->peaks[i]);
    return GPUQ_OK;
}

static void choose_probes(struct setup *setup, const struct cuts *cuts)
{
    unsigned dims = setup->box->dims;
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

static gpuq_status divide_box(const struct goal *goal, struct setup *setup, gpuq_error *err)
{
    struct cuts *cuts = malloc(sizeof *cuts);
    if (!cuts)
        return error_no_memory(err, "the first regions");
    unsigned singular_axes = setup->straightened ? setup->straightened->singular_axes : 0;
    gpuq_status status = cuts_find(setup->box, singular_axes, cuts, err);
    if (status == GPUQ_OK) {
        powers_find(setup->box, cuts, &setup->rules);
        choose_probes(setup, cuts);
        status = partition_create(setup->box, cuts, setup->survey, goal->rtol,
                                  goal->max_evaluations, &setup->first, err);
    }
    free(cuts);
    return status;
}

gpuq_status setup_prepare(struct integral *integral, const struct goal *goal, struct setup *setup,
                          gpuq_error *err)
{
    *setup = (struct setup){.nonfinite.kind = NONFINITE_HARMLESS};
    TRY(box_create(integral, &setup->box, err));
    TRY(survey_create(integral, &setup->survey, err));
    if (setup->survey->is_zero)
        return GPUQ_OK;
    struct nonfinite_setting setting = setup_nonfinite_setting(setup, 0);
    TRY(nonfinite_search(&setting, &setup->nonfinite, err));
    if (setup->nonfinite.kind == NONFINITE_UNDEFINED)
        return GPUQ_OK;
    TRY(straighten_box(setup, err));
    TRY(divide_box(goal, setup, err));
    return evaluator_check(integral->evaluator, err);
}

void setup_release(struct setup *setup)
{
    free(setup->first.list.data);
    survey_destroy(setup->survey);
    box_destroy(setup->box);
    free(setup->straightened);
}
