/* The whole of "generated.h": what it includes, and its settings, lists and functions. */
#include "daemon/formula/emit/emitter.h"

#include "daemon/formula/functions/functions.h"

enum {
    COSTLY_CALL = 20,
    MOST_INLINED_CALLS = 24, /* beyond which none is, to bound compile time */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the names */
#define FOR_FUNCTIONS(code, item, function)                                                        \
    for (const struct code_item *item = (code)->items; item; (item) = (item)->next)                \
        for (const struct planned_function *function = (item)->functions;                          \
             (function) && (function) < (item)->functions + (item)->count; (function)++)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_costly_call(const struct expr_node *step)
{
    return step->op == EXPR_MODULO || step->op == EXPR_INTERP ||
           (step->op == EXPR_POWER && step->b != EXPR_NONE) ||
           (step->op == EXPR_CALL && step->function->cost >= COSTLY_CALL);
}

/* What several functions share counts once. */
static bool has_many_calls(const struct kernel_code *code)
{
    expr_id seen[MOST_INLINED_CALLS + 1];
    size_t count = 0;
    FOR_FUNCTIONS (code, item, function) {
        graph_pace(code->graph, (size_t)function->schedule.count);
        for (expr_id at = 0; at < function->schedule.count; at++) {
            const struct expr_node *step = &function->schedule.steps[at];
            if (!is_costly_call(step))
                continue;
            size_t found = 0;
            for (seen[count] = step->origin; seen[found] != step->origin;)
                found++;
            count += found == count;
            if (count > MOST_INLINED_CALLS)
                return true;
        }
    }
    return false;
}

/* The JIT drops repeats. */
static void emit_includes(const struct emitter *emitter, const struct planned_function *function)
{
    if (function->given.kind == CODE_EXACT)
        emit_text(emitter, "#include \"daemon/device/whole.cuh\"\n");
    const struct function *last = NULL;
    for (expr_id at = 0; at < function->schedule.count; at++) {
        const struct expr_node *step = &function->schedule.steps[at];
        graph_pace(emitter->graph, 1);
        if (expr_reads_table(step) || (at == 0 && function->given.knot_tables))
            emit_text(emitter, "#include \"daemon/formula/tables/tables.cuh\"\n");
        if (step->op == EXPR_INDEX && step->binds == BINDS_DATA)
            emit_text(emitter, "#include \"daemon/formula/emit/data_loop.cuh\"\n");
        if (step_opens_integral(step))
            emit_text(emitter, "#include \"daemon/formula/functions/exponential.cuh\"\n"
                               "#include \"daemon/quadrature/inner.cuh\"\n");
        if (step->op == EXPR_CALL && step->function != last) {
            last = step->function;
            emit_text(emitter, "#include \"%s\"\n", function_family_of(last)->kernel_file);
        }
    }
}

static void emit_list(const struct emitter *emitter, const struct code_item *item)
{
    emit_text(emitter, "DEVICE int %s(int i)\n{\n    switch (i) {\n", item->name);
    for (size_t i = 0; i < item->count; i++)
        emit_text(emitter, "    case %d: return %d;\n", (int)i, item->list[i]);
    emit_text(emitter, "    }\n    return 0;\n}\n");
}

static void emit_cases(struct emitter *emitter, const struct code_item *item)
{
    const int count = (int)item->count;
    for (int i = 0; i < count; i++)
        emit_function(emitter, item->name, i, &item->functions[i]);
    emit_text(emitter,
              "DEVICE void %s(int which, const real *x, struct env env, real *out)\n{\n"
              "    switch (which) {\n",
              item->name);
    for (int i = 0; i < count; i++) {
        emit_text(emitter, i + 1 < count ? "    case %d:" : "    default:", i);
        emit_text(emitter, " %s_%d(x, env, out); break;\n", item->name, i);
    }
    emit_text(emitter, "    }\n}\n");
}

void emit_code(const struct kernel_code *code, struct text *out)
{
    struct emitter emitter = {.code = code, .graph = code->graph, .out = out};
    emit_text(&emitter,
              "#undef FORMULA_PARAMETERS\n#define FORMULA_PARAMETERS %d\n%s"
              "#include \"daemon/formula/functions/maths.cuh\"\n",
              (int)(code->parameter_count + code->literal_count),
              has_many_calls(code) ? "#define FORMULA_HAS_MANY_CALLS\n" : "");
    FOR_FUNCTIONS (code, item, function)
        emit_includes(&emitter, function);
    if (code->definitions.size)
        text_append(out, code->definitions.data, code->definitions.size);
    for (const struct code_item *item = code->items; item; item = item->next) {
        if (item->kind == ITEM_SETTING)
            emit_text(&emitter, "#define %s %d\n", item->name, item->value);
        else if (item->kind == ITEM_LIST)
            emit_list(&emitter, item);
        else if (item->kind == ITEM_FUNCTION)
            emit_function(&emitter, item->name, -1, item->functions);
        else
            emit_cases(&emitter, item);
    }
}
