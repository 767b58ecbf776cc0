/* --file. Every numeric column of a table is sent, so that a misspelt name gets a suggestion. The
 * formulas are searched for names only to tell which faults matter: a column that cannot be read,
 * or one that two files have. */
#include "client/cli/files.h"

#include "proto/common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Sets of names, each followed by its NUL ---- */

static void names_add(struct text *set, const char *name, size_t length)
{
    text_append(set, name, length);
    text_append(set, "", 1);
}

static const char *names_next(const struct text *set, const char *name)
{
    name = name ? name + strlen(name) + 1 : set->data;
    return name && name < set->data + set->size ? name : NULL;
}

static bool names_have(const struct text *set, const char *wanted)
{
    for (const char *name = NULL; (name = names_next(set, name));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

struct attachment {
    struct cli *cli;
    struct text used;  /* by the formulas */
    struct text bound; /* variables, parameters and definitions, which hide a column */
    struct text stems; /* the x of x[i] */
    struct text sent;
    /* In an integral or a table, a bound name may still mean a column: x=min(x):max(x). */
    bool has_whole_arrays;
    bool file_is_named; /* a formula names an array of the file that is being sent */
};

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static bool takes_arrays(const char *function, size_t length)
{
    static const char *const names[] = {"interp", "interp2", "spline", "spline2", "pchip", "len"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncmp(names[i], function, length) == 0)
            return true;
    return false;
}

static void collect_names(struct attachment *a, const char *at)
{
    while (at && *at) {
        const char *name = at + (*at == '`'), *end = name;
        if (*at == '`')
            end += strcspn(name, "`");
        else
            while (is_name_character(*end) || (end > name && *end == '.'))
                end++;
        if (end == at) {
            at += *at == '#' ? strcspn(at, "\n") : 1;
            continue;
        }
        at = end + (*end == '`');
        at += strspn(at, " \t");
        if (*at == '[')
            names_add(&a->stems, name, (size_t)(end - name));
        else if (*at == '(')
            a->has_whole_arrays |= takes_arrays(name, (size_t)(end - name));
        else
            names_add(*at == '=' && at[1] != '=' ? &a->bound : &a->used, name,
                      (size_t)(end - name));
    }
}

static void collect_points(struct attachment *a, const gpuq_breaks *lists, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < lists[i].count; k++)
            collect_names(a, lists[i].formulas[k]);
}

static gpuq_status collect_all_names(struct attachment *a, const struct formulas_and_ranges *asked,
                                     gpuq_error *err)
{
    for (size_t i = 0; i < asked->formula_count; i++)
        collect_names(a, asked->formulas[i]);
    collect_names(a, option_value(a->cli, OPTION_WHERE));
    collect_names(a, option_value(a->cli, OPTION_BY));
    for (const gpuq_range *range = asked->ranges; range < asked->ranges + asked->range_count;
         range++) {
        names_add(&a->bound, range->variable, strlen(range->variable));
        collect_names(a, range->lower_formula);
        collect_names(a, range->upper_formula);
    }
    if (asked->integral) {
        a->has_whole_arrays = true;
        collect_points(a, asked->integral->breaks, asked->integral->breaks_count);
        collect_points(a, asked->integral->poles, asked->integral->poles_count);
    }
    for (const struct given_option *given = a->cli->given;
         given < a->cli->given + a->cli->given_count; given++)
        if (given->id == OPTION_PARAM || given->id == OPTION_SWEEP)
            names_add(&a->bound, given->value, strcspn(given->value, "="));
    TRY(text_check(&a->used, "a formula's names", err));
    TRY(text_check(&a->stems, "a formula's names", err));
    return text_check(&a->bound, "a formula's names", err);
}

static bool may_be_subscripted(const struct attachment *a, const char *name)
{
    for (const char *stem = NULL; (stem = names_next(&a->stems, stem));) {
        size_t length = strlen(stem);
        if (strncmp(name, stem, length) == 0 && name[length] &&
            !name[length + strspn(name + length, "0123456789")])
            return true;
    }
    return false;
}

static bool is_used(const struct attachment *a, const char *name)
{
    return names_have(&a->used, name) && !names_have(&a->bound, name);
}

/* Whether x[i] is an element of an array x, and not one of the names x1, x2... */
static bool is_indexed(const struct attachment *a, const char *name)
{
    size_t length = strlen(name);
    for (const char *bound = NULL; (bound = names_next(&a->bound, bound));)
        if (strncmp(bound, name, length) == 0 &&
            (!bound[length] || isdigit((unsigned char)bound[length])))
            return false;
    return names_have(&a->stems, name);
}

/* Also where only the daemon can tell whether something hides it. */
static bool may_be_used(const struct attachment *a, const char *name)
{
    return is_used(a, name) || names_have(&a->stems, name) ||
           (a->has_whole_arrays && names_have(&a->used, name));
}

/* ---- Sending ---- */

static gpuq_status send_array(struct attachment *a, gpuq_file *file, size_t index, const char *name,
                              gpuq_error *err)
{
    bool is_wanted = is_used(a, name) || is_indexed(a, name) || may_be_subscripted(a, name);
    if (is_wanted && names_have(&a->sent, name))
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%s' is in %s and in an earlier --file: name one of them otherwise, with "
                         "--file NAME=FILE",
                         name, file->arrays[index]->source);
    if (may_be_used(a, name) && names_have(&a->sent, name))
        cli_note(a->cli, "'%s' is in an earlier --file too: as an array, it is that of %s", name,
                 file->arrays[index]->source);
    a->file_is_named |= is_wanted || names_have(&a->used, name) || names_have(&a->stems, name);
    names_add(&a->sent, name, strlen(name));
    TRY(text_check(&a->sent, "the files' names", err));
    gpuq_put_options options =
        GPUQ_PUT_OPTIONS(.name = name, .lifetime = GPUQ_ON_CONNECTION,
                         .timeout_ms = cli_timeout_ms(a->cli), .on_progress = cli_progress(a->cli));
    gpuq_status status = gpuq_put_file(a->cli->client, &options, file, index, NULL, err);
    cli_progress_clear();
    return status;
}

/* Those of `names` that are second names, as from a header that is written as a comment. */
static gpuq_status send_aliases(struct attachment *a, gpuq_file *file, const struct text *names,
                                struct text *sent, gpuq_error *err)
{
    for (const char *name = NULL; (name = names_next(names, name));) {
        size_t index;
        if (!may_be_used(a, name) || names_have(sent, name) ||
            gpuq_file_find(file, name, &index, NULL) != GPUQ_OK)
            continue;
        const gpuq_array *array = file->arrays[index];
        if (strcmp(array->name, name) != 0 && (!array->problem[0] || is_used(a, name))) {
            names_add(sent, name, strlen(name));
            TRY(send_array(a, file, index, name, err));
        }
    }
    return GPUQ_OK;
}

static gpuq_status send_all(struct attachment *a, gpuq_file *file, gpuq_error *err)
{
    for (size_t i = 0; i < file->count; i++) {
        const gpuq_array *array = file->arrays[i];
        if (!array->name[0])
            return error_set(err, GPUQ_ERR_INVALID, "name the array in %s, as in --file x=-",
                             array->source);
        if (!array->problem[0] || is_used(a, array->name))
            TRY(send_array(a, file, i, array->name, err));
        else if (array->dtype)
            cli_note(a->cli, "%s: left out a column: %s", array->source, array->problem);
    }
    struct text aliases = {0};
    gpuq_status status = send_aliases(a, file, &a->used, &aliases, err);
    if (status == GPUQ_OK)
        status = send_aliases(a, file, &a->stems, &aliases, err);
    text_free(&aliases);
    return status;
}

static gpuq_status send_one(struct attachment *a, gpuq_file *file, const char *name,
                            gpuq_error *err)
{
    size_t index = 0;
    TRY(files_choose(a->cli, file, name, &index, err));
    return send_array(a, file, index, name ? name : file->arrays[index]->name, err);
}

/* Else a resident array could answer in the file's place unseen. count() alone names nothing. */
static void note_if_unused(const struct attachment *a, const char *source, size_t sent_before)
{
    if (!a->file_is_named && (a->used.size || a->stems.size) && a->sent.size > sent_before)
        cli_note(a->cli, "%s: no formula names an array of this file, such as `%s`", source,
                 a->sent.data + sent_before);
}

static gpuq_status attach(struct attachment *a, char *value, gpuq_error *err)
{
    /* A path may have an = of its own, as in year=2024/sales.csv. */
    char *path = value, *name = NULL, *equals = strchr(value, '=');
    if (equals && access(value, F_OK) != 0) {
        *equals = '\0';
        name = value;
        path = equals + 1;
    }
    /* --dtype is for the raw files among them; in `eval` it is that of the result. */
    const char *suffix = strrchr(path, '.');
    bool use_dtype =
        strcmp(a->cli->command->name, "eval") != 0 && !(suffix && strcmp(suffix, ".npy") == 0);
    gpuq_file *file;
    TRY(files_open(a->cli, path, use_dtype, &file, err));
    size_t sent_before = a->sent.size;
    a->file_is_named = false;
    gpuq_status status = name || (file->is_table && option_value(a->cli, OPTION_COLUMN))
                             ? send_one(a, file, name, err)
                             : send_all(a, file, err);
    if (status == GPUQ_OK)
        note_if_unused(a, file->arrays[0]->source, sent_before);
    gpuq_free(file);
    return status;
}

gpuq_status files_attach(struct cli *cli, const struct formulas_and_ranges *asked, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_FILE);
    if (count == 0)
        return GPUQ_OK;
    struct attachment a = {.cli = cli};
    gpuq_status status = collect_all_names(&a, asked, err);
    for (size_t i = 0; status == GPUQ_OK && i < count; i++)
        status = attach(&a, option_nth(cli, OPTION_FILE, i), err);
    text_free(&a.used);
    text_free(&a.bound);
    text_free(&a.stems);
    text_free(&a.sent);
    return status;
}
