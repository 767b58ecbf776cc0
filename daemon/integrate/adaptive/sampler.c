#include "daemon/integrate/adaptive/sampler.h"

#include "daemon/formula/graph/build.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/integrate/adaptive/report.h"
#include "daemon/integrate/adaptive/spread.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BATCH_VALUES = 1 << 19,
    MOST_PART_ROOTS = 2 + EXPR_MAX_FEATURES,
    /* A group costs at most this many times its average part, and COSTLY_FORMULA besides. That
     * bounds the waste where the parts want different panels. */
    MOST_GROUP_WASTE = 4,
    MOST_SCREENED_COST = 20000, /* up to which the host looks for overflow itself */
    MOST_HEAD_PANELS = 8,
    MOST_HEAD_INTEGRAL_WORK = 1 << 23, /* in additions: a few milliseconds */
    ROOT_COST = 8,                     /* of bringing a value back, in additions */
};

#define MOST_ALARM_SHARE 0.25 /* of the cost; beyond it, weighing the loss itself is quicker */

static const int probe_points[PROBE_COUNT] = {RULE_SAMPLES, 2, FEW_NODES};

struct sampler {
    struct sampled_part *parts;
    size_t part_count, group_count;
    struct root_list *lists[PROBE_COUNT]; /* of each group */
    struct points_kernel kernels[PROBE_COUNT];
    struct column_program *on_head[PROBE_COUNT]; /* for the group in hand */
    struct loop_watches loops;
    bool
        lists_range_loss; /* of every costly part: from the start, or once some step leaves range */

    bool has_changed; /* since it was made, other than in what follows */

    struct memo samples; /* of the group in hand */
    size_t group;
    uint64_t version;
};

static void forget_programs(struct sampler *sampler)
{
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        columns_free(sampler->on_head[probe]);
        sampler->on_head[probe] = NULL;
    }
}

static void release(struct sampler *sampler)
{
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        for (size_t i = 0; i < sampler->part_count; i++)
            free(sampler->parts[i].columns[probe]);
        for (size_t i = 0; i < sampler->group_count; i++)
            free(sampler->lists[probe][i].roots);
        free(sampler->lists[probe]);
        points_release(&sampler->kernels[probe]);
    }
    forget_programs(sampler);
    loop_watches_release(&sampler->loops);
    memo_clear(&sampler->samples);
    free(sampler->parts);
    free(sampler);
}

static size_t forget_run(struct sampler *sampler)
{
    if (sampler->has_changed || sampler->loops.count > 0)
        return 0;
    memo_clear(&sampler->samples);
    sampler->samples.job = sampler->loops.sightings.job = NULL;
    size_t bytes = sizeof *sampler + sampler->part_count * sizeof *sampler->parts;
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        bytes += columns_bytes(sampler->on_head[probe]);
        sampler->kernels[probe].kernel = NULL; /* which was the job's */
        for (size_t i = 0; i < sampler->part_count; i++)
            bytes += sampler->parts[i].column_counts[probe] * 2 * sizeof(expr_id);
    }
    return bytes;
}

/* ---- Grouping the parts ---- */

static size_t find_or_add(const struct expr_graph *graph, struct root_list *list, expr_id root)
{
    size_t at = 0;
    graph_pace(graph, list->count);
    while (at < list->count && list->roots[at] != root)
        at++;
    list->roots[at] = root;
    list->count += at == list->count;
    return at;
}

/* How many of these parts, from the first, are evaluated together. */
static size_t size_of_group(const struct sibling *parts, size_t count)
{
    const struct expr_graph *graph = parts->integral->graph;
    expr_id roots[MOST_POINT_ROOTS + MOST_PART_ROOTS], own[MOST_PART_ROOTS];
    struct root_list list = {roots, 0};
    double costs_apart = 0;
    size_t good = 1;
    for (size_t size = 1; size <= count; size++) {
        for (size_t i = 0, end = analysis_list_watched(parts[size - 1].analysis, own); i < end; i++)
            find_or_add(graph, &list, own[i]);
        costs_apart += parts[size - 1].integral->cost;
        if (list.count + size > MOST_POINT_ROOTS) /* each may add an alarm */
            break;
        if (size == 1 || (size < count && (size & (size - 1))))
            continue;
        if (expr_cost(graph, roots, list.count) + ROOT_COST * (double)list.count >
            MOST_GROUP_WASTE * costs_apart / (double)size + COSTLY_FORMULA)
            break;
        good = size;
    }
    return good;
}

static gpuq_status give_columns(struct sampled_part *part, enum panel_probe probe,
                                const struct expr_graph *graph, const expr_id *roots, size_t count,
                                gpuq_error *err)
{
    struct root_list *list = &part->sampler->lists[probe][part->group];
    if (roots[0] == EXPR_NONE)
        return GPUQ_OK;
    expr_id *more = realloc(list->roots, (list->count + count) * sizeof *more);
    list->roots = more ? more : list->roots;
    if (!more || !(part->columns[probe] = malloc(count * sizeof *part->columns[probe])))
        return error_no_memory(err, "an integral's parts");
    for (size_t i = 0; i < count; i++)
        part->columns[probe][i] = (uint16_t)find_or_add(graph, list, roots[i]);
    part->column_counts[probe] = count;
    return GPUQ_OK;
}

static gpuq_status list_range_loss(struct sampled_part *part, struct analysis *analysis,
                                   gpuq_error *err)
{
    TRY(analysis_find_range_loss(analysis, err));
    return give_columns(part, PROBE_RANGE_LOSS, analysis->integral->graph,
                        &analysis->range_loss.error, 1, err);
}

static gpuq_status list_part(struct sampled_part *part, struct analysis *analysis, bool is_costly,
                             gpuq_error *err)
{
    const struct integral *integral = analysis->integral;
    const struct expr_graph *graph = integral->graph;
    expr_id roots[MOST_PART_ROOTS];
    size_t count = analysis_list_watched(analysis, roots);
    part->is_costly = is_costly;
    part->layout = report_layout(analysis->features.items, analysis->features.count);
    if (is_costly)
        TRY(give_columns(part, PROBE_CANCELLATION, graph, &integral->rounding.absolute, 1, err));
    if (is_costly && part->sampler->lists_range_loss)
        TRY(list_range_loss(part, analysis, err));
    if (sampler_has(part, PROBE_RANGE_LOSS)) {
        roots[count] = analysis->range_loss.is_possible;
        part->has_alarm = expr_cost(graph, roots, count + 1) <
                          (1 + MOST_ALARM_SHARE) * expr_cost(graph, roots, count);
    }
    return give_columns(part, PROBE_SAMPLES, graph, roots, count + part->has_alarm, err);
}

static gpuq_status form_groups(struct sampler *sampler, const struct sibling *parts, size_t count,
                               gpuq_error *err)
{
    for (size_t first = 0, end; first < count; first = end) {
        end = first + size_of_group(parts + first, count - first);
        assert(end > first && end <= count);
        double host_cost = 0;
        for (size_t i = first; i < end; i++) {
            host_cost += parts[i].integral->cost;
            sampler->parts[i].group = sampler->group_count;
        }
        sampler->group_count++;
        /* Cheap parts mostly come in many groups, and are checked more quickly on the host. */
        bool is_costly =
            host_cost >= COSTLY_FORMULA && host_cost >= (double)(end - first) * COSTLY_FORMULA / 8;
        for (size_t i = first; i < end && (is_costly || sampler->part_count > 1); i++)
            TRY(list_part(&sampler->parts[i], parts[i].analysis, is_costly, err));
    }
    return GPUQ_OK;
}

static gpuq_status prepare(struct sampler *sampler, const struct run *run, gpuq_error *err)
{
    const struct sibling alone = {run->integral, run->analysis};
    const struct sibling *parts = run->siblings ? run->siblings->of : &alone;
    size_t count = run->siblings ? run->siblings->count : 1;
    sampler->samples = (struct memo){run->job, &run->integral->graph->pacer, NULL, 0, 0};
    sampler->loops.sightings = sampler->samples;
    bool has_room = (sampler->parts = calloc(count, sizeof *sampler->parts)) != NULL;
    for (int probe = 0; probe < PROBE_COUNT; probe++)
        has_room &= (sampler->lists[probe] = calloc(count, sizeof(struct root_list))) != NULL;
    if (!has_room)
        return error_no_memory(err, "an integral's parts");
    sampler->part_count = count;
    for (size_t i = 0; i < count; i++) {
        sampler->parts[i].sampler = sampler;
        sampler->lists_range_loss |= parts[i].integral->cost >= MOST_SCREENED_COST;
        TRY(analysis_find_features(parts[i].analysis, err));
        if (!watch_sees_all_places(parts[i].analysis))
            TRY(loop_watches_add(&sampler->loops, parts[i].analysis, &sampler->parts[i].loops,
                                 err));
    }
    TRY(form_groups(sampler, parts, count, err));
    for (int probe = 0; probe < PROBE_COUNT; probe++) {
        struct root_list *lists = sampler->lists[probe];
        sampler->kernels[probe] =
            (struct points_kernel){.lists = lists, .list_count = sampler->group_count};
        /* The kernel would, but its lists must not change in a run. */
        for (size_t i = 0; i < sampler->group_count && pool_of(run->job)->backend == BACKEND_CUDA;
             i++)
            spread_long_loops(run->integral->graph, lists[i].roots, lists[i].count);
    }
    return GPUQ_OK;
}

static gpuq_status create(const struct run *run, struct kept_sampler *out, gpuq_error *err)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return error_no_memory(err, "an integral's parts");
    gpuq_status status = prepare(sampler, run, err);
    if (status != GPUQ_OK) {
        release(sampler);
        return status;
    }
    *out = (struct kept_sampler){sampler, release, forget_run};
    return GPUQ_OK;
}

static struct kept_sampler *kept_of(const struct run *run)
{
    return run->siblings ? &run->siblings->kept : &run->analysis->kept;
}

gpuq_status sampler_prepare(const struct run *like, gpuq_error *err)
{
    bool is_needed = like->siblings || like->integral->cost >= COSTLY_FORMULA ||
                     !watch_sees_all_places(like->analysis);
    return is_needed && !kept_of(like)->sampler ? create(like, kept_of(like), err) : GPUQ_OK;
}

gpuq_status sampler_begin_run(const struct run *run, const struct sampled_part **out,
                              gpuq_error *err)
{
    const struct siblings *siblings = run->siblings;
    *out = NULL;
    TRY(sampler_prepare(run, err));
    struct sampler *sampler = kept_of(run)->sampler;
    if (!sampler)
        return GPUQ_OK;
    sampler->samples.job = sampler->loops.sightings.job = run->job;
    const struct sampled_part *part = *out = &sampler->parts[siblings ? run->sibling : 0];
    bool is_stale = !siblings || siblings->version != sampler->version;
    if (is_stale)
        memo_clear(&sampler->loops.sightings);
    if (is_stale || part->group != sampler->group)
        memo_clear(&sampler->samples);
    if (part->group != sampler->group)
        forget_programs(sampler);
    sampler->version = siblings ? siblings->version : 0;
    sampler->group = part->group;
    return GPUQ_OK;
}

/* ---- Screening for a loss of range ---- */

/* A formula that takes every step of the group's integrands. */
static expr_id sum_of_group(const struct mesh *mesh, struct builder *builder)
{
    const struct siblings *siblings = mesh->run->siblings;
    const struct sampled_part *parts = mesh->part->sampler->parts;
    expr_id sum = build_real(builder, 0);
    for (size_t i = 0; i < siblings->count; i++) {
        if (parts[i].group == mesh->part->group)
            sum = build_binary(builder, EXPR_ADD, sum, siblings->of[i].integral->integrand);
    }
    return sum;
}

static bool leaves_range_in(const struct mesh *mesh, expr_id sum, const struct panel *panel)
{
    bool leaves = sum == EXPR_NONE;
    for (int side = 0; side < 2 && !leaves; side++)
        leaves = evaluate_leaves_range(mesh->run->integral->evaluator, sum,
                                       &(double){panel_outer_node(panel, side)}, &(double){0});
    return leaves;
}

static gpuq_status list_range_losses(const struct siblings *siblings, struct sampler *sampler,
                                     gpuq_error *err)
{
    sampler->lists_range_loss = sampler->has_changed = true;
    for (size_t i = 0; i < sampler->part_count; i++) {
        if (sampler->parts[i].is_costly)
            TRY(list_range_loss(&sampler->parts[i], siblings->of[i].analysis, err));
    }
    return GPUQ_OK;
}

gpuq_status sampler_screen_range(struct mesh *mesh, gpuq_error *err)
{
    struct sampler *sampler = mesh->part->sampler;
    if (!mesh->is_costly || !mesh->run->siblings || sampler->lists_range_loss)
        return GPUQ_OK;
    gpuq_error ignored;
    struct builder builder = {mesh->run->integral->graph, &ignored, GPUQ_OK};
    expr_id sum = sum_of_group(mesh, &builder);
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        struct panel *panel = mesh_panel(mesh, i);
        const struct memo_key key = {sampler, panel->lower, panel->upper};
        if (panel->kind == PANEL_PLAIN && !memo_find(&sampler->samples, key)) {
            if (leaves_range_in(mesh, sum, panel))
                return list_range_losses(mesh->run->siblings, sampler, err);
            TRY(memo_keep(&sampler->samples, key, "", 0, err));
        }
        panel->keeps_range = true;
    }
    return GPUQ_OK;
}

/* ---- Probing the panels ---- */

static void list_points(enum panel_probe probe, const struct panel *panel, double *x)
{
    if (probe == PROBE_SAMPLES)
        report_list_points(panel->lower, panel->upper, x);
    for (int i = 0; probe != PROBE_SAMPLES && i < probe_points[probe]; i++)
        x[i] = probe == PROBE_CANCELLATION ? panel_point(panel, few_nodes[i])
                                           : panel_outer_node(panel, i);
}

struct probe_batch {
    const struct probe_pass *pass;
    const struct root_list *list;
    size_t room, count;
    struct probed_panel {
        struct panel *panel;
        const double *known; /* the group's values, if they are kept */
    } * panels;
    double *x, *values; /* of the others */
    double *own;        /* the part's values on one panel */
};

static struct memo_key key_of(const struct probe_batch *batch, const struct panel *panel)
{
    return (struct memo_key){batch->list, panel->lower, panel->upper};
}

static void hand_over(struct mesh *mesh, const struct probe_batch *batch, struct panel *panel,
                      const double *values)
{
    enum panel_probe probe = batch->pass->probe;
    const uint16_t *columns = mesh->part->columns[probe];
    size_t count = mesh->part->column_counts[probe];
    double *own = batch->own;
    for (int i = 0; i < probe_points[probe]; i++, values += batch->list->count) {
        for (size_t k = 0; k < count; k++)
            *own++ = values[columns[k]];
    }
    integral_pace(mesh->run->integral, SAMPLE_COST * (size_t)(own - batch->own));
    batch->pass->take(mesh, panel, batch->own);
}

/* In a kernel one thread takes a whole inner integral, a hundred times more slowly than the head
 * does, and slower again while it is interpreted. So a few panels of those are sooner done here. */
static bool integrals_suit_head(double points, double cost)
{
    return points <= MOST_HEAD_PANELS * RULE_SAMPLES && points * cost <= MOST_HEAD_INTEGRAL_WORK;
}

/* The group's formulas, at the first so many of the batch's points. */
static gpuq_status evaluate(const struct mesh *mesh, const struct probe_batch *batch, size_t count,
                            gpuq_error *err)
{
    struct sampler *sampler = mesh->part->sampler;
    const struct integral *integral = mesh->run->integral;
    enum panel_probe probe = batch->pass->probe;
    struct column_program **program = &sampler->on_head[probe];
    const double points = (double)count;
    if (work_suits_head(points, integral->cost + SAMPLE_COST) ||
        (integral->graph->has_integrals && integrals_suit_head(points, integral->cost))) {
        if (!*program)
            TRY(columns_prepare(integral->graph, batch->list->roots, batch->list->count, program,
                                err));
        const double cost = columns_cost(*program) + SAMPLE_COST;
        if (work_suits_head(points, cost) ||
            (columns_are_mostly_integrals(*program) && integrals_suit_head(points, cost)))
            return columns_evaluate(integral->evaluator, *program, batch->x, count, batch->values,
                                    err);
    }
    return points_evaluate(mesh->run->job, integral, &sampler->kernels[probe], mesh->part->group,
                           batch->x, count, batch->values, err);
}

static gpuq_status probe_batch(struct mesh *mesh, const struct probe_batch *batch, gpuq_error *err)
{
    struct sampler *sampler = mesh->part->sampler;
    enum panel_probe probe = batch->pass->probe;
    size_t points = (size_t)probe_points[probe], size = points * batch->list->count, unknown = 0;
    struct probed_panel *end = batch->panels + batch->count;
    for (struct probed_panel *item = batch->panels; item < end; item++) {
        integral_pace(mesh->run->integral, PANEL_WORK);
        if (!(item->known = memo_find(&sampler->samples, key_of(batch, item->panel))))
            list_points(probe, item->panel, batch->x + unknown++ * points);
    }
    if (unknown > 0)
        TRY(evaluate(mesh, batch, unknown * points, err));
    if (probe == PROBE_SAMPLES) {
        mesh->evaluations += batch->count * points;
        mesh->reused += (batch->count - unknown) * points;
    }
    const double *fresh = batch->values;
    for (struct probed_panel *item = batch->panels; item < end; item++) {
        hand_over(mesh, batch, item->panel, item->known ? item->known : fresh);
        if (item->known)
            continue;
        if (sampler->part_count > 1)
            TRY(memo_keep(&sampler->samples, key_of(batch, item->panel), fresh,
                          size * sizeof *fresh, err));
        fresh += size;
    }
    return GPUQ_OK;
}

static gpuq_status probe_batches(struct mesh *mesh, size_t next, struct probe_batch *batch,
                                 gpuq_error *err)
{
    while (next < mesh->count) {
        for (batch->count = 0; next < mesh->count && batch->count < batch->room; next++) {
            struct panel *panel = mesh_panel(mesh, next);
            if (batch->pass->wants(mesh, panel))
                batch->panels[batch->count++].panel = panel;
        }
        TRY(probe_batch(mesh, batch, err));
    }
    return GPUQ_OK;
}

gpuq_status sampler_probe(struct mesh *mesh, size_t first, const struct probe_pass *pass,
                          gpuq_error *err)
{
    const struct sampled_part *part = mesh->part;
    struct probe_batch batch = {pass, .list = &part->sampler->lists[pass->probe][part->group]};
    size_t points = (size_t)probe_points[pass->probe], row = 1 + batch.list->count;
    batch.room = 1 + MIN(mesh->count - first, BATCH_VALUES / (points * row));
    batch.panels = malloc(batch.room * sizeof *batch.panels);
    batch.x =
        malloc(points * (batch.room * row + part->column_counts[pass->probe]) * sizeof(double));
    gpuq_status status;
    if (batch.panels && batch.x) {
        batch.values = batch.x + batch.room * points;
        batch.own = batch.x + batch.room * points * row;
        status = probe_batches(mesh, first, &batch, err);
    } else {
        status = error_no_memory(err, "samples");
    }
    free(batch.panels);
    free(batch.x);
    return status;
}
