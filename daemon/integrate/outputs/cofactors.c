#include "daemon/integrate/outputs/cofactors.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

enum {
    MOST_OPERANDS = 24
};

/* A product or a sum, taken apart. */
struct chain {
    unsigned count;
    struct chain_link {
        expr_id node;
        bool is_inverse; /* it divides, or is subtracted */
    } links[MOST_OPERANDS];
};

struct chain_kind {
    enum expr_op op, inverse;
};

static const struct chain_kind product = {EXPR_MULTIPLY, EXPR_DIVIDE},
                               sum = {EXPR_ADD, EXPR_SUBTRACT};

/* `room` is for this node's links. */
static void take_apart(struct algebra *algebra, struct chain_kind kind, struct chain_link link,
                       unsigned room, struct chain *chain)
{
    const struct expr_node node = algebra_node(algebra, link.node);
    if (room < 2 || !node.variables || (node.op != kind.op && node.op != kind.inverse)) {
        chain->links[chain->count++] = link;
        return;
    }
    unsigned before = chain->count;
    take_apart(algebra, kind, (struct chain_link){node.a, link.is_inverse}, room - 1, chain);
    take_apart(algebra, kind,
               (struct chain_link){node.b, link.is_inverse != (node.op == kind.inverse)},
               room - (chain->count - before), chain);
}

static struct chain chain_of(struct algebra *algebra, struct chain_kind kind, expr_id root)
{
    struct chain chain = {0};
    take_apart(algebra, kind, (struct chain_link){root, false}, MOST_OPERANDS, &chain);
    return chain;
}

static expr_id joined(struct algebra *algebra, struct chain_kind kind, expr_id total,
                      struct chain_link link)
{
    if (total == EXPR_NONE && !link.is_inverse)
        return link.node;
    if (total == EXPR_NONE)
        total = build_real(&algebra->builder, expr_identity_of(kind.op));
    return build_binary(&algebra->builder, link.is_inverse ? kind.inverse : kind.op, total,
                        link.node);
}

static expr_id rebuilt(struct algebra *algebra, struct chain_kind kind, const struct chain *chain)
{
    expr_id total = EXPR_NONE;
    for (unsigned i = 0; i < chain->count; i++)
        total = joined(algebra, kind, total, chain->links[i]);
    return chain->count ? total : build_real(&algebra->builder, expr_identity_of(kind.op));
}

static unsigned find_link(const struct chain *chain, struct chain_link link)
{
    unsigned at = 0;
    while (at < chain->count &&
           (chain->links[at].node != link.node || chain->links[at].is_inverse != link.is_inverse))
        at++;
    return at;
}

static void remove_link(struct chain *chain, unsigned at)
{
    for (chain->count--; at < chain->count; at++)
        chain->links[at] = chain->links[at + 1];
}

static struct chain remove_common(struct chain *chains, unsigned count)
{
    struct chain common = {0};
    for (unsigned at = 0; at < chains->count;) {
        const struct chain_link link = chains->links[at];
        unsigned sharing = 0;
        while (sharing < count && find_link(&chains[sharing], link) < chains[sharing].count)
            sharing++;
        at += sharing < count;
        for (unsigned i = 0; sharing == count && i < count; i++)
            remove_link(&chains[i], find_link(&chains[i], link));
        if (sharing == count)
            common.links[common.count++] = link;
    }
    return common;
}

/* A moment's log(x) or 2*log(x) becomes the power that it stands for, which hides no peak. */
static expr_id exponential_of(struct algebra *algebra, struct chain_link link)
{
    const struct expr_node node = algebra_node(algebra, link.node);
    const struct expr_node first = algebra_node(algebra, node.a),
                           last = algebra_node(algebra, node.b);
    bool is_multiple =
        node.op == EXPR_MULTIPLY && first.op == EXPR_NUMBER && expr_calls(&last, "log");
    expr_id base = is_multiple ? last.a : expr_calls(&node, "log") ? node.a : EXPR_NONE;
    if (base == EXPR_NONE)
        return BUILD(&algebra->builder, link.is_inverse ? "exp(-a)" : "exp(a)", link.node);
    /* Through its root, so that a negative base stays undefined. */
    double power = (is_multiple ? first.number : 1) * (link.is_inverse ? -2 : 2);
    return BUILD(&algebra->builder, "sqrt(a)^b", base, build_real(&algebra->builder, power));
}

static struct chain remove_constants(struct algebra *algebra, struct chain *chain)
{
    struct chain constants = {0};
    for (unsigned at = 0; at < chain->count;) {
        if (algebra_node(algebra, chain->links[at].node).variables) {
            at++;
            continue;
        }
        constants.links[constants.count++] = chain->links[at];
        remove_link(chain, at);
    }
    return constants;
}

/* Of the first exponential in each product, which becomes what is left of it. EXPR_NONE if they
 * have nothing in common. The first's constants go with the common part, and keep it in range. */
static expr_id remove_common_exponential(struct algebra *algebra, struct chain *products,
                                         unsigned count)
{
    struct chain exponents[MOST_SUMMED] = {0};
    struct chain_link *places[MOST_SUMMED] = {0};
    expr_id constants[MOST_SUMMED] = {0};
    for (unsigned i = 0; i < count; i++) {
        for (unsigned at = products[i].count; at-- > 0;) {
            const struct expr_node node = algebra_node(algebra, products[i].links[at].node);
            if (expr_calls(&node, "exp") && !products[i].links[at].is_inverse)
                places[i] = &products[i].links[at];
        }
        if (!places[i])
            return EXPR_NONE;
        exponents[i] = chain_of(algebra, sum, algebra_node(algebra, places[i]->node).a);
        const struct chain own = remove_constants(algebra, &exponents[i]);
        constants[i] = rebuilt(algebra, sum, &own);
    }
    const struct chain common = remove_common(exponents, count);
    for (unsigned i = 0; i < count && common.count > 0; i++) {
        expr_id rest = i == 0 ? build_real(&algebra->builder, 1)
                              : BUILD(&algebra->builder, "exp(a - b)", constants[i], constants[0]);
        for (unsigned at = 0; at < exponents[i].count; at++)
            rest = algebra_times(algebra, rest, exponential_of(algebra, exponents[i].links[at]));
        places[i]->node = rest;
    }
    return common.count == 0 ? EXPR_NONE
                             : BUILD(&algebra->builder, "exp(a + b)",
                                     rebuilt(algebra, sum, &common), constants[0]);
}

expr_id cofactors_find(struct algebra *algebra, expr_id *integrands, unsigned count,
                       bool parts_exponentials)
{
    struct chain products[MOST_SUMMED] = {0};
    for (unsigned i = 0; i < count; i++)
        products[i] = chain_of(algebra, product, integrands[i]);
    const struct chain shared = remove_common(products, count);
    expr_id common = rebuilt(algebra, product, &shared);
    expr_id exponential =
        parts_exponentials ? remove_common_exponential(algebra, products, count) : EXPR_NONE;
    for (unsigned i = 0; i < count; i++)
        integrands[i] = rebuilt(algebra, product, &products[i]);
    return exponential == EXPR_NONE ? common : algebra_times(algebra, common, exponential);
}
