#include "daemon/supervisor/launcher.h"

#include "daemon/server/units.h"
#include "proto/common/file_io.h"
#include "proto/common/small_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLANKS " \t\r"

enum {
    MOST_SLOTS = 4097, /* on a host: 4096 workers and the head */
    MOST_HOSTS = 4096
};

/* What the options for mpirun say of the number of ranks; 0 where they are silent. */
struct rank_counts {
    unsigned total, on_each_host;
};

static gpuq_status parse_count(const char *text, unsigned most, unsigned *out, gpuq_error *err)
{
    uint64_t count;
    if (units_parse(QUANTITY_COUNT, text, &count, NULL) != GPUQ_OK || count > most)
        return error_set(err, GPUQ_ERR_INVALID, "'%s' is not a count from 0 to %u", text, most);
    *out = (unsigned)count;
    return GPUQ_OK;
}

static bool is_one_of(const char *word, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(word, *words) == 0)
            return true;
    return false;
}

#define IS_ONE_OF(word, ...) is_one_of(word, (const char *const[]){__VA_ARGS__, NULL})

/* ---- Lists of hosts ---- */

/* As for Open MPI, a host that is named again gains slots. */
static gpuq_status add_host(struct launcher *launcher, const struct listed_host *host,
                            gpuq_error *err)
{
    for (struct listed_host *known = launcher->hosts;
         known && known < launcher->hosts + launcher->host_count; known++) {
        if (strcmp(known->name, host->name) != 0)
            continue;
        known->is_counted = true;
        known->count += host->count;
        return known->count <= MOST_SLOTS
                   ? GPUQ_OK
                   : error_set(err, GPUQ_ERR_INVALID, "%s has more than %d slots", host->name,
                               MOST_SLOTS);
    }
    if (launcher->host_count == MOST_HOSTS)
        return error_set(err, GPUQ_ERR_INVALID, "there are more than %d hosts", MOST_HOSTS);
    struct listed_host *hosts =
        reallocarray(launcher->hosts, launcher->host_count + 1, sizeof *host);
    if (!hosts)
        return error_no_memory(err, "the list of hosts");
    launcher->hosts = hosts;
    hosts[launcher->host_count++] = *host;
    return GPUQ_OK;
}

static gpuq_status name_host(struct listed_host *host, const char *name, gpuq_error *err)
{
    *host = (struct listed_host){.count = 1};
    if (strlen(name) >= sizeof host->name || strchr("-^+", *name) || strpbrk(name, "=#" BLANKS))
        return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not the name of a host", name);
    memcpy(host->name, name, strlen(name));
    return GPUQ_OK;
}

/* NAME [slots=N] [KEY=VALUE]... [# comment] */
static gpuq_status read_host_line(struct launcher *launcher, char *line, gpuq_error *err)
{
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *name = strtok_r(line, BLANKS, &rest);
    if (!name)
        return GPUQ_OK;
    struct listed_host host;
    TRY(name_host(&host, name, err));
    for (const char *key; (key = strtok_r(NULL, "=" BLANKS, &rest));) {
        const char *value = strtok_r(NULL, "=" BLANKS, &rest);
        if (!value)
            return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not KEY=VALUE, as in slots=4", key);
        bool is_ceiling = strstr(key, "max") != NULL; /* it has eight spellings */
        size_t used = strlen(host.attributes);
        if (IS_ONE_OF(key, "slots", "count", "cpu") || (is_ceiling && !host.is_counted)) {
            TRY(parse_count(value, MOST_SLOTS, &host.count, err));
            host.is_counted = true;
        } else if (IS_ONE_OF(key, "port", "username", "user-name", "user_name")) {
            (void)snprintf(host.attributes + used, sizeof host.attributes - used, " %s=%s", key,
                           value);
        } else if (!is_ceiling) {
            return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not slots, port or username", key);
        }
    }
    return add_host(launcher, &host, err);
}

static gpuq_status read_hostfile(struct launcher *launcher, const char *path, gpuq_error *err)
{
    struct text content = {0};
    gpuq_status status = small_file_read(path, &content, NULL);
    if (status != GPUQ_OK)
        status = error_set(err, GPUQ_ERR_INVALID, "cannot read the hostfile %s", path);
    char *rest = content.data;
    for (unsigned number = 1; status == GPUQ_OK && rest; number++) {
        status = read_host_line(launcher, strsep(&rest, "\n"), err);
        if (status != GPUQ_OK)
            error_prefix(err, "%s:%u: ", path, number);
    }
    text_free(&content);
    if (status == GPUQ_OK && !launcher->host_count)
        return error_set(err, GPUQ_ERR_INVALID, "the hostfile %s lists no host", path);
    return status;
}

/* NAME[:SLOTS] */
static gpuq_status read_host_item(struct launcher *launcher, char *item, gpuq_error *err)
{
    struct listed_host host;
    TRY(name_host(&host, strsep(&item, ":"), err));
    host.is_counted = true;
    if (item)
        TRY(parse_count(item, MOST_SLOTS, &host.count, err));
    return add_host(launcher, &host, err);
}

static gpuq_status read_host_list(struct launcher *launcher, const char *list, gpuq_error *err)
{
    char *copy = strdup(list), *rest = copy;
    gpuq_status status = copy ? GPUQ_OK : error_no_memory(err, "the list of hosts");
    while (status == GPUQ_OK && rest)
        status = read_host_item(launcher, strsep(&rest, ","), err);
    free(copy);
    return status;
}

/* ---- The options for mpirun ---- */

/* Sets *is_taken if the option places ranks. `name` has no dashes before it. */
static gpuq_status take_placement(struct launcher *launcher, const char *name, const char *value,
                                  struct rank_counts *counts, bool *is_taken, gpuq_error *err)
{
    *is_taken = true;
    if (IS_ONE_OF(name, "hostfile", "machinefile"))
        return read_hostfile(launcher, value, err);
    if (IS_ONE_OF(name, "H", "host"))
        return read_host_list(launcher, value, err);
    if (IS_ONE_OF(name, "np", "n", "c"))
        return parse_count(value, MOST_SLOTS * MOST_HOSTS, &counts->total, err);
    if (IS_ONE_OF(name, "N", "npernode"))
        return parse_count(value, MOST_SLOTS, &counts->on_each_host, err);
    bool is_mapping = strcmp(name, "map-by") == 0;
    char *unit = NULL;
    if (is_mapping && strncmp(value, "ppr:", strlen("ppr:")) == 0) {
        unsigned long each = strtoul(value + strlen("ppr:"), &unit, 10);
        if (strncmp(unit, ":node", strlen(":node")) == 0 && each <= MOST_SLOTS)
            counts->on_each_host = (unsigned)each;
    }
    /* Ranks must fill one host after another, for a rank's number to give its host. */
    *is_taken = unit || (is_mapping && strncmp(value, "node", strlen("node")) == 0);
    return GPUQ_OK;
}

static gpuq_status read_options(struct launcher *launcher, char *const *words,
                                struct rank_counts *counts, gpuq_error *err)
{
    for (; *words; words++) {
        const char *name = *words + strspn(*words, "-");
        bool is_option = name != *words, is_taken = false;
        if (is_option && words[1] &&
            take_placement(launcher, name, words[1], counts, &is_taken, err) != GPUQ_OK) {
            error_prefix(err, "%s: ", *words);
            return err->status;
        }
        if (is_taken)
            words++;
        else if (is_option && strcmp(name, "oversubscribe") == 0)
            launcher->shares_gpus = true;
        else
            launch_word(&launcher->options, *words);
    }
    return GPUQ_OK;
}

/* ---- Slots to workers ---- */

/* Ranks fill the slots in order, and those that are left over go round. */
static void apply_rank_counts(struct launcher *launcher, struct rank_counts counts)
{
    unsigned left = counts.total, hosts = (unsigned)launcher->host_count;
    for (unsigned i = 0; i < hosts; i++) {
        struct listed_host *host = &launcher->hosts[i];
        if (counts.on_each_host)
            host->count = counts.on_each_host;
        if (counts.total && host->count > left)
            host->count = left;
        left -= counts.total ? host->count : 0;
        host->is_counted |= counts.total || counts.on_each_host;
    }
    for (unsigned i = 0; i < hosts; i++)
        launcher->hosts[i].count += left / hosts + (i < left % hosts);
}

/* As many ranks as give that many workers, on however few GPUs. */
static gpuq_status count_ranks(struct launcher *launcher, const char *workers, unsigned *ranks,
                               gpuq_error *err)
{
    launcher->shares_gpus = true;
    if (parse_count(workers, MOST_SLOTS - 1, ranks, err) != GPUQ_OK) {
        error_prefix(err, "--workers: ");
        return err->status;
    }
    *ranks += !launcher->head_computes || !*ranks;
    return GPUQ_OK;
}

static gpuq_status list_this_host(struct launcher *launcher, gpuq_error *err)
{
    launcher->shares_gpus = true;
    return add_host(launcher, &(struct listed_host){.name = "localhost", .count = 1}, err);
}

static gpuq_status seat_head(struct launcher *launcher, gpuq_error *err)
{
    struct listed_host *first = launcher->hosts;
    if (!first->is_counted)
        return GPUQ_OK;
    if (!first->count)
        return error_set(err, GPUQ_ERR_INVALID, "%s has no slot for the head", first->name);
    bool is_alone = first->count == 1;
    for (size_t i = 1; i < launcher->host_count; i++)
        is_alone &= !launcher->hosts[i].count;
    launcher->head_computes |= is_alone;
    first->count -= !launcher->head_computes;
    return GPUQ_OK;
}

/* Each is a default, which the user's own variables and options override. */
static gpuq_status tune_open_mpi(const struct launcher *launcher, gpuq_error *err)
{
    bool is_one_host = !launcher->has_host_list;
    const struct {
        bool applies;
        const char *name, *value;
    } defaults[] = {
        /* Open MPI 4 would wait two seconds between a rank's death and the others'. */
        {true, "OMPI_MCA_odls_base_sigkill_timeout", "0"},
        /* Looking for fabrics and devices is most of a start, and one host needs no adapter. */
        /* mpirun wants a remote shell even where it has no use for one. */
        {is_one_host, "OMPI_MCA_plm_rsh_agent", "ssh : rsh : false"},
        {is_one_host, "OMPI_MCA_mtl", "^psm,psm2,ofi"},
        {is_one_host, "OMPI_MCA_btl", "^ofi,openib"},
        {is_one_host, "HWLOC_COMPONENTS", "-linux:pci,-linux:io"},
        {is_one_host, "HWLOC_PLUGINS_BLACKLIST",
         "hwloc_opencl,hwloc_gl,hwloc_pci,hwloc_xml_libxml"},
        {true, "HWLOC_PLUGINS_BLACKLIST", "hwloc_opencl,hwloc_gl"},
        /* A probe must not wait for the ranks on its node to end. */
        {getenv("SLURM_JOB_ID") != NULL, "SLURM_OVERLAP", "1"},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        if (defaults[i].applies && setenv(defaults[i].name, defaults[i].value, false) != 0)
            return error_no_memory(err, "the environment");
    return GPUQ_OK;
}

gpuq_status launcher_read(struct launcher *launcher, const struct arguments *arguments,
                          bool head_computes, gpuq_error *err)
{
    *launcher = (struct launcher){.head_computes = head_computes};
    if (readlink("/proc/self/exe", launcher->gpuqd, sizeof launcher->gpuqd - 1) < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot find the path of gpuqd");
    /* Called by its full path, mpirun looks for Open MPI in the same place on the other hosts. */
    if (process_find(arguments->mpirun ? arguments->mpirun : "mpirun", &launcher->mpirun, err) !=
        GPUQ_OK)
        return err->status = GPUQ_ERR_INVALID;

    struct rank_counts counts = {0};
    if (arguments->hostfile)
        TRY(read_hostfile(launcher, arguments->hostfile, err));
    TRY(read_options(launcher, arguments->mpirun_options, &counts, err));
    launcher->has_host_list = launcher->host_count > 0;
    if (!launcher->has_host_list)
        TRY(list_this_host(launcher, err));
    if (arguments->workers && arguments->hostfile)
        return error_set(err, GPUQ_ERR_INVALID,
                         "--workers goes with no list of hosts, whose slots count the ranks");
    if (arguments->workers)
        TRY(count_ranks(launcher, arguments->workers, &counts.total, err));
    apply_rank_counts(launcher, counts);
    TRY(seat_head(launcher, err));
    return tune_open_mpi(launcher, err);
}

void launcher_free(struct launcher *launcher)
{
    free(launcher->mpirun);
    free(launcher->hosts);
}

/* ---- Commands ---- */

void mpirun_add_host(struct mpirun_command *command, const struct listed_host *host, unsigned ranks)
{
    if (ranks)
        text_printf(&command->hostfile, "%s slots=%u%s\n", host->name, ranks, host->attributes);
    command->ranks += ranks;
}

static gpuq_status add_hostfile(struct mpirun_command *command, gpuq_error *err)
{
    TRY(text_check(&command->hostfile, "a hostfile", err));
    command->hostfile_fd = memfd_create("hostfile", MFD_CLOEXEC);
    if (command->hostfile_fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a hostfile");
    (void)snprintf(command->hostfile_path, sizeof command->hostfile_path, "/proc/%ld/fd/%d",
                   (long)getpid(), command->hostfile_fd);
    launch_option(&command->launch, "--hostfile", command->hostfile_path);
    return file_write(command->hostfile_fd, 0, command->hostfile.data, command->hostfile.size, err);
}

gpuq_status mpirun_add_options(struct mpirun_command *command, const struct launcher *launcher,
                               gpuq_error *err)
{
    struct process_launch *launch = &command->launch;
    launch_word(launch, launcher->mpirun);
    /* Called by its path, it puts its libraries' folder first. The system's would hide those of
     * LD_LIBRARY_PATH, such as a driver's compatibility package. */
    if (strcmp(launcher->mpirun, "/usr/bin/mpirun") == 0)
        launch_word(launch, "--noprefix");
    launch_option(launch, "--bind-to", "none");
    if (launcher->shares_gpus)
        launch_word(launch, "--oversubscribe");
    for (size_t i = 0; i < launcher->options.word_count; i++)
        launch_word(launch, launcher->options.words[i]);
    (void)snprintf(command->rank_count, sizeof command->rank_count, "%u", command->ranks);
    launch_option(launch, "-np", command->rank_count);
    return launcher->has_host_list ? add_hostfile(command, err) : GPUQ_OK;
}

void mpirun_clear(struct mpirun_command *command)
{
    if (*command->hostfile_path)
        (void)close(command->hostfile_fd);
    text_free(&command->hostfile);
    *command = (struct mpirun_command){0};
}
