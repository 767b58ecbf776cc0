#include "daemon/server/arguments.h"

#include "daemon/server/units.h"

#include <getopt.h>
#include <limits.h>

const char arguments_help[] =
    "Usage: [mpirun -np N] gpuqd [OPTION]...\n"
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
    "Signals: USR1, TERM and INT drain and stop; USR2 rereads the tokens and the limits.\n"
    "Exit codes: 0, a clean stop; 1, a fault; 2, bad usage; 78, a bad config.\n"
    "\n"
    "Example: mpirun --bind-to none -np 5 gpuqd --config gpuqd.yaml\n";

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

gpuq_status arguments_parse(int argc, char **argv, struct arguments *out, gpuq_error *err)
{
    *out = (struct arguments){.contact_fd = -1, .exit_fd = -1};
    while (optind < argc) {
        const char *word = argv[optind];
        TRY(take_option(getopt_long(argc, argv, "+:h", options, NULL), word, out, err));
    }
    return GPUQ_OK;
}
