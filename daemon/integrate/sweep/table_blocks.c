#include "daemon/integrate/sweep/table_blocks.h"

#include "daemon/engine/head_memory.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    BLOCK_KNOTS = 32, /* at least; fewer are cut at as quickly */
    LEAST_LEVELS = 3,
    MOST_LEVELS = 10,
    MOST_MEASURED_KNOTS = 1 << 20, /* over all levels: some tenths of a second */
    MISFIT_WORK = 8 * FIT_DEGREE,
    KNOT_SAMPLES = 4, /* the knot itself, and Gauss's points up to the next */
};

/* Tuned. A table that strays further than both, as at a spike, is not moved by a small amount. */
#define SHARE_OF_RANGE (1.0 / 64)
#define SHARE_OF_SIZE 1e-4

/* Derived: between its samples, a cubic's distance from a polynomial is larger by less than this.
 */
#define DISTANCE_MARGIN 1.5

static const double sample_places[KNOT_SAMPLES] = {0, 0.1127016653792583, 0.5, 0.8872983346207417};
static const double sample_weights[KNOT_SAMPLES] = {0, 5.0 / 18, 8.0 / 18, 5.0 / 18};

/* Whether its argument has kinks of its own, in one of the tables so far. */
static bool holds_a_table(const struct expr_graph *graph, expr_id argument,
                          const struct smooth_tables *tables)
{
    bool *reached = NULL;
    bool holds =
        tables->count > 0 && graph_reach(graph, &argument, 1, REACH_ALL, &reached, NULL) != GPUQ_OK;
    for (size_t i = 0; reached && i < tables->count; i++)
        holds |= reached[tables->nodes[i]];
    free(reached);
    return holds;
}

void smooth_tables_find(const struct integral *integral, struct smooth_tables *out)
{
    bool *reached, are_all = true, has_many_knots = false;
    out->count = 0;
    if (graph_reach(integral->graph, &integral->integrand, 1, REACH_ALL, &reached, NULL) != GPUQ_OK)
        return;
    for (expr_id id = 0; id <= integral->integrand && are_all; id++) {
        const struct expr_node *node = expr_node(integral->graph, id);
        if (!reached[id] || node->op != EXPR_INTERP || !(node->variables || node->free_indices))
            continue;
        are_all = node->axes == 1 && !node->free_indices && out->count < SWEEP_MAX_TABLES &&
                  !(node->uses & EXPR_USES_BINDER) && !holds_a_table(integral->graph, node->a, out);
        has_many_knots |= integral->evaluator->tables[node->slot].count > BLOCK_KNOTS;
        if (are_all)
            out->nodes[out->count++] = id;
    }
    out->count = are_all && has_many_knots ? out->count : 0;
    free(reached);
}

size_t count_watched_knots(const struct analysis *analysis)
{
    size_t knots = 0;
    for (size_t i = 0; i < analysis->features.break_count; i++) {
        const struct expr_feature *item = &analysis->features.items[i];
        if (item->place == FEATURE_AT_KNOTS)
            knots += analysis->integral->evaluator->tables[item->table].count;
    }
    return knots;
}

/* A table, and its values at each knot's samples. */
struct sampled_table {
    const struct integral *integral;
    const double *xs;
    double *values;
};

static double sample_place(const struct sampled_table *table, size_t knot, int sample)
{
    const double *x = table->xs + knot;
    return sample == 0 ? x[0] : x[0] + (x[1] - x[0]) * sample_places[sample];
}

static void list_legendre(const struct table_block_fit *fit, double x, double *out)
{
    out[0] = 1;
    out[1] = (x - fit->middle) / fit->radius;
    for (int n = 1; n < FIT_DEGREE; n++)
        out[n + 1] = (2.0 * n + 1) / (n + 1) * out[1] * out[n] - (double)n / (n + 1) * out[n - 1];
}

static double misfit_at(const struct sampled_table *table, const struct table_block_fit *fit,
                        size_t knot, int sample)
{
    double legendre[FIT_DEGREE + 1], misfit = table->values[KNOT_SAMPLES * knot + (size_t)sample];
    integral_pace(table->integral, MISFIT_WORK);
    list_legendre(fit, sample_place(table, knot, sample), legendre);
    for (int n = 0; n <= FIT_DEGREE; n++)
        misfit -= fit->terms[n] * legendre[n];
    return misfit;
}

/* Adds the projection of what the fit leaves. */
static void improve_fit(const struct sampled_table *table, size_t first, size_t last,
                        struct table_block_fit *fit)
{
    double sums[FIT_DEGREE + 1] = {0}, legendre[FIT_DEGREE + 1];
    for (size_t k = first; k < last; k++) {
        for (int sample = 1; sample < KNOT_SAMPLES; sample++) {
            double mass = sample_weights[sample] * (table->xs[k + 1] - table->xs[k]) *
                          misfit_at(table, fit, k, sample);
            list_legendre(fit, sample_place(table, k, sample), legendre);
            for (int n = 0; n <= FIT_DEGREE; n++)
                sums[n] += mass * legendre[n];
        }
    }
    for (int n = 0; n <= FIT_DEGREE; n++)
        fit->terms[n] += (n + 0.5) * sums[n] / fit->radius;
}

static void measure_fit(const struct sampled_table *table, size_t first, size_t last,
                        struct table_block_fit *fit)
{
    double least = INFINITY, most = -INFINITY, sum = 0, at_knot = misfit_at(table, fit, first, 0);
    for (size_t k = first; k < last; k++) {
        double width = table->xs[k + 1] - table->xs[k], distance = fabs(at_knot), before = sum;
        for (int sample = 1; sample < KNOT_SAMPLES; sample++) {
            double misfit = misfit_at(table, fit, k, sample);
            sum += sample_weights[sample] * width * misfit;
            distance = fmax(distance, fabs(misfit));
        }
        at_knot = misfit_at(table, fit, k + 1, 0);
        distance = fmax(distance, fabs(at_knot));
        fit->distance = fmax(fit->distance, DISTANCE_MARGIN * distance);
        fit->drift = fmax(fit->drift, (fabs(before) + fabs(sum) + distance * width) / 2);
        least = fmin(least, table->values[KNOT_SAMPLES * k]);
        most = fmax(most, table->values[KNOT_SAMPLES * k]);
    }
    double size = fmax(most, -least);
    fit->share = size > 0 ? fit->drift / (fit->radius * size) : 0;
    if (!isfinite(sum + at_knot) ||
        !(fit->distance <= fmax(SHARE_OF_RANGE * (most - least), SHARE_OF_SIZE * size)))
        fit->distance = fit->drift = fit->share = INFINITY;
}

/* The samples' rule is not exact for the highest terms, which a second pass makes good. */
static struct table_block_fit fit_block(const struct sampled_table *table, size_t first,
                                        size_t last)
{
    const double radius = (table->xs[last] - table->xs[first]) / 2;
    struct table_block_fit fit = {.middle = table->xs[first] + radius, .radius = radius};
    for (int pass = 0; pass < 2; pass++)
        improve_fit(table, first, last, &fit);
    measure_fit(table, first, last, &fit);
    return fit;
}

static struct block_layout lay_out(size_t knots, u32 first)
{
    u32 levels = 1;
    while (levels < MOST_LEVELS && knots >> levels >= BLOCK_KNOTS &&
           (levels < LEAST_LEVELS || 2 * knots * levels < MOST_MEASURED_KNOTS))
        levels++;
    return (struct block_layout){(double)knots - 1, first, levels};
}

static gpuq_status fit_table(const struct integral *integral, expr_id id,
                             const struct block_layout *layout, struct table_block_fit *blocks,
                             gpuq_error *err)
{
    const struct expr_node node = *expr_node(integral->graph, id);
    const struct expr_table *tables = integral->evaluator->tables;
    const size_t knots = tables[node.slot].count, samples = KNOT_SAMPLES * (knots - 1) + 1;
    struct sampled_table table = {integral, tables[node.slot].xs,
                                  calloc(samples, sizeof *table.values)};
    if (!table.values)
        return error_no_memory(err, "a table's blocks");
    for (size_t i = 0; i < samples && !integral_is_abandoned(integral); i++) {
        double x = sample_place(&table, i / KNOT_SAMPLES, (int)(i % KNOT_SAMPLES));
        table.values[i] = table_value(tables, &node, x, 0);
        integral_pace(integral, (size_t)table_cost(&node));
    }
    for (u32 level = 0; level < layout->levels; level++) {
        double step = block_step(layout, level);
        for (u32 k = 0; k + 1 < 2U << level && !integral_is_abandoned(integral); k++)
            blocks[block_number(layout, level, k)] =
                fit_block(&table, (size_t)(k * step), (size_t)ceil((k + 2) * step));
    }
    free(table.values);
    return evaluator_check(integral->evaluator, err);
}

gpuq_status table_blocks_fit(struct job *job, const struct integral *integral,
                             const struct smooth_tables *tables, struct block_layout *layouts,
                             struct table_block_fit **out, size_t *bytes, gpuq_error *err)
{
    u32 count = 0;
    size_t most_knots = 0;
    for (size_t i = 0; i < tables->count; i++) {
        size_t knots =
            integral->evaluator->tables[expr_node(integral->graph, tables->nodes[i])->slot].count;
        most_knots = knots > most_knots ? knots : most_knots;
        layouts[i] = lay_out(knots, count);
        count = block_number(&layouts[i], layouts[i].levels, 0);
    }
    *bytes = count * sizeof **out;
    const size_t sample_bytes = most_knots * KNOT_SAMPLES * sizeof(double);
    TRY(head_memory_take(job, *bytes + sample_bytes, err));
    if (!(*out = calloc(count + 1, sizeof **out)))
        return error_no_memory(err, "a table's blocks");
    for (size_t i = 0; i < tables->count; i++)
        TRY(fit_table(integral, tables->nodes[i], &layouts[i], *out, err));
    head_memory_give(job, sample_bytes);
    return GPUQ_OK;
}

struct table_variables {
    struct builder *builder;
    const struct smooth_tables *tables;
};

static expr_id variable_of_table(void *context, expr_id id)
{
    const struct table_variables *variables = context;
    for (unsigned i = 0; i < variables->tables->count; i++)
        if (id == variables->tables->nodes[i])
            return expr_variable(variables->builder, SWEEP_FIRST_TABLE + i);
    return EXPR_NONE;
}

expr_id smooth_tables_replace(struct builder *builder, const struct smooth_tables *tables,
                              expr_id integrand)
{
    return build_replacing(builder, integrand, variable_of_table,
                           &(struct table_variables){builder, tables});
}
