#include "daemon/integrate/adaptive/watch.h"

#include "daemon/formula/emit/emit.h"
#include "daemon/integrate/adaptive/report.h"

#include <stdio.h>

enum {
    MAX_UNROLLED = 16
};

/* Some formulas, among which these features lie together from `first_watched` on. */
struct watched_roots {
    const struct expr_feature *features;
    size_t first_watched, watched, count;
    expr_id roots[2 + EXPR_MAX_FEATURES];
};

static void list_features(struct watched_roots *list, const struct expr_feature *features,
                          size_t count)
{
    list->features = features;
    list->first_watched = list->count;
    list->watched = count;
    for (size_t i = 0; i < count; i++)
        list->roots[list->count++] = features[i].g;
}

static void emit_layout(const struct integral *integral, const struct watched_roots *list,
                        struct text *out)
{
    expr_emit_prologue(integral->graph, list->roots, list->count,
                       integral->bindings.parameter_count, out);
    struct watch_layout layout = report_layout(list->features, list->watched);
    text_printf(out,
                "#define WATCHED_ZEROS %d\n#define WATCHED_LEVELS %d\n#define WATCHED_STEEPS %d\n"
                "#define WATCHED %d\n#undef WATCH_UNROLL\n#define WATCH_UNROLL %s\n",
                layout.first_stair, layout.first_gate, layout.first_wave - layout.first_gate,
                layout.count, layout.count <= MAX_UNROLLED ? "UNROLL" : "NO_UNROLL");
}

static void emit_watching(const struct integral *integral, const char *name,
                          const struct watched_roots *list, struct text *out)
{
    char inner[32];
    (void)snprintf(inner, sizeof inner, "raw_%s", name);
    expr_emit_function(integral->graph, inner, list->roots, list->count, out);
    text_printf(out, "DEVICE void %s(const real *x, struct env env, real *out)\n{\n", name);
    text_printf(out, "    %s(x, env, out);\n", inner);
    for (size_t i = 0, at = list->first_watched; i < list->watched; i++, at++) {
        if (list->features[i].place == FEATURE_AT_KNOTS)
            text_printf(out, "    out[%zu] = real_knot_position(env.tables[%u], out[%zu]);\n", at,
                        list->features[i].table, at);
    }
    text_add(out, "}\n");
}

void watch_emit(const struct analysis *analysis, expr_id alarm, struct text *out)
{
    const struct integral *integral = analysis->integral;
    const struct expr_features *features = &analysis->features;
    struct watched_roots list = {.count = 1, .roots = {integral->integrand}};
    list_features(&list, features->items, features->count);
    if (alarm != EXPR_NONE)
        list.roots[list.count++] = alarm;
    emit_layout(integral, &list, out);
    text_printf(out, "#define HAS_ALARM %d\n", alarm != EXPR_NONE);
    emit_watching(integral, "watched_integrand", &list, out);
    list.count = 0;
    list_features(&list, features->items, features->break_count);
    if (list.count > 0)
        emit_watching(integral, "watched_levels", &list, out);
}

void watch_emit_term(const struct integral *integral, const struct expr_feature *features,
                     size_t count, struct text *out)
{
    struct watched_roots list = {0};
    list_features(&list, features, count);
    emit_layout(integral, &list, out);
    emit_watching(integral, "watched_term", &list, out);
}
