/* A stored array's elements, between the workers and its file. The disk, the checksum and the
 * workers each have a stage of a pipeline, so the slowest alone sets the pace. */
#ifndef GPUQ_STORE_STORED_ELEMENTS_H
#define GPUQ_STORE_STORED_ELEMENTS_H

#include "daemon/store/pipeline.h"
#include "daemon/store/shards.h"

/* Makes the entry's file but for its header. The temporary belongs to the writer: end that
 * afterwards, also on failure. */
gpuq_status stored_elements_write(struct store *store, struct job *job, const struct entry *entry,
                                  struct pipeline **writer, struct temporary **temporary,
                                  gpuq_error *err);

/* Succeeds only if the very bytes that went into `array` match the checksum. It fails as
 * array_file.h says. */
gpuq_status stored_elements_read(const struct store *store, struct job *job,
                                 const struct entry *entry, const struct array *array,
                                 const struct fill_pace *pace, gpuq_error *err);

#endif
