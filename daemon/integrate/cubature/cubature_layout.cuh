/* What cubature keeps in device memory. Shared by host code and kernels. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_LAYOUT_CUH
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_LAYOUT_CUH

#include "daemon/device/frame.cuh"

enum {
    CUBATURE_MAX_DIMS = 12,

    /* The Gauss nodes along a side. Fewer than the usual are for a very small budget alone. */
    CUBATURE_LEAST_ORDER = 2,
    CUBATURE_USUAL_ORDER = 4,
    CUBATURE_MAX_ORDER = 16,

    CUBATURE_MAX_POWERS = 6, /* of the distance from a face, each with rules of its own */

    PROBE_LEAST_ORDER = 3,
    PROBE_MAX_NODES = 2 * CUBATURE_MAX_ORDER + 2,
    PROBE_NULL_PAIRS = 3,

    /* A region's work is divided into parts, each for one warp. The first few also probe. */
    PART_TEAM = 32,
    PART_POINTS = 1 << 13,
    POINTS_PER_PROBING_PART = 1 << 15,
    REGION_MAX_PARTS = 1024,
    REGION_MAX_PROBING_PARTS = 32,
    REGION_MAX_POINTS = 1 << 28,

    CHECK_STRETCHES = 32, /* along each axis, in a tile of cubature_check.cuh */
    CHECK_ALARM = 1 << 24,
    CHECK_AXIS_MASK = 15,

    ERROR_BINS = 2100, /* bin 0 is for zero, and bin b for errors from 2^(b - 1075) */
};

/* ---- Regions ---- */

/* How t from 0 to 1 is laid along a side, whose span is to - from and may be negative. */
enum side_kind {
    SIDE_PLAIN,  /* from + span t / (1 + stretch (1 - t)), which crowds nodes at a peak at `from` */
    SIDE_GRADED, /* from + span t^2, which makes a square root at `from` smooth */
    SIDE_TAIL,   /* from + span t / (1 - t), out to infinity */
};

struct side {
    double from, to;
    double mark; /* a coordinate of the non-finite or missed value */
    float share; /* of the region's error */
    float decay; /* what one more node would multiply that by; 1 where the integrand is rough */
    float stretch;
    unsigned short order;
    unsigned char kind;
    unsigned char rule; /* its rule_set: 0, or one for a power of the distance from `from` */
};

enum {
    REGION_NONFINITE = 1, /* the integrand is not finite at the mark */
    REGION_SUSPECT = 2, /* it is `missed_value` at the mark, and the nodes saw nothing like that */
    REGION_STUCK = 4,   /* doubles cannot divide it further */
    REGION_ROUGH = 8,
};

/* Followed by a side for each axis, and a summand_share for each of the integrand's summands. */
struct region {
    double value, error;
    double size;      /* the integral of the absolute value */
    double low, high; /* the range of values that the value and the error account for */
    double missed_value;
    double pole_factor; /* by which the error has been raised */
    u64 blind_axes;     /* a bit for each along which something lies between or beyond the nodes */
    /* From the check: what it missed, with CHECK_ALARM for too much; and in the low bits, the axis.
     */
    u64 check_units, check_key;
    u32 first_part;
    u32 flags;
};

struct summand_share {
    double value, error;
};

#define REGION_BYTES(dims, summands)                                                               \
    (sizeof(struct region) + (dims) * sizeof(struct side) +                                        \
     (summands) * sizeof(struct summand_share))
#define REGION_AT(base, bytes, index) ((struct region *)((char *)(base) + (index) * (bytes)))
#define SIDES_OF(region) ((struct side *)((region) + 1))
#define SUMMANDS_OF(region, dims) ((struct summand_share *)(SIDES_OF(region) + (dims)))

/* Room for one region of any dimension. */
struct any_region {
    struct region head;
    struct side sides[CUBATURE_MAX_DIMS];
};

SHARED_FUNCTION u64 region_hash(const struct region *region, u32 dims)
{
    u64 hash = 0;
    for (u32 k = 0; k < 2 * dims; k++) {
        const struct side *side = SIDES_OF(region) + k / 2;
        union {
            double number;
            u64 bits;
        } end = {k % 2 ? side->from : side->to};
        hash = (hash ^ end.bits) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 29;
    }
    return hash | 1;
}

/* The position at t, and in *slope its derivative over the span. */
SHARED_FUNCTION double side_position(const struct side *side, double t, double *slope)
{
    *slope = 1;
    if (side->kind == SIDE_GRADED) {
        *slope = 2 * t;
        t *= t;
    } else if (side->kind == SIDE_TAIL) {
        double factor = 1 / (1 - t);
        *slope = factor * factor;
        t *= factor;
    } else if (side->stretch > 0) {
        double factor = 1 / (1 + side->stretch * (1 - t));
        *slope = (1.0 + side->stretch) * factor * factor;
        t *= factor;
    }
    return side->from + (side->to - side->from) * t;
}

/* The half of a side next to `from`, or the other. */
SHARED_FUNCTION struct side side_half(struct side side, int is_far)
{
    double span = side.to - side.from, slope;
    double middle = side.kind == SIDE_TAIL ? side.to : side_position(&side, 0.5, &slope);
    side.stretch /= is_far ? 2 : 2 + side.stretch;
    if (is_far) {
        side.rule = 0;
        side.from = middle;
        if (side.kind == SIDE_TAIL)
            side.to = middle + 3 * span;
        else
            side.kind = SIDE_PLAIN;
    } else {
        side.to = middle;
        if (side.kind == SIDE_TAIL)
            side.kind = SIDE_PLAIN;
    }
    return side;
}

/* How far beyond a region's range a value may lie unremarked. Nodes fall further short of the
 * extremes in more dimensions. */
SHARED_FUNCTION double region_reach(const struct region *region, u32 dims)
{
    double largest = region->high > -region->low ? region->high : -region->low;
    return (region->high - region->low) * (double)(1U << dims >> 1) + 1e-12 * largest;
}

/* ---- A region's work ---- */

/* The last axes, over which a lane loops. Lanes divide the nodes of the others among them. */
#define INNER_AXES(dims) ((dims) <= 3 ? 1 : (dims) <= 5 ? 2 : 3)
#define PROBE_LINES(dims) ((dims) <= 2 ? 8U : (dims) == 3 ? 16U : 32U)
#define PROBE_ORDER(order) ((order) < PROBE_LEAST_ORDER ? PROBE_LEAST_ORDER : (order))
#define PROBE_NODES(order) (2 * PROBE_ORDER(order) + 2)

struct region_work {
    u32 parts, probing_parts;
    u32 rounds; /* the most evaluations that one of a part's PART_TEAM lanes makes */
    u64 evaluations;
};

SHARED_FUNCTION struct region_work region_work(const struct side *sides, u32 dims)
{
    u32 points = 1, check_points = 1, outer_points = 1, probe_nodes = 0;
    for (u32 k = 0; k < dims; k++) {
        if (k + INNER_AXES(dims) < dims)
            outer_points *= sides[k].order;
        points *= sides[k].order;
        check_points *= sides[k].order - 1U;
        probe_nodes += PROBE_NODES((u32)sides[k].order);
    }
    u32 wanted = (points + PART_POINTS - 1) / PART_POINTS;
    if (wanted > REGION_MAX_PARTS)
        wanted = REGION_MAX_PARTS;
    u32 batches = (outer_points + PART_TEAM - 1) / PART_TEAM;
    u32 batches_each = (batches + wanted - 1) / wanted;
    struct region_work work;
    work.parts = (batches + batches_each - 1) / batches_each;
    work.probing_parts = (points + POINTS_PER_PROBING_PART - 1) / POINTS_PER_PROBING_PART;
    if (work.probing_parts > REGION_MAX_PROBING_PARTS)
        work.probing_parts = REGION_MAX_PROBING_PARTS;
    if (work.probing_parts > work.parts)
        work.probing_parts = work.parts;
    work.rounds = batches_each * 2 * (points / outer_points) + probe_nodes;
    work.evaluations = points + check_points + work.probing_parts * probe_nodes * PROBE_LINES(dims);
    return work;
}

/* What one part found, as means over the region. Followed by a part_axis for each axis. */
struct part {
    double value, check, size;
    double peak; /* the largest absolute value on the two grids */
    u64 has_nonfinite;
};

struct part_axis {
    double size; /* this and the null rules are summed over the lines along the axis */
    double nulls[PROBE_NULL_PAIRS];
    double low, high;
    double nonfinite;
};

#define PART_BYTES(dims) (sizeof(struct part) + (dims) * sizeof(struct part_axis))
#define PART_AT(base, dims, index) ((struct part *)((char *)(base) + (index)*PART_BYTES(dims)))
#define AXES_OF(part) ((struct part_axis *)((part) + 1))

/* ---- Rules, on the interval from 0 to 1 ---- */

struct rule_node {
    double at, weight;
};

struct probe_node {
    double at, weight;
    double nulls[2 * PROBE_NULL_PAIRS]; /* from the highest degree down */
};

enum {
    COUNTER_KEPT,
    COUNTER_FRESH,
    COUNTER_PARTS,
    COUNTERS,
};

struct rule_set {
    struct rule_node gauss[CUBATURE_MAX_ORDER + 1][CUBATURE_MAX_ORDER];
    struct probe_node probes[CUBATURE_MAX_ORDER + 1][PROBE_MAX_NODES];
};

struct cubature_tables {
    u64 counters[COUNTERS]; /* hand out places; they only grow */
    double line_steps[CUBATURE_MAX_DIMS];
    struct rule_set rules[1 + CUBATURE_MAX_POWERS]; /* only those in use are there */
};

/* ---- Launches ---- */

enum {
    BUFFER_TABLES,
    BUFFER_REGIONS, /* the kept ones from 0, and the fresh ones from fresh_at */
    BUFFER_NEXT_REGIONS,
    BUFFER_OWNERS, /* the region of each part */
    BUFFER_PARTS,
    BUFFER_VALUES,
    CUBATURE_BUFFERS,
};

/* See cubature_integrand.cuh. */
struct slicing {
    u32 first_item;     /* of each worker's, in this launch */
    u32 slices, rounds; /* of an item; no slices: each is done whole, by one tile */
    u32 slice_calls;    /* 0: the values are all there, and a tile takes a whole item */
    /* That item is then taken so many times: for the integrand, and for each of its summands. */
    u32 planes;
};

struct cubature_rule_args {
    double skew; /* bends each axis differently, so that nodes miss the diagonals */
    /* Some probes run beside the edges, so far inside and with this weight. */
    double edge_inset, edge_weight;
    /* If `check_tiles` is not 0, the kernel gives each held region that many tiles of the check. */
    u64 check_tiles, check_seed, fresh_at;
    double check_negligible; /* a mass */
    u64 plane_parts;         /* the room in BUFFER_PARTS for each plane */
    struct slicing slicing;
};

/* frame->input has one for each worker. */
struct holding {
    u64 kept, fresh;
    u64 counters[COUNTERS];
};

/* Counts the fresh regions and then the kept ones. */
SHARED_FUNCTION u64 held_index(const struct holding *holding, u64 fresh_at, u64 number)
{
    return number < holding->fresh ? fresh_at + number : number - holding->fresh;
}

enum region_task {
    TASK_SCHEDULE,
    TASK_ASSESS,
    TASK_ASSESS_SUMMANDS,
    TASK_REFINE,
    TASK_LOCATE,
};

struct refinement {
    double threshold;    /* regions with this error or more are refined */
    double target;       /* the error to aim for in each */
    double retire_below; /* regions with less are dropped */
};

struct cubature_region_args {
    u32 task, dims;
    u64 summands, plane_parts;
    u64 fresh_at, next_fresh_at, next_capacity;
    struct refinement refinement;
    u64 key; /* of the region to locate */
    u64 key_is_of_nonfinite;
    double widths[CUBATURE_MAX_DIMS]; /* of the whole box */
};

enum {
    TILE_REGIONS = 256
};

struct region_sums {
    u64 value[EXACT_WORDS], error[EXACT_WORDS], size[EXACT_WORDS];
};

struct schedule_words {
    u64 parts, evaluations;
    u64 most_rounds;
};

struct assess_words {
    struct region_sums sums;
    u64 suspects, rough, probe_nodes; /* the last of one line along each axis of each region */
    u64 bins[ERROR_BINS];             /* count the regions that can be refined */
    u64 worst_key, nonfinite_key;
};

struct refine_words {
    struct region_sums retired;
    u64 kept, fresh, parts, evaluations;
};

#endif
