/* The tallies of a kernel, in either form.
 *
 *   TALLIES(X)                     X(prefix, number, value, parts, flags, setting) for each of them
 *   DECLARE_TALLIES                a thread's state for each
 *   STATE_OF(prefix, number)       a pointer to that
 *
 * The compiled form gets TALLIES written out, so that all is constant and each state is a variable
 * of its own, in registers. The interpreted form loops over the same in lists.
 *
 * A kernel first defines KINDS as a list of reduce_args.cuh, and STATE_TYPE(prefix), and declares
 * those types. Its GENERATED has TALLIES_GENERATED, which tally.c fills in. */
#ifndef GPUQ_REDUCE_TALLY_LIST_CUH
#define GPUQ_REDUCE_TALLY_LIST_CUH

#include "daemon/reduce/elements.cuh"

#if INTERPRETED

#define STATE_MEMBER(kind, prefix, unused) STATE_TYPE(prefix) prefix;

union tally_state {
    KINDS(STATE_MEMBER, )
};

#define TALLY_WITH(X, prefix, parts)                                                               \
    {                                                                                              \
        X(prefix, number, tally_values(number), parts, tally_flags(number),                        \
          tally_settings(number))                                                                  \
    }

/* The usual value has one part, and stays in registers if the compiler knows that. */
#define TALLY_CASE(kind, prefix, X)                                                                \
    case kind:                                                                                     \
        if (tally_parts(number) == 1)                                                              \
            TALLY_WITH(X, prefix, 1)                                                               \
        else                                                                                       \
            TALLY_WITH(X, prefix, tally_parts(number))                                             \
        break;

#define TALLIES(X)                                                                                 \
    NO_UNROLL                                                                                      \
    for (int number = 0; number < TALLIES_IN_KERNEL; number++)                                     \
        switch (tally_kinds(number)) {                                                             \
            KINDS(TALLY_CASE, X)                                                                   \
        }

#define DECLARE_TALLIES union tally_state states[MAX_TALLIES];
#define STATE_OF(prefix, number) (&states[number].prefix)

#else

#define DECLARE_STATE(prefix, number, value, parts, flags, setting)                                \
    STATE_TYPE(prefix) state##number;
#define DECLARE_TALLIES TALLIES(DECLARE_STATE)
#define STATE_OF(prefix, number) (&state##number)

#endif

#endif
