/* The code of inner integrals: see quadrature/inner.cuh.
 *
 * Each lane lN has an integral of its own, and they take turns. For its turn, the values that the
 * body *captures* from outside are declared again, with that lane's in all lanes. A lane that
 * captures the same as the last takes over its result. missedN is 1 where the tolerance is not met
 * although no captured value is NaN. */
#include "daemon/formula/emit/emitter.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/quadrature/inner_task.cuh"

#include <stdlib.h>

struct emitted_integral {
    struct emitter *emitter;
    const struct expr_node *steps;
    expr_id opening, closing;
    bool is_outermost;
    bool *is_captured; /* by step, before the opening */
};

static void for_captured(const struct emitted_integral *integral, bool only_by_lane,
                         void (*write)(const struct emitted_integral *, expr_id))
{
    for (expr_id at = 0; at < integral->opening; at++) {
        const struct expr_node *step = &integral->steps[at];
        graph_pace(integral->emitter->graph, 1);
        if (integral->is_captured[at] && (step_differs_by_lane(step) || !only_by_lane))
            write(integral, at);
    }
}

static void write_repeats(const struct emitted_integral *integral, expr_id at)
{
    emit_text(integral->emitter, " && repeats_last_lane(v%d, l%d)", at, integral->opening);
}

static void write_own_lane(const struct emitted_integral *integral, expr_id at)
{
    emit_text(integral->emitter, "    const double c%d = LANE(v%d, l%d);\n", at, at,
              integral->opening);
}

static void write_in_all_lanes(const struct emitted_integral *integral, expr_id at)
{
    emit_text(integral->emitter, "    const real v%d = splat(c%d);\n", at, at);
    if (integral->steps[at].type == TYPE_BOOL)
        emit_text(integral->emitter, "    const mask m%d = v%d != 0.0;\n", at, at);
}

static void write_is_number(const struct emitted_integral *integral, expr_id at)
{
    emit_text(integral->emitter, " && !any_lane(is_nan(v%d))", at);
}

static void write_overflow(const struct emitted_integral *integral, expr_id at)
{
    emit_text(integral->emitter, " | o%d", at);
}

static void write_shortcut(const struct emitted_integral *integral)
{
    const struct emitter *emitter = integral->emitter;
    const expr_id lane = integral->opening, total = integral->closing;
    emit_text(emitter, "    if (l%d > 0", lane);
    for_captured(integral, true, write_repeats);
    if (integral->is_outermost)
        emit_text(emitter,
                  " && repeats_last_lane(work_before%d, l%d)) {\n"
                  "        LANE(work_left, l%d) = LANE(work_left, l%d - 1);\n",
                  lane, lane, lane, lane);
    else
        emit_text(emitter, ") {\n");
    emit_text(emitter,
              "        LANE(v%d, l%d) = LANE(v%d, l%d - 1);\n"
              "        LANE(missed%d, l%d) = LANE(missed%d, l%d - 1);\n"
              "        continue;\n    }\n",
              total, lane, total, lane, total, lane, total, lane);
}

static void write_sample(const struct emitted_integral *integral, int watched)
{
    const struct emitter *emitter = integral->emitter;
    const struct expr_node *steps = integral->steps, *closing = &steps[integral->closing];
    const expr_id own = integral->opening;
    emit_text(emitter,
              "    real *sample%d = samples%d + block%d * INNER_SAMPLE_SIZE(%d);\n"
              "    sample%d[0] = v%d;\n",
              own, own, own, watched, own, closing->b);
    for (expr_id at = closing->watched; at != EXPR_NONE; at = steps[at].b) {
        emit_text(emitter, "    sample%d[%d] = ", own, 1 + (int)steps[at].number);
        if (steps[at].degree == FEATURE_AT_KNOTS)
            emit_text(emitter, "real_knot_position(env.tables[%d], v%d);\n", (int)steps[at].slot,
                      steps[at].a);
        else
            emit_text(emitter, "v%d;\n", steps[at].a);
    }
    emit_text(emitter,
              closing->c == EXPR_NONE ? "    sample%d[%d] = splat(0);\n"
                                      : "    sample%d[%d] = v%d;\n",
              own, 1 + watched, closing->c);
}

static void write_quadrature(const struct emitted_integral *integral)
{
    struct emitter *emitter = integral->emitter;
    const expr_id own = integral->opening;
    const struct expr_node *opening = &integral->steps[own];
    const struct schedule *schedule = &emitter->function->schedule;
    const struct watch_layout layout = schedule_watch_layout(schedule, own);
    emit_text(emitter,
              "    struct inner_quadrature q%d;\n"
              "    real samples%d[INNER_BLOCKS * INNER_SAMPLE_SIZE(%d)];\n"
              "    struct triple triples%d[%d + 1];\n"
              "    const struct inner_task task%d = {LANE(v%d, 0), LANE(v%d, 0), "
              "env.parameters[%d], %f, {%d, %d, %d, %d}, (u64)%f};\n",
              own, own, layout.count, own, layout.count, own, opening->b, opening->c,
              (int)emitter->graph->inner_rtol_slot, schedule_sample_cost(schedule, own),
              layout.first_stair, layout.first_gate, layout.first_wave, layout.count,
              (double)schedule_dampers(schedule, own));
    emit_text(emitter,
              "    inner_begin(&q%d, task%d);\n"
              "    while (inner_wants(&q%d, samples%d, triples%d, &own_work_left))\n"
              "    NO_UNROLL\n"
              "    for (int block%d = 0; block%d < q%d.blocks; block%d++) {\n"
              "    const real v%d = q%d.points[block%d];\n",
              own, own, own, own, own, own, own, own, own, own, own, own);
    emit_steps(emitter, own + 1, integral->closing);
    write_sample(integral, layout.count);
    emit_text(emitter, "    }\n");
}

static void write_lanes(const struct emitted_integral *integral)
{
    struct emitter *emitter = integral->emitter;
    const expr_id lane = integral->opening, total = integral->closing;
    emit_text(emitter, "    real v%d = splat(0), missed%d = splat(0);\n", total, total);
    if (integral->is_outermost)
        emit_text(emitter, "    const real work_before%d = work_left;\n", lane);
    emit_text(emitter, "    NO_UNROLL\n    FOR_LANES (l%d) {\n", lane);
    if (!plan_picks_variables(&emitter->function->schedule, lane))
        write_shortcut(integral);
    if (integral->is_outermost)
        emit_text(emitter, "    double own_work_left = LANE(work_left, l%d);\n", lane);
    for_captured(integral, true, write_own_lane);
    emit_text(emitter, "    {\n");
    for_captured(integral, true, write_in_all_lanes);
    write_quadrature(integral);
    emit_text(emitter,
              "    LANE(v%d, l%d) = q%d.result.%s;\n"
              "    LANE(missed%d, l%d) = q%d.result.verdict != INNER_MET",
              total, lane, lane, integral->steps[total].gives_error ? "error" : "value", total,
              lane, lane);
    for_captured(integral, false, write_is_number);
    emit_text(emitter, ";\n    }\n");
    if (integral->is_outermost)
        emit_text(emitter, "    LANE(work_left, l%d) = own_work_left;\n", lane);
    emit_text(emitter, "    }\n");
}

void emit_integral(struct emitter *emitter, expr_id opening)
{
    const struct schedule *schedule = &emitter->function->schedule;
    const struct expr_node *steps = schedule->steps;
    struct emitted_integral integral = {emitter,
                                        steps,
                                        opening,
                                        steps[opening].d,
                                        emitter->outermost_integral == EXPR_NONE,
                                        plan_captured_steps(emitter->graph, schedule, opening)};
    if (!integral.is_captured) {
        emitter->out->failed = true;
        return;
    }

    /* A body is over the reals, and the threads of a team do not go through it together. */
    const bool is_exact = emitter->is_exact, is_of_team = emitter->is_of_team;
    emitter->is_exact = emitter->is_of_team = false;
    if (integral.is_outermost)
        emitter->outermost_integral = opening;
    write_lanes(&integral);
    if (integral.is_outermost)
        emitter->outermost_integral = EXPR_NONE;
    emitter->is_exact = is_exact;
    emitter->is_of_team = is_of_team;

    if (is_exact) {
        emit_text(emitter, "    mask o%d = no_lanes()", integral.closing);
        for_captured(&integral, false, write_overflow);
        emit_text(emitter, ";\n");
    }
    free(integral.is_captured);
}
