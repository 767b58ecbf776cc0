#include "daemon/engine/fiber.h"

#include "daemon/engine/sanitizers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Only the pages that are touched take memory. A head that computes runs kernels here too. */
enum {
    STACK_BYTES = 8 << 20,
    GUARD_BYTES = 1 << 20
};

struct fiber_context {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void *sanitizer_state;
};

struct fiber {
    struct fiber_context inside, outside;
    char *mapping;
    void (*function)(void *argument);
    void *argument;
    bool has_returned;
};

/* makecontext passes only ints. */
static _Thread_local struct fiber *resuming;

/* The sanitizers must be told of each change of stack. */
static void switch_sides(struct fiber_context *from, struct fiber_context *to)
{
    ASAN(__sanitizer_start_switch_fiber(&from->sanitizer_state, to->stack, to->stack_size));
    TSAN(from->sanitizer_state = __tsan_get_current_fiber());
    TSAN(__tsan_switch_to_fiber(to->sanitizer_state, 0));
    if (swapcontext(&from->context, &to->context) != 0)
        abort(); /* it fails only on a bad address */
    ASAN(__sanitizer_finish_switch_fiber(from->sanitizer_state, &to->stack, &to->stack_size));
}

static void run_functions(void)
{
    struct fiber *fiber = resuming;
    ASAN(__sanitizer_finish_switch_fiber(NULL, &fiber->outside.stack, &fiber->outside.stack_size));
    for (;;) {
        fiber->function(fiber->argument);
        fiber->has_returned = true;
        fiber_yield(fiber);
    }
}

static bool prepare_context(struct fiber_context *inside, char *stack)
{
    if (getcontext(&inside->context) != 0)
        return false;
    inside->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&inside->context, run_functions, 0);
    /* Otherwise AddressSanitizer wipes what it knows of the whole stack at every switch. */
    inside->context.uc_stack = (stack_t){0};
    inside->stack = stack;
    inside->stack_size = STACK_BYTES;
    TSAN(inside->sanitizer_state = __tsan_create_fiber(0));
    return true;
}

gpuq_status fiber_create(struct fiber **out, gpuq_error *err)
{
    struct fiber *fiber = calloc(1, sizeof *fiber);
    if (!fiber)
        return error_no_memory(err, "a job's stack");
    char *mapping = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    fiber->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (!fiber->mapping ||
        mprotect(mapping + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0 ||
        !prepare_context(&fiber->inside, mapping + GUARD_BYTES)) {
        int failure = errno;
        fiber_destroy(fiber);
        return error_errno(err, GPUQ_ERR_NOMEM, failure, "cannot make a job's stack");
    }
    *out = fiber;
    return GPUQ_OK;
}

void fiber_destroy(struct fiber *fiber)
{
    if (!fiber)
        return;
    if (fiber->inside.stack) {
        TSAN(__tsan_destroy_fiber(fiber->inside.sanitizer_state));
        ASAN(__asan_unpoison_memory_region(fiber->inside.stack, STACK_BYTES));
    }
    if (fiber->mapping && munmap(fiber->mapping, GUARD_BYTES + STACK_BYTES) != 0)
        abort(); /* it fails only on a bad address */
    free(fiber);
}

void fiber_assign(struct fiber *fiber, void (*function)(void *argument), void *argument)
{
    fiber->function = function;
    fiber->argument = argument;
    fiber->has_returned = false;
}

bool fiber_resume(struct fiber *fiber)
{
    resuming = fiber;
    switch_sides(&fiber->outside, &fiber->inside);
    return fiber->has_returned;
}

void fiber_yield(struct fiber *fiber)
{
    switch_sides(&fiber->inside, &fiber->outside);
}
