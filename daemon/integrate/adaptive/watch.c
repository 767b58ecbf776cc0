#include "daemon/integrate/adaptive/watch.h"

#include "daemon/integrate/adaptive/report.h"

enum {
    MOST_ROOTS = 2 + EXPR_MAX_FEATURES,
    WATCHED_REALS = 5, /* for each value: two copies of it, and its triple */
};

struct watched_roots {
    size_t count;
    bool has_knots;
    expr_id roots[MOST_ROOTS];
    int knot_tables[MOST_ROOTS];
};

static void list_root(struct watched_roots *list, expr_id root, int knot_table)
{
    list->has_knots |= knot_table >= 0;
    list->knot_tables[list->count] = knot_table;
    list->roots[list->count++] = root;
}

static void list_features(struct watched_roots *list, const struct expr_feature *features,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        list_root(list, features[i].g,
                  features[i].place == FEATURE_AT_KNOTS ? (int)features[i].table : -1);
}

/* Leaves the list empty. */
static void add_function(struct kernel_code *code, const char *name, struct watched_roots *list)
{
    code_function(code, name,
                  &(struct code_roots){list->roots, list->count,
                                       .knot_tables = list->has_knots ? list->knot_tables : NULL});
    list->count = 0;
    list->has_knots = false;
}

static void add_layout(struct kernel_code *code, const struct expr_feature *features, size_t count)
{
    struct watch_layout layout = report_layout(features, count);
    code_set(code, "WATCHED_ZEROS", layout.first_stair);
    code_set(code, "WATCHED_LEVELS", layout.first_gate);
    code_set(code, "WATCHED_STEEPS", layout.first_wave - layout.first_gate);
    code_set(code, "WATCHED", layout.count);
    code_reserve(code, WATCHED_REALS * (count + 2));
}

void watch_add_integrand(const struct analysis *analysis, expr_id alarm, struct kernel_code *code)
{
    const struct expr_features *features = &analysis->features;
    struct watched_roots list = {0};
    list_root(&list, analysis->integral->integrand, -1);
    list_features(&list, features->items, features->count);
    if (alarm != EXPR_NONE)
        list_root(&list, alarm, -1);
    add_layout(code, features->items, features->count);
    code_set(code, "HAS_ALARM", alarm != EXPR_NONE);
    add_function(code, "watched_integrand", &list);
}

void watch_add_levels(const struct analysis *analysis, struct kernel_code *code)
{
    struct watched_roots list = {0};
    list_features(&list, analysis->features.items, analysis->features.break_count);
    add_function(code, "watched_levels", &list);
}

void watch_add_term(const struct expr_feature *features, size_t count, struct kernel_code *code)
{
    struct watched_roots list = {0};
    list_features(&list, features, count);
    add_layout(code, features, count);
    add_function(code, "watched_term", &list);
}
