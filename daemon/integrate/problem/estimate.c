#include "daemon/integrate/problem/estimate.h"

#include "daemon/integrate/problem/integral.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_LOSS_BYTES = 72
};

static const struct ending_text {
    gpuq_outcome outcome;
    const char *words, *before_point;
} endings[] = {
    [END_CONVERGED] = {GPUQ_CONVERGED, "", ""},
    [END_FIXED] = {GPUQ_FIXED, "", ""},
    [END_OUT_OF_TIME] = {GPUQ_TIMED_OUT, "out of time", ""},
    [END_OUT_OF_MEMORY] = {GPUQ_OUT_OF_MEMORY, "no memory to divide the range further", " near"},
    [END_OUT_OF_EVALUATIONS] = {GPUQ_MAX_EVALS, "out of evaluations", ", with the most error near"},
    [END_NO_HEADWAY] = {GPUQ_MAX_EVALS, "refinement makes no headway", " near"},
    [END_LARGE_VALUES] = {GPUQ_MAX_EVALS, "a few large values dominate", ", as near"},
    [END_MAYBE_ZERO] = {GPUQ_MAX_EVALS,
                        "the integral may be zero, which only an absolute tolerance can settle",
                        ""},
    [END_ONLY_ZEROS] =
        {GPUQ_MAX_EVALS,
         "the integrand was zero at every point tried, but may not be zero everywhere", ""},
    [END_MISSED_DETAIL] = {GPUQ_MAX_EVALS,
                           "the integrand has more fine detail than could be followed", ""},
    [END_DISAGREEMENT] = {GPUQ_MAX_EVALS, "the methods disagree", ""},
    [END_ROUNDING] = {GPUQ_ROUNDOFF, "rounding errors exceed the tolerance", ", most of all near"},
    [END_UNRESOLVED] = {GPUQ_ROUNDOFF, "doubles cannot resolve the integrand", " near"},
    [END_LIMITS_MERGE] = {GPUQ_ROUNDOFF, "two limits differ by less than doubles can tell", ""},
    [END_TOO_SMALL] = {GPUQ_ROUNDOFF, "the integral is too small for a double, but may not be zero",
                       ""},
    [END_CANCELS_IF_ANYTHING] =
        {GPUQ_ROUNDOFF,
         "the integrand's size has no integral, so it converges only by cancellation, if at all",
         ", as at"},
    [END_SLOW_CONVERGENCE] = {GPUQ_ROUNDOFF, "the integral converges too slowly, if at all",
                              ", at"},
    [END_LOST_DIGITS] = {GPUQ_ROUNDOFF,
                         "the formula overflows, underflows or cancels where the integrand matters",
                         ", near"},
    [END_DIVERGES] = {GPUQ_DIVERGENT, "the integral diverges", " at"},
    [END_SEEMS_TO_DIVERGE] = {GPUQ_ROUNDOFF,
                              "the integral diverges, or converges too slowly to tell", ", near"},
    [END_DIVERGENT_POLE] = {GPUQ_DIVERGENT, "the integrand has a pole with no integral", " near"},
    [END_DIVERGENT_TAIL] = {GPUQ_DIVERGENT, "the integrand's size falls off too slowly", ", as at"},
    [END_ENDLESS_WAVES] = {GPUQ_DIVERGENT, "the integrand's oscillations do not die down",
                           " toward"},
    [END_UNDEFINED] = {GPUQ_NON_FINITE, "the integrand or a limit is undefined", " at"},
    [END_INFINITE] = {GPUQ_NON_FINITE, "the integrand is infinite", " at"},
    [END_BEYOND_DOUBLES] = {GPUQ_NON_FINITE,
                            "the formula is not finite in doubles where the integrand matters",
                            ", near"},
    [END_TOO_LARGE] = {GPUQ_NON_FINITE, "the integral is too large for a double", " near"},
    [END_UNDEFINED_LIMIT] = {GPUQ_NON_FINITE, "a limit is not a number", ""},
    [END_NO_DERIVATIVE] = {GPUQ_ROUNDOFF,
                           "the derivative may not exist: at this value of the parameter the "
                           "formula switches, or a jump appears or meets another or a limit",
                           ", near"},
    [END_UNFOLLOWED_JUMP] = {GPUQ_ROUNDOFF,
                             "the derivative may lack a term, as a jump that moves with the "
                             "parameter could not be followed",
                             ", near"},
    [END_NO_LOGARITHM] = {GPUQ_NON_FINITE, "the integral is not positive, so it has no logarithm",
                          ""},
};

/* Appends " x = 0.5, y = 2", cut short if need be. */
static void add_point(struct estimate *estimate, size_t used, const struct integral *integral,
                      const double *x)
{
    char *note = estimate->note;
    size_t size = sizeof estimate->note;
    for (unsigned k = 0; k < integral->dims; k++) {
        int length = snprintf(note + used, size - used, "%s %s = %.15g", k ? "," : "",
                              integral->axes[k].name, x[k] + 0.0 /* never -0 */);
        if (length < 0 || used + (size_t)length + sizeof ", ..." > size) {
            (void)snprintf(note + used, size - used, ", ...");
            return;
        }
        used += (size_t)length;
    }
}

/* Returns the end of the words, or NULL if nothing loses many digits at x. */
static char *blame_loss(char *note, const struct integral *integral, const double *x)
{
    expr_id id = rounding_worst_loss(integral->evaluator, &integral->rounding, x);
    if (id == EXPR_NONE)
        return NULL;
    enum expr_op op = expr_node(integral->graph, id)->op;
    struct text text = {0};
    text_add(&text, expr_is_integral(expr_node(integral->graph, id)) ? "the inner "
                    : op == EXPR_NUMBER                              ? "a constant that comes to "
                    : op == EXPR_BINDER                              ? "the loop "
                                                                     : "the subtraction ");
    integral_describe(integral, id, MOST_LOSS_BYTES, &text);
    char *end =
        text.failed ? NULL : note + sprintf(note, "%.150s loses too many digits", text.data);
    text_free(&text);
    return end;
}

/* Puts an inner integral's failure in place of the words, if it can be the cause of the ending. */
static void blame_inner(struct estimate *estimate, const struct integral *integral, const double *x)
{
    struct estimate place = {.note = " at"};
    if (x)
        add_point(&place, strlen(place.note), integral, x);
    struct text text = {0};
    const struct inner_failure *failure =
        integral_blame_inner(integral, x, x ? place.note : "", &text);
    if (failure && !text.failed &&
        (!failure->is_mended ||
         (estimate->outcome == GPUQ_NON_FINITE && estimate->method != GPUQ_METHOD_ADAPTIVE))) {
        (void)snprintf(estimate->note, sizeof estimate->note, "%s", text.data);
        if (failure->outcome == GPUQ_DIVERGENT && estimate->outcome == GPUQ_NON_FINITE)
            estimate->outcome = GPUQ_DIVERGENT;
    }
    text_free(&text);
}

void estimate_end(struct estimate *estimate, enum ending ending, const struct integral *integral,
                  const double *x)
{
    if (estimate->ending)
        return;
    const struct ending_text *text = &endings[ending];
    estimate->ending = ending;
    estimate->outcome = text->outcome;
    if (x && integral->ended_at)
        memcpy(integral->ended_at, x, integral->dims * sizeof *x);
    bool is_of_rounding =
        x && (ending == END_ROUNDING || ending == END_UNRESOLVED || ending == END_LOST_DIGITS);
    char *blame = is_of_rounding ? blame_loss(estimate->note, integral, x) : NULL;
    char *end = blame ? blame : stpcpy(estimate->note, text->words);
    if (x)
        add_point(estimate,
                  (size_t)(stpcpy(end, blame ? " near" : text->before_point) - estimate->note),
                  integral, x);
    if (integral && integral->graph->has_integrals && !estimate_is_settled(estimate))
        blame_inner(estimate, integral, x);
}

static bool has_no_bound(const struct estimate *estimate)
{
    return estimate->ending == END_ONLY_ZEROS || estimate->ending == END_MISSED_DETAIL;
}

void estimate_overrule(struct estimate *estimate, enum ending ending)
{
    if (has_no_bound(estimate))
        estimate->error = INFINITY;
    estimate->ending = END_NOT_YET;
    estimate_end(estimate, ending, NULL, NULL);
}

struct estimate estimate_without_value(enum ending ending)
{
    struct estimate estimate = {.value = NAN, .error = NAN};
    estimate_overrule(&estimate, ending);
    return estimate;
}

void estimate_publish(struct estimate *estimate, const struct goal *goal)
{
    estimate->value += 0.0; /* never -0 */
    if (isnan(estimate->error))
        return; /* a fixed rule gives its sum, whatever that is */
    if (estimate->ending == END_CONVERGED && !estimate->is_exactly_zero &&
        fabs(estimate->value) + estimate->error < DBL_MIN) {
        estimate->error = fmax(estimate->error, DBL_MIN);
        if (goal->atol < DBL_MIN)
            estimate_overrule(estimate, END_TOO_SMALL);
    }
    if (estimate_rules_out_value(estimate))
        estimate->value = NAN;
    if (isnan(estimate->value) || has_no_bound(estimate))
        estimate->error = INFINITY;
}
