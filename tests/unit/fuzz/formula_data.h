/* Arrays for the formula fuzzer, and any table that a formula makes of them:
 *
 *   XS, YS   four elements each
 *   Z        four by four
 *   D        long enough for the host to take it in blocks */
#ifndef GPUQ_TESTS_FUZZ_FORMULA_DATA_H
#define GPUQ_TESTS_FUZZ_FORMULA_DATA_H

#include "daemon/formula/graph/schedule.h"
#include "tests/unit/expr_fixture.h"
#include "tests/unit/fuzz/fuzz.h"

enum {
    LONGEST_ARRAY = 130,
    ARRAY_COUNT = 4,
};

static const uint64_t short_shape[] = {4, 4}, long_shape[] = {LONGEST_ARRAY};
static const struct expr_array fuzzed_arrays[ARRAY_COUNT] = {
    {"XS", 1, short_shape, 4, false},
    {"YS", 1, short_shape, 4, false},
    {"Z", 2, short_shape, 16, false},
    {"D", 1, long_shape, LONGEST_ARRAY, false}};

/* The arrays have the first slots. */
struct formula_data {
    struct formula *formula;
    double ramp[LONGEST_ARRAY];
    unsigned slot_count;
    struct expr_table tables[FRAME_MAX_TABLES];
    struct table_recipe recipes[FRAME_MAX_TABLES];
    void *memory[FRAME_MAX_TABLES];
};

static inline void formula_data_attach(struct formula_data *data, struct formula *formula)
{
    *data = (struct formula_data){formula, .slot_count = ARRAY_COUNT};
    for (int i = 0; i < LONGEST_ARRAY; i++)
        data->ramp[i] = i;
    const double *elements[] = {fixture_xs, fixture_ys, data->ramp, data->ramp};
    for (int i = 0; i < ARRAY_COUNT; i++)
        data->tables[i] = (struct expr_table){fuzzed_arrays[i].count, .ys = elements[i]};
    formula->evaluator.tables = data->tables;
}

static inline void formula_data_release(struct formula_data *data)
{
    for (unsigned slot = 0; slot < data->slot_count; slot++)
        free(data->memory[slot]);
}

static inline gpuq_status fuzzed_find_array(void *context, const char *name, bool shadows_only,
                                            uint32_t *slot, gpuq_error *err)
{
    (void)context, (void)shadows_only, (void)err;
    for (*slot = 0; *slot < ARRAY_COUNT; ++*slot)
        if (strcmp(name, fuzzed_arrays[*slot].name) == 0)
            return GPUQ_OK;
    return GPUQ_ERR_NOT_FOUND;
}

static inline const struct expr_array *fuzzed_array(void *context, uint32_t slot)
{
    (void)context;
    REQUIRE(slot < ARRAY_COUNT);
    return &fuzzed_arrays[slot];
}

static inline gpuq_status fuzzed_add_size(void *context, uint64_t size, uint32_t *parameter,
                                          gpuq_error *err)
{
    struct formula *formula = ((struct formula_data *)context)->formula;
    for (*parameter = FIXTURE_PARAMETERS; *parameter < formula->parameter_count; ++*parameter)
        if (formula->parameters[*parameter] == (double)size)
            return GPUQ_OK;
    return formula_add_parameter(formula, (double)size, parameter, err);
}

static inline gpuq_status fuzzed_find_table(void *context, const struct table_recipe *recipe,
                                            uint32_t *slot, gpuq_error *err)
{
    struct formula_data *data = context;
    struct formula *formula = data->formula;
    unsigned axes = recipe->kind->axes;
    TRY(table_check_shapes(recipe, err));
    if (data->slot_count + axes > FRAME_MAX_TABLES ||
        expr_cost(&formula->graph, recipe->columns, axes + 1) > 1e4)
        return error_set(err, GPUQ_ERR_LIMIT, "the table would slow the fuzzer down");
    *slot = data->slot_count;
    data->slot_count += axes;
    data->recipes[*slot] = *recipe;
    data->memory[*slot] = malloc(table_block_bytes(recipe));
    REQUIRE(data->memory[*slot]);

    struct table_block block = {0};
    double *columns[MAX_TABLE_AXES + 1];
    table_lay_out(recipe, data->memory[*slot], columns, &block);
    for (unsigned k = 0; k <= axes; k++)
        TRY(array_evaluate(&formula->evaluator, recipe->columns[k], recipe->forms[k].count,
                           columns[k], &(bool){false}, err));
    TRY(table_complete(recipe, columns, &formula->graph.pacer, &block, err));
    memcpy(&data->tables[*slot], block.tables, axes * sizeof *block.tables);
    data->tables[*slot].formulas = data->recipes[*slot].columns;
    return GPUQ_OK;
}

static inline struct data_scope formula_data_scope(struct formula_data *data)
{
    return (struct data_scope){data,
                               fuzzed_find_array,
                               fuzzed_array,
                               fixture_load,
                               fixture_read_element,
                               fuzzed_add_size,
                               fuzzed_find_table,
                               fixture_defer_check};
}

#endif
