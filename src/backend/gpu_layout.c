#include "backend/gpu_layout.h"

#include "backend/cost.h"
#include "numerics/tiling.h"

// A stop waits for the launch under way, and a display's watchdog ends one that takes seconds.
static const double LONGEST_LAUNCH_SECONDS = 0.25;

// The static shared memory of the stencil kernel, with what the driver keeps for each block.
enum { MOST_EXCHANGE_BYTES = 16 << 10, USUAL_EXCHANGE_BYTES = 2 << 10 };

static int length_of(const struct system *system, enum shape shape) {
    return shape_length(shape, system->stencil.variant, system->real_bytes);
}

static int64_t longest_depth(const struct workload *workload, const struct gpu *gpu,
                             int64_t points) {
    return 1 + (int64_t)(LONGEST_LAUNCH_SECONDS / gpu_step_seconds(workload, gpu, points));
}

static struct layout implicit_layout(const struct workload *workload, const struct gpu *gpu,
                                     const struct system *system, int64_t members) {
    struct group_shape group =
        gpu_group_shape(gpu, system, has_constant_matrix(system->op, &workload->control));
    int64_t points = (int64_t)group.blocks * group.threads * group.length;
    // A few members spread over all multiprocessors.
    int per_block = (int)min64(group.per_block, divide_up(members, gpu->multiprocessors));
    double trials =
        (double)longest_depth(workload, gpu, members * points) / cost_trial_weight(workload);
    return (struct layout){group.shape, group.threads, .depth = (int64_t)ceil(trials),
                           .per_block = per_block};
}

// A lone member is fastest on many threads. Many members are fastest on few threads each, several
// to a warp, since every thread's exchange costs as much as four of its points.
static struct layout one_tile(const struct workload *workload, const struct gpu *gpu,
                              const struct system *system, int points, int64_t members) {
    enum { EXCHANGE_POINTS = 4, WARPS_AT_ONCE = 4 };
    int64_t warps_at_once = (int64_t)WARPS_AT_ONCE * gpu->multiprocessors;
    int threads = (int)divide_up(divide_up(points, length_of(system, SHAPE_NARROW)), WARP) * WARP;
    struct layout best = {SHAPE_NARROW, threads, points, 0, 1};
    int64_t best_cost = INT64_MAX;
    for (enum shape shape = SHAPE_WARP_2;
         shape <= (members < warps_at_once ? SHAPE_WARP_8 : SHAPE_WARP_32); shape++) {
        struct segments segments = segments_divide(points, length_of(system, shape));
        if (segments.count > WARP || !segments_valid(segments) ||
            !shape_suits(shape, system->stencil.variant, system->real_bytes))
            continue;
        int per_block = (int)min64(WARP / segments.count, divide_up(members, warps_at_once));
        int64_t cost = divide_up(divide_up(members, per_block), warps_at_once) *
                       (segments.length + EXCHANGE_POINTS);
        if (cost < best_cost) {
            best = (struct layout){shape, WARP, points, 0, per_block};
            best_cost = cost;
        }
    }
    best.depth = longest_depth(workload, gpu,
                               divide_up(members, best.per_block) * best.threads *
                                   length_of(system, best.shape));
    return best;
}

// A wide tile pays only if a second one can compute while it loads.
static bool wide_tiles_fit(const struct gpu *gpu, int tile_bytes) {
    return tile_bytes + MOST_EXCHANGE_BYTES <= gpu->shared_bytes &&
           2 * (tile_bytes + USUAL_EXCHANGE_BYTES) <= gpu->multiprocessor_shared_bytes;
}

// Wide tiles waste least, but only long domains have enough of them to fill the GPU.
struct layout choose_layout(const struct workload *workload, const struct gpu *gpu,
                            const struct system *system, int64_t points, int64_t members) {
    if (system->op)
        return implicit_layout(workload, gpu, system, members);
    int narrow = length_of(system, SHAPE_NARROW);
    if (points <= (int64_t)shape_threads(SHAPE_NARROW) * narrow)
        return one_tile(workload, gpu, system, (int)points, members);

    int64_t each = points * members / gpu->multiprocessors;
    int wide = shape_threads(SHAPE_WIDE) * length_of(system, SHAPE_WIDE);
    int64_t most_steps = longest_depth(workload, gpu, points * members);
    if (wide_tiles_fit(gpu, wide * system->real_bytes) && each >= 3LL * wide && points > 2LL * wide)
        return (struct layout){
            SHAPE_WIDE, shape_threads(SHAPE_WIDE), wide,
            min64(shape_depth(system->stencil.variant, system->real_bytes), most_steps), 1};

    int threads = 4 * WARP;
    while (threads < shape_threads(SHAPE_NARROW) && min64(each, points) >= 2LL * threads * narrow)
        threads *= 2;
    return (struct layout){SHAPE_NARROW, threads, threads * narrow, min64(128, most_steps), 1};
}
