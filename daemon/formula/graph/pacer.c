#include "daemon/formula/graph/pacer.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PIECE_BYTES = 1 << 18,
    LEAST_RETURNED_BYTES = 1 << 25, /* malloc keeps smaller blocks for use again */
};

/* Work that is running out after a failure gives way too. */
void pacer_pause(struct pacer *pacer)
{
    pacer->work = 0;
    if (!pacer->pause)
        return;
    /* Other jobs raise flags as well, which wide numbers must not take for their own. */
    fexcept_t flags;
    const int raised = fetestexcept(FE_ALL_EXCEPT);
    (void)fegetexceptflag(&flags, FE_ALL_EXCEPT); /* neither this nor setting them can fail */
    if (pacer_has_failed(pacer))
        (void)pacer->pause(pacer->context, NULL);
    else
        pacer->failure.status = pacer->pause(pacer->context, &pacer->failure);
    if (fetestexcept(FE_ALL_EXCEPT) != raised) /* setting costs more than most pauses */
        (void)fesetexceptflag(&flags, FE_ALL_EXCEPT);
}

static size_t next_piece(struct pacer *pacer, size_t bytes_left)
{
    size_t bytes = bytes_left < PIECE_BYTES ? bytes_left : PIECE_BYTES;
    pacer_count(pacer, bytes / 8);
    return bytes;
}

void *pacer_grow(struct pacer *pacer, void *block, size_t bytes, size_t new_bytes)
{
    if (bytes <= PIECE_BYTES)
        return realloc(block, new_bytes);
    char *grown = malloc(new_bytes);
    if (!grown)
        return NULL;
    for (size_t at = 0; at < bytes; at += PIECE_BYTES)
        memcpy(grown + at, (char *)block + at, next_piece(pacer, bytes - at));
    pacer_free(pacer, block, bytes);
    return grown;
}

void pacer_fill(struct pacer *pacer, void *block, int byte, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PIECE_BYTES)
        memset((char *)block + at, byte, next_piece(pacer, bytes - at));
}

void pacer_free(struct pacer *pacer, void *block, size_t bytes)
{
    size_t at = -(uintptr_t)block % PIECE_BYTES; /* the start of a page */
    for (; bytes >= LEAST_RETURNED_BYTES && at + PIECE_BYTES <= bytes; at += PIECE_BYTES)
        (void)madvise((char *)block + at, next_piece(pacer, PIECE_BYTES),
                      MADV_DONTNEED); /* or else free does it */
    free(block);
}
