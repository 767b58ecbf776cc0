/* Filling a table of function pointers from a library opened at run time. */
#ifndef GPUQ_BACKEND_SYMBOLS_H
#define GPUQ_BACKEND_SYMBOLS_H

#include "proto/common/error.h"

#include <dlfcn.h>

struct symbol {
    const char *name;
    void **place;
};

#define SYMBOL(table, member) ((struct symbol){#member, (void **)&(table)->member})

static inline gpuq_status symbols_find(void *library, const char *library_name,
                                       const struct symbol *symbols, size_t count, gpuq_error *err)
{
    for (size_t i = 0; i < count; i++) {
        *symbols[i].place = dlsym(library, symbols[i].name);
        if (!*symbols[i].place)
            return error_set(err, GPUQ_ERR_DEVICE, "%s is too old: it lacks %s", library_name,
                             symbols[i].name);
    }
    return GPUQ_OK;
}

#endif
