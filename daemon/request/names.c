#include "daemon/request/names.h"

#include "daemon/engine/head_memory.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/syntax/lexer.h"
#include "daemon/request/table.h"
#include "daemon/store/store.h"

#include <stdlib.h>
#include <uthash.h>

#define NO_SLOT UINT32_MAX

enum {
    NAME_WORK = 200,              /* of storing one, in additions */
    CHARGED_UNIT_BYTES = 1 << 20, /* so that small formulas never wait for memory */
    MOST_REMARK_BYTES = 1000,
    PARSING_BYTES = 64, /* for each byte of text, at most: a token and a node of the tree */
};

struct name {
    struct expr_symbol symbol;     /* its slot is NO_SLOT until a formula uses it */
    const struct parameter *given; /* by the request, even if a variable or a sweep hides it */
    bool is_used;
    const struct array *array;
    bool is_resident; /* and so comes after the constants */
    UT_hash_handle hh;
    char text[];
};

struct formula_names {
    struct job *job;
    const struct formula_setting *setting;
    bool arrays_are_variables, has_hidden_parameter;
    unsigned unused_sweeps;
    struct expr_graph graph;
    struct evaluator evaluator;
    size_t parsing_bytes, charged_bytes; /* of the head's memory */
    struct name *by_text;
    unsigned variable_count, parameter_count, table_count;
    const struct array *arrays[FRAME_MAX_BUFFERS]; /* by variable slot */
    struct {
        struct table table;
        const struct array *xs, *ys;
    } tables[FRAME_MAX_TABLES];
    struct expr_table host_tables[FRAME_MAX_TABLES];
    double parameters[]; /* FRAME_MAX_PARAMETERS */
};

static struct name *find_name(const struct formula_names *names, const char *text)
{
    struct name *name;
    HASH_FIND(hh, names->by_text, text, (unsigned)strlen(text), name);
    return name;
}

static gpuq_status add_name(struct formula_names *names, const char *text,
                            struct expr_symbol symbol, struct name **out, gpuq_error *err)
{
    size_t length = strlen(text);
    struct name *name = calloc(1, sizeof *name + length + 1);
    if (!name)
        return error_no_memory(err, "a name");
    name->symbol = symbol;
    memcpy(name->text, text, length);
    HASH_ADD_KEYPTR(hh, names->by_text, name->text, (unsigned)length, name);
    if (!name->hh.tbl) {
        free(name);
        return error_no_memory(err, "a name");
    }
    *out = name;
    return GPUQ_OK;
}

static bool is_given(struct expr_symbol symbol)
{
    return symbol.op == EXPR_PARAMETER && !symbol.is_swept;
}

static gpuq_status declare(struct formula_names *names, const char *text, struct expr_symbol symbol,
                           const struct parameter *given, gpuq_error *err)
{
    const char *role = symbol.op == EXPR_VARIABLE ? "variable" : "parameter";
    if (!expr_is_name(text))
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%.80s' cannot name a %s: use a letter, then letters, digits and _", text,
                         role);
    struct name *name = find_name(names, text);
    /* A variable hides a parameter, as the order of names says; and so does a sweep. */
    if (name && (!is_given(name->symbol) || is_given(symbol)))
        return error_set(err, GPUQ_ERR_INVALID, "the %s '%s' is given twice", role, text);
    if (!name)
        TRY(add_name(names, text, symbol, &name, err));
    name->symbol = symbol;
    name->given = given ? given : name->given;
    names->has_hidden_parameter |= name->given && !given;
    return GPUQ_OK;
}

static gpuq_status give_way(void *job, gpuq_error *err)
{
    return job_pause(job, err);
}

/* Host work touches little memory between two pauses, so this is soon enough to charge for it. */
static gpuq_status charge_and_give_way(void *context, gpuq_error *err)
{
    struct formula_names *names = context;
    size_t bytes = names->parsing_bytes + evaluator_bytes(&names->evaluator);
    bytes -= bytes % CHARGED_UNIT_BYTES;
    if (bytes < names->charged_bytes) {
        head_memory_give(names->job, names->charged_bytes - bytes);
        names->charged_bytes = bytes;
    } else if (!pacer_has_failed(&names->graph.pacer)) {
        TRY(head_memory_take(names->job, bytes - names->charged_bytes, err));
        names->charged_bytes = bytes;
    }
    return give_way(names->job, err);
}

gpuq_status names_create(struct job *job, const struct formula_setting *setting,
                         bool arrays_are_variables, struct formula_names **out, gpuq_error *err)
{
    struct formula_names *names = malloc(sizeof *names + FRAME_MAX_PARAMETERS * sizeof(double));
    if (!names)
        return error_no_memory(err, "a request's names");
    *names = (struct formula_names){
        .job = job,
        .setting = setting,
        .arrays_are_variables = arrays_are_variables,
        .graph = {.limits = setting->limits->formula,
                  .pacer = {.pause = charge_and_give_way, .context = names}},
        .evaluator = {&names->graph, names->parameters, .tables = names->host_tables}};
    for (size_t i = 0; i < setting->parameter_count; i++) {
        graph_pace(&names->graph, NAME_WORK);
        const struct parameter *given = &setting->parameters[i];
        struct expr_symbol symbol = {
            .op = EXPR_PARAMETER, .slot = NO_SLOT, .is_complex = given->is_complex};
        gpuq_status status = pacer_check(&names->graph.pacer, err);
        if (status == GPUQ_OK)
            status = declare(names, given->name, symbol, given, err);
        if (status != GPUQ_OK) {
            names_destroy(names);
            return status;
        }
    }
    *out = names;
    return GPUQ_OK;
}

void names_destroy(struct formula_names *names)
{
    if (!names)
        return;
    names->graph.pacer = (struct pacer){.pause = give_way, .context = names->job};
    struct name *name = names->by_text;
    HASH_CLEAR(hh, names->by_text);
    while (name) {
        struct name *next = name->hh.next;
        array_release(name->array);
        free(name);
        name = next;
    }
    for (unsigned slot = 0; slot < names->table_count; slot++) {
        table_free(&names->tables[slot].table);
        array_release(names->tables[slot].xs);
        array_release(names->tables[slot].ys);
    }
    evaluator_release(&names->evaluator);
    expr_graph_release(&names->graph);
    head_memory_give(names->job, names->charged_bytes);
    free(names);
}

gpuq_status names_add_variable(struct formula_names *names, const char *name, gpuq_error *err)
{
    struct expr_symbol symbol = {.op = EXPR_VARIABLE, .slot = names->variable_count};
    TRY(declare(names, name, symbol, NULL, err));
    names->variable_count++;
    return GPUQ_OK;
}

gpuq_status names_add_argument(struct formula_names *names, double value, uint32_t *slot,
                               gpuq_error *err)
{
    if (names->parameter_count == FRAME_MAX_PARAMETERS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "a request may use at most %d parameters and constant limits",
                         FRAME_MAX_PARAMETERS);
    *slot = names->parameter_count++;
    names->parameters[*slot] = value;
    return GPUQ_OK;
}

gpuq_status names_add_swept(struct formula_names *names, const char *name, gpuq_error *err)
{
    struct expr_symbol symbol = {.op = EXPR_PARAMETER, .is_swept = true};
    TRY(names_add_argument(names, 0, &symbol.slot, err));
    names->unused_sweeps++;
    return declare(names, name, symbol, NULL, err);
}

static gpuq_status find_array(const struct formula_names *names, const char *text,
                              bool connection_only, const struct array **out, gpuq_error *err)
{
    if (!names->setting->store)
        return GPUQ_ERR_NOT_FOUND;
    struct array_query query = {text, connection_only, names->setting->if_unchanged_since};
    gpuq_error reason;
    gpuq_status status = store_find(names->setting->store, names->job, &query, out, &reason);
    if (status != GPUQ_OK && status != GPUQ_ERR_NOT_FOUND)
        return error_set(err, status, "%s", reason.message);
    return status;
}

static unsigned integer_bits(gpuq_dtype dtype)
{
    enum dtype_kind kind = dtype_kind(dtype);
    if (kind == DTYPE_FLOAT || kind == DTYPE_BOOL)
        return kind == DTYPE_BOOL;
    return 8 * (unsigned)dtype_size(dtype) - (kind == DTYPE_SIGNED);
}

static gpuq_status add_array(struct formula_names *names, const char *text, bool shadows_only,
                             struct name **out, gpuq_error *err)
{
    const struct array *array = NULL;
    gpuq_status status = find_array(names, text, true, &array, err);
    bool is_resident = status == GPUQ_ERR_NOT_FOUND && !shadows_only;
    if (is_resident)
        status = find_array(names, text, false, &array, err);
    TRY(status);

    struct expr_symbol symbol = {.op = EXPR_VARIABLE,
                                 .slot = names->variable_count,
                                 .integer_bits = integer_bits(array->dtype)};
    if (!names->arrays_are_variables)
        status = shadows_only ? GPUQ_ERR_NOT_FOUND
                              : error_set(err, GPUQ_ERR_FORMULA,
                                          "'%s' is an array, which here can only be a table: "
                                          "interp(x, XS, YS)",
                                          text);
    else if (symbol.slot >= FRAME_MAX_BUFFERS)
        status = error_set(err, GPUQ_ERR_LIMIT, "a request may use at most %d arrays",
                           FRAME_MAX_BUFFERS);
    else
        status = add_name(names, text, symbol, out, err);
    if (status != GPUQ_OK) {
        array_release(array);
        return status;
    }
    (*out)->array = names->arrays[names->variable_count++] = array;
    (*out)->is_resident = is_resident;
    return GPUQ_OK;
}

static gpuq_status find_symbol(void *context, const char *text, bool shadows_only,
                               struct expr_symbol *symbol, gpuq_error *err)
{
    struct formula_names *names = context;
    struct name *name = find_name(names, text);
    if (!name)
        TRY(add_array(names, text, shadows_only, &name, err));
    if (name->is_resident && shadows_only)
        return GPUQ_ERR_NOT_FOUND;
    if (name->symbol.slot == NO_SLOT) {
        TRY(names_add_argument(names, name->given->value, &name->symbol.slot, err));
        if (name->symbol.is_complex)
            TRY(names_add_argument(names, name->given->imag, &(uint32_t){0}, err));
    }
    names->unused_sweeps -= name->symbol.is_swept && !name->is_used;
    name->is_used = true;
    *symbol = name->symbol;
    return GPUQ_OK;
}

static void list_names(void *context, void (*offer)(void *to, const char *name), void *to)
{
    const struct formula_names *names = context;
    for (const struct name *name = names->by_text; name && !pacer_has_failed(&names->graph.pacer);
         name = name->hh.next) {
        graph_pace(&names->graph, SUGGESTION_WORK);
        offer(to, name->text);
    }
    if (names->arrays_are_variables && names->setting->store)
        store_offer_names(names->setting->store, names->job, offer, to);
}

static gpuq_status find_column(const struct formula_names *names, struct table_column *column,
                               gpuq_error *err)
{
    gpuq_status status = find_array(names, column->name, false, &column->array, err);
    if (status == GPUQ_ERR_NOT_FOUND)
        return error_set(err, GPUQ_ERR_FORMULA, "interp needs arrays, and there is none named '%s'",
                         column->name);
    return status;
}

static gpuq_status find_table(void *context, const char *xs_name, const char *ys_name,
                              uint32_t *slot, gpuq_error *err)
{
    struct formula_names *names = context;
    struct table_column xs = {xs_name, NULL}, ys = {ys_name, NULL};
    gpuq_status status = find_column(names, &xs, err);
    if (status == GPUQ_OK)
        status = find_column(names, &ys, err);
    for (*slot = 0; *slot < names->table_count; ++*slot)
        if (names->tables[*slot].xs == xs.array && names->tables[*slot].ys == ys.array)
            break;
    if (status == GPUQ_OK && *slot == FRAME_MAX_TABLES)
        status = error_set(err, GPUQ_ERR_LIMIT, "a request may use at most %d tables for interp",
                           FRAME_MAX_TABLES);
    if (status != GPUQ_OK || *slot < names->table_count) {
        array_release(xs.array);
        array_release(ys.array);
        return status;
    }
    names->table_count++;
    names->tables[*slot].xs = xs.array;
    names->tables[*slot].ys = ys.array;
    return table_fill(names->job, xs, ys, &names->tables[*slot].table, &names->host_tables[*slot],
                      err);
}

gpuq_status names_parse(struct formula_names *names, const char *text, bool wants_reducers,
                        expr_id *root, gpuq_error *err)
{
    const struct expr_scope scope = {names, find_symbol, list_names, find_table, wants_reducers};
    names->parsing_bytes = PARSING_BYTES * strlen(text);
    gpuq_status status = expr_parse(&names->evaluator, text, &scope, root, err);
    names->parsing_bytes = 0;
    return status;
}

void names_remark(const struct formula_names *names, struct text *out)
{
    if (!names->has_hidden_parameter && names->unused_sweeps == 0)
        return;
    for (const struct name *name = names->by_text; name && out->size < MOST_REMARK_BYTES;
         name = name->hh.next) {
        graph_pace(&names->graph, NODE_WORK);
        if (name->given && !is_given(name->symbol))
            text_printf(out, "the parameter '%.80s' is not used, as %s has the same name\n",
                        name->text, name->symbol.is_swept ? "a sweep" : "a variable");
        if (name->symbol.is_swept && !name->is_used)
            text_printf(out, "no formula uses '%.80s', so sweeping it changes nothing\n",
                        name->text);
    }
}

unsigned names_variable_count(const struct formula_names *names)
{
    return names->variable_count;
}

static const char *name_in_slot(const struct formula_names *names, enum expr_op op, unsigned slot)
{
    for (const struct name *name = names->by_text; name; name = name->hh.next) {
        graph_pace(&names->graph, NODE_WORK);
        if (name->symbol.op == op && name->symbol.slot == slot)
            return name->text;
    }
    return NULL;
}

const char *names_variable(const struct formula_names *names, unsigned slot)
{
    const char *name = name_in_slot(names, EXPR_VARIABLE, slot);
    return name ? name : "";
}

const char *names_parameter(const struct formula_names *names, unsigned slot)
{
    return name_in_slot(names, EXPR_PARAMETER, slot);
}

const struct array *names_array(const struct formula_names *names, unsigned slot)
{
    return slot < FRAME_MAX_BUFFERS ? names->arrays[slot] : NULL;
}

double *names_parameters(struct formula_names *names)
{
    return names->parameters;
}

struct evaluator *names_evaluator(struct formula_names *names)
{
    return &names->evaluator;
}

struct bindings names_bindings(const struct formula_names *names)
{
    struct bindings bindings = {.parameters = names->parameters,
                                .parameter_count = names->parameter_count};
    for (unsigned slot = 0; slot < names->table_count; slot++)
        bindings.tables[slot] = names->tables[slot].table.buffer;
    return bindings;
}
