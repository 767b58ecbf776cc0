/* libgpuq: integrals and reductions on a gpuq daemon.
 *
 * Calls that can fail return a status, describe a failure in `err` (which may be NULL), and set
 * their outputs only on success. The library never prints, exits or raises SIGPIPE.
 *
 * Option structs grow at their end. Make one with its macro, which sets `size`; zero means the
 * default. What they point to is needed only during the call, unless a comment says otherwise.
 * Structs marked "frozen" never change, so that they can stand in arrays.
 *
 * Results are allocated by the library, grow at their end, and do not depend on their client.
 * Release one with gpuq_free(). Their strings are never NULL unless a comment says so.
 *
 * Use a client and its jobs from one thread at a time. Different clients are independent.
 * Callbacks run inside the library's calls, and may call no function on that client but
 * gpuq_interrupt(). */
#ifndef GPUQ_H
#define GPUQ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GPUQ_API __attribute__((visibility("default")))

/* Numbers are never reused. Later versions may add more. */
typedef enum gpuq_status {
    GPUQ_OK = 0,

    /* The daemon or a file failed. */
    GPUQ_ERR_INTERNAL = 1,
    GPUQ_ERR_IO = 2,
    GPUQ_ERR_NOMEM = 3,
    GPUQ_ERR_COMPILE = 4,
    GPUQ_ERR_DEVICE = 5,
    GPUQ_ERR_PROTOCOL = 6,
    GPUQ_ERR_UNKNOWN_OUTCOME = 7, /* the connection broke during a change to an array */

    /* The request is wrong. */
    GPUQ_ERR_INVALID = 8,
    GPUQ_ERR_FORMULA = 9,
    GPUQ_ERR_LIMIT = 10,
    GPUQ_ERR_NOT_FOUND = 11,
    GPUQ_ERR_FORBIDDEN = 12,
    GPUQ_ERR_UNSUPPORTED = 13,

    /* No daemon answers, or it refuses the token. */
    GPUQ_ERR_UNREACHABLE = 14,
    GPUQ_ERR_AUTH = 15,

    /* No result, and asking again may give one. */
    GPUQ_ERR_BUSY = 16,
    GPUQ_ERR_CANCELLED = 17,
    GPUQ_ERR_TIMEOUT = 18
} gpuq_status;

/* Filled in by a call that fails. A formula's message has further lines, with a caret. */
typedef struct gpuq_error {
    gpuq_status status;
    char message[1020];
} gpuq_error;

typedef enum gpuq_method {
    GPUQ_METHOD_AUTO = 0,
    GPUQ_METHOD_MIDPOINT = 1,
    GPUQ_METHOD_TRAPEZOID = 2,
    GPUQ_METHOD_SIMPSON = 3,
    GPUQ_METHOD_GAUSS = 4,
    GPUQ_METHOD_ADAPTIVE = 5,
    GPUQ_METHOD_CUBATURE = 6,
    GPUQ_METHOD_QMC = 7,
    GPUQ_METHOD_VEGAS = 8
} gpuq_method;

/* How an integral ended. Any but the first two means that the tolerance is not met. */
typedef enum gpuq_outcome {
    GPUQ_CONVERGED = 1,
    GPUQ_FIXED = 2, /* a fixed rule, which promises no tolerance */
    GPUQ_MAX_EVALS = 3,
    GPUQ_TIMED_OUT = 4,
    GPUQ_ROUNDOFF = 5,
    GPUQ_DIVERGENT = 6,
    GPUQ_NON_FINITE = 7,
    GPUQ_OUT_OF_MEMORY = 8
} gpuq_outcome;

typedef enum gpuq_dtype {
    GPUQ_DTYPE_DEFAULT = 0,
    GPUQ_BOOL = 1,
    GPUQ_INT8 = 2,
    GPUQ_UINT8 = 3,
    GPUQ_INT16 = 4,
    GPUQ_UINT16 = 5,
    GPUQ_INT32 = 6,
    GPUQ_UINT32 = 7,
    GPUQ_INT64 = 8,
    GPUQ_UINT64 = 9,
    GPUQ_FLOAT16 = 10,
    GPUQ_FLOAT32 = 11,
    GPUQ_FLOAT64 = 12
} gpuq_dtype;

typedef enum gpuq_lifetime {
    GPUQ_STORED = 0,       /* outlives the daemon */
    GPUQ_IN_MEMORY = 1,    /* goes with the daemon, and drops any stored array of its name */
    GPUQ_ON_CONNECTION = 2 /* seen by this connection alone, and goes with it */
} gpuq_lifetime;

typedef enum gpuq_result_kind {
    GPUQ_SCALAR = 0,
    GPUQ_SHAPED = 1, /* along an axis */
    GPUQ_KEYED = 2,
    GPUQ_HISTOGRAM = 3
} gpuq_result_kind;

#define GPUQ_MAX_ARRAY_DIMS 32

/* In C++, these macros need C++20; before that, zero the struct and set `size`. */
#define GPUQ_SIZED(type, ...)                                                                      \
    {                                                                                              \
        .size = sizeof(type), __VA_ARGS__                                                          \
    }

/* Releases a result and all that it points to. Accepts NULL. */
GPUQ_API void gpuq_free(void *result);

/* ---- Names and numbers ---- */

GPUQ_API const char *gpuq_version(void);

/* The words that the CLI uses, such as "not_found", "qmc" and "max_evals"; else "unknown". */
GPUQ_API const char *gpuq_status_name(gpuq_status status);
GPUQ_API const char *gpuq_method_name(gpuq_method method);
GPUQ_API const char *gpuq_outcome_name(gpuq_outcome outcome);

#define GPUQ_NUMBER_CHARS 32

/* The shortest digits that read back as `value`, with a point or an exponent, in any locale; or
 * nan, inf or -inf. Returns `text`. */
GPUQ_API char *gpuq_format_double(double value, char text[GPUQ_NUMBER_CHARS]);

/* ---- Connecting ---- */

typedef struct gpuq_client gpuq_client;

#define GPUQ_NO_RECONNECT UINT64_MAX

/* The daemon is the first of: `address`; $GPUQ_SERVER; `contact_file`; $GPUQ_HOME/contact.yaml;
 * /etc/gpuq/contact.yaml. The token is the first of: `token`; the contact file's; $GPUQ_TOKEN;
 * the file $GPUQ_HOME/token. With none, the client goes by its account, if the contact file names a
 * Unix socket. */
typedef struct gpuq_connect_options {
    size_t size;
    const char *address; /* HOST or HOST:PORT */
    const char *token;
    const char *contact_file;
    /* Speak TLS, and trust this PEM file. NULL: the contact file's certificate or, with an
     * address, the file that $GPUQ_CERTIFICATE names; else no TLS. Empty: pass over the latter. */
    const char *certificate_file;
    uint64_t timeout_ms; /* for one attempt to connect; 0: 10 s */
    uint64_t wait_ms;    /* how long to try again if no daemon answers, as during a restart */
    /* How long a request without a timeout of its own waits for a lost daemon to come back.
     * 0: 10 s. GPUQ_NO_RECONNECT: the first lost connection ends the client. */
    uint64_t reconnect_ms;
    uint64_t silence_ms; /* a daemon that answers no probe for this long is lost; 0: 30 s */
    uint32_t personal;   /* not 0: pass over $GPUQ_SERVER and /etc/gpuq/contact.yaml */
    uint32_t reserved;
} gpuq_connect_options;

#define GPUQ_CONNECT_OPTIONS(...) GPUQ_SIZED(gpuq_connect_options, __VA_ARGS__)

/* Blocks until the daemon answers. `options` may be NULL. Release *out with gpuq_close().
 * A daemon that is restarting its ranks keeps the attempt waiting, for up to `timeout_ms`.
 *
 * When a connection breaks, or its daemon stops, the client makes a new one. A request that changes
 * nothing is then repeated, once; it fails with GPUQ_ERR_BUSY if its arrays have changed. A change
 * that was under way fails with GPUQ_ERR_UNKNOWN_OUTCOME. A client that has made GPUQ_ON_CONNECTION
 * arrays has lost them, and fails every call with GPUQ_ERR_UNREACHABLE. */
GPUQ_API gpuq_status gpuq_connect(const gpuq_connect_options *options, gpuq_client **out,
                                  gpuq_error *err);

/* Where a daemon is, as fields for gpuq_connect_options. Those that do not apply are NULL. */
typedef struct gpuq_contact {
    const char *address;
    const char *token;
    const char *contact_file;
    const char *certificate_file;
} gpuq_contact;

/* The daemon that gpuq_connect() would try, without asking it anything. GPUQ_ERR_UNREACHABLE if
 * none is named and there is no contact file. `options` may be NULL. */
GPUQ_API gpuq_status gpuq_find_daemon(const gpuq_connect_options *options, gpuq_contact **out,
                                      gpuq_error *err);

/* Cancels and releases the client's jobs too. Accepts NULL. */
GPUQ_API void gpuq_close(gpuq_client *client);

/* For the child of a fork(), in place of gpuq_close(): closes the child's copies of the client's
 * descriptors, and leaves the parent its connection, jobs and private daemon. Frees no memory,
 * since another of the parent's threads may have been using it. Accepts NULL. */
GPUQ_API void gpuq_disown(gpuq_client *client);

/* Cancels the request that a call is blocked on, or else the next one to block. Safe in a signal
 * handler and from any thread. Returns whether any request is in flight. */
GPUQ_API bool gpuq_interrupt(gpuq_client *client);

/* ---- Parts of requests ---- */

/* Frozen. */
typedef struct gpuq_parameter {
    const char *name;
    double value;
} gpuq_parameter;

/* Frozen. It is complex even if `imag` is zero, whose sign then picks the side of a cut. */
typedef struct gpuq_complex_parameter {
    const char *name;
    double real, imag;
} gpuq_complex_parameter;

/* Frozen. A limit is its formula, or its number where the formula is NULL. */
typedef struct gpuq_range {
    const char *variable; /* in an integral also a run of names, as in "x1..x20" */
    double lower, upper;
    const char *lower_formula, *upper_formula;
} gpuq_range;

typedef struct gpuq_progress {
    uint64_t job;        /* for gpuq_cancel(); 0 where unknown */
    double fraction;     /* 0 to 1; negative where unknown */
    double value, error; /* the estimate so far; NaN if there is none */
    uint64_t evaluations;
    uint64_t bytes_done, bytes_total; /* of a transfer; else 0 */
} gpuq_progress;

/* Returns false to cancel the request. */
typedef bool gpuq_progress_fn(void *context, const gpuq_progress *progress);

typedef struct gpuq_kept_progress {
    size_t size;
    uint64_t reports; /* so far */
    gpuq_progress latest;
} gpuq_kept_progress;

#define GPUQ_KEPT_PROGRESS(...) GPUQ_SIZED(gpuq_kept_progress, __VA_ARGS__)

/* A gpuq_progress_fn whose context is a gpuq_kept_progress, for a caller that would rather look
 * between calls of gpuq_poll() than be called back. */
GPUQ_API bool gpuq_keep_progress(void *context, const gpuq_progress *progress);

/* ---- Integrals ---- */

/* Frozen. Points at which the integrand is not smooth, or has poles. */
typedef struct gpuq_breaks {
    const char *variable;
    size_t count;
    const double *points;
    const char *const *formulas; /* used instead of `points` unless NULL */
} gpuq_breaks;

/* Frozen. The values of a parameter in a sweep. */
typedef struct gpuq_sweep {
    const char *name;
    double first, last;   /* an even run that includes both */
    const double *values; /* used instead unless NULL; needed until the request ends */
} gpuq_sweep;

#define GPUQ_NO_RTOL (-1.0)
#define GPUQ_MAX_GRID_DIMS 30

typedef struct gpuq_integrate_options {
    size_t size;
    const char *formula;
    const gpuq_range *ranges; /* the outermost first */
    size_t range_count;
    const gpuq_parameter *parameters;
    size_t parameter_count;
    gpuq_method method;
    uint32_t per_worker; /* not 0: report each worker's share */
    double rtol;         /* 0: the default for the dimension; GPUQ_NO_RTOL: atol alone counts */
    double atol;
    uint64_t points; /* of a fixed rule, along each axis */
    uint64_t max_evaluations;
    uint64_t seed;
    const gpuq_breaks *breaks;
    size_t breaks_count;

    /* A sweep is one integral for each of `items` values of its parameters. The results go into
     * these arrays, of which any may be NULL; they are needed until the request ends. */
    const gpuq_sweep *sweeps;
    size_t sweep_count;
    size_t items;
    double *item_values;
    double *item_errors;
    uint8_t *item_outcomes; /* each a gpuq_outcome */

    uint64_t timeout_ms; /* includes queueing and compiling; 0: none */
    gpuq_progress_fn *on_progress;
    void *context;

    const gpuq_complex_parameter *complex_parameters;
    size_t complex_parameter_count;
    /* Not 0: the answer may be complex or a vector, and have derivatives. It is then in the
     * result's own arrays, and item_values, item_errors and item_outcomes must be NULL. Otherwise
     * such a request fails with GPUQ_ERR_UNSUPPORTED. */
    uint32_t any_shape;
    /* Not 0: the formula is the logarithm of the integrand, and the value that of the integral. */
    uint32_t log;
    const gpuq_breaks *poles; /* take the principal value about these */
    size_t poles_count;
    const char *const *grads; /* also give the derivatives in these parameters */
    size_t grad_count;
    /* For each sweep, its number of values. The sweeps then form a grid, the first varying slowest,
     * and `items` is 0 or their product. NULL: they pair up. */
    const size_t *grid;
} gpuq_integrate_options;

#define GPUQ_INTEGRATE_OPTIONS(...) GPUQ_SIZED(gpuq_integrate_options, __VA_ARGS__)

/* The integral, or one of its derivatives: an entry for each component of each item, in C order. */
typedef struct gpuq_estimates {
    const char *parameter; /* of a derivative; else empty */
    const double *values;  /* if complex, pairs of real and imaginary parts, as C and NumPy have */
    const double *errors;  /* each bounds a modulus; NaN for a fixed rule */
} gpuq_estimates;

typedef struct gpuq_integral {
    double value;         /* NaN for a sweep or a vector; if complex, the real part */
    double error;         /* NaN for a sweep, a vector or a fixed rule */
    gpuq_outcome outcome; /* of a sweep: that of the first item that missed its tolerance */
    gpuq_method method;   /* the one that gave the value */
    uint64_t evaluations;
    const char *note; /* why the tolerance was not met */
    const double *per_worker;
    size_t per_worker_count;
    uint64_t missed_items;
    const char *backend;
    size_t workers;
    double seconds;             /* from the daemon's receiving the request to its reply */
    const char *const *remarks; /* what a user should hear, such as that a sweep changes nothing */
    size_t remark_count;

    /* The rest is zero unless `any_shape` was set. */
    const gpuq_estimates *estimates;
    const gpuq_estimates *const *grads; /* in the order that they were asked for */
    size_t grad_count;
    const uint8_t *outcomes; /* a gpuq_outcome for each item */
    size_t items;            /* 1 without a sweep */
    size_t components;       /* 1 unless it is a vector */
    const uint64_t *shape;   /* the axes of the sweep or grid, and then that of a vector */
    size_t dims;
    bool is_vector, is_complex;
} gpuq_integral;

/* A missed tolerance is no failure: the status is GPUQ_OK, and `outcome` tells. */
GPUQ_API gpuq_status gpuq_integrate(gpuq_client *client, const gpuq_integrate_options *options,
                                    gpuq_integral **out, gpuq_error *err);

/* The value that item `item` of `items` takes. */
GPUQ_API double gpuq_sweep_value(const gpuq_sweep *sweep, size_t item, size_t items);

/* The value that sweep number `sweep` of a valid request has in an item, in a grid too. */
GPUQ_API double gpuq_item_parameter(const gpuq_integrate_options *options, size_t sweep,
                                    size_t item);

/* Stores `count` values in a constant ratio, for a sweep. The ends are finite, not zero, and of one
 * sign. They count as their shortest decimals, so that 0.3 to 300 passes through 3 and 30. */
GPUQ_API gpuq_status gpuq_geometric_run(double first, double last, size_t count, double *values,
                                        gpuq_error *err);

/* ---- Reductions ---- */

typedef struct gpuq_reduce_options {
    size_t size;
    const char *const *formulas;
    size_t formula_count;
    const gpuq_range *range; /* includes both ends; NULL: over the arrays that the formulas name */
    const gpuq_parameter *parameters;
    size_t parameter_count;
    const char *where;
    const char *by;
    uint32_t has_axis; /* not 0: reduce along `axis` alone */
    int32_t axis;
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;

    const gpuq_complex_parameter *complex_parameters;
    size_t complex_parameter_count;
    double rtol;           /* of the integrals inside the formulas; 0: 1e-10 */
    uint64_t allow_missed; /* not 0: one that misses it is no failure, and the report tells */
} gpuq_reduce_options;

#define GPUQ_REDUCE_OPTIONS(...) GPUQ_SIZED(gpuq_reduce_options, __VA_ARGS__)

/* A scalar is a list of one entry. */
typedef struct gpuq_result {
    gpuq_result_kind kind;
    bool is_integer;
    double value;              /* of a scalar; rounded, if an integer */
    size_t count;              /* of entries */
    const double *values;      /* in C order; rounded, if integers */
    const int64_t *integers;   /* the same exactly, if they are integers and all fit; else NULL */
    const char *const *digits; /* the same in decimal, if some do not fit; else NULL */
    const uint64_t *shape;     /* GPUQ_SHAPED */
    size_t dims;
    const int64_t *keys;         /* GPUQ_KEYED: one for each entry, ascending */
    const double *edges;         /* GPUQ_HISTOGRAM: one more than the entries */
    uint64_t below, above, nans; /* GPUQ_HISTOGRAM: the values that are in no bin */
} gpuq_result;

/* On the formulas of a reduction, or of gpuq_eval(). */
typedef struct gpuq_report {
    gpuq_outcome outcome;       /* of their inner integrals; GPUQ_CONVERGED if there are none */
    const char *note;           /* why the tolerance was not met */
    const char *const *remarks; /* what a user should hear, such as that a parameter is hidden */
    size_t remark_count;
} gpuq_report;

typedef struct gpuq_reduction {
    const gpuq_result *const *results; /* one for each formula */
    size_t count;
    const char *backend;
    size_t workers;
    double seconds;
    const gpuq_report *report;
} gpuq_reduction;

GPUQ_API gpuq_status gpuq_reduce(gpuq_client *client, const gpuq_reduce_options *options,
                                 gpuq_reduction **out, gpuq_error *err);

/* ---- Arrays ----
 * Elements are little-endian and in C order. In this part, `out` may be NULL. */

typedef struct gpuq_array {
    const char *name;
    const char *owner;
    gpuq_dtype dtype;
    gpuq_lifetime lifetime;
    const uint64_t *shape;
    size_t dims;
    uint64_t elements;
    uint64_t bytes;
    bool shared;
    const char *source;        /* the path of a loaded array */
    const char *problem;       /* why it cannot be used, or what is amiss with it */
    void *data;                /* the elements, where gpuq_get() allocated them; else NULL */
    double seconds;            /* that the daemon took over the request; 0 in a list */
    bool returning;            /* on its way back after a restart: a job that needs it waits */
    const gpuq_report *report; /* from gpuq_eval(); else NULL */
} gpuq_array;

/* These callbacks end a transfer by describing a failure in `err`, never NULL, and returning it. */

/* Stores between 1 and `capacity` further bytes and sets *size; 0 means that the data ran out.
 * `capacity` is the smaller of what remains and a multiple of 8. */
typedef gpuq_status gpuq_read_fn(void *context, void *buffer, size_t capacity, size_t *size,
                                 gpuq_error *err);
/* Takes the next bytes, which may end in the middle of an element. */
typedef gpuq_status gpuq_write_fn(void *context, const void *data, size_t size, gpuq_error *err);
/* Learns what is coming. `array` is valid during the call. */
typedef gpuq_status gpuq_begin_fn(void *context, const gpuq_array *array, gpuq_error *err);

typedef struct gpuq_put_options {
    size_t size;
    const char *name;
    gpuq_lifetime lifetime;
    uint32_t shared;  /* not 0: other users may read it as user.name */
    gpuq_dtype dtype; /* 0: GPUQ_FLOAT64 */
    uint32_t dims;    /* 0: a single element */
    const uint64_t *shape;
    const void *data; /* all the elements, or NULL if `read` supplies them */
    gpuq_read_fn *read;
    void *read_context;
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
} gpuq_put_options;

#define GPUQ_PUT_OPTIONS(...) GPUQ_SIZED(gpuq_put_options, __VA_ARGS__)

/* An array that will not fit is refused before any data is read. A failure leaves the old array,
 * except that after GPUQ_ERR_UNKNOWN_OUTCOME there may be the old or the new. */
GPUQ_API gpuq_status gpuq_put(gpuq_client *client, const gpuq_put_options *options,
                              gpuq_array **out, gpuq_error *err);

/* The elements go to `write`; else into `buffer`; else into memory that is part of the result. */
typedef struct gpuq_get_options {
    size_t size;
    const char *name;
    void *buffer;
    size_t capacity_bytes; /* GPUQ_ERR_LIMIT if the array is larger */
    gpuq_begin_fn *begin;  /* optional; called once, before any elements */
    gpuq_write_fn *write;
    void *write_context; /* of `begin` and `write` */
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
} gpuq_get_options;

#define GPUQ_GET_OPTIONS(...) GPUQ_SIZED(gpuq_get_options, __VA_ARGS__)

GPUQ_API gpuq_status gpuq_get(gpuq_client *client, const gpuq_get_options *options,
                              gpuq_array **out, gpuq_error *err);

typedef struct gpuq_load_options {
    size_t size;
    const char *name;
    gpuq_lifetime lifetime;
    uint32_t shared;
    const char *path; /* absolute, as the workers see it */
    gpuq_dtype dtype; /* of a raw file; 0: the file is .npy */
    uint32_t reserved;
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
} gpuq_load_options;

#define GPUQ_LOAD_OPTIONS(...) GPUQ_SIZED(gpuq_load_options, __VA_ARGS__)

/* Has each worker read its own part of a file on a shared file system. */
GPUQ_API gpuq_status gpuq_load(gpuq_client *client, const gpuq_load_options *options,
                               gpuq_array **out, gpuq_error *err);

typedef struct gpuq_eval_options {
    size_t size;
    const char *name;
    gpuq_lifetime lifetime;
    uint32_t shared;
    const char *formula;
    const gpuq_range *range; /* NULL: over the arrays that the formula names */
    const gpuq_parameter *parameters;
    size_t parameter_count;
    gpuq_dtype dtype; /* 0: float64, or int64 for a formula over integers */
    uint32_t reserved;
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;

    const gpuq_complex_parameter *complex_parameters;
    size_t complex_parameter_count;
    double rtol;           /* of the integrals inside the formula; 0: 1e-10 */
    uint64_t allow_missed; /* not 0: one that misses it is no failure, and the report tells */
} gpuq_eval_options;

#define GPUQ_EVAL_OPTIONS(...) GPUQ_SIZED(gpuq_eval_options, __VA_ARGS__)

/* Makes an array from a formula. */
GPUQ_API gpuq_status gpuq_eval(gpuq_client *client, const gpuq_eval_options *options,
                               gpuq_array **out, gpuq_error *err);

typedef struct gpuq_array_list {
    const gpuq_array *const *arrays;
    size_t count;
} gpuq_array_list;

GPUQ_API gpuq_status gpuq_list_arrays(gpuq_client *client, gpuq_array_list **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_remove(gpuq_client *client, const char *name, gpuq_error *err);

typedef struct gpuq_list_options {
    size_t size;
    const char *user; /* only this user's arrays; NULL: all that the caller may read */
    uint64_t timeout_ms;
} gpuq_list_options;

#define GPUQ_LIST_OPTIONS(...) GPUQ_SIZED(gpuq_list_options, __VA_ARGS__)

GPUQ_API gpuq_status gpuq_list_arrays_with(gpuq_client *client, const gpuq_list_options *options,
                                           gpuq_array_list **out, gpuq_error *err);

typedef struct gpuq_remove_options {
    size_t size;
    const char *user; /* the owner, which takes an admin if it is another; NULL: the caller */
    const char *name; /* with `user`, taken whole, dots and all; else as for gpuq_remove() */
    uint32_t all;     /* not zero, instead of a name: every resident array of the owner */
    uint32_t reserved;
    uint64_t timeout_ms;
} gpuq_remove_options;

#define GPUQ_REMOVE_OPTIONS(...) GPUQ_SIZED(gpuq_remove_options, __VA_ARGS__)

/* With `all`, *out lists what was removed, and a failure may leave some. Otherwise it is empty. */
GPUQ_API gpuq_status gpuq_remove_with(gpuq_client *client, const gpuq_remove_options *options,
                                      gpuq_array_list **out, gpuq_error *err);

/* ---- Many requests in flight ---- */

typedef struct gpuq_job gpuq_job;

/* These send what the socket takes at once and queue the rest. End each job with its own kind of
 * wait, or with gpuq_job_release(). */
GPUQ_API gpuq_status gpuq_integrate_submit(gpuq_client *client,
                                           const gpuq_integrate_options *options, gpuq_job **out,
                                           gpuq_error *err);
GPUQ_API gpuq_status gpuq_reduce_submit(gpuq_client *client, const gpuq_reduce_options *options,
                                        gpuq_job **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_eval_submit(gpuq_client *client, const gpuq_eval_options *options,
                                      gpuq_job **out, gpuq_error *err);
/* Its `data` or `read_context` is needed until the job ends. */
GPUQ_API gpuq_status gpuq_put_submit(gpuq_client *client, const gpuq_put_options *options,
                                     gpuq_job **out, gpuq_error *err);

/* These block until the job has ended, and release it, also on failure. */
GPUQ_API gpuq_status gpuq_integrate_wait(gpuq_job *job, gpuq_integral **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_reduce_wait(gpuq_job *job, gpuq_reduction **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_eval_wait(gpuq_job *job, gpuq_array **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_put_wait(gpuq_job *job, gpuq_array **out, gpuq_error *err);

/* Asks the daemon to end the job. Its wait then gives GPUQ_ERR_CANCELLED, or the result if that
 * came first. */
GPUQ_API void gpuq_job_cancel(gpuq_job *job);

/* Cancels the job and forgets it; the caller's arrays are not touched again. Accepts NULL. */
GPUQ_API void gpuq_job_release(gpuq_job *job);

/* The `context` of the job's options. */
GPUQ_API void *gpuq_job_context(const gpuq_job *job);

/* Sends and receives for up to `timeout_ms` (negative: no limit), until some job has ended.
 * Returns that job, whose wait will not block, once; or NULL when the time is up, no job is in
 * flight, or gpuq_interrupt() was called. An attempt to reconnect may overrun the time by 2 s. */
GPUQ_API gpuq_job *gpuq_poll(gpuq_client *client, int timeout_ms);

/* A descriptor for an event loop: while it is readable, call gpuq_poll(client, 0). It stays the
 * same across reconnections, and belongs to the client. */
GPUQ_API gpuq_status gpuq_descriptor(gpuq_client *client, int *out, gpuq_error *err);

/* ---- The pool ---- */

typedef struct gpuq_rank {
    uint32_t rank;
    uint32_t pid;
    const char *host;
    const char *device;
    bool computes;
} gpuq_rank;

/* A host whose workers, or some of them, are left out of the pool. */
typedef struct gpuq_absent_host {
    const char *host;
    size_t workers; /* how many are missing */
    const char *reason;
} gpuq_absent_host;

/* The totals count from the last start of the ranks. */
typedef struct gpuq_usage {
    const char *user;
    double device_seconds; /* of kernels, summed over the workers, running jobs included */
    uint64_t memory_bytes; /* of arrays, over all workers */
    uint64_t arrays;
    uint64_t head_memory_bytes; /* of requests, their tables and results, and unread replies */
    uint64_t connections;
    uint64_t jobs_active, jobs_done, jobs_failed;
} gpuq_usage;

typedef struct gpuq_pool {
    const char *address;
    const char *user; /* whom the token names, or the account */
    bool admin;
    bool tls;
    bool draining;
    const char *version;
    const char *backend;
    const char *backend_reason; /* why `auto` chose the CPU */
    const char *bulk_path;      /* how bulk data travels between ranks: "device" or "host" */
    size_t workers;
    const gpuq_rank *const *ranks; /* the head first */
    size_t rank_count;
    double uptime_seconds;
    uint64_t connections;
    uint64_t jobs_active, jobs_done, jobs_failed;
    uint64_t compiles;

    /* An older daemon leaves the rest zero. */
    bool degraded; /* it serves with fewer workers than it should have */
    const gpuq_absent_host *const *absent_hosts;
    size_t absent_host_count;
    uint64_t restarts;              /* of the ranks, since the supervisor started */
    uint64_t free_memory_bytes;     /* of all workers together, as of the last second or so */
    uint64_t free_disk_bytes;       /* where arrays are stored */
    uint64_t total_disk_bytes;      /* 0: none are stored, or the sizes are unknown */
    const gpuq_usage *const *usage; /* by name: every user's for an admin, else the caller's */
    size_t usage_count;
    uint64_t max_sweep_items;
} gpuq_pool;

GPUQ_API gpuq_status gpuq_pool_status(gpuq_client *client, gpuq_pool **out, gpuq_error *err);

/* For a CPU worker, the fields from compute_major on are zero or empty. */
typedef struct gpuq_device {
    uint32_t rank;
    uint32_t threads; /* of a CPU worker */
    const char *host;
    const char *name;
    uint64_t total_memory_bytes, free_memory_bytes;
    uint32_t compute_major, compute_minor;
    uint32_t multiprocessors;
    uint32_t warp_size;
    uint32_t max_threads_per_block, max_threads_per_multiprocessor;
    uint32_t max_block[3], max_grid[3];
    uint32_t registers_per_block;
    uint32_t driver_version; /* 1000 * major + 10 * minor of the CUDA that the driver supports */
    uint64_t shared_memory_per_block_bytes, constant_memory_bytes;
    const char *pci_bus;
    bool unified_addressing;
} gpuq_device;

typedef struct gpuq_device_list {
    const gpuq_device *const *devices;
    size_t count;
    const char *backend;
} gpuq_device_list;

GPUQ_API gpuq_status gpuq_list_devices(gpuq_client *client, gpuq_device_list **out,
                                       gpuq_error *err);

typedef struct gpuq_job_info {
    uint64_t id;
    const char *user;
    const char *kind;
    const char *summary; /* empty for another user's job, unless an admin asks */
    bool started;
    double age_seconds;
    double fraction; /* 0 to 1; negative where unknown */
} gpuq_job_info;

typedef struct gpuq_job_list {
    const gpuq_job_info *const *jobs;
    size_t count;
} gpuq_job_list;

/* The jobs of all connections. */
GPUQ_API gpuq_status gpuq_list_jobs(gpuq_client *client, gpuq_job_list **out, gpuq_error *err);

/* Ends a job of any connection, if the caller owns it or is an admin. */
GPUQ_API gpuq_status gpuq_cancel(gpuq_client *client, uint64_t id, gpuq_error *err);

typedef enum gpuq_verdict {
    GPUQ_FINE = 0,
    GPUQ_WARNING = 1,
    GPUQ_FAULT = 2
} gpuq_verdict;

typedef struct gpuq_finding {
    const char *check;
    gpuq_verdict verdict;
    const char *detail;
    const char *remedy;
} gpuq_finding;

typedef struct gpuq_finding_list {
    const gpuq_finding *const *findings;
    size_t count;
} gpuq_finding_list;

/* Has the daemon check its ranks, their devices and the links between them. */
GPUQ_API gpuq_status gpuq_doctor(gpuq_client *client, gpuq_finding_list **out, gpuq_error *err);

/* ---- Starting and stopping daemons ---- */

typedef struct gpuq_daemon_options {
    size_t size;
    const char *backend; /* "auto", "cuda" or "cpu"; NULL: as the config says */
    const char *config_file;
    const char *program; /* NULL: gpuqd beside the running program, else on PATH */
    size_t workers;      /* 0: one for each GPU, else one */
    uint64_t timeout_ms; /* for starting; 0: 5 minutes */
} gpuq_daemon_options;

#define GPUQ_DAEMON_OPTIONS(...) GPUQ_SIZED(gpuq_daemon_options, __VA_ARGS__)

/* Starts a personal daemon under mpirun, with its state and log in $GPUQ_HOME, and connects to it.
 * It outlives the caller, and restarts its ranks if one is lost. GPUQ_ERR_BUSY if one answers there
 * already. `options` and `out` may be NULL. */
GPUQ_API gpuq_status gpuq_daemon_start(const gpuq_daemon_options *options, gpuq_client **out,
                                       gpuq_error *err);

/* Has the daemon drain and stop, which takes an admin's token. Returns when its processes on this
 * host have gone. Close the client afterwards. With NULL, stops the personal daemon of $GPUQ_HOME
 * even if it does not answer; GPUQ_ERR_UNREACHABLE if there is none. */
GPUQ_API gpuq_status gpuq_daemon_stop(gpuq_client *client, gpuq_error *err);

/* Starts a daemon of one process for this program alone. It stores no arrays, and ends with
 * gpuq_close() or with the caller. `options` may be NULL; `workers` must be 0 or 1. */
GPUQ_API gpuq_status gpuq_connect_private(const gpuq_daemon_options *options, gpuq_client **out,
                                          gpuq_error *err);

/* How further clients, as for other threads, reach the daemon that gpuq_connect_private() started
 * for `client`. It still ends with that one. GPUQ_ERR_INVALID for any other client. */
GPUQ_API gpuq_status gpuq_private_contact(const gpuq_client *client, gpuq_contact **out,
                                          gpuq_error *err);

/* Checks what a daemon needs to start on this host, and has a private one try. Whatever is amiss
 * is a finding and no failure. `options` may be NULL. */
GPUQ_API gpuq_status gpuq_check_host(const gpuq_daemon_options *options, gpuq_finding_list **out,
                                     gpuq_error *err);

/* ---- Tokens ----
 * These work on a daemon's token file, on its host; `file` NULL means $GPUQ_HOME/tokens. A change
 * is signalled to the daemon whose contact file lies beside it, which takes it up shortly. */

typedef struct gpuq_token {
    const char *user;
    bool admin;
    const char *secret; /* NULL but from gpuq_token_add(), as the file keeps only its hash */
} gpuq_token;

typedef struct gpuq_token_list {
    const gpuq_token *const *tokens;
    size_t count;
    const char *file;
    bool signalled; /* a running daemon was told of the change */
} gpuq_token_list;

/* These two list the token that they made or removed. A user has at most one. */
GPUQ_API gpuq_status gpuq_token_add(const char *file, const char *user, bool admin,
                                    gpuq_token_list **out, gpuq_error *err);
GPUQ_API gpuq_status gpuq_token_revoke(const char *file, const char *user, gpuq_token_list **out,
                                       gpuq_error *err);
GPUQ_API gpuq_status gpuq_list_tokens(const char *file, gpuq_token_list **out, gpuq_error *err);

#ifdef __cplusplus
}
#endif

#include "gpuq_files.h"

#endif
