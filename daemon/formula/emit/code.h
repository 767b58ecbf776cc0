/* What a kernel file gets from "generated.h": settings, lists, and functions made of formulas, each
 * by a name that the file's GENERATED lists. From this come both forms of the kernel: C for the
 * compiler (emit.h) and a program for the interpreter (interpret/program.h). Only numbers and fixed
 * names go into either, and none of a client's text.
 *
 * Names must outlive the code; all else is copied. A failure sticks until the code is written. */
#ifndef GPUQ_FORMULA_EMIT_CODE_H
#define GPUQ_FORMULA_EMIT_CODE_H

#include "daemon/device/frame.cuh"
#include "daemon/formula/graph/graph.h"
#include "proto/common/text.h"

enum code_kind {
    /* void NAME(const real *x, struct env env, real *out) sets out[i] to root i. */
    CODE_PLAIN,
    /* The same for a whole team to call with one point, in every lane. Its threads and lanes share
     * out the elements of each outermost loop over data, and all get the same result. The kernel
     * file defines TEAMS_SHARE_LOOPS. */
    CODE_TEAM,
    /* mask NAME(const real *x, const whole *whole_x, struct env env, real *out, whole *whole_out)
     * has exact integers. A node that needs an int128 is a `whole` (whole.cuh). Such a variable is
     * read from whole_x[slot]. Such a root goes to whole_out[i], and rounded to out[i]. The result
     * marks the lanes where a value that a root uses overflowed 128 bits. */
    CODE_EXACT,
};

struct code_roots {
    const expr_id *roots;
    size_t count; /* with none, the function does nothing */
    enum code_kind kind;
    /* NULL, or for each root -1 or a table, among whose knots its position is given instead. */
    const int *knot_tables;
    bool is_outlined; /* compile time grows faster than a function's length */
};

enum code_item_kind {
    ITEM_SETTING,
    ITEM_LIST,
    ITEM_FUNCTION,
    ITEM_CASES,
};

struct code_item {
    enum code_item_kind kind;
    const char *name;
    int value;
    int *list;
    struct planned_function *functions;
    size_t count; /* of either */
    struct code_item *prev, *next;
};

/* Set the first group, at any time before it is written, and leave the rest zero. */
struct kernel_code {
    const struct expr_graph *graph;
    unsigned parameter_count;
    unsigned swept_count; /* the first so many parameters are read from env.swept */
    bool fuses;           /* products go into sums unrounded, where the machine can do that */

    struct code_item *items;
    struct text definitions;
    size_t reserved_reals;
    bool has_failed;

    /* Once it is planned: the arguments that follow the parameters. */
    double *literals;
    unsigned literal_count;
};

void code_set(struct kernel_code *code, const char *name, int value);

/* int NAME(int i) */
void code_list(struct kernel_code *code, const char *name, const int *values, size_t count);

void code_function(struct kernel_code *code, const char *name, const struct code_roots *roots);

/* void NAME(int which, const real *x, struct env env, real *out); none of them is exact. */
void code_cases(struct kernel_code *code, const char *name, const struct code_roots *cases,
                size_t count);

/* Adds to the room for a thread's THREAD_ARRAYs and FAR_ARRAYs, counted as doubles on CUDA. */
static inline void code_reserve(struct kernel_code *code, size_t reals)
{
    code->reserved_reals += reals;
}

/* For lines that only the compiled form sees, before its functions. */
static inline struct text *code_definitions(struct kernel_code *code)
{
    return &code->definitions;
}

/* Comes after the last item, and before either form is written. */
gpuq_status code_plan(struct kernel_code *code, gpuq_error *err);

void code_release(struct kernel_code *code);

#endif
