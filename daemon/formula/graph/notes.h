/* What has been worked out from some of a graph's nodes, kept for as long as they are. Like the
 * pacer, notes are no part of what a const graph leaves alone. */
#ifndef GPUQ_FORMULA_GRAPH_NOTES_H
#define GPUQ_FORMULA_GRAPH_NOTES_H

#include "daemon/formula/graph/graph.h"
#include "proto/common/text.h"

struct graph_note {
    struct text key, value;
    expr_id newest; /* of the nodes that it is about */
    struct graph_note *next;
};

/* Its value, or NULL. */
const char *graph_find_note(const struct expr_graph *graph, const struct text *key);

/* If there is room, it takes the texts over, and leaves them empty. */
void graph_offer_note(const struct expr_graph *graph, struct graph_note *note);

/* Those about any node from this one on. */
void graph_drop_notes(struct expr_graph *graph, expr_id first);

size_t graph_note_bytes(const struct expr_graph *graph);

#endif
