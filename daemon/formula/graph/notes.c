#include "daemon/formula/graph/notes.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MOST_NOTES = 16,
    MOST_NOTE_BYTES = 4 << 20, /* of all together */
};

const char *graph_find_note(const struct expr_graph *graph, const struct text *key)
{
    for (const struct graph_note *note = graph->notes; note; note = note->next)
        if (note->key.size == key->size && memcmp(note->key.data, key->data, key->size) == 0)
            return note->value.data;
    return NULL;
}

static size_t bytes_of(const struct graph_note *note)
{
    return sizeof *note + note->key.capacity + note->value.capacity;
}

size_t graph_note_bytes(const struct expr_graph *graph)
{
    size_t bytes = 0;
    for (const struct graph_note *note = graph->notes; note; note = note->next)
        bytes += bytes_of(note);
    return bytes;
}

void graph_offer_note(const struct expr_graph *graph, struct graph_note *note)
{
    struct graph_note *kept;
    unsigned count;
    LL_COUNT(graph->notes, kept, count);
    if (count == MOST_NOTES || graph_note_bytes(graph) + bytes_of(note) > MOST_NOTE_BYTES ||
        pacer_has_failed(&graph->pacer) || !(kept = malloc(sizeof *kept)))
        return;
    *kept = *note;
    *note = (struct graph_note){0};
    LL_PREPEND(((struct expr_graph *)graph)->notes, kept);
}

void graph_drop_notes(struct expr_graph *graph, expr_id first)
{
    for (struct graph_note **link = &graph->notes, *note; (note = *link);) {
        if (note->newest < first) {
            link = &note->next;
            continue;
        }
        *link = note->next;
        text_free(&note->key);
        text_free(&note->value);
        free(note);
    }
}
