/* Newton's method on the three-term recurrence, from Tricomi's estimate of each zero. Extended
 * precision keeps the digits of the nodes next to 0. */
#include "daemon/integrate/fixed/gauss_legendre.h"

#include <math.h>
#include <string.h>

enum {
    MAX_ITERATIONS = 8,
    MOST_KEPT_NODES = 256,
};

/* Returns P_n(x), and sets its derivative. */
static long double legendre(unsigned n, long double x, long double *slope)
{
    long double lower = 1, value = x;
    for (unsigned k = 2; k <= n; k++) {
        long double higher = ((2 * k - 1) * x * value - (k - 1) * lower) / k;
        lower = value;
        value = higher;
    }
    *slope = n * (lower - x * value) / ((1 - x) * (1 + x));
    return value;
}

static void find_nodes(unsigned count, struct gauss_node *nodes)
{
    double n = count;
    for (unsigned i = 0; i < (count + 1) / 2; i++) {
        long double x = (1 - (n - 1) / (8 * n * n * n)) * cos(M_PI * (i + 0.75) / (n + 0.5));
        long double slope = 1, change = 1;
        for (int round = 0; round < MAX_ITERATIONS && fabsl(change) > 1e-18L; round++) {
            change = legendre(count, x, &slope) / slope;
            x -= change;
        }
        double weight = (double)(1 / ((1 - x) * (1 + x) * slope * slope));
        nodes[i] = (struct gauss_node){(double)((1 - x) / 2), weight};
        nodes[count - 1 - i] = (struct gauss_node){(double)((1 + x) / 2), weight};
    }
}

/* A rule of 256 nodes takes a millisecond, which each call and each item of a sweep would pay. */
void gauss_legendre(unsigned count, struct gauss_node *nodes)
{
    static struct gauss_node kept[MOST_KEPT_NODES * (MOST_KEPT_NODES + 1) / 2];
    if (count == 0 || count > MOST_KEPT_NODES) {
        find_nodes(count, nodes);
        return;
    }
    struct gauss_node *rule = kept + count * (count - 1) / 2;
    if (rule->weight == 0)
        find_nodes(count, rule);
    memcpy(nodes, rule, count * sizeof *nodes);
}
