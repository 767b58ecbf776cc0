/* The instructions of plain steps. */
#include "daemon/formula/interpret/writer.h"

#include "daemon/formula/functions/functions.h"

#include <assert.h>
#include <string.h>

enum opcode program_opcode_of(const struct function *function)
{
#define NAMED_CALL(name) {#name, DO_CALL_##name},
    static const struct {
        const char *name;
        enum opcode opcode;
    } calls[] = {UNARY_CALLS(NAMED_CALL) BINARY_CALLS(NAMED_CALL) TERNARY_CALLS(NAMED_CALL)};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (*calls[i].name == *function->name && strcmp(calls[i].name, function->name) == 0)
            return calls[i].opcode;
    return DO_RETURN;
}

operand write_real(struct routine_writer *writer, enum opcode opcode, operand a, operand b,
                   operand c)
{
    const operand to = assembler_value(&writer->assembler, VALUE_REAL);
    assemble(&writer->assembler, opcode, to, a, b, c);
    return to;
}

static void set_number(struct routine_writer *writer, operand to, double number)
{
    u64 bits;
    memcpy(&bits, &number, sizeof bits);
    assemble(&writer->assembler, DO_NUMBER, to, (u32)bits, bits >> 32, 0);
}

operand write_number(struct routine_writer *writer, double number)
{
    const operand to = assembler_value(&writer->assembler, VALUE_REAL);
    set_number(writer, to, number);
    return to;
}

static operand value_at(const struct routine_writer *writer, expr_id at)
{
    return at == EXPR_NONE ? 0 : writer->of[at].value;
}

static void write_pick(struct routine_writer *writer, const struct expr_node *step, operand to)
{
    const struct pick *pick = &writer->code->graph->picks[step->slot];
    const operand position = write_real(writer, DO_SUBTRACT, value_at(writer, step->a),
                                        write_number(writer, (double)pick->first), 0);
    const u32 swept_count = writer->code->swept_count;
    const u32 place = program_add(writer->program, &swept_count, sizeof swept_count, sizeof(u32));
    program_add(writer->program, pick->slots, pick->count * sizeof(u32), sizeof(u32));
    if (pick->kind != EXPR_VARIABLE) {
        assemble(&writer->assembler, DO_PICK_PARAMETER, to, position, place, pick->count);
        return;
    }
    assemble(&writer->assembler, DO_PICK_VARIABLE, to, position, place + 1, pick->count);
    if (writer->lane)
        assemble(&writer->assembler, DO_TAKE_LANE, to, to, writer->lane, 0);
}

/* A team's last lanes may lie past the end. They read the last element, as in array_elements. */
static operand position_of(struct routine_writer *writer, expr_id at)
{
    const struct step_values *of = &writer->of[at];
    return of->last ? write_real(writer, DO_MIN, of->value, of->last, 0) : of->value;
}

static void write_fused_sum(struct routine_writer *writer, expr_id at, operand to)
{
    const struct fused_sum sum = plan_fused_sum(writer->function, at);
    assemble(&writer->assembler,
             sum.negates_a   ? DO_MINUS_PRODUCT
             : sum.negates_c ? DO_PRODUCT_MINUS
                             : DO_PRODUCT_PLUS,
             to, value_at(writer, sum.a), value_at(writer, sum.b), value_at(writer, sum.c));
}

static const enum opcode opcodes[EXPR_WHERE + 1] = {
    [EXPR_NEGATE] = DO_NEGATE,
    [EXPR_ABS] = DO_ABS,
    [EXPR_FLOAT] = DO_COPY,
    [EXPR_NOT] = DO_NOT,
    [EXPR_IS_NAN] = DO_IS_NAN,
    [EXPR_LESS] = DO_LESS,
    [EXPR_LESS_EQUAL] = DO_LESS_EQUAL,
    [EXPR_EQUAL] = DO_EQUAL,
    [EXPR_NOT_EQUAL] = DO_NOT_EQUAL,
    [EXPR_AND] = DO_AND,
    [EXPR_OR] = DO_OR,
    [EXPR_ADD] = DO_ADD,
    [EXPR_SUBTRACT] = DO_SUBTRACT,
    [EXPR_MULTIPLY] = DO_MULTIPLY,
    [EXPR_DIVIDE] = DO_DIVIDE,
    [EXPR_MODULO] = DO_MODULO,
    [EXPR_POWER] = DO_POWER,
    [EXPR_MIN] = DO_MIN,
    [EXPR_MAX] = DO_MAX,
    [EXPR_WHERE] = DO_WHERE,
};

enum opcode opcode_of_operation(enum expr_op op)
{
    assert(op <= EXPR_WHERE && opcodes[op] != DO_RETURN);
    return opcodes[op];
}

void write_value(struct routine_writer *writer, expr_id at, operand to)
{
    struct assembler *assembler = &writer->assembler;
    const struct expr_node *step = &writer->steps[at];
    const operand a = value_at(writer, step->a), b = value_at(writer, step->b),
                  c = value_at(writer, step->c);
    if (writer->function->plans[at].product != EXPR_NONE)
        write_fused_sum(writer, at, to);
    else if (step->op == EXPR_NUMBER || step->op == EXPR_REDUCE)
        set_number(writer, to, step->op == EXPR_NUMBER ? step->number : NAN);
    else if (step->op == EXPR_VARIABLE)
        assemble(assembler, DO_VARIABLE, to, step->slot, 0, 0);
    else if (step->op == EXPR_PARAMETER)
        assemble(assembler, step->slot < writer->code->swept_count ? DO_SWEPT : DO_PARAMETER, to,
                 step->slot, 0, 0);
    else if (step->op == EXPR_CALL)
        assemble(assembler, program_opcode_of(step->function), to, a, b, c);
    else if (step->op == EXPR_INTERP)
        assemble(assembler, step->axes == 1 ? DO_LINE_TABLE : DO_GRID_TABLE, to, a, b,
                 step->slot | (u32)step->degree << 8 | (u32)step->slopes[0] << 16 |
                     (u32)step->slopes[1] << 24);
    else if (step->op == EXPR_ELEMENT)
        assemble(assembler, DO_ELEMENT, to, position_of(writer, step->a), step->slot, 0);
    else if (step->op == EXPR_PICK)
        write_pick(writer, step, to);
    else if (step->op == EXPR_IS_NAN && step->slot)
        assemble(assembler, DO_COPY, to, writer->of[step->a].missed, 0, 0);
    else if (step->op == EXPR_POWER && step->b == EXPR_NONE)
        assemble(assembler, DO_HALF_POWERS, to, a, (u32)(int)(2 * step->number), 0);
    else if (step->op == EXPR_DIVIDE && step->b == EXPR_NONE)
        assemble(assembler, DO_DIVIDE, to, a, write_number(writer, step->number), 0);
    else
        assemble(assembler, opcode_of_operation(step->op), to, a, b, c);
}

void write_step(struct routine_writer *writer, expr_id at)
{
    struct step_values *of = &writer->of[at];
    if (!of->value)
        of->value = assembler_value(&writer->assembler, VALUE_REAL);
    if (!writer->is_exact || !write_whole_step(writer, at))
        write_value(writer, at, of->value);
}

void write_steps(struct routine_writer *writer, expr_id first, expr_id end)
{
    for (expr_id at = first; at < end; at++) {
        const struct expr_node *step = &writer->steps[at];
        if (step->op == EXPR_INDEX) {
            (step_opens_integral(step) ? write_integral : write_loop)(writer, at);
            at = step->d;
        } else if (!writer->function->plans[at].is_dropped) {
            write_step(writer, at);
        }
    }
}

void write_outputs(struct routine_writer *writer)
{
    const struct code_roots *given = &writer->function->given;
    for (u32 root = 0; root < given->count; root++) {
        const expr_id at = plan_root_step(writer->function, root);
        const struct step_values *of = &writer->of[at];
        operand value = of->value;
        if (given->knot_tables && given->knot_tables[root] >= 0)
            value = write_real(writer, DO_KNOT_POSITION, value, (u32)given->knot_tables[root], 0);
        assemble(&writer->assembler, DO_OUTPUT, 0, value, root, 0);
        if (of->overflow)
            assemble(&writer->assembler, DO_OVERFLOW, 0, of->overflow, 0, 0);
        if (of->whole && expr_needs_int128(&writer->steps[at]))
            assemble(&writer->assembler, DO_WHOLE_OUTPUT, 0, of->whole, root, 0);
    }
}
