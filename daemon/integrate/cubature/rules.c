#include "daemon/integrate/cubature/rules.h"

#include "daemon/integrate/fixed/gauss_legendre.h"

#include <math.h>
#include <stdbool.h>

enum {
    JACOBI_BISECTIONS = 56
};

double probe_inset_share(enum probe_inset inset)
{
    return inset == INSET_WIDE ? 0x1p-10 : 0x1p-20;
}

static void fill_gauss(unsigned order, struct rule_node *nodes)
{
    struct gauss_node gauss[CUBATURE_MAX_ORDER];
    gauss_legendre(order, gauss);
    for (unsigned i = 0; i < order; i++)
        nodes[i] = (struct rule_node){gauss[i].place, gauss[i].weight};
}

/* The nodes are the extrema of a Chebyshev polynomial, and the null rules give the highest
 * coefficients of the Chebyshev series through them. The first pair has the degrees 2n + 1 and 2n,
 * and 2n is the first that n Gauss nodes get wrong. */
static void fill_probe(unsigned order, double inset, struct probe_node *nodes)
{
    unsigned last = PROBE_NODES(order) - 1;
    for (unsigned i = 0; i <= last; i++) {
        double angle = M_PI * i / last;
        struct probe_node *node = &nodes[i];
        node->at = inset + (1 - 2 * inset) * (1 - cos(angle)) / 2;
        node->weight = (i == 0 || i == last ? 0.5 : 1.0) / last;
        for (unsigned j = 0; j < 2 * PROBE_NULL_PAIRS; j++) {
            double cosine = cos(M_PI * (i * j % (2 * last)) / last);
            node->nulls[j] = (i % 2 ? -cosine : cosine) * (j == 0 ? 1 : 2) * node->weight;
        }
    }
}

static const struct rule_set *plain_rules(enum probe_inset inset)
{
    static struct rule_set all[PROBE_INSETS];
    static bool is_filled[PROBE_INSETS];
    for (unsigned order = 1; !is_filled[inset] && order <= CUBATURE_MAX_ORDER; order++) {
        fill_gauss(order, all[inset].gauss[order]);
        fill_probe(order, probe_inset_share(inset), all[inset].probes[order]);
    }
    is_filled[inset] = true;
    return &all[inset];
}

/* Of the polynomials that are orthonormal under the weight (1 + power) t^power:
 * step[k + 1] p[k + 1] = (t - shift[k]) p[k] - step[k] p[k - 1]. */
struct recurrence {
    double shift[CUBATURE_MAX_ORDER + 1], step[CUBATURE_MAX_ORDER + 1];
};

static struct recurrence jacobi_recurrence(double power)
{
    struct recurrence r = {{(power + 1) / (power + 2)}, {0}};
    for (unsigned k = 1; k <= CUBATURE_MAX_ORDER; k++) {
        double m = 2 * k + power;
        r.shift[k] = (1 + power * power / (m * (m + 2))) / 2;
        r.step[k] = k * (k + power) / (m * sqrt((m - 1) * (m + 1)));
    }
    return r;
}

/* Sets *squares to the sum of the squares of those of lower degree. */
static double polynomial(const struct recurrence *r, unsigned degree, double t, double *squares)
{
    double before = 0, value = 1;
    *squares = 0;
    for (unsigned k = 0; k < degree; k++) {
        *squares += value * value;
        double next = ((t - r->shift[k]) * value - r->step[k] * before) / r->step[k + 1];
        before = value;
        value = next;
    }
    return value;
}

/* Each order's nodes lie one in each gap between those of the order before. */
static void fill_jacobi(double power, struct rule_set *rules)
{
    struct recurrence r = jacobi_recurrence(power);
    for (unsigned order = 1; order <= CUBATURE_MAX_ORDER; order++) {
        for (unsigned i = 0; i < order; i++) {
            double low = i > 0 ? rules->gauss[order - 1][i - 1].at : 0;
            double high = i + 1 < order ? rules->gauss[order - 1][i].at : 1, squares = 0;
            bool rises = (order - i) % 2;
            for (unsigned step = 0; step < JACOBI_BISECTIONS; step++) {
                double middle = (low + high) / 2;
                *((polynomial(&r, order, middle, &squares) > 0) == rises ? &high : &low) = middle;
            }
            rules->gauss[order][i] =
                (struct rule_node){low, pow(low, -power) / (1 + power) / squares};
        }
    }
}

static void weigh_probes(double power, struct rule_set *rules)
{
    for (unsigned order = PROBE_LEAST_ORDER; order <= CUBATURE_MAX_ORDER; order++) {
        for (unsigned i = 0; i < PROBE_NODES(order); i++) {
            struct probe_node *node = &rules->probes[order][i];
            double factor = pow(node->at, -power) / (1 + power);
            node->weight *= factor;
            for (unsigned j = 0; j < 2 * PROBE_NULL_PAIRS; j++)
                node->nulls[j] *= factor;
        }
    }
}

size_t cubature_fill_tables(const struct rule_choice *choice, struct cubature_tables *tables)
{
    static const double primes[CUBATURE_MAX_DIMS] = {2, 3, 7, 5, 11, 13, 19, 23, 29, 31, 41, 43};
    for (unsigned k = 0; k < COUNTERS; k++)
        tables->counters[k] = 0;
    for (unsigned k = 0; k < CUBATURE_MAX_DIMS; k++)
        tables->line_steps[k] = fmod(sqrt(primes[k]), 1);
    tables->rules[0] = *plain_rules(choice->inset);
    for (unsigned k = 0; k < choice->power_count; k++) {
        tables->rules[k + 1] = tables->rules[0];
        fill_jacobi(choice->powers[k], &tables->rules[k + 1]);
        weigh_probes(choice->powers[k], &tables->rules[k + 1]);
    }
    return offsetof(struct cubature_tables, rules) +
           (1 + choice->power_count) * sizeof *tables->rules;
}
