// The CPU's implicit kernel: lays out its arrays, starts a long chain's threads, and calls the code
// for this instruction set.
#include "backend/cpu/implicit.h"

#include <omp.h>

#include "backend/cost.h"
#include "numerics/implicit/load.h"

// With fewer, a thread would mostly wait for the others.
enum { POINTS_PER_THREAD = 4096 };

// A thread's part of the start of the workspace.
struct header {
    _Alignas(64) struct stepper stepper;
    struct stepper_history history;
    struct stepper_memory memory;
    int turn;
};

struct workspace {
    struct header *headers;
    struct mailbox *mailboxes;
    void *tree;
    char *scratch;
    lanes *arrays;
};

static bool is_long(const struct workload *workload) {
    return workload->system->stencil.points > LONGEST_SHORT_CHAIN;
}

static int most_threads(const struct workload *workload, int threads) {
    return (int)max64(1, min64(threads, workload->system->stencil.points / POINTS_PER_THREAD));
}

static int64_t segment_length(const struct workload *workload, int threads) {
    int64_t points = workload->system->stencil.points;
    return is_long(workload) ? long_chain_length(points, CPU_TILE, (int64_t)threads * LANES)
                             : max64(2, divide_up(points, LANES));
}

// OpenMP may give fewer threads than it is asked for, so there is room for any number up to that.
static size_t lay_out(struct workspace *space, const struct workload *workload, int threads,
                      char *base) {
    size_t count = (size_t)most_threads(workload, threads);
    int64_t points = workload->system->stencil.points;
    size_t entries = (size_t)array_entries(segment_length(workload, 1)) +
                     (count - 1) * (size_t)array_entries(CPU_TILE);
    struct carver carver = {base, 0};
    space->headers = carve(&carver, count, sizeof(struct header));
    space->mailboxes = carve(&carver, is_long(workload) ? count : 0, sizeof(struct mailbox));
    space->tree =
        carve(&carver, is_long(workload), (size_t)long_chain_tree_bytes(points, CPU_TILE));
    space->scratch = carve(&carver, count, program_scratch_bytes(workload->needs.registers));
    space->arrays = carve(&carver, STEPPER_ARRAYS * entries, sizeof(lanes));
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    return lay_out(&(struct workspace){.tree = NULL}, workload, threads, NULL);
}

static void set_up(const struct workspace *space, const struct workload *workload, int thread,
                   int threads) {
    struct header *header = &space->headers[thread];
    int64_t length = segment_length(workload, threads);
    char *scratch =
        space->scratch + (size_t)thread * program_scratch_bytes(workload->needs.registers);
    header->stepper = (struct stepper){
        .group = {length, thread, threads, space->mailboxes, &header->turn},
        .history = &header->history,
        .memory = &header->memory,
        .functions.scratch = (double *)scratch,
        .jacobian = {.tiles = long_chain_tiles(workload->system->stencil.points, CPU_TILE),
                     .tree = space->tree}};
    stepper_lay_out(&header->stepper,
                    space->arrays + array_entries(length) * STEPPER_ARRAYS * thread);
}

static bool advance_part(const struct host_task *task, const struct workspace *space, int thread,
                         int threads, bool is_new) {
    static implicit_advance *const FOR_SIMD[] = {SIMD_NAMES(implicit_advance)};
    if (is_new)
        set_up(space, task->workload, thread, threads);
    space->headers[thread].turn = 0;
    return FOR_SIMD[task->system->formulas.simd](task, &space->headers[thread].stepper, is_new);
}

static bool advance(struct host_task *task) {
    struct workspace space;
    lay_out(&space, task->workload, task->threads, task->workspace);
    int threads = most_threads(task->workload, task->threads);
    int before = space.headers->stepper.group.parts;
    if (threads == 1)
        return advance_part(task, &space, 0, 1, before != 1);
    bool going = true;
#pragma omp parallel num_threads(threads) reduction(&& : going)
    going = advance_part(task, &space, omp_get_thread_num(), omp_get_num_threads(),
                         before != omp_get_num_threads());
    return going;
}

const struct host_kernel IMPLICIT_KERNEL = {workspace_bytes, advance, .is_threaded = true,
                                            .cost = IMPLICIT_COST, .overhead = 3e-7};
