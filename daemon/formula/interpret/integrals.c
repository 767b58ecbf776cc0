/* The instructions of inner integrals, whose lanes take turns as in emit/integrals.c. */
#include "daemon/formula/interpret/writer.h"

#include "daemon/formula/functions/functions.h"

#include <stdlib.h>
#include <sys/param.h>

struct captured_step {
    expr_id at;
    operand outside;
};

struct assembled_integral {
    struct routine_writer *writer;
    expr_id opening, closing;
    struct captured_step *captured;
    size_t captured_count;
    operand lane, total, missed;
    operand work_before; /* of the outermost alone */
};

static bool list_captured(struct assembled_integral *integral)
{
    const struct routine_writer *writer = integral->writer;
    bool *is_captured =
        plan_captured_steps(writer->code->graph, &writer->function->schedule, integral->opening);
    integral->captured =
        is_captured ? malloc(((size_t)integral->opening + 1) * sizeof *integral->captured) : NULL;
    graph_pace(writer->code->graph, (size_t)integral->opening);
    for (expr_id at = 0; integral->captured && at < integral->opening; at++)
        if (is_captured[at])
            integral->captured[integral->captured_count++] =
                (struct captured_step){at, writer->of[at].value};
    free(is_captured);
    return integral->captured;
}

/* Returns the jump that a lane takes once it has taken over the result of the last. */
static u32 write_shortcut(const struct assembled_integral *integral)
{
    struct routine_writer *writer = integral->writer;
    struct assembler *assembler = &writer->assembler;
    const operand lane = integral->lane;
    /* A lane's number is the same in all lanes, so this one jumps for the first alone. */
    const u32 first = assemble(assembler, DO_JUMP_IF_NEW, 0, lane, lane, 0);
    for (size_t i = 0; i < integral->captured_count; i++)
        if (step_differs_by_lane(&writer->steps[integral->captured[i].at]))
            assemble(assembler, DO_JUMP_IF_NEW, 0, integral->captured[i].outside, lane, 0);
    if (integral->work_before)
        assemble(assembler, DO_JUMP_IF_NEW, 0, integral->work_before, lane, 0);
    const u32 end = assemble(assembler, DO_REPEAT_LANE, integral->total, 0, lane, 0);
    assemble(assembler, DO_REPEAT_LANE, integral->missed, 0, lane, 0);
    if (integral->work_before)
        assemble(assembler, DO_REPEAT_LANE, writer->work_left, 0, lane, 0);
    const u32 skip = assemble(assembler, DO_JUMP, 0, 0, 0, 0);
    for (u32 jump = first; jump < end; jump++)
        assembler_land(assembler, jump);
    return skip;
}

static void write_sample(const struct assembled_integral *integral, const struct inner_order *order)
{
    struct routine_writer *writer = integral->writer;
    struct assembler *assembler = &writer->assembler;
    const struct expr_node *steps = writer->steps, *closing = &steps[integral->closing];
    assemble(assembler, DO_INNER_SAMPLE, 0, order->state, writer->of[closing->b].value, 0);
    for (expr_id at = closing->watched; at != EXPR_NONE; at = steps[at].b) {
        operand watched = writer->of[steps[at].a].value;
        if (steps[at].degree == FEATURE_AT_KNOTS)
            watched = write_real(writer, DO_KNOT_POSITION, watched, steps[at].slot, 0);
        assemble(assembler, DO_INNER_SAMPLE, 0, order->state, watched, 1 + (u32)steps[at].number);
    }
    assemble(assembler, DO_INNER_SAMPLE, 0, order->state,
             closing->c == EXPR_NONE ? write_number(writer, 0) : writer->of[closing->c].value,
             1 + (u32)order->layout.count);
}

/* Returns the place of its state. */
static u32 write_quadrature(const struct assembled_integral *integral)
{
    struct routine_writer *writer = integral->writer;
    struct assembler *assembler = &writer->assembler;
    const struct schedule *schedule = &writer->function->schedule;
    const expr_id own = integral->opening;
    const struct inner_order order = {schedule_sample_cost(schedule, own),
                                      schedule_dampers(schedule, own),
                                      schedule_watch_layout(schedule, own),
                                      writer->code->graph->inner_rtol_slot, writer->state_reals};
    writer->state_reals += inner_state_reals((u32)order.layout.count);
    writer->most_state_reals = MAX(writer->most_state_reals, writer->state_reals);
    assemble(assembler, DO_INNER_BEGIN, 0, writer->of[writer->steps[own].b].value,
             writer->of[writer->steps[own].c].value,
             program_add(writer->program, &order, sizeof order, sizeof(double)));

    assembler_open_loop(assembler);
    const u32 wants = assemble(assembler, DO_INNER_WANTS, writer->work_left, order.state, 0, 0);
    writer->of[own].value = write_real(writer, DO_INNER_POINT, order.state, 0, 0);
    write_steps(writer, own + 1, integral->closing);
    write_sample(integral, &order);
    assemble(assembler, DO_INNER_NEXT, 0, order.state, 0, wants + 1);
    assemble(assembler, DO_JUMP, 0, 0, 0, wants);
    assembler_close_loop(assembler);
    assembler_land(assembler, wants);
    return writer->state_reals = order.state;
}

static void write_own_lane(const struct assembled_integral *integral)
{
    struct routine_writer *writer = integral->writer;
    const struct captured_step *const end = integral->captured + integral->captured_count;
    for (const struct captured_step *step = integral->captured; step < end; step++)
        if (step_differs_by_lane(&writer->steps[step->at]))
            writer->of[step->at].value =
                write_real(writer, DO_TAKE_LANE, step->outside, integral->lane, 0);
    const u32 state = write_quadrature(integral);
    const operand result = write_real(
        writer, writer->steps[integral->closing].gives_error ? DO_INNER_ERROR : DO_INNER_VALUE,
        state, 0, 0);
    operand missed = write_real(writer, DO_INNER_MISSED, state, 0, 0);
    for (const struct captured_step *step = integral->captured; step < end; step++) {
        const operand inside = writer->of[step->at].value;
        missed =
            write_real(writer, DO_AND, missed, write_real(writer, DO_EQUAL, inside, inside, 0), 0);
        writer->of[step->at].value = step->outside;
    }
    assemble(&writer->assembler, DO_PUT_LANE, integral->total, result, integral->lane, 0);
    assemble(&writer->assembler, DO_PUT_LANE, integral->missed, missed, integral->lane, 0);
}

static void write_lanes(struct assembled_integral *integral)
{
    struct routine_writer *writer = integral->writer;
    struct assembler *assembler = &writer->assembler;
    const operand work_of_lanes = writer->work_left;
    const bool is_outermost = !writer->lane;
    integral->total = write_number(writer, 0);
    integral->missed = write_number(writer, 0);
    integral->lane = write_number(writer, 0);
    integral->work_before = is_outermost ? write_real(writer, DO_COPY, work_of_lanes, 0, 0) : 0;
    const operand one = write_number(writer, 1), last = write_real(writer, DO_LAST_LANE, 0, 0, 0);

    const u32 first = assembler_open_loop(assembler);
    const bool has_shortcut = !plan_picks_variables(&writer->function->schedule, integral->opening);
    const u32 skip = has_shortcut ? write_shortcut(integral) : 0;
    if (is_outermost) {
        writer->lane = integral->lane;
        writer->work_left = write_real(writer, DO_TAKE_LANE, work_of_lanes, integral->lane, 0);
    }
    write_own_lane(integral);
    if (is_outermost) {
        assemble(assembler, DO_PUT_LANE, work_of_lanes, writer->work_left, integral->lane, 0);
        writer->lane = 0;
        writer->work_left = work_of_lanes;
    }
    if (has_shortcut)
        assembler_land(assembler, skip);
    assemble(assembler, DO_NEXT_TURN, integral->lane, one, last, first);
    assembler_close_loop(assembler);
}

void write_integral(struct routine_writer *writer, expr_id opening)
{
    struct assembled_integral integral = {writer, opening, .closing = writer->steps[opening].d};
    if (!list_captured(&integral)) {
        writer->program->failed = true;
        return;
    }
    const bool is_exact = writer->is_exact, shares_loops = writer->shares_loops;
    writer->is_exact = writer->shares_loops = false;
    write_lanes(&integral);
    writer->is_exact = is_exact;
    writer->shares_loops = shares_loops;

    struct step_values *of = &writer->of[integral.closing];
    *of = (struct step_values){integral.total, .missed = integral.missed};
    for (size_t i = 0; is_exact && i < integral.captured_count; i++)
        of->overflow = write_either_overflow(writer, of->overflow,
                                             writer->of[integral.captured[i].at].overflow);
    free(integral.captured);
}
