/* The arrays that a request's formulas name, and the tables that they make of them. */
#ifndef GPUQ_REQUEST_DATA_H
#define GPUQ_REQUEST_DATA_H

#include "daemon/engine/pool.h"
#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/lower/scope.h"
#include "daemon/formula/passes/precompute.h"
#include "daemon/request/request.h"
#include "proto/common/text.h"

struct array;

/* Set the fields of the first group, and leave the rest zero. It must not move. */
struct request_data {
    struct job *job;
    const struct formula_setting *setting;
    struct evaluator *evaluator; /* whose tables it sets */
    add_parameter_fn *add_argument;
    void *context;
    bool keeps_integers; /* a constant subscript then reads an integer exactly */

    struct named_array *arrays;
    struct absent_name *absent;
    struct data_slots *slots; /* made when one is first needed */
    unsigned marked_slots;
};

void data_release(struct request_data *data);

/* The second drops the slots that have been taken since the first. It lets go of the arrays and
 * copies, so that no job is needed, and returns the bytes that are left. */
void data_mark(struct request_data *data);
size_t data_set_aside(struct request_data *data);

/* Holds them again for the job, if it may read them and every name still means the same. Otherwise
 * the data are good only to be released. */
bool data_take_up(struct request_data *data);

struct data_scope data_scope_of(struct request_data *data);

/* Holds the array until the data are released, and gives that one whenever it is asked again.
 * Returns GPUQ_ERR_NOT_FOUND, leaving `err` alone, for an unknown name. */
gpuq_status data_find(struct request_data *data, const char *name, bool connection_only,
                      const struct array **out, gpuq_error *err);

/* Notes which arrays and tables a formula reads: kernels get no others. */
gpuq_status data_note_reads(struct request_data *data, expr_id root, gpuq_error *err);
void data_bind(const struct request_data *data, struct bindings *bindings);

/* Makes an array of each costly part of a loop's term that depends on the data and on fixed
 * parameters alone, as far as there is room. */
gpuq_status data_precompute_columns(struct request_data *data, expr_id *roots, size_t count,
                                    gpuq_error *err);

/* Appends a line for each array or table that is read and holds a NaN. */
void data_describe_nans(const struct request_data *data, struct text *out);

bool data_has_deferred_checks(const struct request_data *data);
gpuq_status data_run_deferred_checks(const struct request_data *data, gpuq_error *err);

#endif
