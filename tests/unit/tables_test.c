/* Tables on the host: that splines give back cubics with all their derivatives, and that
 * enclosures, wide numbers and the bound on rounding agree with the values. Also the host's loops
 * over data. */
#include "daemon/formula/eval/compensated.h"
#include "tests/unit/expr_fixture.h"

enum {
    ALONG = 41,
    ACROSS = 7,
    KINDS = 5,
    TRIALS = 300,
};

struct test_table {
    struct formula *formula;
    const struct table_kind *kind;
    struct table_block block;
    void *memory;
};

/* Its knots are uneven, and lie between 0 and their number. */
static struct test_table make_table(size_t number, size_t along, size_t across,
                                    double (*value)(double x, double y))
{
    struct test_table table = {good_formula("x + y", false), .kind = table_kind_at(number)};
    unsigned axes = table.kind->axes;
    const size_t counts[] = {along, axes == 2 ? across : 1};
    struct table_recipe recipe = {table.kind,
                                  .forms = {{"XS", .count = along}, {"YS", .count = across}}};
    recipe.forms[axes] = (struct expr_array){"Z", .count = counts[0] * counts[1]};
    table.memory = malloc(table_block_bytes(&recipe));
    assert_non_null(table.memory);
    double *columns[MAX_TABLE_AXES + 1];
    table_lay_out(&recipe, table.memory, columns, &table.block);
    for (unsigned axis = 0; axis < axes; axis++)
        for (size_t i = 0; i < counts[axis]; i++)
            columns[axis][i] = (double)i + 0.9 * uniform();
    for (size_t i = 0; i < counts[0] * counts[1]; i++)
        columns[axes][i] = value(columns[0][i / counts[1]], axes == 2 ? columns[1][i % across] : 0);
    assert_int_equal(table_complete(&recipe, columns, &table.formula->graph.pacer, &table.block,
                                    &table.formula->err),
                     GPUQ_OK);
    return table;
}

static void destroy_table(struct test_table *table)
{
    formula_destroy(table->formula);
    free(table->memory);
}

static expr_id derivative(struct test_table *table, int x_order, int y_order)
{
    table->formula->evaluator.tables = table->block.tables;
    struct expr_node node = *expr_node(&table->formula->graph, table->formula->root);
    return build_node(&(struct builder){.graph = &table->formula->graph},
                      (struct expr_node){.op = EXPR_INTERP,
                                         .operands = {node.a, node.b},
                                         .axes = table->kind->axes,
                                         .degree = table->kind->degree,
                                         .slopes = {(uint8_t)x_order, (uint8_t)y_order}});
}

static double inside(const struct expr_table *axis)
{
    return axis->count ? axis->xs[0] + uniform() * (axis->xs[axis->count - 1] - axis->xs[0]) : 0;
}

/* Of (x - 3)^power. */
static double power_derivative(double x, int power, int order)
{
    return order == 0 ? pow(x - 3, power)
           : power    ? power * power_derivative(x, power - 1, order - 1)
                      : 0;
}

static int powers[2];

static double product_of_powers(double x, double y)
{
    return power_derivative(x, powers[0], 0) * power_derivative(y, powers[1], 0);
}

static void assert_reproduces(size_t kind, int along, int across)
{
    bool is_flat = table_kind_at(kind)->axes == 1;
    int degree = table_kind_at(kind)->keeps_shape ? 1 : table_kind_at(kind)->degree;
    powers[0] = along <= degree ? along - 1 : degree;
    powers[1] = is_flat ? 0 : across <= degree ? across - 1 : degree;
    struct test_table table = make_table(kind, (size_t)along, (size_t)across, product_of_powers);
    for (int trial = 0; trial < TRIALS; trial++) {
        int x_order = trial % 5, y_order = is_flat ? 0 : trial / 5 % 5;
        const double at[] = {inside(&table.block.tables[0]), inside(&table.block.tables[1])};
        double found =
            evaluate_real(&table.formula->evaluator, derivative(&table, x_order, y_order), at);
        double wanted = power_derivative(at[0], powers[0], x_order) *
                        power_derivative(at[1], powers[1], y_order);
        if (!(fabs(found - wanted) <= 1e-9 * (1 + fabs(wanted))))
            fail_msg("%s, %d by %d, orders %d and %d: %.17g, not %.17g", table.kind->name, along,
                     across, x_order, y_order, found, wanted);
    }
    destroy_table(&table);
}

static void tables_give_back_polynomials_of_their_degree(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < KINDS; kind++)
        for (int along = 2; along <= 6; along++)
            for (int across = 2; across <= 5; across++)
                assert_reproduces(kind, along, across);
}

static double rough(double x, double y)
{
    return x + y > 30 ? 0 : exp(20 * uniform() - 10) * (uniform() < 0.3 ? -1 : 1);
}

/* Often with an end at a knot, or outside the table. */
static struct interval random_side(const struct expr_table *axis)
{
    double count = (double)axis->count, end = uniform() * (count + 4) - 2;
    if (axis->count && uniform() < 0.3)
        end = axis->xs[(size_t)(uniform() * count)];
    return between(end, end + (uniform() < 0.5 ? -1 : 1) * count * pow(uniform(), 4));
}

static void assert_consistent(struct test_table *table, expr_id root)
{
    struct evaluator *evaluator = &table->formula->evaluator;
    const struct interval box[] = {random_side(&table->block.tables[0]),
                                   random_side(&table->block.tables[1])};
    struct interval range = evaluate_interval(evaluator, root, box);
    assert_false(range.may_be_nan || is_unbounded(range));
    expr_id rounding = table_build_rounding(&(struct builder){.graph = evaluator->graph},
                                            expr_node(evaluator->graph, root));
    for (int sample = 0; sample < 20; sample++) {
        double at[2];
        for (int k = 0; k < 2; k++)
            at[k] = sample >= 4       ? box[k].lower + uniform() * (box[k].upper - box[k].lower)
                    : sample >> k & 1 ? box[k].upper
                                      : box[k].lower;
        double value = evaluate_real(evaluator, root, at);
        if (!contains(range, value))
            fail_msg("%s: %.17g at %.17g is not in [%.17g, %.17g]", table->kind->name, value, at[0],
                     range.lower, range.upper);
        /* interp's own values are expanded about the left knot, and have a rule of their own. */
        if (table->kind == table_kind_at(0) && expr_node(evaluator->graph, root)->slopes[0] == 0)
            continue;
        long double error = evaluate_wide(evaluator, root, at, 0, false).value - value;
        assert_true(fabsl(error) <= evaluate_real(evaluator, rounding, at));
    }
}

static void every_kind_of_number_agrees_with_the_values(void **state)
{
    (void)state;
    for (size_t kind = 0; kind < KINDS; kind++) {
        struct test_table table = make_table(kind, ALONG, ACROSS, rough);
        for (int trial = 0; trial < 10 * TRIALS; trial++) {
            int orders = trial % 2 ? 0 : trial / 2;
            assert_consistent(
                &table, derivative(&table, orders % 4, table.kind->axes == 2 ? orders / 4 % 4 : 0));
        }
        destroy_table(&table);
    }
}

static double spike(double x, double y)
{
    return floor(x) == 3137 && floor(y) == 0;
}

static void a_spike_is_enclosed_and_no_more(void **state)
{
    (void)state;
    for (size_t kind = 1; kind < KINDS; kind++) {
        struct test_table table = make_table(kind, 5001, ACROSS, spike);
        struct evaluator *evaluator = &table.formula->evaluator;
        expr_id root = derivative(&table, 0, 0);
        const struct interval around[] = {{10, 4000, false}, {0, 3, false}},
                              beside[] = {{10, 3000, false}, {0, 3, false}};
        struct interval range = evaluate_interval(evaluator, root, around);
        assert_true(range.upper >= 1 && range.upper < 30);
        assert_true(magnitudes(evaluate_interval(evaluator, root, beside)).upper < 1e-30);
        destroy_table(&table);
    }
}

/* ---- Loops over data ---- */

struct element_reader {
    struct builder builder;
    expr_id index;
};

static expr_id y_as_element(void *context, expr_id id)
{
    struct element_reader *reader = context;
    const struct expr_node *node = expr_node(reader->builder.graph, id);
    return node->op == EXPR_VARIABLE && node->slot == 1
               ? build_unary(&reader->builder, EXPR_ELEMENT, reader->index)
               : EXPR_NONE;
}

static expr_id loop_over_y(struct formula *formula, enum expr_op combine, size_t count)
{
    struct element_reader reader = {.builder = {.graph = &formula->graph}};
    struct builder *builder = &reader.builder;
    reader.index =
        build_node(builder, (struct expr_node){.op = EXPR_INDEX, .number = (double)count});
    struct expr_node loop = {
        .op = EXPR_BINDER, .binds = BINDS_DATA, .combine = combine, .number = (double)count};
    loop.a = build_replacing(builder, formula->root, y_as_element, &reader);
    loop.b = build_real(builder, 0);
    loop.c = build_real(builder, (double)count - 1);
    return build_node(builder, loop);
}

static void assert_folds(const char *term, enum expr_op combine, const struct expr_table *data)
{
    struct formula *formula = good_formula(term, false);
    struct evaluator *evaluator = &formula->evaluator;
    evaluator->tables = data;
    expr_id loop = loop_over_y(formula, combine, data->count);
    struct interval side = between(4 * uniform() - 2, 4 * uniform() - 2);
    double x = side.lower + uniform() * (side.upper - side.lower), size = 0;
    long double wanted = expr_identity_of(combine);
    for (size_t i = 0; i < data->count; i++) {
        double own = evaluate_real(evaluator, formula->root, (const double[]){x, data->ys[i]});
        size += fabs(own);
        wanted = combine == EXPR_ADD || isnan(own + wanted) ? wanted + own
                 : combine == EXPR_MIN                      ? fminl(wanted, own)
                                                            : fmaxl(wanted, own);
    }
    double found = evaluate_real(evaluator, loop, &x);
    struct interval range = evaluate_interval(evaluator, loop, &side),
                    point = evaluate_interval(evaluator, loop, &(struct interval){x, x, false});
    bool is_right = isnan(wanted) ? isnan(found) && range.may_be_nan && point.may_be_nan
                                  : fabsl(found - wanted) <= 1e-14 * size &&
                                        contains(range, found) && contains(point, (double)wanted) &&
                                        point.upper - point.lower <= 1e-11 * size;
    if (!is_right)
        fail_msg("%s of %zu: %.17g, not %.17Lg", term, data->count, found, wanted);
    formula_destroy(formula);
}

static void a_loop_over_data_folds_its_terms(void **state)
{
    (void)state;
    static const char *const terms[] = {
        "y",
        "x",
        "(y - x)^2",
        "-abs(x*y - 1)*(x - y)",
        "y/(x + 3)",
        "1/(x - y)",
        "cos(x*y)/y",
        "where(y < x, y*y, x)",
        "sqrt(y + x + 1.9)",
    };
    static const size_t counts[] = {5, 128, 129, 5000};
    static double ys[5000];
    for (size_t i = 0; i < COUNT_OF(ys); i++)
        ys[i] = 2 * uniform() - 1;
    for (size_t k = 0; k < COUNT_OF(terms); k++)
        for (int trial = 0; trial < 36; trial++)
            assert_folds(terms[k], (enum expr_op[]){EXPR_ADD, EXPR_MIN, EXPR_MAX}[trial % 3],
                         &(struct expr_table){.count = counts[trial % 4], .ys = ys});
}

/* Over y = 1 to n, where doubles keep none of the digits. */
static void a_constant_loop_over_data_keeps_what_doubles_lose(void **state)
{
    (void)state;
    enum {
        COUNT = 1000
    };
    static const struct {
        const char *term;
        enum expr_op combine;
        double wanted;
    } cases[] = {
        {"(1e20 + y) - 1e20", EXPR_ADD, 500500},
        {"(1e10 + y)^2 - 1e20 - 2e10*y", EXPR_ADD, 333833500},
        {"(1e10 + y)*(1e10 - y)/4 - 25e18", EXPR_ADD, -83458375},
        {"abs(y - 700.25)", EXPR_MIN, 0.25},
        {"y*(300 - y)", EXPR_MAX, 22500},
    };
    double ys[COUNT];
    for (int i = 0; i < COUNT; i++)
        ys[i] = i + 1;
    for (size_t k = 0; k < COUNT_OF(cases); k++) {
        struct formula *formula = good_formula(cases[k].term, false);
        formula->evaluator.tables = &(struct expr_table){.count = COUNT, .ys = ys};
        struct compensated found = evaluate_compensated(
            &formula->evaluator, loop_over_y(formula, cases[k].combine, COUNT));
        if (!(fabs(found.value + found.residue - cases[k].wanted) <= 1e-6))
            fail_msg("%s: %.17g", cases[k].term, found.value + found.residue);
        formula_destroy(formula);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_give_back_polynomials_of_their_degree),
        cmocka_unit_test(every_kind_of_number_agrees_with_the_values),
        cmocka_unit_test(a_spike_is_enclosed_and_no_more),
        cmocka_unit_test(a_loop_over_data_folds_its_terms),
        cmocka_unit_test(a_constant_loop_over_data_keeps_what_doubles_lose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
