/* Hands items from any thread to one reader, in order, with no lock or system call. */
#ifndef GPUQ_SERVER_MAILBOX_H
#define GPUQ_SERVER_MAILBOX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* The first member of whatever is posted. */
struct letter {
    struct letter *next;
};

struct mailbox {
    _Atomic(struct letter *) newest;
};

static inline void mailbox_post(struct mailbox *mailbox, struct letter *letter)
{
    letter->next = mailbox->newest;
    while (!atomic_compare_exchange_weak(&mailbox->newest, &letter->next, letter))
        ;
}

static inline bool mailbox_is_empty(const struct mailbox *mailbox)
{
    return !mailbox->newest;
}

/* All that it holds, the oldest first. */
static inline struct letter *mailbox_take(struct mailbox *mailbox)
{
    struct letter *oldest = NULL;
    for (struct letter *at = atomic_exchange(&mailbox->newest, NULL), *next; at; at = next) {
        next = at->next;
        at->next = oldest;
        oldest = at;
    }
    return oldest;
}

#endif
