#include "daemon/request/data_state.h"

#include "daemon/store/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define OF_NO_ARRAY UINT32_MAX

/* A constant subscript reads one element of an array above this size, unless many have. */
enum {
    MOST_COPIED_FOR_AN_ELEMENT = 1 << 14,
    MOST_SINGLE_ELEMENTS = 64,
};

static unsigned slot_count(const struct request_data *data)
{
    return data->slots ? data->slots->count : 0;
}

void data_mark(struct request_data *data)
{
    data->marked_slots = slot_count(data);
}

size_t data_set_aside(struct request_data *data)
{
    for (unsigned slot = 0; slot < slot_count(data); slot++)
        copy_close(&data->slots->items[slot].copy);
    if (data->slots) /* the formulas of a run's own columns leave the graph with it */
        data->slots->count = data->marked_slots;
    for (struct named_array *named = data->arrays; named; named = named->next) {
        array_release(named->array);
        named->array = NULL;
    }
    return data->slots
               ? sizeof *data->slots + data->slots->check_count * sizeof *data->slots->checks
               : 0;
}

void data_release(struct request_data *data)
{
    (void)data_set_aside(data);
    if (data->slots)
        free(data->slots->checks);
    free(data->slots);
    struct named_array *named, *next;
    LL_FOREACH_SAFE (data->arrays, named, next)
        free(named);
    struct absent_name *absent, *next_absent;
    LL_FOREACH_SAFE (data->absent, absent, next_absent)
        free(absent);
}

/* ---- Names ---- */

static gpuq_status ask_store(const struct request_data *data, const char *name,
                             bool connection_only, const struct array **out, gpuq_error *err)
{
    if (!data->setting->store)
        return GPUQ_ERR_NOT_FOUND;
    struct array_query query = {name, connection_only, data->setting->if_unchanged_since};
    gpuq_error reason;
    gpuq_status status = store_find(data->setting->store, data->job, &query, out, &reason);
    if (status != GPUQ_OK && status != GPUQ_ERR_NOT_FOUND)
        return error_set(err, status, "%s", reason.message);
    return status;
}

/* The same, noting a name that is not found. */
static gpuq_status look_up(struct request_data *data, const char *name, bool connection_only,
                           const struct array **out, gpuq_error *err)
{
    struct absent_name *absent;
    LL_FOREACH (data->absent, absent)
        if (absent->connection_only == connection_only && strcmp(absent->name, name) == 0)
            return GPUQ_ERR_NOT_FOUND;
    gpuq_status status = ask_store(data, name, connection_only, out, err);
    if (status != GPUQ_ERR_NOT_FOUND)
        return status;
    size_t size = strlen(name) + 1;
    if (!(absent = malloc(sizeof *absent + size)))
        return error_no_memory(err, "a name");
    absent->connection_only = connection_only;
    memcpy(absent->name, name, size);
    LL_PREPEND(data->absent, absent);
    return GPUQ_ERR_NOT_FOUND;
}

static gpuq_status find_named(struct request_data *data, const char *name, bool connection_only,
                              struct named_array **out, gpuq_error *err)
{
    LL_FOREACH (data->arrays, *out)
        if (strcmp((*out)->name, name) == 0)
            return (*out)->is_resident && connection_only ? GPUQ_ERR_NOT_FOUND : GPUQ_OK;
    const struct array *array = NULL;
    gpuq_status status = look_up(data, name, true, &array, err);
    bool is_resident = status == GPUQ_ERR_NOT_FOUND && !connection_only;
    TRY(is_resident ? look_up(data, name, false, &array, err) : status);
    size_t size = strlen(name) + 1;
    struct named_array *named = malloc(sizeof *named + size);
    if (!named) {
        array_release(array);
        return error_no_memory(err, "a name");
    }
    *named = (struct named_array){
        .form = {named->name, array->dims, array->shape, .count = array->count},
        .array = array,
        .serial = array->serial,
        .is_resident = is_resident,
        .next = data->arrays};
    memcpy(named->name, name, size);
    *out = data->arrays = named;
    return GPUQ_OK;
}

gpuq_status data_find(struct request_data *data, const char *name, bool connection_only,
                      const struct array **out, gpuq_error *err)
{
    struct named_array *named;
    TRY(find_named(data, name, connection_only, &named, err));
    *out = named->array;
    return GPUQ_OK;
}

static bool names_mean_the_same(struct request_data *data)
{
    gpuq_error ignored; /* reading the request anew meets the same failure */
    for (const struct absent_name *absent = data->absent; absent; absent = absent->next) {
        const struct array *array = NULL;
        gpuq_status status =
            ask_store(data, absent->name, absent->connection_only, &array, &ignored);
        array_release(array);
        if (status != GPUQ_ERR_NOT_FOUND)
            return false;
    }
    for (struct named_array *named = data->arrays; named; named = named->next)
        if (ask_store(data, named->name, !named->is_resident, &named->array, &ignored) != GPUQ_OK ||
            named->array->serial != named->serial)
            return false;
    return true;
}

/* ---- Slots ---- */

static gpuq_status copy_again(struct request_data *data, uint32_t slot, gpuq_error *err)
{
    const struct data_slot *item = &data->slots->items[slot];
    if (item->is_column)
        return data_copy_column(data, slot, data->slots->tables[slot].count, err);
    if (item->recipe.kind)
        return data_copy_table(data, slot, err);
    return item->array && item->mirror ? data_copy_array(data, slot, err) : GPUQ_OK;
}

bool data_take_up(struct request_data *data)
{
    gpuq_error ignored;
    bool is_held = names_mean_the_same(data);
    for (uint32_t slot = 0; is_held && slot < slot_count(data); slot++)
        is_held = copy_again(data, slot, &ignored) == GPUQ_OK;
    return is_held;
}

static gpuq_status make_slots(struct request_data *data, gpuq_error *err)
{
    if (!data->slots && !(data->slots = calloc(1, sizeof *data->slots)))
        return error_no_memory(err, "a request's arrays");
    data->evaluator->tables = data->slots->tables;
    return GPUQ_OK;
}

static gpuq_status take_slots(struct request_data *data, unsigned count, uint32_t *first,
                              gpuq_error *err)
{
    TRY(make_slots(data, err));
    if (data->slots->count + count > FRAME_MAX_TABLES)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "a request may use at most %d tables and arrays of data together",
                         FRAME_MAX_TABLES);
    *first = data->slots->count;
    data->slots->count += count;
    return GPUQ_OK;
}

static gpuq_status find_array(void *context, const char *name, bool shadows_only, uint32_t *slot,
                              gpuq_error *err)
{
    struct request_data *data = context;
    struct named_array *named;
    TRY(find_named(data, name, shadows_only, &named, err));
    for (*slot = 0; *slot < slot_count(data); ++*slot)
        if (data->slots->items[*slot].array == named)
            return GPUQ_OK;
    TRY(take_slots(data, 1, slot, err));
    data->slots->items[*slot].array = named;
    return GPUQ_OK;
}

static const struct expr_array *array_in(void *context, uint32_t slot)
{
    const struct request_data *data = context;
    return &data->slots->items[slot].array->form;
}

static gpuq_status load(void *context, uint32_t slot, gpuq_error *err)
{
    struct request_data *data = context;
    const struct data_slot *item = &data->slots->items[slot];
    if (item->mirror)
        return GPUQ_OK;
    if (item->array->form.count > MAX_ARRAY_ELEMENTS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "'%.80s' has %" PRIu64 " elements, and an array that is copied to every "
                         "worker, as it would be here, may have at most %d",
                         item->array->name, item->array->form.count, MAX_ARRAY_ELEMENTS);
    return data_copy_array(data, slot, err);
}

static gpuq_status find_table(void *context, const struct table_recipe *recipe, uint32_t *slot,
                              gpuq_error *err)
{
    struct request_data *data = context;
    for (*slot = 0; *slot < slot_count(data); ++*slot) {
        const struct data_slot *item = &data->slots->items[*slot];
        if (item->mirror && item->recipe.kind == recipe->kind &&
            memcmp(item->recipe.columns, recipe->columns, sizeof recipe->columns) == 0)
            return GPUQ_OK;
    }
    TRY(table_check_shapes(recipe, err));
    TRY(take_slots(data, recipe->kind->axes, slot, err));
    data->slots->items[*slot].recipe = *recipe;
    return data_copy_table(data, *slot, err);
}

/* ---- Sizes and single elements ---- */

static bool recall_argument(const struct data_slots *slots, struct data_argument *wanted)
{
    for (const struct data_argument *old = slots->arguments;
         old < slots->arguments + slots->argument_count; old++) {
        if (old->array_slot == wanted->array_slot && old->number == wanted->number) {
            wanted->parameter = old->parameter;
            return true;
        }
    }
    return false;
}

static gpuq_status add_argument(struct request_data *data, double value,
                                struct data_argument *argument, gpuq_error *err)
{
    TRY(data->add_argument(data->context, value, &argument->parameter, err));
    if (data->slots->argument_count < MOST_REMEMBERED_ARGUMENTS)
        data->slots->arguments[data->slots->argument_count++] = *argument;
    return GPUQ_OK;
}

static gpuq_status add_size(void *context, uint64_t size, uint32_t *parameter, gpuq_error *err)
{
    struct request_data *data = context;
    struct data_argument argument = {.array_slot = OF_NO_ARRAY, .number = size};
    TRY(make_slots(data, err));
    if (!recall_argument(data->slots, &argument))
        TRY(add_argument(data, (double)size, &argument, err));
    *parameter = argument.parameter;
    return GPUQ_OK;
}

static struct expr_node integer_leaf(gpuq_dtype dtype, uint64_t bytes)
{
    double value = dtype_to_double(dtype, &bytes);
    struct int128 exact = dtype == GPUQ_UINT64  ? int128_from_u64(bytes)
                          : dtype == GPUQ_INT64 ? int128_from_i64((i64)bytes)
                                                : int128_from_i64((i64)value);
    return (struct expr_node){
        .op = EXPR_NUMBER, .number = value, .type = TYPE_INTEGER, .exact = exact};
}

static gpuq_status read_element(void *context, uint32_t slot, uint64_t position,
                                struct expr_node *leaf, gpuq_error *err)
{
    struct request_data *data = context;
    const struct data_slot *item = &data->slots->items[slot];
    const struct array *array = item->array->array;
    struct data_argument argument = {.array_slot = slot, .number = position};
    bool is_exact = data->keeps_integers && dtype_kind(array->dtype) != DTYPE_FLOAT;
    if (!is_exact && recall_argument(data->slots, &argument)) {
        *leaf = (struct expr_node){.op = EXPR_PARAMETER, .slot = argument.parameter};
        return GPUQ_OK;
    }
    if (!is_exact && (item->mirror || array->count <= MOST_COPIED_FOR_AN_ELEMENT ||
                      data->slots->elements_read == MOST_SINGLE_ELEMENTS)) {
        *leaf = (struct expr_node){.op = EXPR_ELEMENT};
        return GPUQ_OK;
    }
    uint64_t bytes = 0;
    size_t width = dtype_size(array->dtype);
    TRY(array_read(data->job, array, position * width, &bytes, width, err));
    if (is_exact) {
        *leaf = integer_leaf(array->dtype, bytes);
        return GPUQ_OK;
    }
    data->slots->elements_read++;
    double value = dtype_to_double(array->dtype, &bytes);
    if (isnan(value)) { /* a copy can say where */
        *leaf = (struct expr_node){
            .op = array->count > MAX_ARRAY_ELEMENTS ? EXPR_NUMBER : EXPR_ELEMENT, .number = value};
        return GPUQ_OK;
    }
    TRY(add_argument(data, value, &argument, err));
    *leaf = (struct expr_node){.op = EXPR_PARAMETER, .slot = argument.parameter};
    return GPUQ_OK;
}

/* ---- Subscripts in sweeps ---- */

static gpuq_status defer_check(void *context, const struct subscript_check *check, gpuq_error *err)
{
    struct data_slots *slots = ((struct request_data *)context)->slots;
    for (unsigned i = 0; i < slots->check_count; i++)
        if (slots->checks[i].offender == check->offender)
            return GPUQ_OK;
    if (slots->check_count == MOST_DEFERRED_CHECKS)
        return error_set(err, GPUQ_ERR_LIMIT, "at most %d subscripts may use swept parameters",
                         MOST_DEFERRED_CHECKS);
    struct subscript_check *more = realloc(slots->checks, (slots->check_count + 1) * sizeof *more);
    if (!more)
        return error_no_memory(err, "a subscript");
    slots->checks = more;
    more[slots->check_count++] = *check;
    return GPUQ_OK;
}

bool data_has_deferred_checks(const struct request_data *data)
{
    return data->slots && data->slots->check_count > 0;
}

gpuq_status data_run_deferred_checks(const struct request_data *data, gpuq_error *err)
{
    for (unsigned i = 0; data->slots && i < data->slots->check_count; i++)
        TRY(subscript_check_run(data->evaluator, &data->slots->checks[i], err));
    return GPUQ_OK;
}

struct data_scope data_scope_of(struct request_data *data)
{
    return (struct data_scope){data,         find_array, array_in,   load,
                               read_element, add_size,   find_table, defer_check};
}

/* ---- What the formulas turn out to read ---- */

gpuq_status data_note_reads(struct request_data *data, expr_id root, gpuq_error *err)
{
    const struct expr_graph *graph = data->evaluator->graph;
    if (slot_count(data) == 0 || expr_node(graph, root)->op <= EXPR_PARAMETER)
        return GPUQ_OK;
    bool *reached;
    TRY(graph_reach(graph, &root, 1, REACH_ALL, &reached, err));
    for (expr_id id = 0; id <= root; id++) {
        const struct expr_node *node = expr_node(graph, id);
        if (!reached[id] || !expr_reads_table(node))
            continue;
        data->slots->items[node->slot].is_read = true;
        if (node->axes == 2)
            data->slots->items[node->slot + 1].is_read = true;
    }
    free(reached);
    return GPUQ_OK;
}

void data_bind(const struct request_data *data, struct bindings *bindings)
{
    for (unsigned slot = 0; slot < slot_count(data); slot++)
        if (data->slots->items[slot].is_read)
            bindings->tables[slot] = data->slots->items[slot].mirror;
}

static void describe_position(const struct expr_array *array, uint64_t position, struct text *out)
{
    uint64_t stride = array->count;
    for (unsigned axis = 0; axis < array->dims; axis++) {
        stride /= array->shape[axis];
        text_printf(out, "%s%" PRIu64 "%s", axis ? "," : "[", position / stride,
                    axis + 1 == array->dims ? "]" : "");
        position %= stride;
    }
}

void data_describe_nans(const struct request_data *data, struct text *out)
{
    for (unsigned slot = 0; slot < slot_count(data); slot++) {
        const struct data_slot *item = &data->slots->items[slot];
        if (!item->is_read || !item->copy.contents || item->copy.contents->first_nan == SIZE_MAX)
            continue;
        const struct expr_array *array = item->array ? &item->array->form : &item->recipe.forms[1];
        text_printf(out, "the data have a gap: %.80s", array->name);
        describe_position(array, item->copy.contents->first_nan, out);
        text_add(out, " is NaN\n");
    }
}
