#include "daemon/reduce/reducer.h"

#include "daemon/reduce/histogram.h"
#include "daemon/reduce/select.h"

/* Up to here, multiplying integers as pairs of doubles loses nothing. */
enum {
    EXACT_PRODUCT_BITS = 100
};

static const struct recipe {
    enum tally_kind kind;
    unsigned flags;
    bool needs_count, needs_squares, has_groups;
} recipes[] = {
    [REDUCER_SUM] = {TALLY_SUM, .has_groups = true},
    [REDUCER_PROD] = {.kind = TALLY_PRODUCT},
    [REDUCER_MEAN] = {TALLY_SUM, .needs_count = true, .has_groups = true},
    [REDUCER_VAR] = {TALLY_SUM, .needs_count = true, .needs_squares = true},
    [REDUCER_STD] = {TALLY_SUM, .needs_count = true, .needs_squares = true},
    [REDUCER_MIN] = {TALLY_EXTREME, TALLY_LEAST, .needs_count = true, .has_groups = true},
    [REDUCER_MAX] = {TALLY_EXTREME, .needs_count = true, .has_groups = true},
    [REDUCER_ARGMIN] = {TALLY_EXTREME, TALLY_LEAST | TALLY_INDEXED, .needs_count = true},
    [REDUCER_ARGMAX] = {TALLY_EXTREME, TALLY_INDEXED, .needs_count = true},
    [REDUCER_COUNT] = {TALLY_COUNT, TALLY_NONZEROS, .has_groups = true},
    [REDUCER_ANY] = {TALLY_COUNT, TALLY_NONZEROS, .has_groups = true},
    [REDUCER_ALL] = {TALLY_COUNT, TALLY_ZEROS, .has_groups = true},
    [REDUCER_NORM] = {.kind = TALLY_SQUARES},
    [REDUCER_MEDIAN] = {TALLY_WINDOW, .needs_count = true},
    [REDUCER_QUANTILE] = {TALLY_WINDOW, .needs_count = true},
    [REDUCER_HIST] = {.kind = TALLY_HISTOGRAM},
};

bool reducer_has_groups(const struct reducer *reducer)
{
    return recipes[reducer->node.reducer].has_groups;
}

gpuq_status reducer_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err)
{
    const struct recipe *recipe = &recipes[reducer->node.reducer];
    expr_id value = reducer->node.a;
    unsigned skip = reducer->node.skips_nan ? TALLY_SKIPS_NAN : 0;
    if (recipe->needs_count)
        TRY(tallies_add(list,
                        (struct tally_request){TALLY_COUNT, skip ? value : EXPR_NONE, skip, NULL},
                        &reducer->count, err));
    if (recipe->needs_squares)
        TRY(tallies_add(list, (struct tally_request){TALLY_SQUARES, value, skip, NULL},
                        &reducer->squares, err));
    if (recipe->kind == TALLY_WINDOW)
        return select_plan(reducer, list, err);
    if (recipe->kind == TALLY_HISTOGRAM)
        return histogram_plan(reducer, list, err);
    unsigned flags = value == EXPR_NONE ? 0 : recipe->flags | skip;
    return tallies_add(list, (struct tally_request){recipe->kind, value, flags, NULL},
                       &reducer->tally, err);
}

static void finish_mean(struct reducer *reducer)
{
    struct number *mean = &reducer->value;
    number_copy(mean, &reducer->tally->number);
    mean->is_integer = false;
    if (reducer->count->count)
        dyadic_divide(&mean->exact, reducer->count->count);
    else
        number_set_double(mean, NAN);
}

/* (n * sum(x^2) - sum(x)^2) / n^2, in which nothing is lost to cancellation as nothing is rounded.
 */
static void finish_variance(struct reducer *reducer)
{
    const struct number *sum = &reducer->tally->number;
    uint64_t count = reducer->count->count;
    if (!count || !number_is_finite(sum)) {
        number_set_double(&reducer->value, NAN);
        return;
    }
    struct dyadic variance, square;
    dyadic_set(&variance, count);
    dyadic_multiply(&variance, &variance, &reducer->squares->number.exact);
    dyadic_multiply(&square, &sum->exact, &sum->exact);
    dyadic_subtract(&variance, &variance, &square);
    dyadic_divide(&variance, count);
    dyadic_divide(&variance, count);
    number_set_double(&reducer->value, reducer->node.reducer == REDUCER_STD
                                           ? dyadic_round_sqrt(&variance)
                                           : dyadic_round(&variance));
}

static gpuq_status finish_extreme(struct reducer *reducer, const struct elements *elements,
                                  gpuq_error *err)
{
    const struct tally *tally = reducer->tally;
    if (!reducer->count->count)
        return error_set(err, GPUQ_ERR_INVALID, "there is no %s of nothing: %s",
                         tally->flags & TALLY_LEAST ? "minimum" : "maximum",
                         !elements->count          ? "there are no elements"
                         : reducer->node.skips_nan ? "no element is left that is not NaN"
                                                   : "the filter keeps no element");
    number_copy(&reducer->value, &tally->number);
    if (tally->flags & TALLY_INDEXED) {
        number_set_integer(&reducer->value, 0);
        dyadic_set_signed(&reducer->value.exact, elements_index(elements, tally->position));
    }
    return GPUQ_OK;
}

gpuq_status reducer_finish(struct reducer *reducer, const struct elements *elements,
                           gpuq_error *err)
{
    const struct number *number = &reducer->tally->number;
    switch (reducer->node.reducer) {
    case REDUCER_PROD:
        if (number->is_integer && dyadic_length(&number->exact) > EXACT_PRODUCT_BITS)
            return error_set(err, GPUQ_ERR_INVALID,
                             "the product of these integers overflows 2^%d; prod(float(x)) "
                             "rounds it instead",
                             EXACT_PRODUCT_BITS);
        /* fall through */
    case REDUCER_SUM:
        number_copy(&reducer->value, number);
        break;
    case REDUCER_MEAN:
        finish_mean(reducer);
        break;
    case REDUCER_VAR:
    case REDUCER_STD:
        finish_variance(reducer);
        break;
    case REDUCER_NORM:
        number_set_double(&reducer->value, number_is_finite(number)
                                               ? dyadic_round_sqrt(&number->exact)
                                               : number->not_finite);
        break;
    case REDUCER_MIN:
    case REDUCER_MAX:
    case REDUCER_ARGMIN:
    case REDUCER_ARGMAX:
        return finish_extreme(reducer, elements, err);
    case REDUCER_COUNT:
        number_set_integer(&reducer->value, reducer->tally->count);
        break;
    case REDUCER_ANY:
        number_set_integer(&reducer->value, reducer->tally->count != 0);
        break;
    case REDUCER_ALL:
        number_set_integer(&reducer->value, reducer->tally->count == 0);
        break;
    case REDUCER_MEDIAN:
    case REDUCER_QUANTILE:
    case REDUCER_HIST:
        break;
    }
    return GPUQ_OK;
}
