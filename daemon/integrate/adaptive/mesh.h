/* One run of the adaptive method, as the files of this folder share it. adaptive.c has the plan. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_MESH_H
#define GPUQ_INTEGRATE_ADAPTIVE_MESH_H

#include "daemon/integrate/adaptive/locate.h"
#include "daemon/integrate/adaptive/watch.h"
#include "daemon/integrate/method/method.h"
#include "daemon/quadrature/panel.cuh"

enum panel_kind {
    PANEL_PLAIN,  /* from `lower` to `upper`, sampled by the kernel */
    PANEL_BESIDE, /* the same as offsets from a singular `origin`, sampled on the host */
    PANEL_MEAN,   /* offsets too, and of the local mean of the integrand: see mean.c */
    PANEL_CAP,    /* all that is left of an infinite range or beside a singular point */
};

enum panel_state {
    PANEL_FRESH, /* not sampled yet */
    PANEL_OPEN,  /* splitting it would help */
    PANEL_NOISY, /* its error is rounding alone, and independent of its neighbours' */
    PANEL_STUCK, /* splitting it has stopped helping */
    PANEL_GONE,  /* split */
};

enum {
    NO_TAIL = -1,
    MAX_PANELS = 1 << 20,         /* 220 MB */
    VERY_COSTLY_FORMULA = 100000, /* in additions */
    PANEL_WORK = 64,              /* of one pass over a panel, in additions */
};

/* What a panel takes over from the one that it was cut from. */
struct lineage {
    uint8_t rough_ends[2]; /* each counts splits in a row: for a fault at that end, */
    uint8_t dips;          /* for a dip, */
    uint8_t stalls;        /* that did not lower the error, */
    uint8_t cliffs;        /* and that did not lower the cliff */
    uint8_t siblings;      /* in the first of a family, the size of the family */
    double parent_error, parent_cliff;
    double spread; /* a bound on that of a costly integrand; 0 if none is known */
};

struct panel {
    double origin, lower, upper;
    struct panel_report report;
    double error;
    double range_loss; /* see sample.c */
    struct lineage lineage;
    enum panel_kind kind;
    enum panel_state state;
    int16_t tail, level; /* where it lies in a tail: see tail.h */
    uint8_t mean_of;     /* the tail whose filter a PANEL_MEAN takes */
    bool cancels_at[2];  /* doubles gave nothing to go by at that end */
    bool keeps_range;    /* a range_loss is ruled out */
    bool has_crowd;      /* of kinks, which are left to the null rules: see loop_watch.c */
    bool has_overflow;   /* doubles ran out of range at some of its samples */
};

struct tail;
struct mean_filter;
struct sampled_part;

struct mesh {
    const struct run *run;
    struct estimate *estimate;
    const struct sampled_part *part; /* see sampler.h; or NULL */
    bool sees_all_places;            /* every kink, pole and peak would show to some watcher */
    bool is_costly; /* the host takes as long for a sample as kernels do for some panels */
    bool is_wide;   /* every value comes from the host's wide numbers */
    uint64_t evaluations, max_evaluations;
    uint64_t reused;         /* those of them that another part had made */
    int64_t wide_left;       /* of those evaluations, the slow ones have a budget of their own */
    uint64_t promised;       /* the evaluations that fresh panels will take */
    int64_t promised_wide;   /* and those of them that are for means */
    double last_work;        /* of the evaluator, at which the host has done its share */
    double enclosure_credit; /* of a costly formula: see assess.c */
    unsigned audits_left;    /* splits on the word of interval arithmetic alone */
    struct interval gentle;  /* a stretch that has passed the audit: see audit.c */
    unsigned audits_alone, failed_strides;
    bool *audited_operands; /* see evaluator_mark_operands; or NULL */

    struct panel *panels;
    size_t count, capacity;
    size_t charged; /* the panels that count towards the head's memory */
    size_t first_fresh;
    struct tail *tails;
    int tail_count;
    double sign;            /* -1 if the limits are reversed */
    double magnitude;       /* the integral of |f| so far */
    long double correction; /* for jumps and singular points that fall between two doubles */
    double drops_from[2];   /* below and above zero: see cancellation_drop_terms; or 0 */
    double uncapped[2];     /* below and above zero: where a cap may yet be needed; or 0 */
    double unseen;          /* a bound on what lost terms leave out */
    double cancellation, worst_cancellation, cancels_near; /* see formula_error.c */
};

/* One wide number then takes milliseconds, so doubles serve wherever they can. */
static inline bool mesh_shuns_wide(const struct mesh *mesh)
{
    return mesh->run->integral->cost >= VERY_COSTLY_FORMULA && !mesh->is_wide;
}

/* Every pass over the panels goes through here, and so lets other jobs run. */
static inline struct panel *mesh_panel(const struct mesh *mesh, size_t index)
{
    integral_pace(mesh->run->integral, PANEL_WORK);
    return &mesh->panels[index];
}

/* ---- mesh.c ---- */

/* Appends a fresh panel with the kind, origin and tail of `like`, and returns it. Gives NULL and
 * ends the estimate if memory is short. Pointers to other panels do not survive it. */
struct panel *mesh_add(struct mesh *mesh, const struct panel *like, double lower, double upper);

void mesh_release(struct mesh *mesh);

/* Covers a stretch that does not have zero inside it with a few plain panels. */
void mesh_cover(struct mesh *mesh, const struct panel *like, double lower, double upper);

bool mesh_affords(const struct mesh *mesh, double panels);

/* Ends the estimate, at that place. */
void mesh_end(struct mesh *mesh, enum ending ending, double x);

/* The point at `u` in [0, 1] of the rule's map, and the place of one of its samples. */
double panel_point(const struct panel *panel, double u);
double panel_sample_point(const struct panel *panel, int sample);

static inline double panel_outer_node(const struct panel *panel, int side)
{
    return panel_sample_point(panel, side ? RULE_LAST - 1 : 1);
}

/* Where it lies, for a message: its middle, or the end that a cap reaches. */
double panel_place(const struct panel *panel);

/* The integrand at origin + offset. Once the host has done its share of work, it ends the estimate
 * instead. */
struct wide_value mesh_evaluate(struct mesh *mesh, double origin, long double offset, bool snaps);

/* Bounds the integral of |f| over a stretch by interval arithmetic, or with `spread_only` that of
 * its distance from a step function. */
double mesh_enclose(struct mesh *mesh, double lower, double upper, bool spread_only,
                    bool *may_be_nan);

/* ---- sample.c ---- */

/* Fills in the reports of all the fresh panels. */
gpuq_status mesh_sample_fresh(struct mesh *mesh, gpuq_error *err);

/* The rule on the host between two offsets. It leaves the watchers' events as they are. */
struct stretch {
    double origin;
    long double lower, upper;
    double nudge[2];
    bool snaps;
    struct fade fade;
    const struct mean_filter *filter; /* for the local mean, with a fade in offsets; or NULL */
};

void mesh_sample_wide(struct mesh *mesh, const struct stretch *stretch,
                      struct panel_report *report);

/* ---- assess.c ---- */

/* Gives each fresh panel its error and state. */
gpuq_status mesh_assess_fresh(struct mesh *mesh, gpuq_error *err);

/* ---- audit.c ---- */

/* Marks a plain panel as steep if a part of the formula that is not watched could hide in it. */
void mesh_audit(struct mesh *mesh, struct panel *panel);

/* ---- smooth_tables.c ---- */

/* Bounds what a plain panel's samples miss, if many knots of tables are all that its watchers saw.
 * Otherwise it is infinite. */
double mesh_bound_knots(struct mesh *mesh, const struct panel *panel);

/* ---- formula_error.c ---- */

/* Sets the mesh's `cancellation`, and the place of the worst, from the panels as they are now. */
gpuq_status mesh_weigh_cancellation(struct mesh *mesh, gpuq_error *err);

/* Of a run that has found nothing: whether no underflow or overflow can have hidden anything. */
gpuq_status mesh_is_exactly_zero(const struct mesh *mesh, bool *is_zero, gpuq_error *err);

/* ---- split.c ---- */

/* Replaces an open panel by fresh ones. `excess` is its error over what is wanted of it. */
void mesh_split_panel(struct mesh *mesh, size_t index, double excess);

/* ---- singular.c ---- */

/* Covers all that is further out than origin + offset, or if `is_inward`, nearer to the origin. */
void cap_add(struct mesh *mesh, const struct panel *like, double origin, double offset,
             bool is_inward);
void cap_refine(struct mesh *mesh, struct panel *cap);

/* Covers a plain panel with panels beside one of its ends, if wide numbers can reach there.
 */
bool singular_end_cover(struct mesh *mesh, const struct panel *panel, int side);

#endif
