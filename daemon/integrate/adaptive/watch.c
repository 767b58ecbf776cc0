#include "daemon/integrate/adaptive/watch.h"

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/passes/features.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WATCHED_NODES =
        1 << 20, /* bounds the host's programs: their count times the graph's size */
    MAX_UNROLLED = 16,
    GENTLE_POWER = 16, /* up to this, a power cannot make a peak much narrower than its base's */
};

enum {
    IS_REACHED = 1,
    IS_PERIODIC = 2,
};

static void add_watched(struct watch *watch, struct watched item)
{
    for (size_t i = 0; i < watch->count; i++) {
        if (watch->items[i].g == item.g && watch->items[i].kind == item.kind && !item.has_table)
            return;
    }
    if (watch->count == MAX_WATCHED ||
        (watch->count + 1) * expr_graph_size(watch->integral->graph) > MAX_WATCHED_NODES) {
        watch->misses_features = watch->misses_waves = true;
        return;
    }
    watch->items[watch->count++] = item;
    watch->counts[item.kind]++;
}

static void add_features(struct watch *watch, const struct expr_features *features,
                         enum watch_kind kind)
{
    for (size_t i = 0; i < features->count; i++) {
        const struct expr_feature *feature = &features->items[i];
        enum watch_kind its_kind = feature->place == FEATURE_AT_ZERO ? WATCH_ZERO
                                   : feature->place == FEATURE_PHASE ? WATCH_WAVE
                                                                     : WATCH_STAIR;
        if (its_kind == kind)
            add_watched(watch, (struct watched){.g = feature->g,
                                                .kind = kind,
                                                .may_jump = feature->effect >= FEATURE_JUMP,
                                                .has_table = feature->place == FEATURE_AT_KNOTS,
                                                .table = feature->table});
    }
}

static bool calls_one_of(const struct expr_node *node, const enum expr_function *functions,
                         size_t count)
{
    for (size_t i = 0; node->op == EXPR_CALL && i < count; i++) {
        if (node->function == functions[i])
            return true;
    }
    return false;
}

static bool is_gate_call(const struct expr_node *node)
{
    static const enum expr_function gates[] = {FUNCTION_EXP,     FUNCTION_EXPM1, FUNCTION_SINH,
                                               FUNCTION_COSH,    FUNCTION_TANH,  FUNCTION_ATAN,
                                               FUNCTION_ERF,     FUNCTION_ERFC,  FUNCTION_ERFCX,
                                               FUNCTION_NORMCDF, FUNCTION_GAMMA};
    return calls_one_of(node, gates, COUNT_OF(gates));
}

static bool is_periodic(const struct expr_node *node)
{
    static const enum expr_function periodic[] = {
        FUNCTION_SIN,   FUNCTION_COS,  FUNCTION_TAN,  FUNCTION_SINC, FUNCTION_J0,
        FUNCTION_J1,    FUNCTION_JN,   FUNCTION_Y0,   FUNCTION_Y1,   FUNCTION_YN,
        FUNCTION_FLOOR, FUNCTION_CEIL, FUNCTION_ROUND};
    return (node->uses & EXPR_USES_VARIABLE) &&
           (node->op == EXPR_MODULO || calls_one_of(node, periodic, COUNT_OF(periodic)));
}

static bool is_steep_power(const struct expr_graph *graph, const struct expr_node *node)
{
    if (node->op != EXPR_POWER)
        return false;
    const struct expr_node *exponent = expr_node(graph, node->b);
    return exponent->op != EXPR_NUMBER || fabs(exponent->number) > GENTLE_POWER;
}

static gpuq_status add_call(struct expr_graph *graph, enum expr_function function, expr_id *operand,
                            gpuq_error *err)
{
    const struct expr_node call = {.op = EXPR_CALL,
                                   .function = function,
                                   .a = *operand,
                                   .b = EXPR_NONE,
                                   .c = EXPR_NONE,
                                   .d = EXPR_NONE};
    return expr_add(graph, &call, operand, err);
}

/* a^b is exp(b log |a|). */
static gpuq_status add_power_gate(struct expr_graph *graph, struct expr_node power, expr_id *g,
                                  gpuq_error *err)
{
    TRY(add_call(graph, FUNCTION_ABS, &power.a, err));
    TRY(add_call(graph, FUNCTION_LOG, &power.a, err));
    power.op = EXPR_MULTIPLY;
    return expr_add(graph, &power, g, err);
}

static void add_gates(struct watch *watch, struct expr_graph *graph, uint8_t *marks)
{
    expr_id root = watch->integral->integrand;
    marks[root] = IS_REACHED;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node node = *expr_node(graph, id);
        if (!marks[id] || node.op <= EXPR_PARAMETER || !(node.uses & EXPR_USES_VARIABLE))
            continue;
        const expr_id operands[] = {node.a, node.b, node.c};
        for (size_t i = 0; i < COUNT_OF(operands); i++) {
            if (operands[i] != EXPR_NONE)
                marks[operands[i]] = IS_REACHED;
        }
        if (!is_gate_call(&node) && !is_steep_power(graph, &node))
            continue;
        expr_id g = node.a;
        if ((node.uses & EXPR_USES_INDEX) ||
            (node.op == EXPR_POWER && add_power_gate(graph, node, &g, NULL) != GPUQ_OK))
            watch->misses_features = true;
        else
            add_watched(watch, (struct watched){.g = g, .kind = WATCH_GATE});
    }
}

static void mark_periodic(const struct expr_graph *graph, uint8_t *marks)
{
    for (expr_id id = 0; (size_t)id < expr_graph_size(graph); id++) {
        const struct expr_node *node = expr_node(graph, id);
        const expr_id operands[] = {node->a, node->b, node->c};
        if (is_periodic(node))
            marks[id] |= IS_PERIODIC;
        for (size_t i = 0; node->op > EXPR_PARAMETER && i < COUNT_OF(operands); i++) {
            if (operands[i] != EXPR_NONE)
                marks[id] |= marks[operands[i]] & IS_PERIODIC;
        }
    }
}

static gpuq_status choose_watched(struct integral *integral, struct watch *watch, gpuq_error *err)
{
    struct expr_features features;
    TRY(expr_find_features(integral->graph, integral->integrand, &features, err));
    watch->misses_features = features.is_cut_short || features.has_hidden_breaks;
    watch->misses_waves = features.is_cut_short || features.has_hidden_oscillation;
    uint8_t *marks = calloc(expr_graph_size(integral->graph), 1);
    if (!marks)
        return error_no_memory(err, "a formula");
    add_features(watch, &features, WATCH_ZERO);
    add_features(watch, &features, WATCH_STAIR);
    add_gates(watch, integral->graph, marks);
    add_features(watch, &features, WATCH_WAVE);
    free(marks);
    return GPUQ_OK;
}

gpuq_status watch_create(struct integral *integral, struct watch *watch, gpuq_error *err)
{
    *watch = (struct watch){.integral = integral};
    watch->items = calloc(MAX_WATCHED, sizeof *watch->items);
    if (!watch->items)
        return error_no_memory(err, "a formula");
    TRY(choose_watched(integral, watch, err));

    uint8_t *marks = calloc(expr_graph_size(integral->graph), 1);
    if (!marks)
        return error_no_memory(err, "a formula");
    mark_periodic(integral->graph, marks);
    for (size_t i = 0; i < watch->count; i++)
        watch->items[i].is_steady = !(marks[watch->items[i].g] & IS_PERIODIC);
    free(marks);

    for (size_t i = 0; i < watch->count; i++) {
        struct watched *item = &watch->items[i];
        TRY(expr_program_create(integral->graph, item->g, &item->program, err));
        if (item->kind != WATCH_GATE)
            TRY(precise_create(integral->graph, item->g, &item->precise, err));
    }
    return GPUQ_OK;
}

void watch_free(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        expr_program_destroy(watch->items[i].program);
        precise_destroy(watch->items[i].precise);
    }
    free(watch->items);
}

/* NAME gives roots[0] to roots[count - 1], of which the watched begin at `first_watched`. */
static void emit_watching(const struct watch *watch, const char *name, const expr_id *roots,
                          size_t count, size_t first_watched, struct text *out)
{
    char inner[32];
    (void)snprintf(inner, sizeof inner, "raw_%s", name);
    expr_emit_function(watch->integral->graph, inner, roots, count, out);
    text_printf(out, "DEVICE void %s(const real *x, struct env env, real *out)\n{\n", name);
    text_printf(out, "    %s(x, env, out);\n", inner);
    for (size_t i = first_watched; i < count; i++) {
        const struct watched *item = &watch->items[i - first_watched];
        if (item->has_table)
            text_printf(out, "    out[%zu] = knot_positions(env.tables[%u], out[%zu]);\n", i,
                        item->table, i);
    }
    text_add(out, "}\n");
}

void watch_emit(const struct watch *watch, struct text *out)
{
    const struct integral *integral = watch->integral;
    expr_id roots[1 + MAX_WATCHED] = {integral->integrand};
    for (size_t i = 0; i < watch->count; i++)
        roots[1 + i] = watch->items[i].g;
    expr_emit_prologue(integral->graph, roots, 1 + watch->count, integral->bindings.parameter_count,
                       out);
    size_t levels = watch->counts[WATCH_ZERO] + watch->counts[WATCH_STAIR];
    text_printf(out,
                "#define WATCHED_ZEROS %zu\n#define WATCHED_STAIRS %zu\n#define WATCHED_GATES %zu\n"
                "#define WATCHED_WAVES %zu\n#define WATCHED_LEVELS %zu\n#define WATCH_UNROLL %s\n",
                watch->counts[WATCH_ZERO], watch->counts[WATCH_STAIR], watch->counts[WATCH_GATE],
                watch->counts[WATCH_WAVE], levels,
                watch->count <= MAX_UNROLLED ? "UNROLL" : "NO_UNROLL");
    emit_watching(watch, "watched_integrand", roots, 1 + watch->count, 1, out);
    if (levels > 0)
        emit_watching(watch, "watched_levels", roots + 1, levels, 0, out);
}
