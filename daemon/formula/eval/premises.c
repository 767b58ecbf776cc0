#include "daemon/formula/eval/premises.h"

#include <stdlib.h>
#include <string.h>

void premises_release(struct premises *premises)
{
    free(premises->asked);
}

static bool have_same_bits(double a, double b)
{
    uint64_t bits[2];
    memcpy(bits, (double[]){a, b}, sizeof bits);
    return bits[0] == bits[1];
}

static bool uses_parameter(const struct expr_graph *graph, expr_id id)
{
    return id != EXPR_NONE && (expr_node(graph, id)->uses & EXPR_USES_PARAMETER);
}

/* The latest that asks the same; or NULL. */
static struct premise *find(const struct evaluator *evaluator, const struct premise *like)
{
    const struct premises *premises = evaluator->premises;
    graph_pace(evaluator->graph, premises->count);
    for (unsigned i = premises->count; i-- > 0;) {
        struct premise *old = &premises->asked[i];
        if (old->a == like->a && old->b == like->b && old->c == like->c &&
            old->test == like->test && have_same_bits(old->number, like->number))
            return old;
    }
    return NULL;
}

/* NULL if memory is short, which the evaluator then reports. */
static struct premise *append(struct evaluator *evaluator, const struct premise *premise)
{
    struct premises *premises = evaluator->premises;
    if (premises->count == premises->room) {
        unsigned room = premises->room ? 2 * premises->room : 16;
        struct premise *more = realloc(premises->asked, room * sizeof *more);
        if (!more) {
            evaluator_lack_memory(evaluator);
            return NULL;
        }
        premises->asked = more;
        premises->room = room;
    }
    premises->asked[premises->count] = *premise;
    return &premises->asked[premises->count++];
}

int premise_ask(struct evaluator *evaluator, struct premise *premise)
{
    struct premises *premises = evaluator->premises;
    if (!premises || !(uses_parameter(evaluator->graph, premise->a) ||
                       uses_parameter(evaluator->graph, premise->b)))
        return premise->test(evaluator, premise);
    const struct premise *known = find(evaluator, premise);
    if (known) {
        premise->value = known->value;
        return known->answer;
    }
    if (premises->count >= MOST_PREMISES)
        return premise->test(evaluator, premise);
    evaluator->premises = NULL;
    premise->answer = premise->test(evaluator, premise);
    evaluator->premises = premises;
    append(evaluator, premise);
    return premise->answer;
}

void premise_bind(struct evaluator *evaluator, const struct premise *premise, uint32_t slot)
{
    struct premise *asked = evaluator->premises ? find(evaluator, premise) : NULL;
    if (asked && asked->is_bound) {
        const struct premise again = *asked;
        asked = append(evaluator, &again);
    }
    if (asked) {
        asked->is_bound = true;
        asked->slot = slot;
    }
}

void premises_pin_all(const struct evaluator *evaluator)
{
    if (evaluator->premises)
        memset(evaluator->premises->pinned, 0xff, sizeof evaluator->premises->pinned);
}

void premises_void(struct evaluator *evaluator)
{
    if (evaluator->premises)
        evaluator->premises->are_void = true;
    evaluator->premises = NULL;
}

static bool breaks_pin(const struct premises *premises, uint32_t slot, double value, double former)
{
    return (premises->pinned[slot / 64] >> slot % 64 & 1) && !have_same_bits(value, former);
}

bool premises_keep_pins(const struct premises *premises, const double *parameters,
                        const double *former, unsigned count)
{
    for (uint32_t slot = 0; slot < count; slot++)
        if (breaks_pin(premises, slot, parameters[slot], former[slot]))
            return false;
    return true;
}

bool premises_hold(const struct premises *premises, struct evaluator *evaluator, double *parameters)
{
    for (unsigned i = 0; i < premises->count; i++) {
        struct premise again = premises->asked[i];
        if (again.test(evaluator, &again) != again.answer ||
            (again.is_bound &&
             breaks_pin(premises, again.slot, again.value, parameters[again.slot])))
            return false;
        if (again.is_bound)
            parameters[again.slot] = again.value;
    }
    return true;
}
