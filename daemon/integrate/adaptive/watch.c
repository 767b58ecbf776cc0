#include "daemon/integrate/adaptive/watch.h"

#include "daemon/formula/emit/emit.h"

#include <stdio.h>

enum {
    MAX_UNROLLED = 16
};

/* NAME gives roots[0] to roots[count - 1], of which the watched begin at `first_watched`. */
static void emit_watching(const struct analysis *analysis, const char *name, const expr_id *roots,
                          size_t count, size_t first_watched, struct text *out)
{
    char inner[32];
    (void)snprintf(inner, sizeof inner, "raw_%s", name);
    expr_emit_function(analysis->integral->graph, inner, roots, count, out);
    text_printf(out, "DEVICE void %s(const real *x, struct env env, real *out)\n{\n", name);
    text_printf(out, "    %s(x, env, out);\n", inner);
    for (size_t i = first_watched; i < count && i < first_watched + analysis->features.count; i++) {
        const struct expr_feature *item = &analysis->features.items[i - first_watched];
        if (item->place == FEATURE_AT_KNOTS)
            text_printf(out, "    out[%zu] = real_knot_position(env.tables[%u], out[%zu]);\n", i,
                        item->table, i);
    }
    text_add(out, "}\n");
}

void watch_emit(const struct analysis *analysis, expr_id alarm, struct text *out)
{
    const struct integral *integral = analysis->integral;
    const struct expr_features *features = &analysis->features;
    expr_id roots[2 + EXPR_MAX_FEATURES] = {integral->integrand};
    size_t counts[FEATURE_PHASE + 1] = {0}, levels = features->break_count;
    for (size_t i = 0; i < features->count; i++) {
        roots[1 + i] = features->items[i].g;
        counts[features->items[i].place]++;
    }
    roots[1 + features->count] = alarm;
    size_t count = 1 + features->count + (alarm != EXPR_NONE);
    expr_emit_prologue(integral->graph, roots, count, integral->bindings.parameter_count, out);
    text_printf(
        out,
        "#define WATCHED_ZEROS %zu\n#define WATCHED_LEVELS %zu\n#define WATCHED_STEEPS %zu\n"
        "#define WATCHED %zu\n#define WATCH_UNROLL %s\n#define HAS_ALARM %d\n",
        counts[FEATURE_AT_ZERO], levels, counts[FEATURE_STEEP], features->count,
        features->count <= MAX_UNROLLED ? "UNROLL" : "NO_UNROLL", alarm != EXPR_NONE);
    emit_watching(analysis, "watched_integrand", roots, count, 1, out);
    if (levels > 0)
        emit_watching(analysis, "watched_levels", roots + 1, levels, 0, out);
}
