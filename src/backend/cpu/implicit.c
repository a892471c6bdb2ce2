// The CPU's implicit kernel: lays out its memory, starts a long group's threads, and calls the code
// for this instruction set.
#include "backend/cpu/implicit.h"

#include "backend/cost.h"
#include "base/parallel.h"
#include "numerics/group/sizes.h"

// With fewer values of the fields, a thread would mostly wait for the others.
enum { VALUES_PER_THREAD = 4096 };

// Each array but the first two has a part for every thread.
struct memory {
    struct mailbox *mailboxes;
    double *nodes;
    char *junctions, *numbers, *scratch, *places, *arrays;
    size_t junction_bytes, number_bytes, scratch_bytes, place_bytes,
        entry_bytes; // Of one part, or one entry.
    size_t bytes;
};

static int64_t points_of(const struct system *system) {
    return padded_points(system->mesh.points, system->op->is_ring);
}

static bool is_long(const struct system *system) {
    return needs_long_group(points_of(system), system->op->degree);
}

static int most_threads(const struct system *system, int threads) {
    int64_t worthwhile = points_of(system) * system->op->field_count / VALUES_PER_THREAD;
    int64_t with_tiles = divide_up(points_of(system), (int64_t)CPU_TILE * CPU_SEGMENTS);
    return is_long(system) ? (int)max64(1, min64(threads, min64(worthwhile, with_tiles))) : 1;
}

static int64_t segment_length(const struct system *system, int threads) {
    return is_long(system)
               ? long_segment_length(points_of(system), CPU_TILE, (int64_t)threads * CPU_SEGMENTS)
               : short_segment_length(points_of(system), CPU_SEGMENTS, system->op->degree);
}

static size_t in_cache_lines(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

// OpenMP may give fewer threads than it is asked for, so there is room for any number up to that.
static struct memory lay_out(const struct system *system, const struct member_needs *needs,
                             int threads, char *base) {
    size_t count = (size_t)most_threads(system, threads);
    size_t entries = (size_t)array_entries(segment_length(system, 1)) +
                     (count - 1) * (size_t)array_entries(CPU_TILE);
    size_t tiles = is_long(system) ? (size_t)divide_up(points_of(system), CPU_TILE) : 0;
    struct carver carver = {base, 0};
    struct memory memory = {
        .junction_bytes = (size_t)(junction_factors_size(needs->links, CPU_LEVELS) +
                                   junction_matrix_size(needs->links)) *
                          CPU_SEGMENTS * sizeof(double),
        .number_bytes = in_cache_lines((size_t)needs->numbers * sizeof(double)),
        .scratch_bytes = program_scratch_bytes(needs->registers),
        .place_bytes = in_cache_lines(2 * (size_t)needs->arrays_each * sizeof(void *)),
        .entry_bytes = (size_t)needs->arrays_each * CPU_SEGMENTS * sizeof(double)};
    memory.mailboxes = carve(&carver, is_long(system) ? count : 0, sizeof(struct mailbox));
    memory.nodes = carve(&carver, tiles, (size_t)tree_node_size(needs->links) * sizeof(double));
    memory.junctions = carve(&carver, count, memory.junction_bytes);
    memory.numbers = carve(&carver, count, memory.number_bytes);
    memory.scratch = carve(&carver, count, memory.scratch_bytes);
    memory.places = carve(&carver, 2 * count, memory.place_bytes);
    memory.arrays = carve(&carver, entries, memory.entry_bytes);
    memory.bytes = carver.used;
    return memory;
}

static solver_runner *const FOR_SIMD[] = {SIMD_NAMES(run_solver)};

static struct solver_job with_memory(struct solver_job job, const struct memory *memory, int part,
                                     int parts) {
    size_t before = (size_t)part;
    job.part = part;
    job.parts = parts;
    job.length = segment_length(job.system, parts);
    job.mailboxes = memory->mailboxes;
    job.nodes = memory->nodes;
    job.junctions = (double *)(memory->junctions + before * memory->junction_bytes);
    job.numbers = (double *)(memory->numbers + before * memory->number_bytes);
    job.scratch = (double *)(memory->scratch + before * memory->scratch_bytes);
    job.places = memory->places + 2 * before * memory->place_bytes;
    job.borrowed_places = (char *)job.places + memory->place_bytes;
    job.arrays = (double *)(memory->arrays +
                            before * (size_t)array_entries(job.length) * memory->entry_bytes);
    if (job.mailboxes)
        job.mailboxes[part].turn = 0;
    return job;
}

struct shared_job {
    struct solver_job job;
    const struct memory *memory;
    atomic_bool has_stopped;
};

static void run_part(void *context, int part, int parts) {
    struct shared_job *shared = context;
    struct solver_job job = with_memory(shared->job, shared->memory, part, parts);
    if (!FOR_SIMD[job.system->formulas.simd](&job))
        shared->has_stopped = true;
}

static bool run(struct solver_job job, const struct memory *memory, int threads) {
    struct shared_job shared = {job, memory, false};
    parallel_team(most_threads(job.system, threads), run_part, &shared);
    return !shared.has_stopped;
}

bool implicit_begin(const struct system *system, const struct step_control *control, double *vector,
                    struct beginning *beginning) {
    struct member_needs needs = member_needs_of(system);
    _Alignas(64) char buffer[96 << 10];
    struct arena arena = {.error = system->arena.error};
    size_t bytes = lay_out(system, &needs, system->threads, NULL).bytes;
    char *base = bytes <= sizeof buffer ? buffer : arena_aligned(&arena, bytes);
    if (base) {
        struct memory memory = lay_out(system, &needs, system->threads, base);
        run((struct solver_job){system, control, vector, .beginning = beginning}, &memory,
            system->threads);
    }
    arena_free(&arena);
    return base != NULL;
}

size_t linearisation_bytes(const struct workload *workload) {
    return lay_out(workload->system, &workload->needs, 1, NULL).bytes;
}

void linearisation_lend(const struct workload *workload, const struct system *system,
                        const struct step_control *control, const double *checkpoint, void *memory,
                        linearisation_user *use, void *context) {
    struct memory parts = lay_out(workload->system, &workload->needs, 1, memory);
    run((struct solver_job){system, control, (double *)checkpoint, .use = use, .context = context},
        &parts, 1);
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    return lay_out(workload->system, &workload->needs, threads, NULL).bytes;
}

static bool advance_team(struct host_task *tasks) {
    const struct workload *workload = tasks->workload;
    struct solver_job jobs[1 + MAX_TWINS];
    for (int i = 0; i <= tasks->twins; i++) {
        struct host_task *task = &tasks[i];
        struct memory memory = lay_out(workload->system, &workload->needs, 1, task->workspace);
        jobs[i] =
            with_memory((struct solver_job){task->system, task->control, task->field, .task = task},
                        &memory, 0, 1);
    }
    return FOR_SIMD[tasks->system->formulas.simd](jobs);
}

static bool advance(struct host_task *task) {
    const struct workload *workload = task->workload;
    if (task->twins > 0)
        return advance_team(task);
    struct memory memory =
        lay_out(workload->system, &workload->needs, task->threads, task->workspace);
    return run((struct solver_job){task->system, task->control, task->field, .task = task}, &memory,
               task->threads);
}

const struct host_kernel IMPLICIT_KERNEL = {workspace_bytes, advance, .is_threaded = true,
                                            .cost = IMPLICIT_COST, .overhead = 3e-7};
