#include "daemon/integrate/problem/factors.h"

#include "daemon/formula/passes/linear.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/problem/prepare.h"

#include <stdlib.h>

enum {
    MOST_VISITS = 1024
};

/* The product is taken apart twice: to tie together the variables that its innermost factors share,
 * and then to deal out the largest parts that lie within one group. */
struct factoring {
    struct algebra algebra;
    unsigned dims, visits;
    bool is_dealing;
    uint64_t groups[MOST_FACTORED_DIMS];  /* for each variable, all that it is tied to */
    expr_id products[MOST_FACTORED_DIMS]; /* by a group's first variable */
};

static void tie(struct factoring *f, uint64_t variables)
{
    for (unsigned k = 0; k < f->dims; k++)
        variables |= variables >> k & 1 ? f->groups[k] : 0;
    for (unsigned k = 0; k < f->dims; k++)
        f->groups[k] = variables >> k & 1 ? variables : f->groups[k];
}

static unsigned first_of(uint64_t variables)
{
    return variables ? (unsigned)__builtin_ctzll(variables) : 0;
}

static void take_whole(struct factoring *f, expr_id id, bool divides)
{
    uint64_t variables = algebra_node(&f->algebra, id).variables;
    if (!f->is_dealing) {
        tie(f, variables);
        return;
    }
    expr_id *product = &f->products[first_of(f->groups[first_of(variables)])];
    *product = divides ? build_binary(&f->algebra.builder, EXPR_DIVIDE, *product, id)
                       : algebra_times(&f->algebra, *product, id);
}

static bool take_exponential_apart(struct factoring *f, expr_id exponent, bool divides)
{
    struct builder *builder = &f->algebra.builder;
    struct linear sum;
    if (!linear_read(&f->algebra, exponent, &sum))
        return false;
    for (unsigned k = 0; k < f->dims && f->is_dealing; k++) {
        struct linear own = {.constant = k == 0 ? sum.constant : build_real(builder, 0)};
        for (unsigned i = 0; i < sum.count; i++) {
            uint64_t variables = algebra_node(&f->algebra, sum.items[i].node).variables;
            if (first_of(f->groups[first_of(variables)]) == k)
                own.items[own.count++] = sum.items[i];
        }
        if (own.count > 0 || k == 0)
            take_whole(f, build_call(builder, "exp", linear_build(&f->algebra, &own)), divides);
    }
    for (unsigned i = 0; i < sum.count && !f->is_dealing; i++)
        take_whole(f, sum.items[i].node, divides);
    return true;
}

static void take_apart(struct factoring *f, expr_id id, bool divides)
{
    struct expr_node node = algebra_node(&f->algebra, id);
    bool is_within_group = !(node.variables & ~f->groups[first_of(node.variables)]);
    bool may_part = f->visits++ < MOST_VISITS && !is_within_group;
    if (may_part && (node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE)) {
        take_apart(f, node.a, divides);
        take_apart(f, node.b, divides != (node.op == EXPR_DIVIDE));
    } else if (may_part && node.op == EXPR_NEGATE) {
        take_whole(f, build_real(&f->algebra.builder, -1), divides);
        take_apart(f, node.a, divides);
    } else if (!may_part || !expr_calls(&node, "exp") ||
               !take_exponential_apart(f, node.a, divides)) {
        take_whole(f, id, divides);
    }
}

/* With its variables numbered from 0. */
static gpuq_status make_factor(struct factoring *f, const struct integral *whole, unsigned first,
                               struct integral *factor)
{
    struct builder *builder = &f->algebra.builder;
    expr_id renumbered[MOST_FACTORED_DIMS];
    for (unsigned k = 0; k < f->dims; k++) {
        renumbered[k] = EXPR_NONE;
        if (!(f->groups[first] >> k & 1))
            continue;
        renumbered[k] =
            build_node(builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = factor->dims});
        struct axis *axis = &factor->axes[factor->dims++];
        *axis = whole->axes[k];
        axis->lower = expr_substitute(builder, axis->lower, renumbered, k);
        axis->upper = expr_substitute(builder, axis->upper, renumbered, k);
    }
    factor->integrand = expr_substitute(builder, f->products[first], renumbered, f->dims);
    TRY(builder->status);
    return integral_bound_rounding(factor, builder->err);
}

static gpuq_status deal(struct factoring *f, const struct integral *whole, struct factors *factors)
{
    f->is_dealing = true;
    f->visits = 0;
    for (unsigned k = 0; k < f->dims; k++)
        f->products[k] = build_real(&f->algebra.builder, 1);
    take_apart(f, whole->formula, false);
    for (unsigned k = 0, dealt = 0; k < f->dims; k++) {
        if (first_of(f->groups[k]) != k)
            continue;
        struct integral *factor = &factors->items[factors->count++];
        *factor = *whole;
        factor->is_partial = true;
        factor->ended_at = NULL;
        factor->dims = 0;
        factor->axes = factors->axes + dealt;
        factor->roots = factors->roots + 3 * dealt;
        TRY(make_factor(f, whole, k, factor));
        dealt += factor->dims;
    }
    return GPUQ_OK;
}

gpuq_status factors_find(const struct integral *whole, struct factors **out, gpuq_error *err)
{
    struct factors *factors = *out = malloc(sizeof *factors);
    if (!factors)
        return error_no_memory(err, "an integral's factors");
    factors->count = 0;
    /* A subscript in a long loop names its variables in a way that cannot be replaced. */
    if (whole->dims > MOST_FACTORED_DIMS || whole->graph->pick_count > 0)
        return GPUQ_OK;
    struct factoring f = {{{.graph = whole->graph, .err = err}, whole->evaluator},
                          .dims = whole->dims};
    for (unsigned k = 0; k < f.dims; k++)
        f.groups[k] = 1ULL << k;
    for (unsigned k = 0; k < f.dims; k++)
        tie(&f, 1ULL << k | expr_node(whole->graph, whole->axes[k].lower)->variables |
                    expr_node(whole->graph, whole->axes[k].upper)->variables);
    take_apart(&f, whole->formula, false);
    bool is_product = f.groups[0] != (1ULL << f.dims) - 1 && f.visits < MOST_VISITS;
    gpuq_status status = is_product ? deal(&f, whole, factors) : GPUQ_OK;
    if (status != GPUQ_OK)
        factors->count = 0;
    return status == GPUQ_ERR_LIMIT ? GPUQ_OK : status;
}
