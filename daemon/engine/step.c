#include "daemon/engine/step.h"

#include "daemon/engine/buffers.h"
#include "daemon/engine/scheduler.h"
#include "proto/common/clock.h"

#include <assert.h>
#include <string.h>

/* An answer on its way up the tree, with its bytes after it. */
struct answer_label {
    uint64_t offset, size;
};

/* ---- What all ranks have in common ---- */

static void work(struct engine *engine)
{
    memset(engine->words, 0, command_word_count(engine->command) * sizeof *engine->words);
    if (engine->worker && !comm_has_failed(&engine->comm))
        worker_execute(engine->worker, engine->command, engine->words);
}

/* The command has served by now, so its room takes the answers. Returns their size. */
static size_t gather_answers(struct engine *engine, struct answer_label label)
{
    char *answers = (char *)engine->command;
    size_t size = 0;
    if (label.size) {
        memcpy(answers, &label, sizeof label);
        memcpy(answers + sizeof label, worker_answer(engine->worker), label.size);
        size = sizeof label + padded_size(label.size);
    }
    return comm_gather(&engine->comm, answers, size, COMMAND_MAX_BYTES);
}

static size_t work_together(struct engine *engine)
{
    const struct command *command = engine->command;
    u64 *words = engine->words;
    bool is_work = command->operation != OP_PING;
    work(engine);
    struct answer_label own = {words[WORD_ANSWER_OFFSET], words[WORD_ANSWER_SIZE]};
    bool has_failed = words[WORD_FAILED];
    comm_combine(&engine->comm, words, STATUS_WORDS + command->summed_words,
                 command->maximal_words);
    if (words[WORD_FAILED] && !has_failed)
        own.size = 0;
    size_t size = words[WORD_FAILED] || command->has_answers ? gather_answers(engine, own) : 0;
    if (is_work)
        comm_note_work(&engine->comm, COMM_ALL_RANKS, clock_now_ns());
    return size;
}

/* ---- The other ranks ---- */

static void work_alone(struct engine *engine)
{
    struct comm *comm = &engine->comm;
    work(engine);
    comm_post_report(comm, engine->words, command_word_count(engine->command) * sizeof(u64));
    comm_post_send(comm, HEAD_RANK, worker_answer(engine->worker), engine->words[WORD_ANSWER_SIZE]);
    comm_finish_sends(comm);
    comm_note_work(comm, comm->rank, clock_now_ns());
}

void step_follow(struct engine *engine)
{
    struct comm *comm = &engine->comm;
    struct command *command = engine->command;
    for (bool goes_on = true; goes_on;) {
        comm_receive_command(comm, command, COMMAND_MAX_BYTES, command_size);
        if (comm_has_failed(comm))
            return;
        goes_on = command->operation != OP_STOP;
        void *bulk = worker_bulk(engine->worker, command);
        if (command->is_for_all) {
            comm_broadcast(comm, bulk, command->bulk_size);
            (void)work_together(engine);
        } else {
            comm_receive(comm, HEAD_RANK, bulk, command->bulk_size);
            work_alone(engine);
        }
    }
}

/* ---- The head ---- */

static void start_command(struct step *step, enum operation operation)
{
    step->command = step->engine->command;
    *step->command = (struct command){.operation = (uint8_t)operation,
                                      .is_for_all = step->worker == POOL_ALL_WORKERS};
}

gpuq_status step_begin(struct job *job, unsigned worker, enum operation operation,
                       struct step *step, gpuq_error *err)
{
    TRY(job_await_worker(job, &worker, err));
    *step = (struct step){.engine = job_engine(job), .job = job, .worker = worker};
    start_command(step, operation);
    return GPUQ_OK;
}

void *step_append(struct step *step, const void *data, size_t size)
{
    struct command *command = step->command;
    assert(command_size(command) + size <= COMMAND_MAX_BYTES);
    char *place = command->payload + padded_size(command->payload_size);
    if (data)
        memcpy(place, data, size);
    command->payload_size = (uint32_t)((size_t)(place - command->payload) + size);
    return place;
}

static gpuq_status check_comm(const struct engine *engine, gpuq_error *err)
{
    if (comm_has_failed(&engine->comm))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", engine->comm.fault.message);
    return GPUQ_OK;
}

static gpuq_status report_failure(struct engine *engine, const struct worker_failure *failure,
                                  gpuq_error *err)
{
    gpuq_error named = failure->error;
    error_prefix(&named, "rank %u on %s: ", failure->rank, engine->ranks[failure->rank].host);
    if (failure->is_poisoned) {
        engine->poison = named;
        engine->comm.is_blamed[failure->rank] = true;
    }
    return error_set(err, named.status, "%s", named.message);
}

static int gravity(const struct worker_failure *failure)
{
    return failure->is_poisoned ? 2 : failure->error.status == GPUQ_ERR_DEVICE;
}

/* Of several failures, the first of the gravest is reported. */
static gpuq_status take_answers(const struct step *step, size_t size, gpuq_error *err)
{
    const char *at = (const char *)step->engine->command, *end = at + size;
    const struct worker_failure *chosen = NULL;
    while (at < end) {
        const struct answer_label *label = (const struct answer_label *)at;
        const struct worker_failure *failure = (const struct worker_failure *)(label + 1);
        if (!step->engine->words[WORD_FAILED])
            memcpy((char *)step->answers + label->offset, label + 1, label->size);
        else if (!chosen || gravity(failure) > gravity(chosen))
            chosen = failure;
        at += sizeof *label + padded_size(label->size);
    }
    return chosen ? report_failure(step->engine, chosen, err) : GPUQ_OK;
}

static void hand_bulk_to_own_worker(const struct step *step)
{
    if (step->engine->worker && step->command->bulk_size)
        memcpy(worker_bulk(step->engine->worker, step->command), step->bulk,
               step->command->bulk_size);
}

static gpuq_status run_on_all(const struct step *step, gpuq_error *err)
{
    struct engine *engine = step->engine;
    comm_send_command(&engine->comm, COMM_ALL_RANKS, step->command, command_size(step->command));
    comm_broadcast(&engine->comm, (void *)step->bulk, step->command->bulk_size);
    hand_bulk_to_own_worker(step);
    size_t size = work_together(engine);
    TRY(check_comm(engine, err));
    engine->heard_ns = clock_now_ns();
    return take_answers(step, size, err);
}

static gpuq_status run_on_head(const struct step *step, gpuq_error *err)
{
    struct engine *engine = step->engine;
    const u64 *words = engine->words;
    hand_bulk_to_own_worker(step);
    work(engine);
    if (words[WORD_FAILED])
        return report_failure(engine, worker_answer(engine->worker), err);
    if (words[WORD_ANSWER_SIZE])
        memcpy((char *)step->answers + words[WORD_ANSWER_OFFSET], worker_answer(engine->worker),
               words[WORD_ANSWER_SIZE]);
    return check_comm(engine, err);
}

static gpuq_status run_on_one(const struct step *step, unsigned rank, gpuq_error *err)
{
    struct engine *engine = step->engine;
    struct comm *comm = &engine->comm;
    u64 *words = engine->words;
    size_t word_bytes = command_word_count(step->command) * sizeof *words;
    comm_send_command(comm, rank, step->command, command_size(step->command));
    comm_post_send(comm, rank, step->bulk, step->command->bulk_size);
    comm_finish_sends(comm);
    TRY(check_comm(engine, err));

    job_await_report(step->job, step->worker);
    comm_receive_report(comm, rank, words, word_bytes);
    TRY(check_comm(engine, err));
    if (words[WORD_FAILED]) {
        struct worker_failure failure;
        comm_receive(comm, rank, &failure, sizeof failure);
        TRY(check_comm(engine, err));
        return report_failure(engine, &failure, err);
    }
    if (words[WORD_ANSWER_SIZE])
        comm_receive(comm, rank, (char *)step->answers + words[WORD_ANSWER_OFFSET],
                     words[WORD_ANSWER_SIZE]);
    return check_comm(engine, err);
}

gpuq_status step_run(struct step *step, gpuq_error *err)
{
    step->command->has_answers = step->answers != NULL;
    buffers_add_releases(step);
    if (step->worker == POOL_ALL_WORKERS)
        return run_on_all(step, err);
    unsigned rank = step->engine->pool.first_worker_rank + step->worker;
    return rank == HEAD_RANK ? run_on_head(step, err) : run_on_one(step, rank, err);
}

gpuq_status step_run_alone(struct engine *engine, enum operation operation, gpuq_error *err)
{
    struct step step = {.engine = engine, .worker = POOL_ALL_WORKERS};
    start_command(&step, operation);
    return step_run(&step, err);
}
