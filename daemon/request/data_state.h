/* Shared by the files behind data.h. */
#ifndef GPUQ_REQUEST_DATA_STATE_H
#define GPUQ_REQUEST_DATA_STATE_H

#include "daemon/formula/tables/recipe.h"
#include "daemon/request/copies.h"
#include "daemon/request/data.h"

enum {
    MOST_REMEMBERED_ARGUMENTS = 256,
    MOST_DEFERRED_CHECKS = 1024,
};

struct named_array {
    struct expr_array form;
    const struct array *array;
    uint64_t serial; /* its own, for when that is not held */
    bool is_resident;
    struct named_array *next;
    char name[];
};

/* A name that the store did not have, and that therefore meant something else. */
struct absent_name {
    bool connection_only;
    struct absent_name *next;
    char name[];
};

/* An array, a table, the second axis of the table before it, or a column (data_columns.c). */
struct data_slot {
    struct named_array *array;
    struct table_recipe recipe; /* of a table */
    bool is_column;
    expr_id formula;
    struct copy_use copy;
    struct buffer *mirror;
    bool is_read;
};

/* A parameter that holds a size, or one element of the array in a slot. */
struct data_argument {
    uint32_t array_slot, parameter;
    uint64_t number;
};

struct data_slots {
    unsigned count, argument_count, elements_read, check_count;
    struct subscript_check *checks;
    struct data_slot items[FRAME_MAX_TABLES];
    struct expr_table tables[FRAME_MAX_TABLES];
    struct data_argument arguments[MOST_REMEMBERED_ARGUMENTS];
};

/* Each makes or finds the copy for a slot that has been taken. */
gpuq_status data_copy_array(struct request_data *data, uint32_t slot, gpuq_error *err);
gpuq_status data_copy_table(struct request_data *data, uint32_t slot, gpuq_error *err);
gpuq_status data_copy_column(struct request_data *data, uint32_t slot, size_t count,
                             gpuq_error *err);

#endif
