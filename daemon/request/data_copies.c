/* Filling the copies of a request's arrays and tables, and naming them by what they hold. */
#include "daemon/request/data_state.h"

#include "daemon/formula/eval/premises.h"
#include "daemon/formula/graph/build.h"
#include "daemon/formula/graph/schedule.h"

#include <openssl/sha.h>
#include <string.h>

_Static_assert(COPY_KEY_BYTES == SHA256_DIGEST_LENGTH, "a copy's key is its digest");

enum {
    ELEMENT_WORK = 4
};

struct copy_maker {
    struct request_data *data;
    struct data_slot *item;
    struct expr_table *table;
    struct text identity;
    struct copy_origin origin;
    bool is_unique;                      /* no other request's is known to be the same */
    size_t count;                        /* of a column */
    expr_id columns[MAX_TABLE_AXES + 1]; /* with their constants worked out */
};

static struct expr_graph *graph_of(const struct copy_maker *maker)
{
    return maker->data->evaluator->graph;
}

/* ---- Identity ---- */

static void depend_on(struct copy_origin *origin, const struct array *array)
{
    for (unsigned i = 0; i < origin->array_count; i++)
        if (origin->arrays[i] == array)
            return;
    origin->arrays[origin->array_count++] = array; /* each has a slot, so there is room */
}

static void identify_slot(struct copy_maker *maker, uint32_t slot)
{
    const struct data_slot *item = &maker->data->slots->items[slot];
    if (item->array) {
        uintptr_t address = (uintptr_t)item->array->array;
        text_append(&maker->identity, &address, sizeof address);
        depend_on(&maker->origin, item->array->array);
        return;
    }
    const struct copy_origin *its = item->copy.origin;
    text_append(&maker->identity, its->key, sizeof its->key);
    maker->is_unique |= its->array_count == 0;
    for (unsigned i = 0; i < its->array_count; i++)
        depend_on(&maker->origin, its->arrays[i]);
}

/* By all the bytes of its steps: stray padding can only make two equal formulas seem to differ. */
static void identify_formula(struct copy_maker *maker, expr_id formula)
{
    struct schedule schedule;
    maker->identity.failed |= !schedule_make(&schedule, graph_of(maker), &formula, 1);
    text_append(&maker->identity, &schedule.count, sizeof schedule.count);
    for (struct expr_node *step = schedule.steps; step < schedule.steps + schedule.count; step++) {
        graph_pace(graph_of(maker), sizeof *step);
        maker->is_unique |= step->op == EXPR_PICK || step_closes_binder(step);
        if (step->op == EXPR_PARAMETER)
            step->number = premises_read(maker->data->evaluator, step->slot);
        if (step->op == EXPR_PICK)
            premises_pin_all(maker->data->evaluator);
        uint32_t slot = step->slot;
        if (step->op == EXPR_PARAMETER || expr_reads_table(step))
            step->slot = 0;
        text_append(&maker->identity, step, sizeof *step);
        if (expr_reads_table(step))
            identify_slot(maker, slot);
    }
    schedule_release(&schedule);
}

static gpuq_status finish_identity(struct copy_maker *maker, gpuq_error *err)
{
    if (maker->is_unique) {
        uintptr_t address = (uintptr_t)maker->item;
        text_append(&maker->identity, &address, sizeof address);
        maker->origin.array_count = 0;
    }
    gpuq_status status = text_check(&maker->identity, "a table", err);
    if (status == GPUQ_OK && !SHA256((const unsigned char *)maker->identity.data,
                                     maker->identity.size, maker->origin.key))
        status = error_set(err, GPUQ_ERR_INTERNAL, "SHA-256 failed");
    text_free(&maker->identity);
    return status;
}

static gpuq_status open_copy(struct copy_maker *maker, struct copy_order order, gpuq_error *err)
{
    struct copy_use *copy = &maker->item->copy;
    order.origin = &maker->origin;
    order.context = maker;
    TRY(finish_identity(maker, err));
    gpuq_status status = copy_open(maker->data->job, &order, copy, err);
    if (status != GPUQ_OK) {
        copy_close(copy);
        return status;
    }
    const struct table_block *block = &copy->contents->block;
    for (int k = 0; k < MAX_TABLE_AXES && block->parts[k]; k++) {
        maker->item[k].mirror = copy->mirrors[k];
        maker->table[k] = block->tables[k];
    }
    return GPUQ_OK;
}

/* ---- Arrays ---- */

static gpuq_status read_array(const struct copy_maker *maker, const struct array *array,
                              double *values, gpuq_error *err)
{
    if (array->count > 0)
        TRY(array_read(maker->data->job, array, 0, values, array_bytes(array), err));
    /* Widened in place, so from the end. */
    size_t width = dtype_size(array->dtype);
    for (size_t i = array->count; array->dtype != GPUQ_FLOAT64 && i-- > 0;) {
        values[i] = dtype_to_double(array->dtype, (const char *)values + i * width);
        graph_pace(graph_of(maker), ELEMENT_WORK);
    }
    return evaluator_check(maker->data->evaluator, err);
}

static void inspect(const struct copy_maker *maker, const double *values, size_t count,
                    bool are_integers, struct copy_contents *contents)
{
    for (size_t i = count; i-- > 0;) {
        contents->first_nan = isnan(values[i]) ? i : contents->first_nan;
        contents->has_rounded |= are_integers && fabs(values[i]) >= 0x1p53;
        graph_pace(graph_of(maker), ELEMENT_WORK);
    }
}

static gpuq_status fill_array(void *context, void *memory, struct copy_contents *contents,
                              gpuq_error *err)
{
    const struct copy_maker *maker = context;
    const struct array *array = maker->item->array->array;
    double *values = array_lay_out(array->count, memory, &contents->block);
    TRY(read_array(maker, array, values, err));
    inspect(maker, values, array->count, dtype_kind(array->dtype) != DTYPE_FLOAT, contents);
    return GPUQ_OK;
}

static struct copy_maker maker_of(struct request_data *data, uint32_t slot)
{
    return (struct copy_maker){
        .data = data, .item = &data->slots->items[slot], .table = &data->slots->tables[slot]};
}

gpuq_status data_copy_array(struct request_data *data, uint32_t slot, gpuq_error *err)
{
    struct copy_maker maker = maker_of(data, slot);
    struct expr_array *form = &maker.item->array->form;
    identify_slot(&maker, slot);
    TRY(open_copy(&maker,
                  (struct copy_order){.bytes = array_block_bytes(form->count), .fill = fill_array},
                  err));
    form->has_rounded = maker.item->copy.contents->has_rounded;
    return GPUQ_OK;
}

static gpuq_status fill_column(void *context, void *memory, struct copy_contents *contents,
                               gpuq_error *err)
{
    const struct copy_maker *maker = context;
    return array_evaluate(maker->data->evaluator, maker->item->formula, maker->count,
                          array_lay_out(maker->count, memory, &contents->block),
                          &contents->has_left_range, err);
}

gpuq_status data_copy_column(struct request_data *data, uint32_t slot, size_t count,
                             gpuq_error *err)
{
    struct copy_maker maker = maker_of(data, slot);
    maker.count = count;
    text_printf(&maker.identity, "column of %zu", count);
    identify_formula(&maker, maker.item->formula);
    return open_copy(
        &maker, (struct copy_order){.bytes = array_block_bytes(count), .fill = fill_column}, err);
}

/* ---- Tables ---- */

static gpuq_status fill_table(void *context, void *memory, struct copy_contents *contents,
                              gpuq_error *err)
{
    const struct copy_maker *maker = context;
    const struct table_recipe *recipe = &maker->item->recipe;
    struct expr_graph *graph = graph_of(maker);
    double *columns[MAX_TABLE_AXES + 1];
    table_lay_out(recipe, memory, columns, &contents->block);
    unsigned axes = recipe->kind->axes;
    for (unsigned k = 0; k <= axes; k++) {
        uint32_t slot = expr_node(graph, maker->columns[k])->slot;
        TRY(expr_is_whole_array(graph, maker->columns[k])
                ? read_array(maker, maker->data->slots->items[slot].array->array, columns[k], err)
                : array_evaluate(maker->data->evaluator, maker->columns[k], recipe->forms[k].count,
                                 columns[k], &contents->has_left_range, err));
    }
    inspect(maker, columns[axes], recipe->forms[axes].count, false, contents);
    return table_complete(recipe, columns, &graph->pacer, &contents->block, err);
}

struct constant_folder {
    struct builder builder;
    struct evaluator *evaluator;
    double cost; /* of the table so far */
};

static gpuq_status add_cost(struct constant_folder *folder, expr_id formula, uint64_t times)
{
    const struct expr_graph *graph = folder->builder.graph;
    folder->cost += (double)times * expr_cost(graph, &formula, 1);
    if (folder->cost <= graph->limits.max_data_cost)
        return GPUQ_OK;
    return error_set(folder->builder.err, GPUQ_ERR_LIMIT,
                     "the table is too costly: its formulas are worth %.3g additions, and the "
                     "limit is %.3g",
                     folder->cost, graph->limits.max_data_cost);
}

/* So that max(YS) in YS/max(YS) is not worked out for each element. */
static expr_id fold_constant(void *context, expr_id id)
{
    struct constant_folder *folder = context;
    const struct expr_node *node = expr_node(folder->builder.graph, id);
    if (node->free_indices)
        return EXPR_NONE;
    if (!(node->uses & EXPR_USES_BINDER) || folder->builder.status != GPUQ_OK)
        return id;
    folder->builder.status = add_cost(folder, id, 1);
    return folder->builder.status == GPUQ_OK
               ? build_real(&folder->builder, evaluate_real(folder->evaluator, id, NULL))
               : id;
}

gpuq_status data_copy_table(struct request_data *data, uint32_t slot, gpuq_error *err)
{
    struct copy_maker maker = maker_of(data, slot);
    const struct table_recipe *recipe = &maker.item->recipe;
    struct constant_folder folder = {{.graph = graph_of(&maker), .err = err}, data->evaluator, 0};
    for (unsigned k = 0; k <= recipe->kind->axes; k++) {
        maker.columns[k] =
            build_replacing(&folder.builder, recipe->columns[k], fold_constant, &folder);
        TRY(folder.builder.status);
        TRY(add_cost(&folder, maker.columns[k], recipe->forms[k].count));
    }
    text_add(&maker.identity, recipe->kind->name);
    for (unsigned k = 0; k <= recipe->kind->axes; k++)
        identify_formula(&maker, maker.columns[k]);
    TRY(open_copy(&maker,
                  (struct copy_order){.bytes = table_block_bytes(recipe),
                                      .scratch_bytes = table_scratch_bytes(recipe),
                                      .fill = fill_table},
                  err));
    maker.table->formulas = recipe->columns;
    return GPUQ_OK;
}
