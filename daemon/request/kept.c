#include "daemon/request/kept.h"

#include "daemon/engine/head_memory.h"
#include "daemon/engine/pool.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>
#include <utlist.h>

enum {
    MOST_FORMS = 512,
    MOST_ALIKE = 32, /* more than the small jobs that the scheduler has under way for one worker */
    MOST_BYTES = 64 << 20,
    SPARE_SHARE = 16, /* and no more than this part of what jobs leave of the head's memory */
};

/* The forms of one key. */
struct kept_shelf {
    UT_hash_handle hh;
    struct kept_form *forms; /* the latest first */
    unsigned count;
    char key[];
};

/* The engine thread's. */
static struct {
    struct kept_shelf *shelves;
    struct kept_form *forms; /* the longest unused first */
    size_t count, bytes;
} kept;

void kept_key_add_text(struct text *key, const char *text)
{
    text_append(key, text, strlen(text) + 1);
}

void kept_key_add_number(struct text *key, uint64_t number)
{
    text_append(key, &number, sizeof number);
}

void kept_key_begin(struct job *job, const char *kind, const struct formula_setting *setting,
                    struct text *key)
{
    const struct job_limits *limits = setting->limits;
    const uint64_t numbers[] = {pool_of(job)->backend,     limits->formula.max_text_bytes,
                                limits->formula.max_depth, limits->formula.max_nodes,
                                limits->max_dimensions,    setting->parameter_count};
    const double costs[] = {limits->formula.max_cost, limits->formula.max_data_cost};
    text_append(key, numbers, sizeof numbers);
    text_append(key, costs, sizeof costs);
    kept_key_add_text(key, kind);
    kept_key_add_text(key, job_caller(job)->user ? job_caller(job)->user : "");
    for (size_t i = 0; i < setting->parameter_count; i++) {
        kept_key_add_text(key, setting->parameters[i].name);
        text_append(key, &setting->parameters[i].is_complex, 1);
    }
}

static struct kept_shelf *find_shelf(const struct text *key)
{
    struct kept_shelf *shelf;
    HASH_FIND(hh, kept.shelves, key->data, (unsigned)key->size, shelf);
    return shelf;
}

static struct kept_form *take_out(struct kept_form *form)
{
    struct kept_shelf *shelf = form->shelf;
    assert(form != kept.forms || form->next || form->prev == form);
    DL_DELETE(kept.forms, form);
    DL_DELETE2(shelf->forms, form, prev_alike, next_alike);
    kept.count--;
    kept.bytes -= form->bytes + shelf->hh.keylen;
    if (--shelf->count == 0) {
        HASH_DELETE(hh, kept.shelves, shelf);
        free(shelf);
    }
    return form;
}

static void evict(struct kept_form *form)
{
    take_out(form)->destroy(form);
}

struct kept_form *kept_take(const struct text *key)
{
    const struct kept_shelf *shelf = key->failed ? NULL : find_shelf(key);
    return shelf ? take_out(shelf->forms) : NULL;
}

static size_t room_in(uint64_t spare_bytes)
{
    return MIN(spare_bytes / SPARE_SHARE, MOST_BYTES);
}

static void shrink(uint64_t spare_bytes)
{
    while (kept.bytes > room_in(spare_bytes) || kept.count > MOST_FORMS)
        evict(kept.forms);
}

static struct kept_shelf *add_shelf(const struct text *key)
{
    struct kept_shelf *shelf = calloc(1, sizeof *shelf + key->size);
    if (!shelf)
        return NULL;
    memcpy(shelf->key, key->data, key->size);
    HASH_ADD(hh, kept.shelves, key, (unsigned)key->size, shelf);
    if (shelf->hh.tbl)
        return shelf;
    free(shelf);
    return NULL;
}

void kept_put(struct job *job, const struct text *key, struct kept_form *form)
{
    uint64_t spare_bytes = head_memory_spare(job);
    struct kept_shelf *shelf = NULL;
    if (!key->failed && form->bytes + key->size <= room_in(spare_bytes) / 2 &&
        !(shelf = find_shelf(key)))
        shelf = add_shelf(key);
    if (!shelf) {
        form->destroy(form);
        return;
    }
    form->shelf = shelf;
    DL_APPEND(kept.forms, form);
    DL_PREPEND2(shelf->forms, form, prev_alike, next_alike);
    kept.count++;
    kept.bytes += form->bytes + key->size;
    if (++shelf->count > MOST_ALIKE)
        evict(shelf->forms->prev_alike);
    shrink(spare_bytes);
    head_memory_add_cache(shrink);
}
