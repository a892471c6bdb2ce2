#include "backend/gpu_plan.h"

#include "base/text.h"
#include "model/cost.h"
#include "model/passage.h"
#include "model/series.h"
#include "model/tabulate.h"

enum {
    MOST_SLOTS = 256,
    SMALLEST_CAPACITY = 1024,
    HIDING_DEPTH = 2048,   // Sweeps that take about as long as a chunk's copies.
    SMALL_CHUNK = 1 << 21, // Copies reach the link's rate, and the pipeline fills quickly.
    POINTS_PER_HALO_POINT = 512,
};

static const double START_UP_SECONDS = 0.4;
static const double LINK_BYTES_PER_SECOND = 1e10;
// A stop waits for the chunks in flight.
static const double CHUNK_SECONDS = 0.2;

double gpu_update_seconds(const struct problem *problem, const struct gpu *gpu) {
    int form = problem->chain.form;
    bool implicit = problem->method == METHOD_IMPLICIT;
    bool single = problem->real_bytes == sizeof(float) && !(form & FORM_INNER_LAWS) && !implicit;
    return (implicit ? IMPLICIT_SWEEPS : 1) * cost_instructions(problem, form & ~FORM_END_LAW) /
           (single ? gpu->single_rate : gpu->double_rate);
}

double gpu_sweep_seconds(const struct problem *problem, const struct gpu *gpu, int64_t points) {
    double update = gpu_update_seconds(problem, gpu);
    double one_block = (double)least(greatest(points, 256), 4608) * update * gpu->multiprocessors;
    double latency = (problem->chain.form & FORM_LAWS) ? 3e-7 : 3e-8;
    if (problem->method == METHOD_IMPLICIT)
        latency *= IMPLICIT_SWEEPS;
    return latency + fmax(one_block, (double)points * update);
}

double gpu_solve_seconds(const struct problem *problem, const struct gpu *gpu) {
    return (double)problem->schedule.rows * 3e-5 +
           cost_sweeps(problem, problem->method) *
               gpu_sweep_seconds(problem, gpu, problem->chain.points * member_count(problem));
}

double gpu_run_seconds(const struct problem *problem, const struct gpu *gpu) {
    double moved = (field_bytes(problem) + tabulate_bytes(problem)) * (double)member_count(problem);
    return START_UP_SECONDS * ((problem->chain.form & FORM_LAWS) ? 3 : 1) +
           moved / LINK_BYTES_PER_SECOND + gpu_solve_seconds(problem, gpu);
}

double gpu_budget(const struct problem *problem, const struct gpu *gpu) {
    return fmin(problem->gpu_memory, gpu->free_bytes - fmin(256 << 20, 0.25 * gpu->free_bytes));
}

static double point_bytes(const struct problem *problem) {
    int bytes = 2 * field_count(problem->chain.form) * problem->real_bytes;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        bytes +=
            column_needed(problem->chain.form, column) ? column_value_bytes(problem, column) : 0;
    return bytes;
}

void gpu_plan_count_bytes(const struct problem *problem, struct gpu_plan *plan) {
    const struct sampling *sampling = &problem->sampling;
    double measurement = (double)measurement_bytes(sampling);
    double padding = (2 * FIELD_COUNT + COLUMN_COUNT + 10) * GPU_ALIGNMENT;
    double lane = (double)plan->capacity * point_bytes(problem) + padding + measurement +
                  (double)summary_blocks(plan->capacity) * sizeof(struct summary);
    double shared = (double)(problem->forest.table_data_count + sampling->watched_count +
                             ((problem->chain.form & FORM_SERIES) ? MOST_TERMS : 0)) *
                    sizeof(double);
    plan->bytes = plan->lanes * lane + shared +
                  (plan->streamed ? (double)plan->depth * problem->real_bytes
                                  : plan->slots * (row_bytes(sampling) + measurement));
}

static bool plan_resident(const struct problem *problem, double budget, struct gpu_plan *plan) {
    double rows = PIECE_BYTES / (row_bytes(&problem->sampling) + 1);
    *plan = (struct gpu_plan){.lanes = 1, .capacity = problem->chain.points};
    // One slot is enough to overlap; a second rides out the disk's pauses.
    for (plan->slots = (int)fmin(fmax(rows, 2), MOST_SLOTS); plan->slots > 0; plan->slots /= 2) {
        gpu_plan_count_bytes(problem, plan);
        if (plan->bytes <= budget)
            return true;
    }
    return false;
}

static void cut_chunks(const struct problem *problem, const struct gpu *gpu, int64_t room,
                       struct gpu_plan *plan) {
    int64_t points = problem->chain.points;
    double updates = CHUNK_SECONDS / gpu_update_seconds(problem, gpu);
    if (!(problem->chain.form & FORM_SERIES)) { // A series cannot be cut into passes.
        int64_t affordable = greatest(room / 128, least(room / 4, HIDING_DEPTH));
        plan->depth =
            least(least(plan->depth, points), least(affordable, (int64_t)sqrt(updates / 256) + 1));
    }
    int64_t best = greatest(SMALL_CHUNK, POINTS_PER_HALO_POINT * plan->depth);
    best = least(best, greatest(4 * plan->depth, (int64_t)(updates / (double)plan->depth)));
    plan->kept = least(least(best, room - 2 * plan->depth), greatest(points, plan->depth));
    plan->capacity = plan->kept + 2 * plan->depth;
    plan->lanes = (int)least(GPU_LANES, divide_up(points, plan->kept));
}

bool gpu_plan(const struct problem *problem, const struct gpu *gpu, double budget,
              struct gpu_plan *plan, struct error *error) {
    if (plan_resident(problem, budget, plan))
        return true;
    double resident = plan->bytes;
    bool series = problem->chain.form & FORM_SERIES;
    int64_t depth = passage_depth(problem);
    // A snapshot's field is the host's one copy, so only one can wait.
    *plan = (struct gpu_plan){.streamed = true,
                              .slots = problem->sampling.row_size ? 1 : MOST_SLOTS,
                              .lanes = GPU_LANES,
                              .capacity = series ? greatest(4 * depth, SMALLEST_CAPACITY)
                                                 : SMALLEST_CAPACITY,
                              .depth = series ? depth : least(depth, SMALLEST_CAPACITY / 4)};
    gpu_plan_count_bytes(problem, plan);
    if (plan->bytes > budget || (series && depth > problem->chain.points))
        return refuse(
            error,
            "%s of GPU memory is too little: this problem needs %s to stay on the GPU, or at "
            "least %s to be streamed. Raise run.gpu_memory, free the GPU, or use run.device = cpu",
            bytes_text(budget).text, bytes_text(resident).text,
            bytes_text(fmin(resident, 1.01 * plan->bytes)).text);
    // A further point may also bring a byte or so of seam and partial sums.
    double spare = (budget - plan->bytes) / (GPU_LANES * (point_bytes(problem) + 1));
    int64_t room = plan->capacity + (int64_t)fmin(spare, 1e12);
    plan->depth = depth;
    cut_chunks(problem, gpu, room, plan);
    gpu_plan_count_bytes(problem, plan);
    return true;
}
