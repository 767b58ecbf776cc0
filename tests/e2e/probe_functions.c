/* Shows the host's side of the language to test_functions.py.
 *
 *   probe_functions            a line of JSON for each descriptor
 *   probe_functions FORMULA    for each line "offset, then x lower upper of x1, x2 and x3" that it
 *                              reads: the formula at x in doubles; in wide numbers, with the offset
 *                              added to x1; its enclosure over the box; whether that may be NaN;
 *                              and whether the box may hold a listed break */
#include "daemon/formula/passes/features.h"
#include "tests/unit/expr_fixture.h"

#include <stdio.h>

static void print_texts(const char *key, const char *const *texts, size_t most)
{
    printf(", \"%s\": [", key);
    for (size_t i = 0; i < most && texts[i]; i++)
        printf("%s\"%s\"", i ? ", " : "", texts[i]);
    printf("]");
}

static void print_descriptor(const struct function *f)
{
    const struct {
        const char *name;
        bool is_stated;
    } properties[] = {
        {"cost", f->cost > 0},
        {"ulps", f->ulps[MATHS_OF_CPU] != 0 && f->ulps[MATHS_OF_CUDA] != 0},
        {"levels", f->levels[0].at != NULL},
        {"domain", f->domain.lower < f->domain.upper},
        {"range", f->range.lower < f->range.upper},
        {"log_size", f->log_size != NULL},
        {"variation", f->variation != 0},
        {"zeros", f->zeros != 0},
        {"breaks", f->breaks[0].g != NULL},
        {"derivatives", f->derivatives[function_arity(f) - 1] != NULL},
        {"value", f->value.of_one != NULL},
        {"wide", f->wide.of_one != NULL},
        {"enclose", f->enclose != NULL},
        {"beside", f->beside != NULL},
    };
    const char *missing[COUNT_OF(properties)] = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(properties) && !f->op && !f->definition; i++)
        if (!properties[i].is_stated)
            missing[count++] = properties[i].name;
    printf("{\"name\": \"%s\", \"ulps\": {\"cpu\": %g, \"cuda\": %g}, \"ulps_per_order\": %g, "
           "\"max_order\": %u, \"zeros\": \"%s\"",
           f->name, f->ulps[MATHS_OF_CPU], f->ulps[MATHS_OF_CUDA], f->ulps_per_order, f->max_order,
           f->zeros == ZEROS_NONE           ? "none"
           : f->zeros == ZEROS_OF_ARGUMENTS ? "of arguments"
                                            : "elsewhere");
    printf(", \"is_internal\": %d, \"has_derivative\": [%d, %d, %d]", f->is_internal,
           function_has_derivative(f, 0), function_has_derivative(f, 1),
           function_has_derivative(f, 2));
    print_texts("definition", &f->definition, 1);
    print_texts("parameters", f->parameters, MAX_ARITY);
    print_texts("derivatives", f->derivatives, MAX_ARITY);
    print_texts("levels", (const char *[]){f->levels[0].at, f->levels[1].at}, 2);
    print_texts("rests", (const char *[]){f->levels[0].rest, f->levels[1].rest}, 2);
    print_texts("log_size", &f->log_size, 1);
    print_texts("missing", missing, COUNT_OF(missing));
    printf("}\n");
}

static bool may_hold_break(struct formula *formula, const struct expr_features *features,
                           const struct interval *box)
{
    for (size_t i = 0; i < features->break_count; i++) {
        struct interval g = evaluate_interval(&formula->evaluator, features->items[i].g, box);
        if (features->items[i].place == FEATURE_AT_ZERO ? contains(g, 0) : has_whole_number(g))
            return true;
    }
    return false;
}

static void probe(struct formula *formula)
{
    struct expr_features features;
    assert_int_equal(expr_find_features(&formula->graph, &formula->root, 1, &features, NULL), 0);
    struct evaluator *evaluator = &formula->evaluator;
    for (char line[512], *at; (at = fgets(line, sizeof line, stdin));) {
        double offset = strtod(at, &at), x[MAX_ARITY];
        struct interval box[MAX_ARITY] = {0};
        for (int k = 0; k < MAX_ARITY; k++) {
            x[k] = strtod(at, &at);
            box[k].lower = strtod(at, &at);
            box[k].upper = strtod(at, &at);
        }
        struct interval range = evaluate_interval(evaluator, formula->root, box);
        printf("%.17g %.17g %.17g %.17g %d %d\n", evaluate_real(evaluator, formula->root, x),
               (double)evaluate_wide(evaluator, formula->root, x, offset, false).value, range.lower,
               range.upper, range.may_be_nan, may_hold_break(formula, &features, box));
    }
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        for (size_t i = 0; function_at(i); i++)
            print_descriptor(function_at(i));
        return 0;
    }
    /* As one of the daemon's own formulas, which may call internal functions. */
    struct formula *formula = good_formula("0", false);
    struct builder builder = {.graph = &formula->graph, .err = &formula->err};
    expr_id variables[MAX_ARITY];
    for (uint32_t k = 0; k < MAX_ARITY; k++)
        variables[k] = build_node(&builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = k});
    formula->root =
        build_formula(&builder, argv[1], (const char *[]){"x1", "x2", "x3", NULL}, variables);
    if (builder.status != GPUQ_OK)
        fail_msg("%s", formula->err.message);
    probe(formula);
    formula_destroy(formula);
    return 0;
}
