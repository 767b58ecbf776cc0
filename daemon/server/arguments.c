#include "daemon/server/arguments.h"

#include "daemon/server/units.h"

#include <getopt.h>
#include <limits.h>
#include <string.h>

const char arguments_help[] =
    "Usage: [mpirun -np N] gpuqd [OPTION]...\n"
    "       gpuqd --supervise [OPTION]... [-- MPIRUN-OPTION...]\n"
    "Serve integrals and reductions to gpuq and libgpuq. Rank 0 is the head and the other\n"
    "ranks are workers; a lone process is both.\n"
    "\n"
    "  --config FILE       read settings from a YAML file\n"
    "  --check-config      check the settings, the tokens and the certificate, and exit\n"
    "  --listen HOST:PORT  where to listen (127.0.0.1:7470); port 0 picks a free one\n"
    "  --state-dir DIR     for stored arrays, tokens and contact.yaml ($GPUQ_HOME)\n"
    "  --cache-dir DIR     for compiled kernels (cache/ in the state directory)\n"
    "  --backend NAME      auto, cuda or cpu\n"
    "  --contact FILE      write a second copy of the contact file here\n"
    "  --private           serve one parent process: keep no state, use a free loopback port\n"
    "  --contact-fd N      once ready, write the contact YAML to descriptor N and close it\n"
    "  --exit-with-fd N    stop at end of file on descriptor N\n"
    "  --count-gpus        print the number of usable GPUs, and exit\n"
    "  --version, --help\n"
    "\n"
    "  --supervise         run mpirun on the hosts that answer, and again after each loss\n"
    "  --workers N         on this host (one for each GPU, else one)\n"
    "  --hostfile FILE     or the hosts and their slots, this one first\n"
    "  --mpirun PROGRAM    the mpirun to run\n"
    "  --personal          give up if the first start finds too few workers\n"
    "  --batch             in a batch job: outside Slurm, USR2 drains, as LSF means it\n"
    "\n"
    "Signals: USR1, TERM and INT drain and stop; USR2 rereads the tokens and the limits.\n"
    "Exit codes: 0, a clean stop; 1, a fault; 2, bad usage; 78, a bad config.\n"
    "\n"
    "Example: gpuqd --supervise --config gpuqd.yaml\n";

static const struct option options[] = {
    {"config", required_argument, NULL, 'c'},
    {"check-config", no_argument, NULL, 'k'},
    {"listen", required_argument, NULL, 'l'},
    {"state-dir", required_argument, NULL, 's'},
    {"cache-dir", required_argument, NULL, 'a'},
    {"backend", required_argument, NULL, 'b'},
    {"contact", required_argument, NULL, 'o'},
    {"private", no_argument, NULL, 'p'},
    {"contact-fd", required_argument, NULL, 'f'},
    {"exit-with-fd", required_argument, NULL, 'x'},
    {"count-gpus", no_argument, NULL, 'g'},
    {"supervise", no_argument, NULL, 'S'},
    {"workers", required_argument, NULL, 'w'},
    {"hostfile", required_argument, NULL, 'H'},
    {"mpirun", required_argument, NULL, 'm'},
    {"personal", no_argument, NULL, 'P'},
    {"batch", no_argument, NULL, 'B'},
    /* A supervisor gives these to the processes that it starts. */
    {"supervised-by", required_argument, NULL, 'y'},
    {"probe", no_argument, NULL, 'r'},
    {"try-gpus", required_argument, NULL, 'T'},
    {"use-gpus", required_argument, NULL, 'U'},
    /* And the doctor this, with the ranks that compute: "workers" or "all". */
    {"try-direct-path", required_argument, NULL, 'd'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static gpuq_status parse_descriptor(const char *text, int *fd, gpuq_error *err)
{
    uint64_t number;
    if (units_parse(QUANTITY_COUNT, text, &number, NULL) != GPUQ_OK || number > INT_MAX)
        return error_set(err, GPUQ_ERR_INVALID, "'%s' is not the number of a descriptor", text);
    *fd = (int)number;
    return GPUQ_OK;
}

static gpuq_status take_option(int option, const char *word, struct arguments *out, gpuq_error *err)
{
    switch (option) {
    case 'c':
        out->config = optarg;
        break;
    case 'l':
        out->listen = optarg;
        break;
    case 's':
        out->state_dir = optarg;
        break;
    case 'a':
        out->cache_dir = optarg;
        break;
    case 'b':
        out->backend = optarg;
        break;
    case 'o':
        out->contact = optarg;
        break;
    case 'p':
        out->is_private = true;
        break;
    case 'f':
        return parse_descriptor(optarg, &out->contact_fd, err);
    case 'x':
        return parse_descriptor(optarg, &out->exit_fd, err);
    case 'w':
        out->workers = optarg;
        break;
    case 'H':
        out->hostfile = optarg;
        break;
    case 'm':
        out->mpirun = optarg;
        break;
    case 'P':
        out->is_personal = true;
        break;
    case 'B':
        out->is_batch = true;
        break;
    case 'y':
        out->supervisor = optarg;
        break;
    case 'T':
        out->try_gpus = optarg;
        break;
    case 'U':
        out->use_gpus = optarg;
        break;
    case 'S':
        if (out->action == ACTION_SERVE)
            out->action = ACTION_SUPERVISE;
        break;
    case 'r':
        out->action = ACTION_PROBE;
        break;
    case 'd':
        out->action = ACTION_TRY_DIRECT_PATH;
        out->trial_head_computes = strcmp(optarg, "all") == 0;
        break;
    case 'k':
        out->action = ACTION_CHECK_CONFIG;
        break;
    case 'g':
        out->action = ACTION_COUNT_GPUS;
        break;
    case 'V':
        out->action = ACTION_VERSION;
        break;
    case 'h':
        out->action = ACTION_HELP;
        break;
    case ':':
        return error_set(err, GPUQ_ERR_INVALID, "%s needs a value", word);
    default:
        return error_set(err, GPUQ_ERR_INVALID, "%s is not an option", word);
    }
    return GPUQ_OK;
}

static gpuq_status check_together(const struct arguments *given, gpuq_error *err)
{
    if (given->action == ACTION_SERVE &&
        (given->workers || given->hostfile || given->mpirun || given->is_personal ||
         given->is_batch || *given->mpirun_options))
        return error_set(err, GPUQ_ERR_INVALID,
                         "--workers, --hostfile, --mpirun, --personal, --batch and options for "
                         "mpirun need --supervise");
    if (given->action == ACTION_SUPERVISE && (given->is_private || given->exit_fd >= 0))
        return error_set(err, GPUQ_ERR_INVALID,
                         "--supervise goes with neither --private nor --exit-with-fd");
    return GPUQ_OK;
}

gpuq_status arguments_parse(int argc, char **argv, struct arguments *out, gpuq_error *err)
{
    *out = (struct arguments){.contact_fd = -1, .exit_fd = -1};
    while (optind < argc && strcmp(argv[optind], "--") != 0) {
        const char *word = argv[optind];
        TRY(take_option(getopt_long(argc, argv, "+:h", options, NULL), word, out, err));
    }
    out->mpirun_options = argv + (optind < argc ? optind + 1 : argc);
    return check_together(out, err);
}
