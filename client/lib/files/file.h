/* An open file, from the inside. Each of its arrays is a run of elements behind one descriptor: the
 * file's own, or that of a temporary file with a table's converted columns. */
#ifndef GPUQ_FILES_FILE_H
#define GPUQ_FILES_FILE_H

#include "proto/formats/npy.h"

enum {
    FILE_MAX_NOTES = 16
};

struct file_array {
    gpuq_array shown;
    const char *alias; /* or NULL */
    struct element_layout layout;
};

/* A result, which owns all that it points to. */
struct open_file {
    gpuq_file shown;
    const char *label; /* for messages */
    int fd;
    bool is_pipe;
    uint64_t piped; /* the elements read from it so far */
    struct file_array *arrays;
    const char *notes[FILE_MAX_NOTES];
};

/* Each starts with no name, problem or layout. */
gpuq_status file_add_arrays(struct open_file *file, size_t count, gpuq_error *err);

/* The text lasts as long as the file. If memory is short it is "", and opening the file fails. */
PRINTF_LIKE(2, 3) const char *file_text(struct open_file *file, const char *format, ...);
void file_note(struct open_file *file, const char *note);

/* Closes the file's descriptor, and gives it this one. */
void file_take_descriptor(struct open_file *file, int fd);

#endif
