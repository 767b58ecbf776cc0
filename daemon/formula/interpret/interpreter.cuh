/* Runs a routine of instructions.cuh. Each instruction calls what the C of formula/emit calls, in
 * the same order, so the two give the same bits. A warp's threads run the same routine, and part
 * ways only in loops and inner integrals. */
#ifndef GPUQ_FORMULA_INTERPRET_INTERPRETER_CUH
#define GPUQ_FORMULA_INTERPRET_INTERPRETER_CUH

#include "daemon/formula/interpret/interpret.cuh"

#include "daemon/formula/emit/data_loop.cuh"
#include "daemon/formula/functions/every_family.cuh"
#include "daemon/quadrature/inner.cuh"

struct inner_state {
    struct inner_quadrature q;
    int block;
    real arrays[1]; /* and on: the triples, and then the samples */
};

/* No array may have a negative size. */
typedef char
    inner_state_fits[sizeof(struct inner_state) <= INNER_STATE_REALS * sizeof(real) ? 1 : -1];

DEVICE real *samples_of(struct inner_state *state)
{
    return state->arrays + 3 * (state->q.task.layout.count + 1);
}

DEVICE void begin_inner(const struct routine_call *call, u32 place, real lower, real upper)
{
    const struct inner_order *order = (const struct inner_order *)(call->program + place);
    const struct inner_task task = {
        LANE(lower, 0),     LANE(upper, 0), call->env.parameters[order->rtol_slot],
        order->sample_cost, order->layout,  order->dampers};
    inner_begin(&((struct inner_state *)(call->workspace + order->state))->q, task);
}

DEVICE int wants_samples(struct inner_state *state, real *work_left)
{
    double own = LANE(*work_left, 0);
    int wants = inner_wants(&state->q, samples_of(state), (struct triple *)state->arrays, &own);
    *work_left = splat(own);
    state->block = 0;
    return wants;
}

/* The folds keep their parts in shared memory, which most of CUDA's kernels need for themselves. */
OUTLINED real team_fold(real x, u32 opcode)
{
#if defined(TEAMS_SHARE_LOOPS) || !defined(__CUDACC__)
    return opcode == DO_ADD        ? team_fold_add(x)
           : opcode == DO_MULTIPLY ? team_fold_multiply(x)
           : opcode == DO_MIN      ? team_fold_min(x)
                                   : team_fold_max(x);
#else
    __trap();
    return x;
#endif
}

OUTLINED real read_table(real x, real y, int axes, u32 bytes, const double *const *tables)
{
    const double *table = tables[bytes & 0xff];
    const int degree = (int)(bytes >> 8 & 0xff), order = (int)(bytes >> 16 & 0xff);
    return axes == 1 ? real_line_table(x, table, degree, order)
                     : real_grid_table(x, y, table, degree, order, (int)(bytes >> 24));
}

#define TO reals[in.opcode_and_target >> OPCODE_BITS]
#define WHOLE_TO wholes[in.opcode_and_target >> OPCODE_BITS]
#define OPCODE (in.opcode_and_target & ((1 << OPCODE_BITS) - 1))
#define A reals[in.a]
#define B reals[in.b]
#define C reals[in.c]
#define GIVES(opcode, value)                                                                       \
    case opcode:                                                                                   \
        TO = (value);                                                                              \
        break
#define GIVES_TRUTH(opcode, condition) GIVES(opcode, real_truth(condition))
#define GIVES_WHOLE(opcode, value)                                                                 \
    case opcode:                                                                                   \
        WHOLE_TO = (value);                                                                        \
        break

OUTLINED void run_on_wholes(const struct routine_call *call, struct instruction in, real *reals)
{
    whole *wholes = (whole *)(call->workspace + call->routine->state_reals + call->routine->reals);
    const u64 *number = (const u64 *)(call->program + in.a);
    mask failed = no_lanes();
    switch (OPCODE) {
        GIVES_WHOLE(DO_WHOLE_NUMBER, whole_splat((i64)number[0], number[1]));
        GIVES_WHOLE(DO_WHOLE_VARIABLE, call->whole_x[in.a]);
        GIVES_WHOLE(DO_WHOLE_FROM_REAL, whole_from_real(A, &failed));
        GIVES(DO_WHOLE_TO_REAL, whole_to_real(wholes[in.a]));
        GIVES_TRUTH(DO_WHOLE_LESS, whole_less(wholes[in.a], wholes[in.b]));
        GIVES_TRUTH(DO_WHOLE_EQUAL, whole_equal(wholes[in.a], wholes[in.b]));
        GIVES_WHOLE(DO_WHOLE_MIN, whole_min(wholes[in.a], wholes[in.b]));
        GIVES_WHOLE(DO_WHOLE_MAX, whole_max(wholes[in.a], wholes[in.b]));
        GIVES_WHOLE(DO_WHOLE_WHERE, whole_choose(A != 0.0, wholes[in.b], wholes[in.c]));
        GIVES_WHOLE(DO_WHOLE_NEGATE, whole_negate(wholes[in.a], &failed));
        GIVES_WHOLE(DO_WHOLE_ABS, whole_abs(wholes[in.a], &failed));
        GIVES_WHOLE(DO_WHOLE_ADD, whole_add(wholes[in.a], wholes[in.b], &failed));
        GIVES_WHOLE(DO_WHOLE_SUBTRACT, whole_subtract(wholes[in.a], wholes[in.b], &failed));
        GIVES_WHOLE(DO_WHOLE_MULTIPLY, whole_multiply(wholes[in.a], wholes[in.b], &failed));
        GIVES_WHOLE(DO_WHOLE_MODULO, whole_modulo(wholes[in.a], wholes[in.b], &failed));
    case DO_WHOLE_OUTPUT:
        call->whole_out[in.b] = wholes[in.a];
        break;
    }
    if (OPCODE >= DO_WHOLE_NEGATE)
        C = real_truth(failed);
}

/* Says whether to jump. */
OUTLINED int run_on_inner_integral(const struct routine_call *call, struct instruction in,
                                   real *reals)
{
    struct inner_state *state = (struct inner_state *)(call->workspace + in.a);
    const int lane = OPCODE >= DO_TAKE_LANE && OPCODE <= DO_JUMP_IF_NEW ? (int)LANE(B, 0) : 0;
    switch (OPCODE) {
        GIVES(DO_WORK_ALLOWED, splat(call->work_allowed));
        GIVES(DO_LAST_LANE, splat(LANES - 1));
        GIVES(DO_TAKE_LANE, splat(LANE(A, lane)));
        GIVES(DO_INNER_POINT, state->q.points[state->block]);
        GIVES(DO_INNER_VALUE, splat(state->q.result.value));
        GIVES(DO_INNER_ERROR, splat(state->q.result.error));
        GIVES(DO_INNER_MISSED, splat(state->q.result.verdict != INNER_MET));
    case DO_PUT_LANE:
        LANE(TO, lane) = LANE(A, 0);
        break;
    case DO_REPEAT_LANE:
        LANE(TO, lane) = LANE(TO, lane - 1);
        break;
    case DO_INNER_BEGIN:
        begin_inner(call, in.c, A, B);
        break;
    case DO_INNER_SAMPLE:
        samples_of(state)[state->block * INNER_SAMPLE_SIZE(state->q.task.layout.count) + in.c] = B;
        break;
    case DO_JUMP_IF_NEW:
        return lane == 0 || !repeats_last_lane(A, lane);
    case DO_INNER_WANTS:
        return !wants_samples(state, &TO);
    case DO_INNER_NEXT:
        return ++state->block < state->q.blocks;
    }
    return 0;
}

#define PICKED(slots) (slots)[scalar_choice(LANE(A, 0), (int)in.c)]
#define CALLS_UNARY(name) GIVES(DO_CALL_##name, real_##name(A));
#define CALLS_BINARY(name) GIVES(DO_CALL_##name, real_##name(A, B));
#define CALLS_TERNARY(name) GIVES(DO_CALL_##name, real_##name(A, B, C));

#define COMMONEST_CALLS(X) X(exp) X(expm1) X(log) X(sqrt) X(sin) X(cos)

/* What formulas seldom need stays out of the loop below, to keep that one small. */
OUTLINED void run_rare(const struct routine_call *call, struct instruction in, real *reals)
{
    const struct env *env = &call->env;
    const u32 *words = call->program + in.b;
    switch (OPCODE) {
        GIVES(DO_PICK_VARIABLE, call->x[PICKED(words)]);
        GIVES(DO_PICK_PARAMETER,
              splat(parameter_of_item(*env, (int)words[0], (int)PICKED(words + 1))));
        GIVES(DO_KNOT_POSITION, real_knot_position(env->tables[in.b], A));
        GIVES(DO_LINE_TABLE, read_table(A, A, 1, in.c, env->tables));
        GIVES(DO_GRID_TABLE, read_table(A, B, 2, in.c, env->tables));
        GIVES(DO_BOUND, splat(loop_bound(A)));
        GIVES(DO_LANE_NUMBERS, lane_numbers());
        GIVES(DO_TEAM_FIRST_LANE, splat(team_rank() * LANES));
        GIVES(DO_TEAM_LANES, splat(TEAM * LANES));
        GIVES(DO_TEAM_FOLD, team_fold(A, in.b));
        UNARY_CALLS(CALLS_UNARY)
        BINARY_CALLS(CALLS_BINARY)
        TERNARY_CALLS(CALLS_TERNARY)
    case DO_ADD_BLOCK:
        add_block(&TO, &A, B);
        break;
    }
}

/* Says whether to jump. With a copy of the call, the kernel's own can stay in registers. */
DEVICE int run_outlined(struct routine_call call, struct instruction in, real *reals)
{
    if (OPCODE >= DO_WORK_ALLOWED && OPCODE <= DO_INNER_MISSED)
        return run_on_inner_integral(&call, in, reals);
    if (OPCODE >= DO_WHOLE_NUMBER && OPCODE <= DO_WHOLE_MODULO)
        run_on_wholes(&call, in, reals);
    else
        run_rare(&call, in, reals);
    return 0;
}

DEVICE struct instruction fetch_instruction(const struct instruction *from)
{
#ifdef __CUDA_ARCH__
    const uint4 words = __ldg((const uint4 *)from);
    return {words.x, words.y, words.z, words.w};
#else
    return *from;
#endif
}

#define RETURNS(opcode, value)                                                                     \
    case opcode:                                                                                   \
        return (value)
#define RETURNS_TRUTH(opcode, condition) RETURNS(opcode, real_truth(condition))

/* Its operands are read first, and so are on their way while a GPU looks for the case. */
DEVICE real operate(u32 opcode, real a, real b, real c)
{
    switch (opcode) {
        RETURNS(DO_NEGATE, -a);
        RETURNS(DO_ABS, real_abs(a));
        RETURNS_TRUTH(DO_NOT, a == 0.0);
        RETURNS_TRUTH(DO_IS_NAN, is_nan(a));
        RETURNS_TRUTH(DO_LESS, a < b);
        RETURNS_TRUTH(DO_LESS_EQUAL, a <= b);
        RETURNS_TRUTH(DO_EQUAL, a == b);
        RETURNS_TRUTH(DO_NOT_EQUAL, a != b);
        RETURNS_TRUTH(DO_AND, (a != 0.0) & (b != 0.0));
        RETURNS_TRUTH(DO_OR, (a != 0.0) | (b != 0.0));
        RETURNS(DO_ADD, a + b);
        RETURNS(DO_SUBTRACT, a - b);
        RETURNS(DO_MULTIPLY, a * b);
        RETURNS(DO_DIVIDE, a / b);
        RETURNS(DO_MODULO, real_modulo(a, b));
        RETURNS(DO_POWER, real_pow(a, b));
        RETURNS(DO_MIN, real_min(a, b));
        RETURNS(DO_MAX, real_max(a, b));
        RETURNS(DO_WHERE, choose(a != 0.0, b, c));
        RETURNS(DO_PRODUCT_PLUS, multiply_add(a, b, c));
        RETURNS(DO_PRODUCT_MINUS, multiply_add(a, b, -c));
        RETURNS(DO_MINUS_PRODUCT, multiply_add(-a, b, c));
    }
    return a;
}

INTERPRETER_LINKAGE mask interpret(const struct routine_call *call)
{
    const struct instruction *const first = (const struct instruction *)(call->routine + 1);
    real *reals = call->workspace + call->routine->state_reals;
#ifdef __CUDACC__
    real near_reals[NEAR_REGISTERS];
    reals = call->routine->reals <= NEAR_REGISTERS ? near_reals : reals;
#endif
    const struct env env = call->env;
    const real *const x = call->x;
    mask overflow = no_lanes();
    struct instruction ahead = fetch_instruction(first);
    for (const struct instruction *next = first;;) {
        const struct instruction in = ahead;
        ahead = fetch_instruction(++next);
        if (OPCODE >= DO_COPY && OPCODE <= DO_MINUS_PRODUCT) {
            TO = operate(OPCODE, A, B, C);
            continue;
        }
        int jumps = 0;
        switch (OPCODE) {
            GIVES(DO_NUMBER, splat(bits_double((u64)in.b << 32 | in.a)));
            GIVES(DO_VARIABLE, x[in.a]);
            GIVES(DO_PARAMETER, splat(env.parameters[in.a]));
            GIVES(DO_SWEPT, splat(env.swept[in.a]));
            GIVES(DO_HALF_POWERS, real_half_powers(A, (int)in.b));
            GIVES(DO_ELEMENT, real_element(A, env.tables[in.b]));
            COMMONEST_CALLS(CALLS_UNARY)
        case DO_OUTPUT:
            call->out[in.b] = A;
            break;
        case DO_OVERFLOW:
            overflow |= A != 0.0;
            break;
        case DO_JUMP:
            jumps = 1;
            break;
        case DO_JUMP_IF_PAST:
            jumps = !(LANE(A, 0) <= LANE(B, 0));
            break;
        case DO_NEXT_TURN:
            TO += A;
            jumps = LANE(TO, 0) <= LANE(B, 0);
            break;
        case DO_RETURN:
            return overflow;
        default:
            jumps = run_outlined(*call, in, reals);
        }
        if (jumps)
            ahead = fetch_instruction(next = first + in.c);
    }
}

#undef TO
#undef A
#undef B
#undef C

#endif
