#include "daemon/integrate/analysis/bisect.h"

static bool upper_goes_first(struct bisection *s, unsigned k, const struct interval halves[2])
{
    if (!s->guide)
        return isinf(halves[0].lower);
    s->middle[k] = side_middle(halves[0]);
    double lower_height = log_integrand_height(s->guide, s->middle);
    s->middle[k] = side_middle(halves[1]);
    return log_integrand_height(s->guide, s->middle) > lower_height;
}

static bool descend(struct bisection *s, double promise, unsigned depth)
{
    if (!(promise > -INFINITY))
        return false;
    for (unsigned k = 0; k < s->box->dims; k++)
        s->middle[k] = side_middle(s->part[k]);
    if (s->is_found(s, promise, depth))
        return true;
    if (depth == s->max_depth || s->promises_left < 2)
        return false;
    unsigned k = depth % s->box->dims;
    const struct interval whole = s->part[k];
    const struct interval halves[] = {between(whole.lower, s->middle[k]),
                                      between(s->middle[k], whole.upper)};
    double promises[2];
    for (unsigned i = 0; i < 2; i++) {
        s->part[k] = halves[i];
        promises[i] = s->promise(s);
    }
    s->promises_left -= 2;
    unsigned first =
        promises[0] == promises[1] ? upper_goes_first(s, k, halves) : promises[1] > promises[0];
    bool is_found = false;
    for (unsigned i = 0; i < 2 && !is_found; i++) {
        s->part[k] = halves[i ^ first];
        is_found = descend(s, promises[i ^ first], depth + 1);
    }
    s->part[k] = whole;
    return is_found;
}

bool bisect_find(struct bisection *search, double promise)
{
    return descend(search, promise, 0);
}
