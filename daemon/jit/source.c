#include "daemon/jit/source.h"

#include "daemon/jit/embedded.h"

#include <stdlib.h>
#include <string.h>

static const char INCLUDE[] = "#include \"";

struct assembly {
    const char *generated; /* NULL once pasted */
    bool *pasted;          /* for each embedded file */
    struct text *out;
};

static bool is_named(const char *name, size_t length, const char *wanted)
{
    return strlen(wanted) == length && memcmp(name, wanted, length) == 0;
}

/* Sets *text to a file's text the first time that it is asked for, and to NULL after that. */
static gpuq_status take_file(struct assembly *assembly, const char *name, size_t length,
                             const char **text, gpuq_error *err)
{
    if (is_named(name, length, "generated.h")) {
        *text = assembly->generated;
        assembly->generated = NULL;
        return GPUQ_OK;
    }
    for (size_t i = 0; i < embedded_file_count; i++)
        if (is_named(name, length, embedded_files[i].name)) {
            *text = assembly->pasted[i] ? NULL : embedded_files[i].text;
            assembly->pasted[i] = true;
            return GPUQ_OK;
        }
    return error_set(err, GPUQ_ERR_COMPILE, "there is no kernel file %.*s", (int)length, name);
}

static gpuq_status paste(struct assembly *assembly, const char *name, size_t length,
                         gpuq_error *err)
{
    const char *line;
    TRY(take_file(assembly, name, length, &line, err));
    if (!line)
        return GPUQ_OK;
    const char *resume = "#line %u \"%.*s\"\n"; /* so that a compiler's errors name the place */
    text_printf(assembly->out, resume, 1, (int)length, name);
    for (unsigned number = 1; *line; number++) {
        const char *end = strchrnul(line, '\n');
        if (strncmp(line, INCLUDE, strlen(INCLUDE)) == 0) {
            const char *included = line + strlen(INCLUDE);
            TRY(paste(assembly, included, strcspn(included, "\"\n"), err));
            text_printf(assembly->out, resume, number + 1, (int)length, name);
        } else {
            text_append(assembly->out, line, (size_t)(end - line));
            text_add(assembly->out, "\n");
        }
        line = *end ? end + 1 : end;
    }
    return GPUQ_OK;
}

gpuq_status source_assemble(const struct jit_request *request, struct text *out, gpuq_error *err)
{
    struct assembly assembly = {request->generated, calloc(embedded_file_count, sizeof(bool)), out};
    if (!assembly.pasted)
        return error_no_memory(err, "a kernel's source");
    /* These record what it takes to compile the cached text by hand. */
    text_printf(out, "#define CUDA_TEAM %u\n#define INTERPRETED %d\n", request->team,
                request->is_interpreter);
    gpuq_status status = paste(&assembly, request->file, strlen(request->file), err);
    free(assembly.pasted);
    return status == GPUQ_OK ? text_check(out, "a kernel's source", err) : status;
}
