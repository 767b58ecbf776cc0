/* Calls that interpolate in a table. */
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

struct written_table {
    struct lowering *lowering;
    const struct token *first_column;
    struct table_recipe recipe;
    const struct token *name;
    struct expr_node node;
};

/* A table is made once for a request. */
static void check_is_fixed(struct lowering *lowering, const struct token *token, expr_id column)
{
    const struct expr_node *node = node_at(lowering, column);
    if (node->uses & EXPR_USES_SWEPT)
        refuse(lowering, token,
               "a table cannot depend on a parameter that is swept; move that out of the table, as "
               "in a*spline(x-b, XS, YS)");
    if (node->uses & EXPR_USES_INTEGRAL)
        refuse(lowering, token,
               "a table cannot depend on an integral; make an array of its values with eval");
    if (node->uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER))
        refuse(lowering, token, "a table may use only arrays, numbers and parameters");
    if (node->free_indices != EACH_ELEMENT)
        lower_demand_unrolling(lowering, node->free_indices & ~EACH_ELEMENT, token);
}

static void read_column(struct written_table *table, const struct token *function, unsigned k,
                        const struct syntax *argument)
{
    static const char *const roles[] = {"XS", "YS", "Z"};
    struct lowering *lowering = table->lowering;
    expr_id column = lower_array_argument(lowering, function, argument);
    const struct expr_array *form = lower_shape_of(lowering, argument->token, column);
    if (!form)
        return;
    enum expr_op op = node_at(lowering, column)->op;
    bool is_values = k == table->recipe.kind->axes;
    if (op >= EXPR_COMPLEX && (!is_values || table->recipe.kind->keeps_shape))
        refuse(lowering, argument->token, "the %s of %s must be real, and no list", roles[k],
               table->recipe.kind->name);
    check_is_fixed(lowering, argument->token, column);
    table->recipe.columns[k] = column;
    table->recipe.forms[k] = *form;
    if (!expr_is_whole_array(lowering->builder->graph, column))
        table->recipe.forms[k].name = roles[k];
}

/* All tables but pchip are linear in their values, so complex ones go part by part. */
static expr_id interpolate_part(void *context, enum expr_op combine, expr_id values)
{
    (void)combine;
    struct written_table *table = context;
    struct lowering *lowering = table->lowering;
    const struct data_scope *data = lowering->scope->data;
    if (has_failed(lowering) || !is_array_valued(lowering, values))
        return values;
    table->recipe.columns[table->recipe.kind->axes] = values;
    lower_check(
        lowering,
        data->find_table(data->context, &table->recipe, &table->node.slot, lowering->builder->err),
        table->first_column);
    return lower_apply(lowering, table->name, table->node);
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
    struct written_table table = {
        .lowering = lowering,
        .name = call->token,
        .recipe = {kind, .columns = {EXPR_NONE, EXPR_NONE, EXPR_NONE}},
        .node = {.op = EXPR_INTERP, .axes = kind->axes, .degree = kind->degree}};
    const struct syntax *argument = call->children;
    for (unsigned k = 0; k < kind->axes; k++, argument = argument->next)
        table.node.operands[k] = lower_value(lowering, argument);
    table.first_column = argument->token;
    for (unsigned k = 0; argument; k++, argument = argument->next)
        read_column(&table, call->token, k, argument);
    if (has_failed(lowering))
        return EXPR_NONE;
    expr_id values = table.recipe.columns[kind->axes];
    if (node_at(lowering, values)->op >= EXPR_COMPLEX &&
        (lower_length(lowering, table.node.a) ||
         (kind->axes == 2 && lower_length(lowering, table.node.b))))
        return refuse(lowering, call->token, "at a list of points, a table's values must be real");
    return lower_fold(lowering, call->token, EXPR_ADD, values, interpolate_part, &table);
}
