/* The code of binders. The opening step N declares the index iN and its last value nN, and the
 * closing step assigns to the total that the opening declared.
 *
 * A sum over data is taken in blocks of DATA_BLOCK terms, whose sums are added without loss. In a
 * team's function each lane of the team takes every so many of the elements. */
#include "daemon/formula/emit/emitter.h"

enum {
    CHEAP_TERM = 40 /* in additions; a loop over such terms is worth unrolling */
};

static bool is_over_data(const struct emitter *emitter, expr_id opening)
{
    return step_at(emitter, step_at(emitter, opening)->d)->binds == BINDS_DATA;
}

static const char *fold_name(enum expr_op combine)
{
    return combine == EXPR_ADD        ? "add"
           : combine == EXPR_MULTIPLY ? "multiply"
           : combine == EXPR_MIN      ? "min"
                                      : "max";
}

static void declare_total(const struct emitter *emitter, expr_id opening)
{
    const struct expr_node *step = step_at(emitter, opening), *total = step_at(emitter, step->d);
    emit_text(emitter, "    real v%d = splat(%f);\n", step->d, expr_identity_of(total->op));
    if (emitter->is_exact)
        emit_text(emitter, "    mask o%d = no_lanes(), o%d = no_lanes();\n", opening, step->d);
    if (emitter->is_exact && expr_needs_int128(total))
        emit_text(emitter, "    whole w%d = whole_from_real(v%d, &ignored);\n", step->d, step->d);
}

static void declare_running_loops(const struct emitter *emitter, expr_id outer)
{
    for (expr_id at = outer + 1; at < step_at(emitter, outer)->d; at++) {
        graph_pace(emitter->graph, 1);
        const struct expr_node *step = step_at(emitter, at);
        if (step->op != EXPR_INDEX || step->a != outer)
            continue;
        declare_total(emitter, at);
        emit_text(emitter, "    double i%d = loop_bound(v%d);\n", at, step->b);
    }
}

static bool has_cheap_terms(const struct emitter *emitter, expr_id opening)
{
    double cost = 0;
    for (expr_id at = opening + 1; at < step_at(emitter, opening)->d && cost <= CHEAP_TERM; at++) {
        const struct expr_node *step = step_at(emitter, at);
        cost += step->op == EXPR_INDEX || (step->uses & EXPR_USES_COSTLY) ? CHEAP_TERM + 1 : 1;
    }
    return cost <= CHEAP_TERM;
}

static void open_data_loop(struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    bool spreads = emitter->is_of_team && emitter->spread_loop == EXPR_NONE;
    const char *stride = spreads ? "TEAM * LANES" : "1";
    emit_text(emitter,
              "    real t%d = v%d, lost%d = splat(0);\n"
              "    const int n%d = (int)loop_bound(v%d);\n"
              "    NO_UNROLL\n"
              "    for (int b%d = (int)loop_bound(v%d) + %s; b%d <= n%d; b%d += %d * %s) {\n",
              at, step->d, at, at, step->c, at, step->b, spreads ? "team_rank() * LANES" : "0", at,
              at, at, DATA_BLOCK, stride);
    emit_text(emitter,
              "    const int e%d = n%d - b%d < %d * %s ? n%d : b%d + %d * %s - 1;\n"
              "    %s\n"
              "    for (int i%d = b%d; i%d <= e%d; i%d += %s) {\n"
              "    real v%d = splat((double)i%d)%s;\n",
              at, at, at, DATA_BLOCK, stride, at, at, DATA_BLOCK, stride,
              has_cheap_terms(emitter, at) ? "UNROLL_CHEAP_TERMS" : "NO_UNROLL", at, at, at, at, at,
              stride, at, at, spreads ? " + lane_numbers()" : "");
    if (spreads)
        emitter->spread_loop = at;
}

void emit_binder_opening(struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    bool is_running = step->a != EXPR_NONE;
    declare_running_loops(emitter, at);
    if (!is_running)
        declare_total(emitter, at);
    if (is_over_data(emitter, at)) {
        open_data_loop(emitter, at);
        return;
    }
    if (!is_running)
        emit_text(emitter, "    double i%d = loop_bound(v%d);\n", at, step->b);
    emit_text(emitter,
              "    NO_UNROLL\n"
              "    for (double n%d = loop_bound(v%d); i%d <= n%d; i%d++) {\n"
              "    real v%d = splat(i%d);\n",
              at, step->c, at, at, at, at, at);
}

bool emit_data_loop_closing(struct emitter *emitter, expr_id at)
{
    const struct expr_node *step = step_at(emitter, at);
    if (!step_closes_binder(step) || step->binds != BINDS_DATA)
        return false;
    const expr_id opening = step->d;
    bool spreads = emitter->spread_loop == opening;
    emit_text(emitter, "    const real next%d = ", at);
    emit_value(emitter, at);
    if (spreads)
        emit_text(emitter,
                  ";\n    v%d = LANES == 1 || i%d + LANES <= n%d + 1 ? next%d\n"
                  "        : choose(v%d <= (double)n%d, next%d, v%d);\n    }\n",
                  at, opening, opening, at, opening, opening, at, at);
    else
        emit_text(emitter, ";\n    v%d = next%d;\n    }\n", at, at);
    if (step->op == EXPR_ADD)
        emit_text(emitter,
                  "    add_block(&t%d, &lost%d, v%d);\n"
                  "    v%d = splat(0);\n    }\n"
                  "    v%d = t%d + lost%d;\n",
                  opening, opening, at, at, at, opening, opening);
    else
        emit_text(emitter, "    }\n");
    if (spreads) {
        emit_text(emitter, "    v%d = team_fold_%s(v%d);\n", at, fold_name(step->op), at);
        emitter->spread_loop = EXPR_NONE;
    }
    return true;
}

void emit_element(const struct emitter *emitter, const struct expr_node *step)
{
    const struct expr_node *position = step_at(emitter, step->a);
    int slot = (int)step->slot;
    if (position->op == EXPR_NUMBER || position->op == EXPR_PARAMETER)
        emit_text(emitter, "splat(array_element_or_nan(env.tables[%d], LANE(v%d, 0)))", slot,
                  step->a);
    else if (step->a == emitter->spread_loop)
        emit_text(emitter, "array_elements(env.tables[%d], i%d, n%d)", slot, step->a, step->a);
    else if (position->op == EXPR_INDEX && is_over_data(emitter, step->a))
        emit_text(emitter, "splat(array_element(env.tables[%d], i%d))", slot, step->a);
    else
        emit_text(emitter, "real_element(v%d, env.tables[%d])", step->a, slot);
}
