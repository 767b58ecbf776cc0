/* The "generated.h" of a kernel's interpreted form. Each name in the kernel's GENERATED becomes a
 * variable, which the kernel sets from the launch's program as it begins. */
#ifndef GPUQ_FORMULA_INTERPRET_INTERPRETED_CUH
#define GPUQ_FORMULA_INTERPRET_INTERPRETED_CUH

#ifdef __CUDACC__
#include "daemon/formula/interpret/interpreter.cuh"
#define OF_LAUNCH static __shared__
#else
#include "daemon/formula/interpret/interpret.cuh"
#define OF_LAUNCH static _Thread_local __attribute__((unused))
#endif

#undef FORMULA_PARAMETERS
#define FORMULA_PARAMETERS FRAME_INLINE_PARAMETERS
#undef PARAMETERS_ARE_INLINE
#define PARAMETERS_ARE_INLINE(frame) (!(frame).parameters)
#undef ROOM
#define ROOM(count, most) (most)

/* Most counts of turns are variables here. */
#undef UNROLL
#define UNROLL

OF_LAUNCH const u32 *launch_program;
OF_LAUNCH real *team_workspace;
OF_LAUNCH u64 workspace_reals; /* of each thread */

DEVICE real *own_workspace(void)
{
    return team_workspace + team_rank() * workspace_reals;
}

#ifdef __CUDACC__

/* CUDA has no arrays of variable length, so these are stacked in the workspace. */
OF_LAUNCH unsigned short arrays_end[TEAM];

struct workspace_room {
    unsigned short start;

    __device__ workspace_room() : start(arrays_end[team_rank()])
    {
    }

    __device__ ~workspace_room()
    {
        arrays_end[team_rank()] = start;
    }

    __device__ void *take(u64 bytes)
    {
        const u64 first = ((const struct program_head *)launch_program)->routine_reals + start;
        const u64 reals = (bytes + sizeof(real) - 1) / sizeof(real);
        if (first + reals > workspace_reals || start + reals > 0xffff)
            __trap(); /* the host has reserved too little */
        arrays_end[team_rank()] = start + reals;
        return own_workspace() + first;
    }
};

/* A short one stays on the stack, where a warp's accesses fall together. */
template <class type> struct thread_array : workspace_room {
    enum {
        NEAR_ITEMS = (128 + sizeof(type) - 1) / sizeof(type)
    };
    type near_items[NEAR_ITEMS], *items;

    __device__ thread_array(int count)
        : items(count <= NEAR_ITEMS ? near_items : (type *)take(count * sizeof(type)))
    {
    }
};

template <class type, int count> struct far_array : workspace_room {
    type *const items = (type *)take(count * sizeof(type));

    __device__ operator type *() const
    {
        return items;
    }

    __device__ type *operator->() const
    {
        return items;
    }
};

#undef SIDE_CALL
#define SIDE_CALL OUTLINED

#undef FAR_ARRAY
#define FAR_ARRAY(type, name, count) far_array<type, count> name

#undef THREAD_ARRAY
#define THREAD_ARRAY(type, name, count)                                                            \
    thread_array<type> name##_array(count);                                                        \
    type *const name = name##_array.items

#endif

/* Each inlined copy of the interpreter has its registers on the stack. A kernel whose calls go deep
 * therefore defines SHARES_INTERPRETER, and has one. */
#if defined(__CUDACC__) && defined(SHARES_INTERPRETER)
#define ROUTINE_LINKAGE OUTLINED
#else
#define ROUTINE_LINKAGE DEVICE
#endif

ROUTINE_LINKAGE mask call_routine(u32 place, const real *x, const whole *whole_x, struct env env,
                                  real *out, whole *whole_out)
{
    const struct routine *routine =
        (const struct routine *)(launch_program + launch_program[place]);
    const struct routine_call call = {
        launch_program, routine, own_workspace(), INNER_MOST_WORK(routine->usual_cost), env, x,
        whole_x,        out,     whole_out};
    return interpret(&call);
}

#define VARIABLE_OF_SETTING(name) name
#define VARIABLE_OF_LIST(name) name##_place
#define VARIABLE_OF_FUNCTION(name) name##_place
#define VARIABLE_OF_EXACT_FUNCTION(name) name##_place
#define VARIABLE_OF_CASES(name) name##_place

#define DEFINE_SETTING(name)
#define DEFINE_LIST(name)                                                                          \
    DEVICE int name(int i)                                                                         \
    {                                                                                              \
        return (int)launch_program[name##_place + i];                                              \
    }
#define DEFINE_FUNCTION(name)                                                                      \
    DEVICE void name(const real *x, struct env env, real *out)                                     \
    {                                                                                              \
        call_routine(name##_place, x, 0, env, out, 0);                                             \
    }
#define DEFINE_EXACT_FUNCTION(name)                                                                \
    DEVICE mask name(const real *x, const whole *whole_x, struct env env, real *out,               \
                     whole *whole_out)                                                             \
    {                                                                                              \
        return call_routine(name##_place, x, whole_x, env, out, whole_out);                        \
    }
#define DEFINE_CASES(name)                                                                         \
    DEVICE void name(int which, const real *x, struct env env, real *out)                          \
    {                                                                                              \
        call_routine(name##_place + which, x, 0, env, out, 0);                                     \
    }

#define DEFINE_NAME(kind, name)                                                                    \
    OF_LAUNCH int VARIABLE_OF_##kind(name);                                                        \
    DEFINE_##kind(name)
GENERATED(DEFINE_NAME)

#define TAKE_NAME(kind, name)                                                                      \
    {                                                                                              \
        KNOWN_WHEN_COMPILED const u32 key = program_key(#name);                                    \
        if (named.key == key)                                                                      \
            VARIABLE_OF_##kind(name) = (int)named.value;                                           \
    }

DEVICE void take_program(const struct frame *frame)
{
    const struct program_head *head = (const struct program_head *)frame->program;
    for (u32 i = team_rank(); i < head->name_count; i += TEAM) {
        const struct program_name named = ((const struct program_name *)(head + 1))[i];
        GENERATED(TAKE_NAME)
    }
    if (team_rank() == 0) {
        launch_program = (const u32 *)head;
        team_workspace = (real *)frame->workspace;
        workspace_reals = frame->thread_reals;
#ifdef __CUDACC__
        team_workspace += blockIdx.x * workspace_reals * TEAM;
#endif
    }
#ifdef __CUDACC__
    arrays_end[team_rank()] = 0;
#endif
    team_sync();
}

#undef BEGIN_KERNEL
#define BEGIN_KERNEL take_program

#endif
