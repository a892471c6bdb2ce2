#include "backend/gpu_plan.h"

#include "backend/cost.h"
#include "backend/jump_tree.h"
#include "base/text.h"
#include "discretize/coefficients.h"

enum {
    QUEUE_BYTES = 512 << 20,
    BATCH_BYTES = 128 << 20,
    MEMBERS_PER_MULTIPROCESSOR = 128, // So many fill a GPU several times over.
    IMPLICIT_WARPS = 8, // So many of the implicit kernel's fill a multiprocessor's registers.
    SMALLEST_WINDOW = 1024,
    HIDING_DEPTH = 2048,   // So many steps take about as long as a chunk's copies.
    SMALL_CHUNK = 1 << 21, // Copies reach the link's rate, and the pipeline fills quickly.
    POINTS_PER_HALO_POINT = 512,
};

static const double START_UP_SECONDS = 0.4, JUMP_LATENCY_SECONDS = 2e-4;
static const double STENCIL_COMPILING_SECONDS = 0.8;
static const double OPERATOR_COMPILING_SECONDS = 8; // For the step, and again for each field.
static const double SAMPLE_SECONDS = 1e-4;          // For one of the search for events.

// An implicit step of a long member waits at many barriers, and moves so many bytes a point.
static const double LONG_STEP_SECONDS = 3e-4, LONG_STEP_BYTES = 1500;
static const double LINK_BYTES_PER_SECOND = 1e10;
// A stop waits for the chunks in flight.
static const double CHUNK_SECONDS = 0.2;

static bool is_long(const struct system *system) {
    return system->op && needs_long_group(padded_points(system->mesh.points, system->op->is_ring),
                                          system->op->degree);
}

enum shape gpu_implicit_shape(const struct system *system, bool constant_matrix) {
    return (is_long(system) ? SHAPE_LONG : SHAPE_SHORT) + constant_matrix;
}

// As many blocks as it has tiles for, and can run at once.
static struct group_shape long_shape(const struct gpu *gpu, int64_t points, enum shape shape) {
    int64_t at_once = min64(MAX_LONG_BLOCKS, (int64_t)LONG_BLOCKS_AT_ONCE * gpu->multiprocessors);
    int64_t length = long_segment_length(points, GPU_TILE, at_once * LONG_THREADS);
    int blocks = (int)divide_up(divide_up(points, GPU_TILE) * GPU_TILE, length * LONG_THREADS);
    return (struct group_shape){
        shape,
        LONG_THREADS,
        blocks,
        1,
        .most_threads = LONG_THREADS,
        .blocks_at_once = LONG_BLOCKS_AT_ONCE,
        .length = (int)long_segment_length(points, GPU_TILE, (int64_t)blocks * LONG_THREADS)};
}

// Every thread repeats the step control, so it takes as many points as its registers can hold.
static int usual_length(const struct discrete_operator *op) {
    enum { LONGEST = 8, ENTRIES_IN_REGISTERS = 256 };
    return op->degree > 1
               ? op->degree + 1
               : (int)max64(2, min64(LONGEST, ENTRIES_IN_REGISTERS / op->register_arrays));
}

static int group_levels_for(int threads) {
    return 32 - __builtin_clz((unsigned)threads - 1);
}

// Of a member.
static int shared_bytes_for(const struct discrete_operator *op, struct group_shape group) {
    int threads = group.threads;
    int each = shared_doubles(group.shared_arrays, op->bare_arrays, group.length);
    if (group.shares_factors)
        each += junction_factors_size(op->link_count, group_levels_for(threads)) | 1;
    return (exchange_doubles(threads) + threads * each) * (int)sizeof(double);
}

// Puts there what fits with one warp, or with one member if that is more. Then a block takes as
// many warps as there is room for.
static void share_memory(const struct discrete_operator *op, const struct gpu *gpu,
                         struct group_shape *group) {
    enum { STATIC_BYTES = 2 << 10 };
    int per_warp = (int)max64(1, WARP / group->threads);
    int room = (gpu->shared_bytes - STATIC_BYTES) / per_warp;
    group->shared_arrays = shape_is_constant(group->shape) ? 0 : op->busy_arrays;
    group->shares_factors = !shape_is_constant(group->shape);
    if (shared_bytes_for(op, *group) > room)
        group->shares_factors = false;
    if (shared_bytes_for(op, *group) > room)
        group->shared_arrays = 0;
    group->shared_bytes = shared_bytes_for(op, *group);
    int most_warps = shape_is_constant(group->shape) ? 1 : IMPLICIT_WARPS; // See group_keep_pace().
    if (group->threads <= WARP)
        group->per_block = per_warp * (int)min64(most_warps, room / max64(1, group->shared_bytes));
}

// With more than USUAL_THREADS, each has only half of the registers.
static struct group_shape short_shape(const struct gpu *gpu, const struct discrete_operator *op,
                                      int64_t points, enum shape shape) {
    enum { USUAL_THREADS = 256, MOST_THREADS = 512 };
    int needed = (int)min64(MOST_THREADS, max64(2, divide_up(points, usual_length(op))));
    int threads = needed <= WARP || op->is_ring ? 1 << group_levels_for(needed)
                                                : (int)divide_up(needed, WARP) * WARP;
    struct group_shape group = {
        shape,
        threads,
        1,
        1,
        .most_threads = threads <= USUAL_THREADS ? USUAL_THREADS : MOST_THREADS,
        .blocks_at_once = 1,
        .length = (int)max64(usual_length(op), short_segment_length(points, threads, op->degree))};
    share_memory(op, gpu, &group);
    return group;
}

struct group_shape gpu_group_shape(const struct gpu *gpu, const struct system *system,
                                   bool constant_matrix) {
    enum { MOST_INLINED_ARRAYS = 80 };
    const struct discrete_operator *op = system->op;
    int64_t points = padded_points(system->mesh.points, op->is_ring);
    enum shape shape = gpu_implicit_shape(system, constant_matrix);
    struct group_shape group =
        is_long(system) ? long_shape(gpu, points, shape) : short_shape(gpu, op, points, shape);
    group.is_inlined = op->register_arrays <= MOST_INLINED_ARRAYS;
    return group;
}

double gpu_update_seconds(const struct workload *workload, const struct gpu *gpu) {
    const struct system *system = workload->system;
    int variant = system->stencil.variant;
    bool single = system->kernel_bytes == sizeof(float) && !(variant & INTERIOR_FUNCTIONS);
    if (workload->jumps)
        return cost_jump_instructions(system) / gpu->double_rate;
    return (workload->gpu_kernel == GPU_STENCIL ? 1 : IMPLICIT_COST) *
           cost_instructions(system, variant & ~HAS_BOUNDARY_FUNCTION) /
           (single ? gpu->single_rate : gpu->double_rate);
}

double gpu_step_seconds(const struct workload *workload, const struct gpu *gpu, int64_t points) {
    double update = gpu_update_seconds(workload, gpu);
    if (is_long(workload->system))
        return LONG_STEP_SECONDS * (double)points / (double)workload->system->mesh.points +
               (double)points * fmax(update, workload->system->op->field_count * LONG_STEP_BYTES /
                                                 gpu->bandwidth);
    if (workload->jumps)
        return JUMP_LATENCY_SECONDS / POLES + (double)points * update;
    double one_block = (double)min64(max64(points, 256), 4608) * update * gpu->multiprocessors;
    const struct system *system = workload->system;
    bool has_functions =
        system->op ? !system->op->is_constant : system->stencil.variant & ANY_FUNCTION;
    double latency = has_functions ? 3e-7 : 3e-8;
    return latency * (workload->gpu_kernel == GPU_STENCIL ? 1 : IMPLICIT_COST) +
           fmax(one_block, (double)points * update);
}

double gpu_solve_seconds(const struct workload *workload, const struct gpu *gpu) {
    double samples =
        workload->searches_alone ? (double)workload->members * (50 + (double)workload->rows) : 0;
    return (double)workload->rows * 3e-5 + samples * SAMPLE_SECONDS +
           workload->steps *
               gpu_step_seconds(workload, gpu, workload->system->mesh.points * workload->members);
}

double gpu_run_seconds(const struct workload *workload, const struct gpu *gpu) {
    const struct system *system = workload->system;
    double moved =
        ((double)field_bytes(system) + coefficients_memory(system)) * (double)workload->members;
    return START_UP_SECONDS + moved / LINK_BYTES_PER_SECOND + gpu_solve_seconds(workload, gpu);
}

double gpu_compiling_seconds(const struct system *system) {
    return system->op                   ? OPERATOR_COMPILING_SECONDS * (1 + system->op->field_count)
           : gpu_needs_compiler(system) ? STENCIL_COMPILING_SECONDS
                                        : 0;
}

static size_t record_bytes(const struct workload *workload) {
    const struct system *system = workload->system;
    return sizeof(struct device_member) +
           (size_t)(workload->needs.constants + event_count(system->model)) * sizeof(double) +
           workload->needs.member_bytes +
           (size_t)workload->needs.narrow_cells * sizeof(struct narrow_cell) +
           (size_t)max_zones(&system->mesh) * sizeof(struct zone) +
           (size_t)max_slices(&system->mesh) * sizeof(struct slice) +
           (size_t)system->sampling.sample_count * sizeof(int64_t);
}

// What is uploaded: the field and the coefficients.
static void carve_inputs(struct carver *carver, const struct workload *workload, size_t points,
                         struct gpu_arrays *arrays) {
    arrays->vectors[0][VECTOR_W] = carve(carver, points, (size_t)workload->system->real_bytes);
    for (int i = 0; i < ARRAY_COUNT; i++)
        arrays->coefficients[i] = carve(carver, (workload->needs.arrays >> i & 1) * points,
                                        (size_t)coefficient_bytes(workload->system, i));
}

size_t gpu_lay_out(const struct gpu_plan *plan, const struct workload *workload, char *base,
                   struct gpu_memory *memory) {
    const struct system *system = workload->system;
    size_t members = (size_t)plan->members;
    size_t points = members * (size_t)plan->points;
    struct carver carver = {base, 0};
    *memory = (struct gpu_memory){.records.pitch = (int64_t)record_bytes(workload)};
    for (struct gpu_arrays *arrays = memory->arrays; arrays < memory->arrays + plan->streams;
         arrays++) {
        carve_inputs(&carver, workload, points, arrays);
        for (int set = 0; set < 2 && !system->op && !workload_only_jumps(workload); set++)
            for (int vector = !set; vector < vector_count(workload->variant); vector++)
                arrays->vectors[set][vector] = carve(&carver, points, (size_t)system->kernel_bytes);
        arrays->partials =
            carve(&carver, members * (size_t)summary_blocks(plan->points), sizeof(struct summary));
        arrays->nodes = carve(&carver, workload->jumps ? members : 0,
                              jump_nodes_bytes(jump_most_tiles(plan->points)));
    }
    bool may_be_uniform = members == 1 || has_uniform_tiles(0, plan->points);
    memory->uniform_tables = carve(&carver, workload->jumps && may_be_uniform ? members : 0,
                                   sizeof *memory->uniform_tables);
    memory->records.first = carve(&carver, members, record_bytes(workload));
    memory->slots =
        slots_carve(&carver, &system->sampling, plan->streamed ? plan->streams : plan->slots,
                    plan->members, !plan->streamed);
    memory->tables = carve(&carver, (size_t)system->formulas.table_data_count, sizeof(double));
    memory->weights = carve(
        &carver, (workload->variant & IS_CHEBYSHEV) ? (size_t)workload->depth : 0, sizeof(double));
    memory->status = carve(&carver, 1, sizeof *memory->status);
    memory->parked =
        carve(&carver, plan->parks ? (size_t)workload->members : 0, field_bytes(system));
    memory->times = carve(&carver, system->op ? MAX_REQUESTED_ROWS : 0, sizeof *memory->times);
    if (plan->long_blocks > 0) {
        int64_t threads = (int64_t)plan->long_blocks * LONG_THREADS;
        int64_t padded = padded_points(system->mesh.points, system->op->is_ring);
        int64_t entries = array_entries(long_segment_length(padded, GPU_TILE, threads));
        memory->memories = carve(&carver, (size_t)(threads * entries),
                                 (size_t)workload->needs.arrays_each * sizeof(double));
        memory->mailboxes = carve(&carver, 1, sizeof *memory->mailboxes);
        memory->nodes = carve(&carver, (size_t)divide_up(padded, GPU_TILE),
                              (size_t)tree_node_size(workload->needs.links) * sizeof(double));
    }
    memory->seam = carve(&carver, (size_t)plan->depth, (size_t)system->real_bytes);
    return carver.used;
}

double gpu_plan_bytes(const struct gpu_plan *plan, const struct workload *workload) {
    return (double)gpu_lay_out(plan, workload, NULL, &(struct gpu_memory){.parked = NULL});
}

size_t gpu_staging_bytes(const struct gpu_plan *plan, const struct workload *workload) {
    struct carver carver = {NULL, 0};
    carve(&carver, (size_t)plan->members, record_bytes(workload));
    if (plan->members > 1)
        carve_inputs(&carver, workload, (size_t)(plan->members * plan->points),
                     &(struct gpu_arrays){.partials = NULL});
    return carver.used;
}

// The best batch if memory allows: whole waves of warps, which leave no multiprocessor idle.
static int64_t best_batch(const struct workload *workload, const struct gpu *gpu) {
    struct gpu_plan some = {.members = 64, .streams = 1, .points = workload->system->entries};
    if (workload->searches_alone)
        return 1;
    double each = gpu_plan_bytes(&some, workload) / some.members +
                  (workload->system->op ? (double)workload->needs.bytes : 0);
    int64_t members = min64((int64_t)MEMBERS_PER_MULTIPROCESSOR * gpu->multiprocessors,
                            (int64_t)fmax(BATCH_BYTES / each, 1));
    int64_t wave = (int64_t)WARP * gpu->multiprocessors;
    if (workload->system->op && !is_long(workload->system)) {
        struct group_shape group = gpu_group_shape(gpu, workload->system, false);
        wave = gpu->multiprocessors *
               max64(group.per_block, group.threads > WARP ? IMPLICIT_WARPS : 1);
        members = max64(members, 2 * wave);
    }
    return workload->members <= members ? workload->members
                                        : (members > wave ? members / wave * wave : members);
}

// Tries ever smaller batches, down to `fewest` members.
static bool plan_resident(const struct workload *workload, const struct gpu *gpu, double budget,
                          int64_t most, int64_t fewest, bool parks, struct gpu_plan *plan) {
    const struct sampling *sampling = &workload->system->sampling;
    for (int64_t members = most; members >= fewest; members = members * 7 / 8) {
        *plan = (struct gpu_plan){.members = (int)members,
                                  .parks = parks && members < workload->members,
                                  .streams = 1,
                                  .points = workload->system->entries};
        if (is_long(workload->system))
            plan->long_blocks = gpu_group_shape(gpu, workload->system, false).blocks;
        // One slot is enough to overlap, and a second rides out the disk's pauses. With many, the
        // writer can work through one batch's rows while the next batch is computed.
        int64_t slot_bytes = members * (int64_t)(row_bytes(sampling) + reductions_bytes(sampling));
        // Implicit steps fill half of the slots in one launch.
        int64_t fitting =
            (members < workload->members || workload->system->op ? QUEUE_BYTES : PIECE_BYTES) /
            slot_bytes;
        plan->slots =
            (int)max64(2, min64(min64(fitting, workload_useful_slots(workload)), MAX_GPU_SLOTS));
        for (; plan->slots > 0; plan->slots /= 2)
            if (gpu_plan_bytes(plan, workload) <= budget)
                return true;
    }
    plan->slots = 1;
    return false;
}

static void cut_chunks(const struct workload *workload, const struct gpu *gpu, int64_t room,
                       struct gpu_plan *plan) {
    int64_t points = workload->system->stencil.points;
    double updates = CHUNK_SECONDS / gpu_update_seconds(workload, gpu);
    plan->depth = workload->depth;
    if (!(workload->variant & IS_CHEBYSHEV)) { // An expansion cannot be cut into passes.
        int64_t affordable = max64(room / 128, min64(room / 4, HIDING_DEPTH));
        plan->depth =
            min64(min64(plan->depth, points), min64(affordable, (int64_t)sqrt(updates / 256) + 1));
    }
    int64_t best = max64(SMALL_CHUNK, POINTS_PER_HALO_POINT * plan->depth);
    best = min64(best, max64(4 * plan->depth, (int64_t)(updates / (double)plan->depth)));
    plan->kept = min64(min64(best, room - 2 * plan->depth), max64(points, plan->depth));
    plan->points = plan->kept + 2 * plan->depth;
    plan->streams = (int)min64(GPU_STREAMS, divide_up(points, plan->kept));
}

static bool plan_streamed(const struct workload *workload, const struct gpu *gpu, double budget,
                          struct gpu_plan *plan, struct error *error) {
    double resident = gpu_plan_bytes(plan, workload);
    bool chebyshev = workload->variant & IS_CHEBYSHEV;
    int64_t depth = chebyshev ? workload->depth : min64(workload->depth, SMALLEST_WINDOW / 4);
    // A snapshot's field is the host's only copy, so only one can wait.
    *plan = (struct gpu_plan){.members = 1,
                              .slots = row_bytes(&workload->system->sampling) ? 1 : MAX_GPU_SLOTS,
                              .streams = GPU_STREAMS,
                              .points = max64(4 * depth, SMALLEST_WINDOW),
                              .streamed = true,
                              .depth = depth};
    double smallest = gpu_plan_bytes(plan, workload);
    if (smallest > budget || (chebyshev && depth > workload->system->stencil.points))
        return refuse(
            error,
            "%s of GPU memory is too little: this problem needs %s to stay on the GPU, or at least "
            "%s to be streamed. Raise run.gpu_memory, free the GPU, or use run.device = cpu",
            bytes_text(budget).text, bytes_text(resident).text,
            bytes_text(fmin(resident, 1.01 * smallest)).text);

    // Bisects for the largest window that fits, with room for its deepest halo.
    int64_t room = plan->points;
    for (int64_t too_large = (int64_t)fmin(budget, 1e15); too_large - room > 1;) {
        plan->points = (room + too_large) / 2;
        plan->depth = chebyshev ? depth : min64(workload->depth, plan->points / 4);
        *(gpu_plan_bytes(plan, workload) <= budget ? &room : &too_large) = plan->points;
    }
    cut_chunks(workload, gpu, room, plan);
    return true;
}

bool gpu_plan(const struct workload *workload, const struct gpu *gpu, double budget,
              struct gpu_plan *plan, struct error *error) {
    int64_t best = best_batch(workload, gpu);
    if (plan_resident(workload, gpu, budget, best, divide_up(best, 4), true, plan) ||
        plan_resident(workload, gpu, budget, best, 1, false, plan))
        return true;
    if (!workload->is_sweep && workload->gpu_kernel == GPU_STENCIL)
        return plan_streamed(workload, gpu, budget, plan, error);
    return refuse(error,
                  "%s of GPU memory is too little: %s needs %s. Raise "
                  "run.gpu_memory, free the GPU, or use run.device = cpu",
                  bytes_text(budget).text,
                  workload->is_sweep ? "one member of this sweep"
                                     : "this problem, with implicit steps,",
                  bytes_text(1.01 * gpu_plan_bytes(plan, workload)).text);
}
