/* The instructions of exact code whose integers a double cannot hold. */
#include "daemon/formula/interpret/writer.h"

operand write_either_overflow(struct routine_writer *writer, operand one, operand other)
{
    return one && other ? write_real(writer, DO_OR, one, other, 0) : one | other;
}

static operand whole_at(struct routine_writer *writer, expr_id at)
{
    if (at == EXPR_NONE)
        return 0;
    if (writer->of[at].whole && expr_needs_int128(&writer->steps[at]))
        return writer->of[at].whole;
    const operand whole = assembler_value(&writer->assembler, VALUE_WHOLE);
    assemble(&writer->assembler, DO_WHOLE_FROM_REAL, whole, writer->of[at].value, 0, 0);
    return whole;
}

void write_whole_total(struct routine_writer *writer, expr_id closing)
{
    if (expr_needs_int128(&writer->steps[closing]))
        writer->of[closing].whole = whole_at(writer, closing);
    if (writer->may_overflow)
        writer->of[closing].overflow = write_number(writer, 0);
}

/* That of a step which counts only where the condition has this truth. */
static operand overflow_where(struct routine_writer *writer, expr_id at, expr_id condition,
                              bool truth)
{
    const operand overflow = writer->of[at].overflow, value = writer->of[condition].value;
    if (!overflow)
        return 0;
    return write_real(writer, DO_AND, truth ? value : write_real(writer, DO_NOT, value, 0, 0),
                      overflow, 0);
}

static operand inherited_overflow(struct routine_writer *writer, const struct expr_node *step)
{
    const bool is_conditional =
        step->op == EXPR_WHERE || step->op == EXPR_AND || step->op == EXPR_OR;
    operand overflow = 0;
    for (int i = 0; i < MAX_OPERANDS && step->operands[i] != EXPR_NONE; i++) {
        const operand own =
            is_conditional && i > 0
                ? overflow_where(writer, step->operands[i], step->a, i == 1 && step->op != EXPR_OR)
                : writer->of[step->operands[i]].overflow;
        overflow = write_either_overflow(writer, overflow, own);
    }
    return overflow;
}

/* Returns the step's own overflow. */
static operand write_whole_value(struct routine_writer *writer, const struct expr_node *step,
                                 operand to)
{
    static const enum opcode opcodes[EXPR_MAX + 1] = {
        [EXPR_NEGATE] = DO_WHOLE_NEGATE,     [EXPR_ABS] = DO_WHOLE_ABS,
        [EXPR_ADD] = DO_WHOLE_ADD,           [EXPR_SUBTRACT] = DO_WHOLE_SUBTRACT,
        [EXPR_MULTIPLY] = DO_WHOLE_MULTIPLY, [EXPR_MODULO] = DO_WHOLE_MODULO,
        [EXPR_MIN] = DO_WHOLE_MIN,           [EXPR_MAX] = DO_WHOLE_MAX,
    };
    struct assembler *assembler = &writer->assembler;
    if (step->op == EXPR_NUMBER) {
        const u64 halves[] = {(u64)step->exact.high, step->exact.low};
        assemble(assembler, DO_WHOLE_NUMBER, to,
                 program_add(writer->program, halves, sizeof halves, sizeof *halves), 0, 0);
    } else if (step->op == EXPR_VARIABLE) {
        assemble(assembler, DO_WHOLE_VARIABLE, to, step->slot, 0, 0);
    } else if (step->op == EXPR_WHERE) {
        const operand if_set = whole_at(writer, step->b), if_clear = whole_at(writer, step->c);
        assemble(assembler, DO_WHOLE_WHERE, to, writer->of[step->a].value, if_set, if_clear);
    } else {
        const operand a = whole_at(writer, step->a), b = whole_at(writer, step->b);
        const operand failed = assembler_value(assembler, VALUE_REAL);
        assemble(assembler, opcodes[step->op], to, a, b, failed);
        return whole_step_may_fail(step) ? failed : 0;
    }
    return 0;
}

/* The doubles decide unless they are equal. */
static void write_whole_comparison(struct routine_writer *writer, const struct expr_node *step,
                                   operand to)
{
    const operand a = writer->of[step->a].value, b = writer->of[step->b].value;
    const operand whole_a = whole_at(writer, step->a), whole_b = whole_at(writer, step->b);
    operand exact = step->op == EXPR_LESS ? write_real(writer, DO_WHOLE_LESS, whole_a, whole_b, 0)
                    : step->op == EXPR_LESS_EQUAL
                        ? write_real(writer, DO_WHOLE_LESS, whole_b, whole_a, 0)
                        : write_real(writer, DO_WHOLE_EQUAL, whole_a, whole_b, 0);
    if (step->op == EXPR_LESS_EQUAL || step->op == EXPR_NOT_EQUAL)
        exact = write_real(writer, DO_NOT, exact, 0, 0);
    const operand rounded = write_real(writer, opcode_of_operation(step->op), a, b, 0);
    assemble(&writer->assembler, DO_WHERE, to, write_real(writer, DO_EQUAL, a, b, 0), exact,
             rounded);
}

bool write_whole_step(struct routine_writer *writer, expr_id at)
{
    const struct expr_node *step = &writer->steps[at];
    struct step_values *of = &writer->of[at];
    const enum exact_way way = plan_exact_way(&writer->function->schedule, at);
    operand overflow = inherited_overflow(writer, step);
    if (way == EXACT_BY_COMPARING_WHOLES) {
        write_whole_comparison(writer, step, of->value);
    } else if (way == EXACT_BY_WHOLES) {
        if (!of->whole)
            of->whole = assembler_value(&writer->assembler, VALUE_WHOLE);
        overflow =
            write_either_overflow(writer, overflow, write_whole_value(writer, step, of->whole));
        assemble(&writer->assembler, DO_WHOLE_TO_REAL, of->value, of->whole, 0, 0);
    }
    if (!step_closes_binder(step))
        of->overflow = overflow;
    else if (of->overflow)
        assemble(&writer->assembler, DO_COPY, of->overflow, overflow, 0, 0);
    return way != EXACT_BY_REALS;
}
