#include "daemon/reduce/misses.h"

#include "daemon/device/number.h"
#include "daemon/engine/head_memory.h"
#include "daemon/formula/emit/describe.h"
#include "daemon/formula/passes/inner_failures.h"
#include "daemon/reduce/walk.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

gpuq_status misses_attempt(struct job *job, struct inner_goal goal, attempt_fn *attempt,
                           void *context, gpuq_error *err)
{
    if (!isfinite(goal.rtol) || goal.rtol < 0)
        return error_set(err, GPUQ_ERR_INVALID, "a tolerance must be finite, and not negative");
    struct misses misses = {.goal = goal, .appeals.job = job};
    gpuq_status status = attempt(&misses, context, err);
    if (!misses.wants_second_attempt)
        return status;
    misses = (struct misses){.goal = goal, .appeals.job = job, .is_second_attempt = true};
    return attempt(&misses, context, err);
}

gpuq_status misses_meet(struct misses *misses, gpuq_error *err)
{
    if (misses->is_second_attempt && misses->outcome)
        return GPUQ_OK;
    misses->wants_second_attempt = !misses->is_second_attempt;
    return error_set(err, GPUQ_ERR_INTERNAL, "an inner integral has had no second chance");
}

void misses_attach(struct misses *misses, struct formula_names *names)
{
    appeals_attach(&misses->appeals, names);
    if (misses->goal.rtol > 0)
        names_evaluator(names)->graph->inner_rtol = misses->goal.rtol;
}

static void forget_rows(struct mended_rows *mended)
{
    free(mended->rows);
    free(mended->values);
    *mended = (struct mended_rows){0};
}

void misses_detach(struct misses *misses)
{
    appeals_release(&misses->appeals);
    forget_rows(&misses->mended);
}

/* ---- Telling the user ---- */

static const char *name_of_leaf(const void *names, const struct expr_node *leaf)
{
    return (leaf->op == EXPR_VARIABLE ? names_variable : names_parameter)(names, leaf->slot);
}

/* The first note stands. `index` is NULL for an integral that is the same for all rows. */
static void note_failure(struct elements *elements, struct inner_failure failure, const u64 *index)
{
    struct misses *misses = elements->misses;
    if (misses->outcome)
        return;
    char place[128] = "";
    bool is_in_range = elements->has_range && !elements->has_arrays;
    if (index)
        (void)snprintf(place, sizeof place, " at %.80s%s %" PRId64,
                       is_in_range ? names_variable(elements->names, elements->range_slot)
                                   : "index",
                       is_in_range ? " =" : "", elements_index(elements, *index));
    const struct leaf_names names = {name_of_leaf, elements->names,
                                     names_parameters(elements->names)};
    struct text text = {0};
    expr_describe_failure(elements->graph, &failure, &names, place, &text);
    (void)snprintf(misses->note, sizeof misses->note, "%s", text.failed ? failure.why : text.data);
    text_free(&text);
    misses->outcome = failure.outcome;
}

/* Takes up a failure that the host has met outside any row. */
static void note_constant_failure(struct elements *elements)
{
    struct inner_failure *failure = &names_evaluator(elements->names)->last_failure;
    if (failure->is_set && !failure->is_mended)
        note_failure(elements, *failure, NULL);
    failure->is_set = false;
}

gpuq_status misses_refuse_constant(struct elements *elements, expr_id root, gpuq_error *err)
{
    if (!evaluate_inner_failure(names_evaluator(elements->names), root, NULL))
        return GPUQ_OK;
    note_constant_failure(elements);
    return elements->misses->outcome
               ? error_set(err, GPUQ_ERR_INVALID, "%s", elements->misses->note)
               : GPUQ_OK;
}

gpuq_status misses_conclude(struct elements *elements, struct reduce_report *report,
                            gpuq_error *err)
{
    const struct misses *misses = elements->misses;
    note_constant_failure(elements);
    if (misses->outcome && !(misses->goal.allows_miss && report))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "%s", misses->note);
    if (!report)
        return GPUQ_OK;
    report->outcome = misses->outcome;
    memcpy(report->note, misses->note, sizeof report->note);
    names_remark(elements->names, &report->remarks);
    return GPUQ_OK;
}

/* ---- Listing the rows ---- */

struct miss_list {
    struct elements *elements;
    const struct walk_order *order; /* whose misses they are */
    size_t row_words, set_words;
    u64 *words; /* a set for each worker */
    u64 *rows;  /* as the kernel writes them */
    u64 count;  /* which may be more than there is room for */
    u64 first_index;
};

/* Each step counts from zero again. */
static void take_rows(void *context)
{
    struct miss_list *list = context;
    for (unsigned worker = 0; worker < pool_of(list->elements->job)->workers; worker++) {
        u64 *own = list->words + worker * list->set_words;
        const u64 count = own[0], first_missed = own[list->set_words - 1];
        if (list->count + count <= MOST_MENDED_ROWS)
            memcpy(list->rows + list->count * list->row_words, own + 1,
                   count * list->row_words * sizeof *own);
        list->count += count;
        if (first_missed && ~first_missed < list->first_index)
            list->first_index = ~first_missed;
        memset(own, 0, (list->set_words - WALK_OWN_MAXIMA) * sizeof *own);
    }
}

static int by_index(const void *left, const void *right)
{
    const u64 *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static gpuq_status list_rows(struct miss_list *list, u64 last_index, gpuq_error *err)
{
    struct misses_args args = {.last_index = last_index};
    struct walk_order order = {
        .file = "daemon/reduce/misses.cu",
        .value_count = list->order->value_count,
        .args = &args.walk,
        .args_size = sizeof args,
        .layout = {.sums = list->set_words - WALK_OWN_MAXIMA, .maxima = WALK_OWN_MAXIMA},
        .words = list->words,
        .lists_misses = true,
        .context = list,
        .on_step = take_rows};
    memcpy(order.values, list->order->values, sizeof order.values);
    list->count = 0;
    list->first_index = UINT64_MAX;
    list->elements->walks_expected++;
    TRY(walk_run(list->elements, &order, err));
    if (list->count <= MOST_MENDED_ROWS)
        qsort(list->rows, list->count, list->row_words * sizeof *list->rows, by_index);
    return GPUQ_OK;
}

/* ---- Mending them ---- */

/* A failure counts unless the formula has no use for that integral there. */
static double value_at(struct elements *elements, expr_id root, const double *x, const u64 *index,
                       struct builder *builder)
{
    struct evaluator *evaluator = names_evaluator(elements->names);
    evaluator->last_failure.is_set = false;
    const double value = evaluate_real(evaluator, root, x);
    const struct inner_failure failure = evaluator->last_failure;
    if (failure.is_set && !failure.is_mended && !elements->misses->outcome) {
        expr_id has_failed = expr_inner_miss(builder, root);
        if (failure.has_value || has_failed == EXPR_NONE ||
            evaluate_real(evaluator, has_failed, x) != 0)
            note_failure(elements, failure, index);
    }
    evaluator->last_failure.is_set = false;
    return value;
}

static void read_variables(const struct miss_list *list, const u64 *listed, double *x)
{
    for (size_t slot = 0; slot + 1 < list->row_words; slot++)
        x[slot] = double_of_bits(listed[1 + slot]);
}

static gpuq_status mend_row(const struct miss_list *list, const u64 *listed, double *row,
                            gpuq_error *err)
{
    struct elements *elements = list->elements;
    struct builder builder = {.graph = elements->graph, .err = err};
    double x[WALK_MAX_VARIABLES];
    read_variables(list, listed, x);
    row[0] = (double)listed[0];
    row[1] = elements->filter == EXPR_NONE
                 ? 1
                 : value_at(elements, walk_bounded(elements, elements->filter, &builder), x, listed,
                            &builder);
    for (unsigned i = 0; i < list->order->value_count; i++)
        row[2 + i] =
            row[1] == 0
                ? 0
                : value_at(elements, walk_bounded(elements, list->order->values[i], &builder), x,
                           listed, &builder);
    TRY(builder.status);
    return evaluator_check(names_evaluator(elements->names), err);
}

static bool is_small_in_every_row(const struct miss_list *list, expr_id integer)
{
    if (expr_node(list->elements->graph, integer)->free_indices)
        return false;
    double x[WALK_MAX_VARIABLES];
    for (size_t i = 0; i < list->count; i++) {
        read_variables(list, list->rows + i * list->row_words, x);
        if (fabs(evaluate_real(names_evaluator(list->elements->names), integer, x)) >= 0x1p53)
            return false;
    }
    return true;
}

/* The host works in doubles, which must hold every integer on the way to a row's values. */
static gpuq_status check_integers(const struct miss_list *list, bool *are_small, gpuq_error *err)
{
    const struct elements *elements = list->elements;
    expr_id roots[WALK_MAX_VALUES + 1] = {elements->filter};
    size_t count = elements->filter != EXPR_NONE;
    *are_small = true;
    for (unsigned i = 0; i < list->order->value_count; i++) {
        roots[count++] = list->order->values[i];
        *are_small &= elements_parts(elements, list->order->values[i]) == 1;
    }
    const expr_id size = (expr_id)elements->graph->size;
    bool *reached;
    TRY(graph_reach(elements->graph, roots, count, REACH_ALL, &reached, err));
    for (expr_id id = 0; id < size && *are_small; id++)
        if (reached[id] && expr_needs_int128(expr_node(elements->graph, id)))
            *are_small = is_small_in_every_row(list, id);
    free(reached);
    return evaluator_check(names_evaluator(elements->names), err);
}

/* The first row may show a fault that no second chance would mend. */
static gpuq_status give_up(struct miss_list *list, double *row, gpuq_error *err)
{
    struct misses *misses = list->elements->misses;
    const u64 count = list->count, first = list->first_index;
    TRY(list_rows(list, first, err));
    TRY(mend_row(list, list->rows, row, err));
    if (misses->outcome)
        return GPUQ_OK;
    misses->outcome = GPUQ_MAX_EVALS;
    (void)snprintf(misses->note, sizeof misses->note,
                   "an inner integral needs the full method at %llu rows, from index %" PRId64
                   " on; the limit is %d, and none beside integers of over 53 bits",
                   count, elements_index(list->elements, first), MOST_MENDED_ROWS);
    return GPUQ_OK;
}

static gpuq_status mend_rows(struct miss_list *list, struct mended_rows *mended, gpuq_error *err)
{
    const size_t row_size = 2 + list->order->value_count;
    TRY(list_rows(list, UINT64_MAX, err));
    bool can_mend = list->count <= MOST_MENDED_ROWS;
    if (can_mend && list->count > 0)
        TRY(check_integers(list, &can_mend, err));
    if (!can_mend)
        return give_up(list, mended->rows, err);
    for (size_t i = 0; i < list->count; i++)
        TRY(mend_row(list, list->rows + i * list->row_words, mended->rows + i * row_size, err));
    mended->count = (uint32_t)list->count;
    return GPUQ_OK;
}

gpuq_status misses_mend(struct elements *elements, const struct walk_order *order, gpuq_error *err)
{
    struct mended_rows *mended = &elements->misses->mended;
    const size_t value_bytes = order->value_count * sizeof *order->values;
    note_constant_failure(elements);
    if (!elements->misses->is_second_attempt || order->lists_misses ||
        (mended->values && mended->value_count == order->value_count &&
         memcmp(mended->values, order->values, value_bytes) == 0))
        return GPUQ_OK;
    forget_rows(mended);

    struct miss_list list = {elements, order,
                             .row_words = 1 + names_variable_count(elements->names)};
    list.set_words = 1 + MOST_MENDED_ROWS * list.row_words + WALK_OWN_MAXIMA;
    const size_t all_words = pool_of(elements->job)->workers * list.set_words;
    const size_t bytes = (all_words + list.set_words) * sizeof(u64);
    TRY(head_memory_take(elements->job, bytes, err));
    list.words = calloc(all_words, sizeof *list.words);
    list.rows = calloc(list.set_words, sizeof *list.rows);
    mended->rows = calloc(MOST_MENDED_ROWS, (2 + order->value_count) * sizeof *mended->rows);
    mended->values = malloc(sizeof order->values);
    gpuq_status status = list.words && list.rows && mended->rows && mended->values
                             ? mend_rows(&list, mended, err)
                             : error_no_memory(err, "the rows of an inner integral");
    if (status == GPUQ_OK)
        memcpy(mended->values, order->values, value_bytes);
    mended->value_count = order->value_count;
    free(list.words);
    free(list.rows);
    head_memory_give(elements->job, bytes);
    return status;
}
