#include "daemon/engine/head_memory.h"

#include "proto/formats/dtype.h"

#include <assert.h>
#include <utlist.h>

enum {
    SMALL_BYTES = 64 << 10, /* about what any job takes for its stack and its formula */
    MOST_CACHES = 2,
};

static void (*shrink_caches[MOST_CACHES])(uint64_t spare_bytes); /* the engine thread's */

static void set_held(struct head_memory *memory, uint64_t bytes)
{
    struct memory_account *account = memory->account;
    if (bytes && !memory->held_bytes)
        DL_APPEND(account->holders, memory);
    if (!bytes && memory->held_bytes)
        DL_DELETE(account->holders, memory);
    account->held_bytes += bytes - memory->held_bytes;
    *account->all_bytes += bytes - memory->held_bytes;
    memory->held_bytes = bytes;
}

static uint64_t largest_holding(const struct memory_account *account)
{
    uint64_t largest = 0;
    const struct head_memory *holder;
    DL_FOREACH (account->holders, holder)
        if (holder->held_bytes > largest)
            largest = holder->held_bytes;
    return largest;
}

static bool fits(const struct head_memory *memory, uint64_t bytes, uint64_t largest)
{
    uint64_t after = memory->held_bytes + bytes;
    uint64_t exempt = after > largest ? after : largest;
    return memory->held_bytes == largest ||
           memory->account->held_bytes + bytes - exempt <= memory->user_limit_bytes;
}

static void stop_waiting(struct head_memory *memory)
{
    DL_DELETE2(memory->account->waiters, memory, prev_waiter, next_waiter);
    memory->is_waiting = false;
}

/* In the order in which they came, passing over those that do not fit. */
static void serve_waiters(struct memory_account *account)
{
    uint64_t largest = account->waiters ? largest_holding(account) : 0;
    struct head_memory *waiter, *next;
    DL_FOREACH_SAFE2 (account->waiters, waiter, next, next_waiter) {
        if (!fits(waiter, waiter->wanted_bytes, largest))
            continue;
        stop_waiting(waiter);
        set_held(waiter, waiter->held_bytes + waiter->wanted_bytes);
        if (waiter->held_bytes > largest)
            largest = waiter->held_bytes;
        job_wake(waiter->job);
    }
}

static gpuq_status await_turn(struct job *job, struct head_memory *memory, uint64_t bytes,
                              gpuq_error *err)
{
    memory->job = job;
    memory->wanted_bytes = bytes;
    memory->is_refused = false;
    memory->is_waiting = true;
    DL_APPEND2(memory->account->waiters, memory, prev_waiter, next_waiter);
    gpuq_status status = GPUQ_OK;
    while (memory->is_waiting && status == GPUQ_OK && !memory->is_refused)
        status = job_wait(job, err);
    if (!memory->is_waiting)
        return GPUQ_OK;
    stop_waiting(memory);
    if (status == GPUQ_ERR_CANCELLED)
        return status;
    return error_set(err, status == GPUQ_OK ? GPUQ_ERR_BUSY : status,
                     "%sthe request needs %s more of the head's memory, and your other jobs hold "
                     "%s (limits.user_head_memory)",
                     status == GPUQ_OK ? "" : "the time ran out: ", size_text(bytes).text,
                     size_text(memory->account->held_bytes - memory->held_bytes).text);
}

gpuq_status head_memory_take(struct job *job, uint64_t bytes, gpuq_error *err)
{
    struct head_memory *memory = job_caller(job)->memory;
    if (!memory || !bytes)
        return GPUQ_OK;
    uint64_t after = memory->held_bytes + bytes;
    if (after < SMALL_BYTES) {
        set_held(memory, after);
        return GPUQ_OK;
    }
    if (after > memory->all_limit_bytes)
        return error_set(
            err, GPUQ_ERR_LIMIT,
            "the request needs %s of the head's memory, and the limit is %s (limits.head_memory)",
            size_text(after).text, size_text(memory->all_limit_bytes).text);
    if (fits(memory, bytes, largest_holding(memory->account)))
        set_held(memory, after);
    else
        TRY(await_turn(job, memory, bytes, err));
    if (*memory->account->all_bytes <= memory->all_limit_bytes) {
        for (size_t i = 0; i < MOST_CACHES && shrink_caches[i]; i++)
            shrink_caches[i](head_memory_spare(job));
        return GPUQ_OK;
    }
    head_memory_give(job, bytes);
    return error_set(
        err, GPUQ_ERR_BUSY,
        "other jobs leave too little of the head's %s for this one's %s (limits.head_memory)",
        size_text(memory->all_limit_bytes).text, size_text(after).text);
}

static void give(struct head_memory *memory, uint64_t bytes)
{
    if (!memory || !bytes)
        return;
    set_held(memory, memory->held_bytes - bytes);
    serve_waiters(memory->account);
}

void head_memory_give(struct job *job, uint64_t bytes)
{
    give(job_caller(job)->memory, bytes);
}

void head_memory_pass(struct job *from, struct job *to, uint64_t bytes)
{
    struct head_memory *heir = job_caller(to)->memory;
    if (heir)
        set_held(heir, heir->held_bytes + bytes);
    head_memory_give(from, bytes);
}

uint64_t head_memory_spare(struct job *job)
{
    const struct head_memory *memory = job_caller(job)->memory;
    if (!memory)
        return 0;
    uint64_t held = *memory->account->all_bytes;
    return held < memory->all_limit_bytes ? memory->all_limit_bytes - held : 0;
}

void head_memory_add_cache(void (*shrink)(uint64_t spare_bytes))
{
    size_t i = 0;
    while (i < MOST_CACHES && shrink_caches[i] && shrink_caches[i] != shrink)
        i++;
    assert(i < MOST_CACHES);
    shrink_caches[i] = shrink;
}

void head_memory_close(struct head_memory *memory)
{
    give(memory, memory->held_bytes);
}

void head_memory_refuse(struct job *job)
{
    struct head_memory *memory = job_caller(job)->memory;
    if (memory && memory->is_waiting) {
        memory->is_refused = true;
        job_wake(job);
    }
}

void memory_account_add_unread(struct memory_account *account, int64_t bytes)
{
    account->unread_bytes += (uint64_t)bytes;
    *account->all_bytes += (uint64_t)bytes;
}
