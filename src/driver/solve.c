#include "driver/solve.h"

#include "driver/placement.h"

bool solve_open(struct simulation *simulation, struct memory_sink *memory, bool latest_only) {
    struct plan *plan = &simulation->plan;
    struct datasets kept = plan->datasets;
    kept.rows = latest_only ? 1 : kept.rows;
    simulation->most_rows = latest_only ? INFINITY : (double)kept.rows;
    return placement_check_memory(plan, datasets_bytes(&kept, sizeof(double))) &&
           memory_sink_open(memory, &kept, plan->arena) &&
           sink_begin(&memory->sink, &plan->config->model, &plan->first, plan->arena->error);
}

static bool resize(struct simulation *simulation, struct memory_sink *memory, int64_t rows) {
    struct plan *plan = &simulation->plan;
    double before = datasets_bytes(&plan->datasets, sizeof(double));
    plan->datasets.rows = rows;
    simulation->most_rows = (double)rows;
    return placement_check_memory(plan, datasets_bytes(&plan->datasets, sizeof(double)) - before) &&
           memory_sink_resize(memory, rows, plan->arena);
}

bool solve(struct simulation *simulation, struct memory_sink *memory, struct sink *sink,
           double until) {
    const struct state *state = &simulation->state;
    if (!simulation_start(simulation) || !simulation_open(simulation))
        return false;
    while (simulation_advance(simulation, sink, until)) {
        if (simulation_is_over(simulation))
            return isinf(simulation->most_rows) || resize(simulation, memory, state->next_row);
        if (state->time >= until || (double)state->next_row < simulation->most_rows)
            return true;
        if (!resize(simulation, memory, plan_more_rows(&simulation->plan)))
            break;
    }
    return false;
}
