/* The instructions of loops, which take their terms in the order of emit/loops.c. */
#include "daemon/formula/interpret/writer.h"

struct assembled_loop {
    operand index, last, stride;
    u32 skip, first;
};

static struct assembled_loop open_loop(struct routine_writer *writer, operand index, operand last,
                                       operand stride)
{
    const u32 skip = assemble(&writer->assembler, DO_JUMP_IF_PAST, 0, index, last, 0);
    return (struct assembled_loop){index, last, stride, skip,
                                   assembler_open_loop(&writer->assembler)};
}

static void close_loop(struct routine_writer *writer, const struct assembled_loop *loop)
{
    assemble(&writer->assembler, DO_NEXT_TURN, loop->index, loop->stride, loop->last, loop->first);
    assembler_close_loop(&writer->assembler);
    assembler_land(&writer->assembler, loop->skip);
}

static operand write_bound(struct routine_writer *writer, expr_id at)
{
    return write_real(writer, DO_BOUND, writer->of[at].value, 0, 0);
}

static void start_total_and_index(struct routine_writer *writer, expr_id opening)
{
    const struct expr_node *step = &writer->steps[opening];
    writer->of[step->d].value = write_number(writer, expr_identity_of(writer->steps[step->d].op));
    if (writer->is_exact)
        write_whole_total(writer, step->d);
    writer->of[opening].value = write_bound(writer, step->b);
}

/* The terms of one block, from `first` on. */
static void write_block(struct routine_writer *writer, expr_id opening, operand first, operand last,
                        operand stride, bool is_shared)
{
    const expr_id closing = writer->steps[opening].d;
    const operand total = writer->of[closing].value;
    const operand span = write_real(writer, DO_PRODUCT_MINUS, write_number(writer, DATA_BLOCK),
                                    stride, write_number(writer, 1));
    const operand end =
        write_real(writer, DO_MIN, write_real(writer, DO_ADD, first, span, 0), last, 0);
    const operand lanes = is_shared ? write_real(writer, DO_LANE_NUMBERS, 0, 0, 0) : 0;
    const struct assembled_loop terms =
        open_loop(writer, write_real(writer, DO_COPY, first, 0, 0), end, stride);
    const operand index =
        is_shared ? write_real(writer, DO_ADD, terms.index, lanes, 0) : terms.index;
    writer->of[opening] = (struct step_values){index, .last = is_shared ? last : 0};
    write_steps(writer, opening + 1, closing);
    const operand next = is_shared ? assembler_value(&writer->assembler, VALUE_REAL) : total;
    write_value(writer, closing, next);
    if (is_shared)
        assemble(&writer->assembler, DO_WHERE, total,
                 write_real(writer, DO_LESS_EQUAL, index, last, 0), next, total);
    close_loop(writer, &terms);
}

static void write_data_loop(struct routine_writer *writer, expr_id opening)
{
    struct assembler *assembler = &writer->assembler;
    const struct expr_node *step = &writer->steps[opening];
    const enum expr_op combine = writer->steps[step->d].op;
    const bool is_shared = writer->shares_loops;
    const operand total = writer->of[step->d].value, first = writer->of[opening].value;
    const operand last = write_bound(writer, step->c), zero = write_number(writer, 0);
    const operand stride =
        is_shared ? write_real(writer, DO_TEAM_LANES, 0, 0, 0) : write_number(writer, 1);
    if (is_shared)
        assemble(assembler, DO_ADD, first, first, write_real(writer, DO_TEAM_FIRST_LANE, 0, 0, 0),
                 0);
    const operand sum = write_number(writer, 0), lost = write_number(writer, 0);

    const struct assembled_loop blocks =
        open_loop(writer, first, last,
                  write_real(writer, DO_MULTIPLY, write_number(writer, DATA_BLOCK), stride, 0));
    writer->shares_loops = false;
    write_block(writer, opening, first, last, stride, is_shared);
    writer->shares_loops = is_shared;
    if (combine == EXPR_ADD) {
        assemble(assembler, DO_ADD_BLOCK, sum, lost, total, 0);
        assemble(assembler, DO_COPY, total, zero, 0, 0);
    }
    close_loop(writer, &blocks);

    if (combine == EXPR_ADD)
        assemble(assembler, DO_ADD, total, sum, lost, 0);
    if (is_shared)
        assemble(assembler, DO_TEAM_FOLD, total, total, opcode_of_operation(combine), 0);
}

void write_loop(struct routine_writer *writer, expr_id opening)
{
    const struct expr_node *step = &writer->steps[opening];
    for (expr_id at = opening + 1; at < step->d; at++) {
        graph_pace(writer->code->graph, 1);
        if (writer->steps[at].op == EXPR_INDEX && writer->steps[at].a == opening)
            start_total_and_index(writer, at); /* a running loop */
    }
    if (step->a == EXPR_NONE)
        start_total_and_index(writer, opening);
    if (step->binds == BINDS_DATA) {
        write_data_loop(writer, opening);
        return;
    }
    const operand last = write_bound(writer, step->c);
    const struct assembled_loop turns =
        open_loop(writer, writer->of[opening].value, last, write_number(writer, 1));
    write_steps(writer, opening + 1, step->d);
    write_step(writer, step->d);
    close_loop(writer, &turns);
}
