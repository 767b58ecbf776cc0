/* Requests that are answered by lists of arrays, which may be longer than any frame. */
#include "daemon/engine/head_memory.h"
#include "daemon/server/edge/array_info.h"
#include "daemon/server/edge/edge.h"
#include "proto/common/file_io.h"
#include "proto/frame.h"

#include <stdio.h>
#include <string.h>

enum {
    PART_BYTES = 1 << 18,
    WHOLE_BYTES = FRAME_MAX_REPLY_BYTES - (1 << 20), /* the rest is for notes of what is left out */
    OTHERS_BYTES = 1 << 20, /* the most for each other owner, in a list that is cut */
};

/* No ArrayInfo takes more. */
static size_t wire_bytes(const struct array_listing *listing)
{
    return strlen(listing->name) + strlen(listing->owner) + strlen(listing->source) +
           strlen(listing->problem) + 10 * (size_t)listing->dims + 40;
}

struct list_reply {
    struct call *call;
    struct scratch_list infos;
    size_t bytes;
    uint64_t taken_bytes; /* of the head's memory */
};

static void add_listing(void *context, const struct array_listing *listing)
{
    struct list_reply *list = context;
    scratch_list_add(&list->infos, array_info_of(list->infos.scratch, listing));
    list->bytes += wire_bytes(listing);
}

/* After each page, for the copies and the frame that they will make. */
static gpuq_status take_memory(void *context, struct job *job, gpuq_error *err)
{
    struct list_reply *list = context;
    uint64_t needed = 2 * list->bytes + list->infos.count * 2 * sizeof(Gpuq__Wire__ArrayInfo);
    if (needed <= list->taken_bytes)
        return GPUQ_OK;
    TRY(head_memory_take(job, needed - list->taken_bytes, err));
    list->taken_bytes = needed;
    return GPUQ_OK;
}

static gpuq_status send_list(struct list_reply *list, bool is_last, gpuq_error *err)
{
    TRY(scratch_check(list->infos.scratch, err));
    Gpuq__Wire__ArrayList body = GPUQ__WIRE__ARRAY_LIST__INIT;
    body.arrays = (Gpuq__Wire__ArrayInfo **)list->infos.items;
    body.n_arrays = list->infos.count;
    return (is_last ? call_finish : call_send)(list->call, REPLY(ARRAYS, arrays, &body), err);
}

/* ---- In parts ---- */

static gpuq_status send_part(void *context, struct job *job, gpuq_error *err)
{
    struct list_reply *list = context;
    TRY(take_memory(list, job, err));
    if (list->bytes < PART_BYTES)
        return GPUQ_OK;
    struct scratch *scratch = list->infos.scratch;
    TRY(send_list(list, false, err));
    scratch_end(scratch, GPUQ_OK);
    *scratch = (struct scratch){0};
    list->infos = (struct scratch_list){.scratch = scratch};
    list->bytes = 0;
    return GPUQ_OK;
}

static gpuq_status run_list_arrays(struct call *call, struct job *job, struct scratch *scratch,
                                   gpuq_error *err)
{
    const char *user = call->request->list_arrays->user;
    struct list_reply list = {.call = call, .infos.scratch = scratch};
    TRY(store_list(call->store, job, *user ? user : NULL, true,
                   &(struct listing_sink){&list, add_listing, send_part}, err));
    return send_list(&list, true, err);
}

static gpuq_status run_remove_arrays(struct call *call, struct job *job, struct scratch *scratch,
                                     gpuq_error *err)
{
    const Gpuq__Wire__RemoveArrays *wire = call->request->remove_arrays;
    const char *user = *wire->user ? wire->user : job_caller(job)->user;
    if (wire->all == (*wire->name != '\0'))
        return error_set(err, GPUQ_ERR_INVALID, "remove either one array by its name, or all");
    struct list_reply list = {.call = call, .infos.scratch = scratch};
    TRY(wire->all ? store_remove_all(call->store, job, user,
                                     &(struct listing_sink){&list, add_listing, send_part}, err)
                  : store_remove(call->store, job, user, wire->name, err));
    return send_list(&list, true, err);
}

static const char *removed_subject(const Gpuq__Wire__Request *request)
{
    const Gpuq__Wire__RemoveArrays *wire = request->remove_arrays;
    return wire->all ? wire->user : wire->name;
}

const struct job_kind list_arrays_job = {.name = "list", .run = run_list_arrays};
const struct job_kind remove_arrays_job = {
    .name = "remove", .run = run_remove_arrays, .subject = removed_subject};

/* ---- In one frame, for clients that know no parts ----
 *
 * If that cannot hold all, each owner gets a share, so that none can crowd the others out. */

struct whole_list {
    struct list_reply reply; /* first, for take_memory */
    const char *caller;
    size_t total_bytes, owners;
    const char *owner; /* of the latest listing */
    size_t owner_bytes, left_out;
};

static void measure(void *context, const struct array_listing *listing)
{
    struct whole_list *list = context;
    list->total_bytes += wire_bytes(listing);
    list->owners += list->owner != listing->owner;
    list->owner = listing->owner;
}

static void end_owner(struct whole_list *list)
{
    char note[160];
    (void)snprintf(note, sizeof note,
                   "%zu more arrays of this owner do not fit in the reply: a later client lists "
                   "them all",
                   list->left_out);
    if (list->left_out > 0)
        add_listing(&list->reply,
                    &(struct array_listing){
                        .name = "...", .owner = list->owner, .source = "", .problem = note});
    list->owner_bytes = list->left_out = 0;
}

static size_t share_of(const struct whole_list *list, const char *owner)
{
    if (list->total_bytes <= WHOLE_BYTES)
        return WHOLE_BYTES;
    return strcmp(owner, list->caller) == 0 ? WHOLE_BYTES / 2
                                            : smaller(WHOLE_BYTES / 4 / list->owners, OTHERS_BYTES);
}

static void add_within_share(void *context, const struct array_listing *listing)
{
    struct whole_list *list = context;
    if (list->owner != listing->owner)
        end_owner(list);
    list->owner = listing->owner;
    size_t bytes = wire_bytes(listing);
    list->owner_bytes += bytes;
    if (list->owner_bytes > share_of(list, list->owner) || list->reply.bytes + bytes > WHOLE_BYTES)
        list->left_out++;
    else
        add_listing(&list->reply, listing);
}

static gpuq_status run_list(struct call *call, struct job *job, struct scratch *scratch,
                            gpuq_error *err)
{
    struct whole_list list = {.reply = {.call = call, .infos.scratch = scratch},
                              .caller = job_caller(job)->user};
    TRY(store_list(call->store, job, NULL, false, &(struct listing_sink){&list, measure, NULL},
                   err));
    TRY(store_list(call->store, job, NULL, true,
                   &(struct listing_sink){&list, add_within_share, take_memory}, err));
    end_owner(&list);
    return send_list(&list.reply, true, err);
}

const struct job_kind list_job = {.name = "list", .run = run_list};
