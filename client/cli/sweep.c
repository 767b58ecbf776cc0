#include "client/cli/sweep.h"

#include "client/cli/files.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MOST_FIELDS = 4, /* as in log:LO:HI:COUNT */
    /* Up to this, making the values is quicker than a request for the daemon's limit. */
    FEW_VALUES = 10000
};

/* The most that a daemon's own limit can be. */
#define MOST_ITEMS UINT64_C(1000000000)

/* One --sweep, as it is read. */
struct sweep_reading {
    struct cli *cli;
    struct known_parameters known;
    gpuq_sweep *sweep;
    size_t count;
};

static gpuq_status refuse_form(const struct sweep_reading *r, gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_INVALID,
                     "--sweep %s: write NAME=LO:HI:COUNT, NAME=log:LO:HI:COUNT, NAME=A,B,C or "
                     "NAME=@FILE",
                     r->sweep->name);
}

static gpuq_status parse_run(struct sweep_reading *r, char *const fields[3], gpuq_error *err)
{
    gpuq_sweep *sweep = r->sweep;
    TRY(parse_constant(r->cli, fields[0], "--sweep", r->known, &sweep->first, err));
    TRY(parse_constant(r->cli, fields[1], "--sweep", r->known, &sweep->last, err));
    if (!isfinite(sweep->first) || !isfinite(sweep->last))
        return error_set(err, GPUQ_ERR_INVALID, "--sweep %s: both ends must be finite",
                         sweep->name);
    uint64_t whole;
    TRY(parse_count(fields[2], "--sweep", &whole, err));
    if (whole > MOST_ITEMS)
        return error_set(err, GPUQ_ERR_LIMIT, "--sweep %s: %" PRIu64 " items are too many",
                         sweep->name, whole);
    r->count = whole;
    return GPUQ_OK;
}

/* Spares making gigabytes of values that the daemon would refuse. */
static gpuq_status check_daemon_limit(const struct sweep_reading *r, gpuq_error *err)
{
    gpuq_pool *pool;
    TRY(cli_connect(r->cli, err));
    TRY(gpuq_pool_status(r->cli->client, &pool, err));
    uint64_t most = pool->max_sweep_items;
    gpuq_free(pool);
    if (most && r->count > most)
        return error_set(err, GPUQ_ERR_LIMIT, "the sweep has %zu items; the limit is %" PRIu64,
                         r->count, most);
    return GPUQ_OK;
}

static gpuq_status parse_geometric_run(struct sweep_reading *r, char *const fields[3],
                                       gpuq_error *err)
{
    TRY(parse_run(r, fields, err));
    if (r->count > FEW_VALUES)
        TRY(check_daemon_limit(r, err));
    double *values = cli_allocate(r->cli, r->count, sizeof *values);
    if (!values)
        return error_no_memory(err, "the sweep");
    r->sweep->values = values;
    gpuq_status status = gpuq_geometric_run(r->sweep->first, r->sweep->last, r->count, values, err);
    if (status != GPUQ_OK)
        error_prefix(err, "--sweep %s: ", r->sweep->name);
    return status;
}

static gpuq_status parse_list(struct sweep_reading *r, char *text, gpuq_error *err)
{
    double *values = cli_allocate(r->cli, strlen(text), sizeof *values);
    if (!values)
        return error_no_memory(err, "the sweep");
    r->sweep->values = values;
    for (char *rest; text; text = rest) {
        rest = cut_at(text, ',');
        if (!*trim_spaces(text))
            return error_set(err, GPUQ_ERR_INVALID, "--sweep %s: value %zu of the list is missing",
                             r->sweep->name, r->count + 1);
        TRY(parse_constant(r->cli, text, "--sweep", r->known, &values[r->count++], err));
    }
    return GPUQ_OK;
}

static bool is_parameter(struct known_parameters known, const char *name)
{
    for (size_t i = 0; i < known.real_count; i++)
        if (strcmp(known.reals[i].name, name) == 0)
            return true;
    return false;
}

static gpuq_status parse_values(struct sweep_reading *r, char *text, gpuq_error *err)
{
    if (!text || !*text)
        return refuse_form(r, err);
    if (*text == '@')
        return files_read_numbers(r->cli, r->sweep->name, text + 1, &r->sweep->values, &r->count,
                                  err);
    char *fields[MOST_FIELDS];
    size_t count = 0;
    for (; text && count < MOST_FIELDS; text = cut_at(text, ':'))
        fields[count++] = text;
    bool starts_with_log = strcmp(fields[0], "log") == 0;
    if (count == 1)
        return parse_list(r, fields[0], err);
    if (count == 3 && (!starts_with_log || is_parameter(r->known, "log")))
        return parse_run(r, fields, err);
    if (count == MOST_FIELDS && starts_with_log && !text)
        return parse_geometric_run(r, fields + 1, err);
    return refuse_form(r, err);
}

gpuq_status sweep_parse(struct cli *cli, struct known_parameters known,
                        gpuq_integrate_options *options, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_SWEEP);
    bool is_grid = option_value(cli, OPTION_GRID) != NULL;
    if (!count)
        return is_grid ? error_set(err, GPUQ_ERR_INVALID, "--grid needs a --sweep for each axis")
                       : GPUQ_OK;
    gpuq_sweep *sweeps = cli_allocate(cli, count, sizeof *sweeps);
    size_t *lengths = cli_allocate(cli, count, sizeof *lengths);
    if (!sweeps || !lengths)
        return error_no_memory(err, "the sweep");
    for (size_t i = 0; i < count; i++) {
        char *name = option_nth(cli, OPTION_SWEEP, i);
        sweeps[i].name = name;
        struct sweep_reading reading = {cli, known, &sweeps[i], 0};
        TRY(parse_values(&reading, cut_at(name, '='), err));
        lengths[i] = reading.count;
        if (!lengths[i])
            return error_set(err, GPUQ_ERR_INVALID, "--sweep %s has no items", name);
        if (!is_grid && lengths[i] != lengths[0])
            return error_set(err, GPUQ_ERR_INVALID,
                             "sweeps pair up item by item, but %s has %zu and %s has %zu; --grid "
                             "gives every combination",
                             sweeps[0].name, lengths[0], name, lengths[i]);
    }
    options->sweeps = sweeps;
    options->sweep_count = count;
    options->grid = is_grid ? lengths : NULL;
    options->items = is_grid ? 0 : lengths[0];
    return GPUQ_OK;
}
