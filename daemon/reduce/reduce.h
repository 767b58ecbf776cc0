/* The job of a `reduce` request. */
#ifndef GPUQ_REDUCE_REDUCE_H
#define GPUQ_REDUCE_REDUCE_H

#include "daemon/reduce/report.h"

struct reduce_request {
    struct formula_setting setting;
    const char *const *formulas;
    size_t formula_count;
    const struct range *range; /* NULL: over arrays */
    const char *where, *by;    /* "": none */
    bool has_axis;
    int axis;
    struct inner_goal inner;
    struct reduce_report *report; /* zeroed; or NULL */
};

struct reduce_result {
    gpuq_result_kind kind;
    bool is_integer;
    double value; /* of a scalar; rounded, if an integer */
    char *digits; /* of an integer scalar, exactly */

    /* A vector has one of reals, integers and entry_digits. */
    size_t count;
    double *reals;
    int64_t *integers;
    char **entry_digits;
    size_t digit_bytes;                  /* that have yet to be counted as head memory */
    int64_t *keys;                       /* `count` of them */
    struct histogram_setting *histogram; /* for reduce_result_edges */
    unsigned dims;
    uint64_t shape[GPUQ_MAX_ARRAY_DIMS];
    uint64_t below, above, nans;
};

/* Fills in a result for each formula. They start zeroed; the caller frees them, also on failure. */
gpuq_status reduce_run(struct job *job, const struct reduce_request *request,
                       struct reduce_result *results, gpuq_error *err);

/* A histogram has one more edge than entries. They are made as they are sent, to save memory. */
void reduce_result_edges(const struct reduce_result *result, size_t first, size_t count,
                         double *edges);
void reduce_result_free(struct reduce_result *result);

#endif
