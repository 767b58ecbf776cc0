#include "daemon/request/names.h"

#include "daemon/engine/head_memory.h"
#include "daemon/formula/eval/premises.h"
#include "daemon/formula/graph/notes.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/syntax/lexer.h"
#include "daemon/request/data.h"
#include "daemon/store/store.h"

#include <stdlib.h>
#include <uthash.h>

#define NO_SLOT UINT32_MAX
#define DEFAULT_INNER_RTOL 1e-10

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
    bool is_array;
    UT_hash_handle hh;
    char text[];
};

struct names_mark {
    struct expr_graph graph;
    unsigned parameter_count;
    double parameters[];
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
    unsigned variable_count, parameter_count;
    struct request_data data;
    /* Where arrays are variables, by slot: those that served as data, and those that roots use. */
    const struct array *arrays[FRAME_MAX_BUFFERS];
    uint64_t read_as_data, read_as_rows;
    uint32_t range_slot;
    struct expr_rows range;
    /* Where they are not: see parse. */
    bool has_hidden_constant, hides_arrays;
    bool has_inner_rtol;
    const struct formula_names *parent; /* of a fork */
    struct premises premises;
    struct names_mark *mark;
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

gpuq_status names_add_argument_to(void *names, double value, uint32_t *slot, gpuq_error *err)
{
    return names_add_argument(names, value, slot, err);
}

static gpuq_status allocate(struct job *job, const struct formula_setting *setting,
                            bool arrays_are_variables, struct formula_names **out, gpuq_error *err)
{
    struct formula_names *names = malloc(sizeof *names + FRAME_MAX_PARAMETERS * sizeof(double));
    if (!names)
        return error_no_memory(err, "a request's names");
    *names =
        (struct formula_names){.job = job,
                               .setting = setting,
                               .arrays_are_variables = arrays_are_variables,
                               .graph = {.limits = setting->limits->formula,
                                         .inner_rtol = DEFAULT_INNER_RTOL,
                                         .pacer = {.pause = charge_and_give_way, .context = names}},
                               .evaluator = {&names->graph, .parameters = names->parameters},
                               .data = {job, setting, &names->evaluator, names_add_argument_to,
                                        names, .keeps_integers = arrays_are_variables},
                               .range_slot = NO_SLOT};
    *out = names;
    return GPUQ_OK;
}

gpuq_status names_create(struct job *job, const struct formula_setting *setting,
                         bool arrays_are_variables, struct formula_names **out, gpuq_error *err)
{
    struct formula_names *names;
    TRY(allocate(job, setting, arrays_are_variables, &names, err));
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

gpuq_status names_fork(const struct formula_names *names, struct formula_names **out,
                       gpuq_error *err)
{
    TRY(allocate(names->job, names->setting, false, out, err));
    struct formula_names *fork = *out;
    fork->parent = names->parent ? names->parent : names;
    fork->parameter_count = names->parameter_count;
    memcpy(fork->parameters, names->parameters, names->parameter_count * sizeof(double));
    fork->evaluator.tables = names->evaluator.tables;
    fork->graph.inner_rtol = names->graph.inner_rtol;
    fork->graph.inner_rtol_slot = names->graph.inner_rtol_slot;
    return GPUQ_OK;
}

void names_destroy(struct formula_names *names)
{
    if (!names)
        return;
    if (names->job)
        names->graph.pacer = (struct pacer){.pause = give_way, .context = names->job};
    struct name *name = names->by_text;
    HASH_CLEAR(hh, names->by_text);
    while (name) {
        struct name *next = name->hh.next;
        free(name);
        name = next;
    }
    evaluator_release(&names->evaluator);
    data_release(&names->data);
    expr_graph_release(&names->graph);
    if (names->job)
        head_memory_give(names->job, names->charged_bytes);
    premises_release(&names->premises);
    free(names->mark);
    free(names);
}

void names_record(struct formula_names *names)
{
    names->evaluator.premises = &names->premises;
}

gpuq_status names_mark(struct formula_names *names, bool *may_be_kept, gpuq_error *err)
{
    names->evaluator.premises = NULL;
    TRY(evaluator_check(&names->evaluator, err));
    if (names->premises.are_void)
        return GPUQ_OK;
    size_t bytes = names->parameter_count * sizeof(double);
    if (!(names->mark = malloc(sizeof *names->mark + bytes)))
        return error_no_memory(err, "a request's names");
    *names->mark = (struct names_mark){names->graph, names->parameter_count};
    memcpy(names->mark->parameters, names->parameters, bytes);
    data_mark(&names->data);
    *may_be_kept = true;
    return GPUQ_OK;
}

size_t names_set_aside(struct formula_names *names)
{
    struct expr_graph *graph = &names->graph;
    graph->pacer = (struct pacer){.pause = give_way, .context = names->job};
    size_t spare_bytes = (graph->size - names->mark->graph.size) * sizeof *graph->nodes +
                         graph->capacity * 4 * sizeof(expr_id);
    expr_graph_rewind(graph, &names->mark->graph);
    evaluator_restart(&names->evaluator);
    size_t bytes = sizeof *names + 2 * FRAME_MAX_PARAMETERS * sizeof(double) +
                   HASH_COUNT(names->by_text) * (sizeof(struct name) + MAX_NAME_BYTES) +
                   evaluator_bytes(&names->evaluator) + data_set_aside(&names->data) + spare_bytes +
                   graph_note_bytes(graph);
    head_memory_give(names->job, names->charged_bytes);
    names->charged_bytes = 0;
    names->job = names->data.job = NULL;
    graph->pacer = (struct pacer){0};
    return bytes;
}

void names_take_up(struct formula_names *names, struct job *job,
                   const struct formula_setting *setting)
{
    names->job = names->data.job = job;
    names->setting = names->data.setting = setting;
    names->graph.pacer = (struct pacer){.pause = charge_and_give_way, .context = names};
    names->parameter_count = names->mark->parameter_count;
    memcpy(names->parameters, names->mark->parameters, names->parameter_count * sizeof(double));
    /* The setting's names were the first to be declared, and the table keeps that order. */
    struct name *name = names->by_text;
    for (size_t i = 0; i < setting->parameter_count; i++, name = name->hh.next) {
        graph_pace(&names->graph, NODE_WORK);
        name->given = &setting->parameters[i];
        if (!is_given(name->symbol) || name->symbol.slot == NO_SLOT)
            continue;
        names->parameters[name->symbol.slot] = name->given->value;
        if (name->symbol.is_complex)
            names->parameters[name->symbol.slot + 1] = name->given->imag;
    }
}

enum names_fit names_fit(struct formula_names *names)
{
    const struct names_mark *mark = names->mark;
    if (!premises_keep_pins(&names->premises, names->parameters, mark->parameters,
                            mark->parameter_count))
        return NAMES_OTHER_VALUES;
    if (!data_take_up(&names->data))
        return NAMES_OUTDATED;
    bool holds =
        memcmp(names->parameters, mark->parameters, mark->parameter_count * sizeof(double)) == 0 ||
        premises_hold(&names->premises, &names->evaluator, names->parameters);
    if (pacer_has_failed(&names->graph.pacer))
        return NAMES_OUTDATED;
    return holds ? NAMES_FIT : NAMES_OTHER_VALUES;
}

gpuq_status names_add_variable(struct formula_names *names, const char *name, gpuq_error *err)
{
    struct expr_symbol symbol = {.op = EXPR_VARIABLE, .slot = names->variable_count};
    TRY(declare(names, name, symbol, NULL, err));
    names->variable_count++;
    return GPUQ_OK;
}

gpuq_status names_add_range(struct formula_names *names, const char *name, int64_t first,
                            uint64_t count, gpuq_error *err)
{
    names->range_slot = names->variable_count;
    names->range = (struct expr_rows){NULL, first, count};
    return names_add_variable(names, name, err);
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

static unsigned integer_bits(gpuq_dtype dtype)
{
    enum dtype_kind kind = dtype_kind(dtype);
    if (kind == DTYPE_FLOAT || kind == DTYPE_BOOL)
        return kind == DTYPE_BOOL;
    return 8 * (unsigned)dtype_size(dtype) - (kind == DTYPE_SIGNED);
}

static gpuq_status add_rows(struct formula_names *names, const char *text, bool shadows_only,
                            struct name **out, gpuq_error *err)
{
    const struct array *array;
    TRY(data_find(&names->data, text, shadows_only, &array, err));
    struct expr_symbol symbol = {.op = EXPR_VARIABLE,
                                 .slot = names->variable_count,
                                 .integer_bits = integer_bits(array->dtype)};
    if (symbol.slot >= FRAME_MAX_BUFFERS)
        return error_set(err, GPUQ_ERR_LIMIT, "a request may use at most %d arrays",
                         FRAME_MAX_BUFFERS);
    TRY(add_name(names, text, symbol, out, err));
    (*out)->is_array = true;
    names->arrays[names->variable_count++] = array;
    return GPUQ_OK;
}

static gpuq_status find_data(struct formula_names *names, const char *text, bool shadows_only,
                             struct expr_symbol *symbol, gpuq_error *err)
{
    if (names->hides_arrays)
        return GPUQ_ERR_NOT_FOUND;
    *symbol = (struct expr_symbol){.op = EXPR_ELEMENT};
    gpuq_status status = data_scope_of(&names->data)
                             .find_array(&names->data, text, shadows_only, &symbol->slot, err);
    names->has_hidden_constant |= shadows_only && status != GPUQ_ERR_NOT_FOUND;
    return status;
}

static gpuq_status find_symbol(void *context, const char *text, bool shadows_only,
                               struct expr_symbol *symbol, gpuq_error *err)
{
    struct formula_names *names = context;
    struct name *name = find_name(names, text);
    if (!name && !names->arrays_are_variables)
        return find_data(names, text, shadows_only, symbol, err);
    if (!name)
        TRY(add_rows(names, text, shadows_only, &name, err));
    else if (name->is_array && shadows_only) /* a resident one comes after the constants */
        TRY(data_find(&names->data, text, true, &(const struct array *){NULL}, err));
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
    if (names->setting->store)
        store_offer_names(names->setting->store, names->job, offer, to);
}

static bool find_rows(void *context, uint32_t variable, struct expr_rows *rows)
{
    struct formula_names *names = context;
    if (variable >= FRAME_MAX_BUFFERS || !names->arrays[variable]) {
        *rows = names->range;
        return variable == names->range_slot;
    }
    names->read_as_data |= (uint64_t)1 << variable;
    *rows = (struct expr_rows){.array = names_variable(names, variable)};
    return true;
}

/* A reducer hides its variables from the nodes above it. */
static gpuq_status note_rows(struct formula_names *names, expr_id root, gpuq_error *err)
{
    bool *reached;
    TRY(graph_reach(&names->graph, &root, 1, REACH_ALL, &reached, err));
    for (expr_id id = 0; id <= root; id++)
        names->read_as_rows |= reached[id] ? expr_node(&names->graph, id)->variables : 0;
    free(reached);
    return GPUQ_OK;
}

typedef gpuq_status parse_fn(struct evaluator *evaluator, const char *text,
                             const struct expr_scope *scope, expr_id *root, gpuq_error *err);

static gpuq_status parse(struct formula_names *names, parse_fn *parser, const char *text,
                         bool wants_reducers, expr_id *root, gpuq_error *err)
{
    const struct data_scope data = data_scope_of(&names->data);
    const struct expr_scope scope = {.context = names,
                                     .find = find_symbol,
                                     .list = list_names,
                                     .data = &data,
                                     .wants_reducers = wants_reducers,
                                     .find_rows = names->arrays_are_variables ? find_rows : NULL};
    names->parsing_bytes = PARSING_BYTES * strlen(text);
    names->has_hidden_constant = false;
    gpuq_status status = parser(&names->evaluator, text, &scope, root, err);
    /* A file's column e hides the constant only in a formula of arrays. */
    if (status != GPUQ_OK && names->has_hidden_constant) {
        names->hides_arrays = true;
        if (parser(&names->evaluator, text, &scope, root, &(gpuq_error){0}) == GPUQ_OK)
            status = GPUQ_OK;
        names->hides_arrays = false;
    }
    names->parsing_bytes = 0;
    TRY(status);
    if (names->graph.has_integrals && !names->has_inner_rtol) {
        TRY(names_add_argument(names, names->graph.inner_rtol, &names->graph.inner_rtol_slot, err));
        names->has_inner_rtol = true;
    }
    if (names->arrays_are_variables && names->data.arrays)
        TRY(note_rows(names, *root, err));
    return data_note_reads(&names->data, *root, err);
}

gpuq_status names_parse(struct formula_names *names, const char *text, bool wants_reducers,
                        expr_id *root, gpuq_error *err)
{
    return parse(names, expr_parse, text, wants_reducers, root, err);
}

gpuq_status names_parse_outputs(struct formula_names *names, const char *text, expr_id *root,
                                gpuq_error *err)
{
    return parse(names, expr_parse_outputs, text, false, root, err);
}

gpuq_status names_precompute_columns(struct formula_names *names, expr_id *roots, size_t count,
                                     gpuq_error *err)
{
    return data_precompute_columns(&names->data, roots, count, err);
}

bool names_has_swept_subscripts(const struct formula_names *names)
{
    return data_has_deferred_checks(&names->data);
}

gpuq_status names_check_subscripts(const struct formula_names *names, gpuq_error *err)
{
    return data_run_deferred_checks(&names->data, err);
}

void names_describe_nans(const struct formula_names *names, struct text *out)
{
    data_describe_nans(&names->data, out);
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
    return name_in_slot(names->parent ? names->parent : names, EXPR_PARAMETER, slot);
}

const struct array *names_array(const struct formula_names *names, unsigned slot)
{
    uint64_t only_data = names->read_as_data & ~names->read_as_rows;
    return slot < FRAME_MAX_BUFFERS && !(only_data >> slot & 1) ? names->arrays[slot] : NULL;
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
    data_bind(names->parent ? &names->parent->data : &names->data, &bindings);
    return bindings;
}
