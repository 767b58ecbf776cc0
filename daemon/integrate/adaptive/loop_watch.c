#include "daemon/integrate/adaptive/loop_watch.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/integrate/adaptive/loop_features.h"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"
#include "daemon/integrate/adaptive/report.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    CUDA_TEAM = 128,
    WATCH_COST = 12, /* of one feature at one sample, in additions */
    BATCH_VALUES = 1 << 19,
    /* Cutting at every kink takes time in the square of the turns: some seconds for this many. */
    MOST_CUT_TURNS = 1 << 14,
    CROWD = 64, /* kinks in a panel, which the null rules cannot all miss; tuned */
};

/* In additions: some 50 microseconds on a multiprocessor, and a millisecond on a core. */
#define CUDA_TILE_COST 4e6
#define CPU_TILE_COST 2e7
/* Tuned. Among so many kinks the Kronrod rule is no better than the Gauss rule. */
#define CROWDED_RESIDUAL 4.0

struct loop_watch {
    struct term_features term;
    struct root_list inputs;
    struct points_kernel input_kernel;
    double input_cost;
    struct kernel *kernel;
    struct memo *sightings;
};

/* What a loop shows on one panel. The rest is kept only where there are crossings. */
struct loop_sightings {
    u32 crossings, dips, steeps, crossing_turns;
    u32 witnesses[RULE_SAMPLES], leaders[RULE_SAMPLES]; /* counted from the first turn */
};

/* ---- Finding the loops ---- */

/* Takes `watch`. False if there is no room. */
static bool add_watch(struct loop_watches *watches, struct loop_watch *watch,
                      struct watched_loops *out)
{
    size_t at = 0, own = 0;
    while (at < watches->count && !term_features_are_equal(&watches->of[at]->term, &watch->term))
        at++;
    if (at < watches->count || at == MOST_LOOP_WATCHES)
        free(watch);
    else
        watches->of[watches->count++] = watch;
    if (at == MOST_LOOP_WATCHES)
        return false;
    while (own < out->count && out->of[own] != watches->of[at])
        own++;
    out->of[own] = watches->of[at];
    out->count += own == out->count;
    return true;
}

static bool watch_loop(struct loop_watches *watches, struct builder *builder, expr_id loop,
                       struct watched_loops *out)
{
    struct loop_watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        builder->status = error_no_memory(builder->err, "a loop's features");
        return false;
    }
    bool is_watchable = term_features_find(builder, loop, &watch->term);
    if (!is_watchable || watch->term.count == 0) {
        free(watch);
        return is_watchable;
    }
    watch->inputs = (struct root_list){watch->term.inputs, watch->term.input_count};
    watch->input_kernel = (struct points_kernel){
        .lists = &watch->inputs, .list_count = 1, .is_unfused = watch->term.has_leader};
    watch->input_cost = expr_cost(builder->graph, watch->inputs.roots, watch->inputs.count);
    watch->sightings = &watches->sightings;
    return add_watch(watches, watch, out);
}

static bool shows_all_places(struct builder *builder, expr_id integral)
{
    struct expr_features own;
    builder->status = expr_find_features(builder->graph, &integral, 1, &own, builder->err);
    return builder->status == GPUQ_OK && !own.misses_breaks && !own.misses_steep_arguments;
}

gpuq_status loop_watches_add(struct loop_watches *watches, const struct analysis *analysis,
                             struct watched_loops *out, gpuq_error *err)
{
    const struct integral *integral = analysis->integral;
    struct builder builder = {.graph = integral->graph, .err = err};
    bool *reached;
    TRY(graph_reach(builder.graph, &integral->integrand, 1, REACH_PLAIN_FORMS, &reached, err));
    out->suffice = !analysis->features.is_full;
    for (expr_id id = 0; id <= integral->integrand && out->suffice; id++) {
        const struct expr_node *node = expr_node(builder.graph, id);
        if (reached[id] && node->op == EXPR_BINDER && node->variables && !node->free_indices)
            out->suffice = expr_is_integral(node) ? shows_all_places(&builder, id)
                                                  : watch_loop(watches, &builder, id, out);
    }
    free(reached);
    out->count = out->suffice ? out->count : 0;
    return builder.status == GPUQ_ERR_LIMIT ? GPUQ_OK : builder.status;
}

void loop_watches_release(struct loop_watches *watches)
{
    for (size_t i = 0; i < watches->count; i++) {
        points_release(&watches->of[i]->input_kernel);
        free(watches->of[i]);
    }
    memo_clear(&watches->sightings);
}

/* ---- Watching them ---- */

/* With no fused operations, here and in the inputs, the leader's margin is exactly zero. */
static gpuq_status compile(const struct run *run, struct loop_watch *watch, gpuq_error *err)
{
    const struct term_features *term = &watch->term;
    struct kernel_code code = integral_code(run->integral);
    code.fuses = !term->has_leader;
    watch_add_term(term->items, term->count, &code);
    code_function(&code, "term_constants",
                  &(struct code_roots){term->constants, .count = term->constant_count});
    code_set(&code, "INPUTS", (int)term->input_count);
    code_set(&code, "CONSTANTS", (int)term->constant_count);
    return code_load(run->job, &code, "daemon/integrate/adaptive/loop_watch.cu", CUDA_TEAM,
                     &watch->kernel, err);
}

/* Some panels of a round, and the tiles that the turns on each are shared among. */
struct turns_batch {
    struct loop_watch *watch;
    double first_turn, turns, tile_turns, turn_cost;
    size_t slices, tile_size; /* of the input, in doubles */
    size_t room, count;
    struct panel **panels;
    double *x, *inputs, *tiles;
    struct turns_report *reports;
};

static double turn_of(const struct integral *integral, expr_id bound)
{
    return rint(evaluate_real(integral->evaluator, bound, NULL));
}

static struct memo_key key_of(const struct loop_watch *watch, const struct panel *panel)
{
    return (struct memo_key){watch, panel->lower, panel->upper};
}

static gpuq_status find_inputs(const struct run *run, const struct turns_batch *batch,
                               gpuq_error *err)
{
    struct loop_watch *watch = batch->watch;
    size_t points = batch->count * RULE_SAMPLES, count = watch->inputs.count;
    for (size_t i = 0; i < batch->count; i++)
        report_list_points(batch->panels[i]->lower, batch->panels[i]->upper,
                           batch->x + i * RULE_SAMPLES);
    if (watch->term.has_leader || watch->input_cost >= COSTLY_FORMULA / 8.0)
        return points_evaluate(run->job, run->integral, &watch->input_kernel, 0, batch->x, points,
                               batch->inputs, err);
    for (size_t i = 0; i < points * count; i++)
        batch->inputs[i] = evaluate_real(run->integral->evaluator, watch->inputs.roots[i % count],
                                         &batch->x[i / count]);
    return GPUQ_OK;
}

static void write_tiles(const struct turns_batch *batch, size_t index)
{
    const struct panel *panel = batch->panels[index];
    size_t inputs = batch->watch->inputs.count,
           header = sizeof(struct turns_order) / sizeof(double);
    double *tile = batch->tiles + index * batch->slices * batch->tile_size, *rows = tile + header;
    for (size_t slot = 0; slot < RULE_SLOTS; slot++) {
        size_t point = index * RULE_SAMPLES + MIN(slot, RULE_LAST);
        rows[slot] = batch->x[point];
        for (size_t k = 0; k < inputs; k++)
            rows[(1 + k) * RULE_SLOTS + slot] = batch->inputs[point * inputs + k];
    }
    for (size_t slice = 0; slice < batch->slices; slice++, tile += batch->tile_size) {
        double done = (double)slice * batch->tile_turns;
        const struct turns_order order = {panel->lower, panel->upper, batch->first_turn + done,
                                          fmin(batch->tile_turns, batch->turns - done)};
        memcpy(tile, &order, sizeof order);
        memmove(tile + header, rows, (batch->tile_size - header) * sizeof *rows);
    }
}

static struct loop_sightings merge_reports(const struct turns_batch *batch, size_t index)
{
    struct loop_sightings seen = {0};
    for (size_t slice = 0; slice < batch->slices; slice++) {
        const struct turns_report *report = &batch->reports[index * batch->slices + slice];
        seen.dips |= report->dips;
        seen.steeps |= report->steeps;
        seen.crossing_turns += report->crossing_turns;
        for (int i = 1; i <= RULE_LAST; i++) {
            if (!report->witnesses[i])
                continue;
            seen.crossings |= 1U << i;
            seen.witnesses[i] = (u32)((double)slice * batch->tile_turns) + report->witnesses[i] - 1;
        }
    }
    for (size_t i = 0; i < RULE_SAMPLES && batch->watch->term.has_leader; i++) {
        double leader = batch->inputs[(index * RULE_SAMPLES + i) * batch->watch->inputs.count];
        seen.leaders[i] = (u32)fmax(leader - batch->first_turn, 0);
    }
    return seen;
}

/* A term with one kink, and no other break, has nothing narrow between two of them. */
static bool is_harmless_crowd(const struct turns_batch *batch, const struct loop_sightings *seen)
{
    const struct term_features *term = &batch->watch->term;
    return batch->turns > MOST_CUT_TURNS && seen->crossing_turns >= CROWD &&
           report_layout(term->items, term->count).first_gate == 1 && !term->has_leader &&
           term->items[0].place == FEATURE_AT_ZERO && term->items[0].effect == FEATURE_KINK;
}

static void take_sightings(const struct turns_batch *batch, const struct loop_sightings *seen,
                           struct panel *panel)
{
    struct panel_events *events = &panel->report.events;
    events->steeps |= seen->steeps;
    if (seen->crossings && events->cancelled) /* that explains its fall to zero */
        panel->report.cliff = events->cancelled = 0;
    if (is_harmless_crowd(batch, seen)) {
        panel->report.residual *= CROWDED_RESIDUAL;
        panel->has_crowd = true;
    } else {
        events->crossings |= seen->crossings;
        events->dips |= seen->dips;
    }
}

static gpuq_status watch_batch(const struct run *run, const struct turns_batch *batch,
                               gpuq_error *err)
{
    struct loop_watch *watch = batch->watch;
    if (!watch->kernel)
        TRY(compile(run, watch, err));
    TRY(find_inputs(run, batch, err));
    for (size_t i = 0; i < batch->count; i++) {
        integral_pace(run->integral, batch->slices * batch->tile_size);
        write_tiles(batch, i);
    }
    const int no_args = 0;
    const struct launch launch = {.kernel = watch->kernel,
                                  .args = &no_args,
                                  .args_size = sizeof no_args,
                                  .bindings = &run->integral->bindings,
                                  .tiles = batch->count * batch->slices,
                                  .tile_cost = batch->tile_turns * batch->turn_cost,
                                  .tile_input = batch->tiles,
                                  .tile_input_size = batch->tile_size * sizeof *batch->tiles,
                                  .tile_output = batch->reports,
                                  .tile_output_size = sizeof *batch->reports};
    TRY(pool_launch(run->job, &launch, err));
    for (size_t i = 0; i < batch->count; i++) {
        integral_pace(run->integral, batch->slices * RULE_SAMPLES);
        const struct loop_sightings seen = merge_reports(batch, i);
        take_sightings(batch, &seen, batch->panels[i]);
        TRY(memo_keep(watch->sightings, key_of(watch, batch->panels[i]), &seen,
                      seen.crossings ? sizeof seen : offsetof(struct loop_sightings, witnesses),
                      err));
    }
    return GPUQ_OK;
}

static gpuq_status watch_batches(struct mesh *mesh, struct turns_batch *batch, gpuq_error *err)
{
    for (size_t i = mesh->first_fresh; i < mesh->count; i++) {
        struct panel *panel = mesh_panel(mesh, i);
        const struct loop_sightings *seen =
            memo_find(batch->watch->sightings, key_of(batch->watch, panel));
        if (panel->kind == PANEL_PLAIN && seen)
            take_sightings(batch, seen, panel);
        else if (panel->kind == PANEL_PLAIN)
            batch->panels[batch->count++] = panel;
        if (batch->count == batch->room || (batch->count > 0 && i + 1 == mesh->count)) {
            TRY(watch_batch(mesh->run, batch, err));
            batch->count = 0;
        }
    }
    return GPUQ_OK;
}

static gpuq_status watch_fresh(struct mesh *mesh, struct loop_watch *watch, gpuq_error *err)
{
    const struct run *run = mesh->run;
    const struct term_features *term = &watch->term;
    struct turns_batch batch = {watch, .first_turn = turn_of(run->integral, term->first_turn)};
    batch.turns = turn_of(run->integral, term->last_turn) - batch.first_turn + 1;
    if (!(batch.turns > 0))
        return GPUQ_OK;
    bool is_cuda = pool_of(run->job)->backend == BACKEND_CUDA;
    double team = is_cuda ? CUDA_TEAM : 1;
    batch.turn_cost = RULE_SAMPLES * (term->cost + WATCH_COST * (double)term->count);
    batch.tile_turns =
        team * ceil((is_cuda ? CUDA_TILE_COST : CPU_TILE_COST) / batch.turn_cost / team);
    batch.tile_turns = fmin(batch.tile_turns, batch.turns);
    batch.slices = (size_t)ceil(batch.turns / batch.tile_turns);
    size_t rows = 1 + term->input_count;
    batch.tile_size = sizeof(struct turns_order) / sizeof(double) + rows * RULE_SLOTS;
    batch.room =
        1 + MIN(mesh->count - mesh->first_fresh, BATCH_VALUES / (batch.slices * batch.tile_size));
    batch.panels = malloc(batch.room * sizeof(struct panel *));
    batch.x = malloc(batch.room * RULE_SAMPLES * rows * sizeof *batch.x);
    batch.tiles = malloc(batch.room * batch.slices * batch.tile_size * sizeof *batch.tiles);
    batch.reports = malloc(batch.room * batch.slices * sizeof *batch.reports);
    gpuq_status status;
    if (batch.panels && batch.x && batch.tiles && batch.reports) {
        batch.inputs = batch.x + batch.room * RULE_SAMPLES;
        status = watch_batches(mesh, &batch, err);
    } else {
        status = error_no_memory(err, "panels");
    }
    free(batch.panels);
    free(batch.x);
    free(batch.tiles);
    free(batch.reports);
    return status;
}

gpuq_status loops_watch_fresh(struct mesh *mesh, const struct watched_loops *loops, gpuq_error *err)
{
    for (size_t i = 0; i < loops->count; i++)
        TRY(watch_fresh(mesh, loops->of[i], err));
    return GPUQ_OK;
}

bool loops_find_crossing(const struct mesh *mesh, const struct watched_loops *loops,
                         const struct panel *panel, int sample, struct watched_crossing *out)
{
    const struct integral *integral = mesh->run->integral;
    double lower = panel_sample_point(panel, sample - 1), upper = panel_sample_point(panel, sample);
    for (size_t i = 0; i < loops->count; i++) {
        const struct term_features *term = &loops->of[i]->term;
        const struct loop_sightings *seen =
            memo_find(loops->of[i]->sightings, key_of(loops->of[i], panel));
        if (!seen || !(seen->crossings >> sample & 1))
            continue;
        double first = turn_of(integral, term->first_turn);
        u32 before = seen->leaders[sample - 1], leader = seen->leaders[sample];
        out->at[TERM_TURN] = first + (before != leader ? before : seen->witnesses[sample]);
        out->at[TERM_INPUTS] = first + leader;
        size_t breaks = (size_t)report_layout(term->items, term->count).first_gate;
        if (locate_crossing(integral, term->for_host, breaks, lower, upper, out))
            return true;
    }
    return false;
}
