/* Calls that interpolate in a table. A table is made once for a request, so a factor or an offset
 * of its knots or values is taken out of it: that may then be swept, vary or be differentiated. */
#include "daemon/formula/lower/data.h"
#include "daemon/formula/tables/recipe.h"

#include <string.h>

static const struct table_kind *kind_named(const char *name)
{
    for (size_t i = 0; table_kind_at(i); i++)
        if (strcmp(name, table_kind_at(i)->name) == 0)
            return table_kind_at(i);
    return NULL;
}

bool lower_is_table(const char *name)
{
    return kind_named(name) != NULL;
}

void lower_offer_tables(struct suggestion *nearest)
{
    for (size_t i = 0; table_kind_at(i); i++)
        suggestion_offer(nearest, table_kind_at(i)->name);
}

enum {
    MOST_TAKEN_OUT = 32, /* operations, from one table */
    MOST_DEPTH = 8,      /* at which one is looked for */
};

struct written_table {
    struct lowering *lowering;
    const struct token *name, *columns[MAX_TABLE_AXES + 1];
    struct table_recipe recipe;
    struct expr_node node;
    int takings_left;
};

/* An operation on a formula of arrays and on one value. */
struct affine_step {
    enum expr_op op;
    expr_id array, value;
    bool is_array_first;
};

static bool is_affine(const struct lowering *lowering, expr_id column, struct affine_step *step)
{
    const struct expr_node *node = node_at(lowering, column);
    if (node->op < EXPR_ADD || node->op > EXPR_DIVIDE)
        return false;
    bool is_first = is_array_valued(lowering, node->a);
    *step = (struct affine_step){node->op, is_first ? node->a : node->b,
                                 is_first ? node->b : node->a, is_first};
    return !is_array_valued(lowering, step->value) && (is_first || node->op != EXPR_DIVIDE);
}

/* Only for a value that is no plain number: a table of 2*YS is as good as one of YS. */
static bool is_worth_taking_apart(const struct written_table *table, expr_id column,
                                  bool splits_sums, int depth)
{
    const struct lowering *lowering = table->lowering;
    const struct expr_node *node = node_at(lowering, column);
    struct affine_step step;
    if (depth >= table->takings_left || depth > MOST_DEPTH)
        return false;
    if (is_affine(lowering, column, &step))
        return node_at(lowering, step.value)->op != EXPR_NUMBER ||
               is_worth_taking_apart(table, step.array, splits_sums, depth + 1);
    return splits_sums && expr_is_sum(node) &&
           (is_worth_taking_apart(table, node->a, true, depth + 1) ||
            is_worth_taking_apart(table, node->b, true, depth + 1));
}

static void set_column(struct written_table *table, unsigned k, expr_id column)
{
    static const char *const roles[] = {"XS", "YS", "Z"};
    struct lowering *lowering = table->lowering;
    const struct token *token = table->columns[k];
    const struct expr_array *form = lower_shape_of(lowering, token, column);
    if (!form)
        return;
    const struct expr_node *node = node_at(lowering, column);
    if (node->uses & USES_UNKNOWNS)
        refuse(lowering, token,
               "a table cannot depend on %s, except through a factor or an offset, as in "
               "spline(x, XS+b, a*YS)",
               node->uses & EXPR_USES_SWEPT      ? "a parameter that is swept"
               : node->uses & EXPR_USES_INTEGRAL ? "an integral or its variable"
               : node->uses & EXPR_USES_REDUCER  ? "a reducer over rows"
                                                 : "a variable");
    if (node->free_indices != EACH_ELEMENT)
        lower_demand_unrolling(lowering, node->free_indices & ~EACH_ELEMENT, token);
    table->recipe.columns[k] = column;
    table->recipe.forms[k] = *form;
    if (!expr_is_whole_array(lowering->builder->graph, column))
        table->recipe.forms[k].name = roles[k];
}

/* What is done to the knots is undone at the point. A factor that is zero or infinite leaves no
 * table, and gives NaN. */
static void read_knots(struct written_table *table, unsigned axis, expr_id knots)
{
    struct lowering *lowering = table->lowering;
    expr_id *point = &table->node.operands[axis];
    if (has_failed(lowering))
        return;
    if (node_at(lowering, knots)->op >= EXPR_COMPLEX)
        refuse(lowering, table->columns[axis], "the points of a table must be real, and no list");
    struct affine_step step;
    while (!has_failed(lowering) && is_worth_taking_apart(table, knots, false, 0) &&
           is_affine(lowering, knots, &step)) {
        table->takings_left--;
        knots = step.array;
        if (step.op == EXPR_MULTIPLY || step.op == EXPR_DIVIDE)
            step.value = BUILD(lowering->builder, "a + 0/a + 0*a", step.value);
        enum expr_op inverse = step.op == EXPR_ADD        ? EXPR_SUBTRACT
                               : step.op == EXPR_SUBTRACT ? EXPR_ADD
                               : step.op == EXPR_MULTIPLY ? EXPR_DIVIDE
                                                          : EXPR_MULTIPLY;
        *point = step.op == EXPR_SUBTRACT && !step.is_array_first
                     ? lower_binary(lowering, table->name, EXPR_SUBTRACT, step.value, *point)
                     : lower_binary(lowering, table->name, inverse, *point, step.value);
    }
    set_column(table, axis, knots);
}

/* All tables but pchip are linear in their values. */
static expr_id interpolate(void *context, enum expr_op combine, expr_id values)
{
    struct written_table *table = context;
    struct lowering *lowering = table->lowering;
    if (has_failed(lowering) || !is_array_valued(lowering, values))
        return values;
    if (is_worth_taking_apart(table, values, !table->recipe.kind->keeps_shape, 0)) {
        table->takings_left--;
        struct expr_node node = *node_at(lowering, values);
        node.a = interpolate(table, combine, node.a);
        node.b = interpolate(table, combine, node.b);
        return lower_binary(lowering, table->name, node.op, node.a, node.b);
    }
    const struct data_scope *data = lowering->scope->data;
    set_column(table, table->recipe.kind->axes, values);
    if (!has_failed(lowering))
        lower_check(lowering,
                    data->find_table(data->context, &table->recipe, &table->node.slot,
                                     lowering->builder->err),
                    table->columns[0]);
    return lower_apply(lowering, table->name, table->node);
}

static expr_id read_values(struct written_table *table, expr_id values)
{
    struct lowering *lowering = table->lowering;
    const struct table_kind *kind = table->recipe.kind;
    const struct token *token = table->columns[kind->axes];
    if (!lower_shape_of(lowering, token, values))
        return EXPR_NONE;
    bool has_parts = node_at(lowering, values)->op >= EXPR_COMPLEX;
    if (has_parts && kind->keeps_shape)
        return refuse(lowering, token, "the values of %s must be real, and no list", kind->name);
    for (unsigned axis = 0; axis < kind->axes; axis++)
        if (has_parts && lower_length(lowering, table->node.operands[axis]) > 0)
            return refuse(lowering, token, "at a list of points, a table's values must be real");
    return lower_fold(lowering, table->name, EXPR_ADD, values, interpolate, table);
}

expr_id lower_table(struct lowering *lowering, const struct syntax *call)
{
    const struct table_kind *kind = kind_named(token_name(call->token).text);
    unsigned count = (unsigned)syntax_count(call->children);
    if (count != 2U * kind->axes + 1)
        return refuse(lowering, call->token, "%s takes %s, not %u arguments", kind->name,
                      kind->axes == 1 ? "a value and two arrays (x, XS, YS)"
                                      : "two values and three arrays (x, y, XS, YS, Z)",
                      count);
    struct written_table table = {.lowering = lowering,
                                  .name = call->token,
                                  .recipe = {kind, .columns = {EXPR_NONE, EXPR_NONE, EXPR_NONE}},
                                  .node = {.op = EXPR_INTERP,
                                           .axes = kind->axes,
                                           .degree = kind->degree,
                                           .keeps_shape = kind->keeps_shape},
                                  .takings_left = MOST_TAKEN_OUT};
    const struct syntax *argument = call->children;
    for (unsigned k = 0; k < kind->axes; k++, argument = argument->next)
        table.node.operands[k] = lower_value(lowering, argument);
    for (unsigned k = 0; k < kind->axes; k++, argument = argument->next) {
        table.columns[k] = argument->token;
        read_knots(&table, k, lower_array_argument(lowering, call->token, argument));
    }
    table.columns[kind->axes] = argument->token;
    return read_values(&table, lower_array_argument(lowering, call->token, argument));
}
