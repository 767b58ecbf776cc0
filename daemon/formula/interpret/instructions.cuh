/* A program, as the host writes it and the interpreter reads it.
 *
 * It is an array of words, which begins with a program_head and its names. The value of a setting's
 * name is the setting. That of a list is where its words are, and that of a function or of cases
 * where the places of their routines are. All places are counted in words from the start.
 *
 * Registers hold a `real`, in which a truth is 0 or 1, or a `whole`; each kind has its own numbers.
 */
#ifndef GPUQ_FORMULA_INTERPRET_INSTRUCTIONS_CUH
#define GPUQ_FORMULA_INTERPRET_INSTRUCTIONS_CUH

#include "daemon/formula/functions/calls.cuh"
#include "daemon/quadrature/inner_task.cuh"

struct program_head {
    u32 name_count;
    u32 routine_reals; /* of a thread's workspace, which come before its THREAD_ARRAYs */
};

struct program_name {
    u32 key, value;
};

#ifdef __CUDACC__
#define KNOWN_WHEN_COMPILED constexpr
#define QUAD_ALIGNED __align__(16)
#else
#define KNOWN_WHEN_COMPILED
#define QUAD_ALIGNED __attribute__((aligned(16)))
#endif

/* FNV-1a. */
SHARED_FUNCTION KNOWN_WHEN_COMPILED u32 program_key(const char *name)
{
    u32 key = 2166136261U;
    for (; *name; name++)
        key = (key ^ (unsigned char)*name) * 16777619U;
    return key;
}

/* Its instructions follow. A thread's workspace has the states of its inner integrals, then its
 * reals, and then its wholes. */
struct QUAD_ALIGNED routine {
    double usual_cost;
    u32 state_reals, reals;
};

enum {
    OPCODE_BITS = 9,
    MOST_REGISTERS = 1 << (32 - OPCODE_BITS),
    NEAR_REGISTERS = 40, /* a routine with no more keeps them on a GPU thread's stack instead */
};

struct QUAD_ALIGNED instruction {
    u32 opcode_and_target; /* the register `to` lies above the opcode */
    u32 a, b, c;
};

/* Operands are registers, but for those in brackets. A jump goes to the routine's instruction [c].
 */
enum opcode {
    DO_RETURN,
    DO_NUMBER,         /* the bits [a] and [b], low and high */
    DO_VARIABLE,       /* [slot] */
    DO_PARAMETER,      /* [slot] */
    DO_SWEPT,          /* [slot] */
    DO_PICK_VARIABLE,  /* position, [the place of the slots], [their count] */
    DO_PICK_PARAMETER, /* the same, with the count of swept parameters before the slots */
    DO_OUTPUT,         /* value, [root] */
    DO_COPY,

    DO_NEGATE,
    DO_ABS,
    DO_NOT,
    DO_IS_NAN,
    DO_LESS,
    DO_LESS_EQUAL,
    DO_EQUAL,
    DO_NOT_EQUAL,
    DO_AND,
    DO_OR,
    DO_ADD,
    DO_SUBTRACT,
    DO_MULTIPLY,
    DO_DIVIDE,
    DO_MODULO,
    DO_POWER,
    DO_MIN,
    DO_MAX,
    DO_WHERE,
    DO_PRODUCT_PLUS,  /* a b + c */
    DO_PRODUCT_MINUS, /* a b - c */
    DO_MINUS_PRODUCT, /* c - a b */
    DO_HALF_POWERS,   /* base, [halves] */

    DO_ELEMENT,       /* position, [table] */
    DO_KNOT_POSITION, /* value, [table] */
    DO_LINE_TABLE,    /* x, nothing, [in bytes from the lowest: table, degree, order] */
    DO_GRID_TABLE,    /* x, y, [the same, and the order in y] */

    DO_BOUND,        /* of a loop */
    DO_JUMP,         /* nothing, nothing, [c] */
    DO_JUMP_IF_PAST, /* index, last, [c] */
    DO_NEXT_TURN,    /* adds a to `to`, and jumps unless that is past b */
    DO_LANE_NUMBERS,
    DO_TEAM_FIRST_LANE, /* this thread's, among all those of its team */
    DO_TEAM_LANES,
    DO_ADD_BLOCK, /* to the total `to`, with what that has lost in a; the block is b */
    DO_TEAM_FOLD, /* value, [the opcode that combines] */

    DO_WORK_ALLOWED, /* for the inner integrals of this evaluation */
    DO_LAST_LANE,
    DO_TAKE_LANE,    /* value, lane: into all lanes */
    DO_PUT_LANE,     /* value, lane: into that lane of `to` */
    DO_REPEAT_LANE,  /* nothing, lane: that of `to` gets the one before it */
    DO_JUMP_IF_NEW,  /* value, lane, [c]: unless it repeats the lane before */
    DO_INNER_BEGIN,  /* lower, upper, [the place of an inner_order] */
    DO_INNER_WANTS,  /* [state], nothing, [c]: jumps once it is done; `to` is the work left */
    DO_INNER_POINT,  /* [state] */
    DO_INNER_SAMPLE, /* [state], value, [position] */
    DO_INNER_NEXT,   /* [state], nothing, [c]: jumps if it wants another block */
    DO_INNER_VALUE,  /* [state] */
    DO_INNER_ERROR,
    DO_INNER_MISSED,

    DO_WHOLE_NUMBER,   /* [the place of its high and its low 64 bits] */
    DO_WHOLE_VARIABLE, /* [slot] */
    DO_WHOLE_OUTPUT,   /* value, [root] */
    DO_OVERFLOW,       /* a truth, for the routine's result */
    DO_WHOLE_FROM_REAL,
    DO_WHOLE_TO_REAL,
    DO_WHOLE_LESS,
    DO_WHOLE_EQUAL,
    DO_WHOLE_MIN,
    DO_WHOLE_MAX,
    DO_WHOLE_WHERE,
    /* These set the real c to whether they overflowed. */
    DO_WHOLE_NEGATE,
    DO_WHOLE_ABS,
    DO_WHOLE_ADD,
    DO_WHOLE_SUBTRACT,
    DO_WHOLE_MULTIPLY,
    DO_WHOLE_MODULO,

#define CALL_OPCODE(name) DO_CALL_##name,
    UNARY_CALLS(CALL_OPCODE) BINARY_CALLS(CALL_OPCODE) TERNARY_CALLS(CALL_OPCODE) OPCODE_COUNT
};

struct inner_order {
    double sample_cost;
    u64 dampers;
    struct watch_layout layout;
    u32 rtol_slot;
    u32 state; /* its place in the workspace */
};

enum {
    INNER_STATE_REALS = 768 /* at most, before its triples and its samples */
};

/* On any back end. */
SHARED_FUNCTION u32 inner_state_reals(u32 watched)
{
    return INNER_STATE_REALS + 3 * (watched + 1) + RULE_SAMPLES * INNER_SAMPLE_SIZE(watched);
}

#endif
