#include "driver/restore.h"

#include <string.h>

#include "driver/start_implicit.h"

// Takes the latest that is whole on all ranks.
static bool restore_checkpoint(const struct plan *plan, struct state *state) {
    const struct saved *saved = plan->saved;
    struct ranks *ranks = plan->environment->ranks;
    struct checkpoints checkpoints = {
        span_size(saved->checkpoints) > 0 ? saved->path : plan->checkpoint_path,
        saved->checkpoints.first, plan->datasets.members, saved->provenance.first_config};
    double rows[2];
    for (int which = 0; which < 2; which++)
        rows[which] = (double)checkpoints_rows(&checkpoints, which, state->field_bytes);
    if (!ranks_reduce(ranks, RANKS_MIN, rows, 2, plan->arena->error))
        return false;
    for (int turn = 0; turn < 2; turn++) {
        int which = (rows[1] > rows[0]) != turn;
        double is_whole =
            rows[which] >= 0 && rows[which] <= (double)saved->rows &&
            checkpoints_read(&checkpoints, which, (int64_t)rows[which], state, plan->arena);
        if (!ranks_reduce(ranks, RANKS_MIN, &is_whole, 1, plan->arena->error))
            return false;
        state->next_row = is_whole != 0 ? (int64_t)rows[which] : 0;
        state->next_checkpoint = !which;
        if (is_whole != 0)
            return true;
    }
    memset(state->each, 0, (size_t)span_size(state->members) * sizeof *state->each);
    return false;
}

struct restorer {
    const struct plan *plan;
    struct state *state;
    struct restored *restored;
    struct result earlier;
    double *column; // For MEMBERS_AT_ONCE.
};

static double *series_of(const struct plan *plan, const struct restored *restored,
                         const struct state *state, int64_t member) {
    return restored->series + (member - state->members.first) * plan->config->model.first_defined;
}

static double *row_of(const struct plan *plan, const struct restored *restored,
                      const struct state *state, int field, int64_t member) {
    return restored->rows + (field * span_size(state->members) + member - state->members.first) *
                                plan->first.mesh.stored_points;
}

static void restore_fields(const struct restorer *restorer, struct span members) {
    const struct plan *plan = restorer->plan;
    const struct system *first = &plan->first;
    for (int f = 0; first->op && f < first->op->field_count; f++)
        saved_last_row(plan->saved, &restorer->earlier, DATASET_U + f, members,
                       (struct span){0, first->mesh.stored_points}, sizeof(double),
                       row_of(plan, restorer->restored, restorer->state, f, members.first),
                       plan->arena->error);
    int field = restorer->earlier.datasets.list[DATASET_W].name ? DATASET_W : DATASET_U;
    for (int i = 0; !first->op && i < local_count(first); i++) {
        struct span points = local_span(first, i);
        saved_last_row(plan->saved, &restorer->earlier, field, members, points, first->real_bytes,
                       (char *)member_field(restorer->state, members.first) +
                           points.first * first->real_bytes,
                       plan->arena->error);
    }
}

static bool restore_some(const struct restorer *restorer, struct span members) {
    const struct plan *plan = restorer->plan;
    const struct model *model = &plan->config->model;
    const struct result *earlier = &restorer->earlier;
    struct error *error = plan->arena->error;
    restore_fields(restorer, members);
    for (int n = 0; n < model->first_defined; n++) {
        saved_last_row(plan->saved, earlier, DATASET_SERIES + n, members, (struct span){0, 1},
                       sizeof(double), restorer->column, error);
        for (int64_t i = 0; i < span_size(members); i++)
            series_of(plan, restorer->restored, restorer->state, members.first + i)[n] =
                restorer->column[i];
    }
    if (!model_is_sweep(model) ||
        !saved_status(plan->saved, earlier, members, restorer->column, error))
        return !failed(error);
    for (int64_t i = 0; i < span_size(members); i++) {
        const double *series =
            series_of(plan, restorer->restored, restorer->state, members.first + i);
        bool has_ended = isnan(series[SERIES_MIN]) && restorer->column[i] == FAULT_NONE;
        member_state(restorer->state, members.first + i)->status =
            has_ended ? MEMBER_ENDED : (enum fault_kind)restorer->column[i];
    }
    return true;
}

static bool restore_last_row(const struct plan *plan, struct state *state,
                             struct restored *restored) {
    const struct model *model = &plan->config->model;
    size_t members = (size_t)span_size(state->members);
    struct restorer restorer = {
        plan, state, restored, .column = arena_array(plan->arena, MEMBERS_AT_ONCE, sizeof(double))};
    restored->series =
        arena_array(plan->arena, members * (size_t)model->first_defined, sizeof(double));
    if (plan->first.op)
        restored->rows = arena_array(plan->arena, members * (size_t)model->field_count,
                                     (size_t)plan->first.mesh.stored_points * sizeof(double));
    bool read = !failed(plan->arena->error) && result_open(&restorer.earlier, &plan->datasets,
                                                           plan->saved->path, false, plan->arena);
    for (int64_t index = 0; read && index * MEMBERS_AT_ONCE < span_size(state->members); index++)
        read = restore_some(&restorer, span_piece(state->members, MEMBERS_AT_ONCE, index));
    result_close(&restorer.earlier);
    state->next_row = plan->saved->rows;
    return read;
}

static bool restore_events(const struct plan *plan, struct state *state) {
    if (state->event_count == 0 || state->next_row == 0)
        return true;
    const struct model *model = &plan->config->model;
    const double *times = saved_event_times(plan->saved, model,
                                            model->times_vary ? DBL_MAX : state->time, plan->arena);
    if (times)
        memcpy(state->events, times + state->members.first * state->event_count,
               (size_t)(span_size(state->members) * state->event_count) * sizeof *times);
    return times != NULL;
}

// A member that an event has ended will not find its results again.
static bool restore_results(const struct plan *plan, struct state *state) {
    const struct model *model = &plan->config->model;
    struct result earlier;
    if (!state->results || state->next_row == 0 || model->until == NO_NAME)
        return true;
    bool read = result_open(&earlier, &plan->datasets, plan->saved->path, false, plan->arena);
    for (int i = model->first_result; read && i < model->first_event; i++) {
        double *values = state_results(state, i - model->first_result, state->members.first);
        read = saved_last_row(plan->saved, &earlier, DATASET_SERIES + i, state->members,
                              (struct span){0, 1}, sizeof(double), values, plan->arena->error);
        for (int64_t n = 0; n < span_size(state->members); n++)
            values[n] = member_events(state, state->members.first + n)[model->until] < INFINITY
                            ? values[n]
                            : NAN;
    }
    result_close(&earlier);
    return read;
}

// The start may have come from a file that is gone. And the steps of releases 1 and 2 were other
// ones, which would not lead exactly to their rows.
bool restore_state(const struct plan *plan, struct state *state, struct restored *restored) {
    const struct saved *saved = plan->saved;
    struct error *error = plan->arena->error;
    bool has_start = !plan->config->model.has_stored_start;
    if (ranks_lead(plan->environment->ranks) &&
        !saved_check_last_row(saved, &plan->datasets, plan->arena))
        return false;
    if (plan->has_checkpoints && restore_checkpoint(plan, state))
        restored->origin = FROM_CHECKPOINT;
    else if (plan->first.sampling.holds_field &&
             !(plan->first.op && plan->first.op->is_constrained) &&
             (!plan->first.op || saved->contents.has_old_control || !has_start))
        restored->origin = FROM_LAST_ROW;
    else if (!has_start)
        return refuse(
            error,
            "%s cannot be resumed: it has no checkpoint, and does not hold the full field, "
            "because of output.stride, precision, field or keep, or grid.degree. Run its config "
            "again",
            saved->path);
    if (failed(error) ||
        (restored->origin == FROM_LAST_ROW && !restore_last_row(plan, state, restored)))
        return false;
    state->time = schedule_time(&plan->stepping.schedule, max64(state->next_row - 1, 0));
    return restore_events(plan, state) && restore_results(plan, state);
}

static bool read_row(const void *row, int64_t first, int64_t count, double *values) {
    memcpy(values, (const double *)row + first, (size_t)count * sizeof *values);
    return true;
}

// For a file of release 1, which has no checksums.
static bool row_matches(const struct system *system, const double *u, const double *series) {
    struct bounds range = {INFINITY, -INFINITY};
    double sum = 0;
    for (int64_t i = 0; i < system->mesh.points; i++) {
        range = bounds_with(range, (struct bounds){u[i], u[i]});
        sum += cell_at(system->member, i).volume * u[i];
    }
    double slack = 1e-6 * fmax(-range.low, range.high) + 1e-300;
    return fabs(range.low - series[SERIES_MIN]) <= slack &&
           fabs(range.high - series[SERIES_MAX]) <= slack &&
           fabs(sum / system->member->volume - series[SERIES_MEAN]) <= slack;
}

static bool restore_operator(const struct plan *plan, const struct restored *restored,
                             const struct state *state, struct system *system, int64_t member) {
    const double *series = series_of(plan, restored, state, member);
    double *vector = member_field(state, member);
    struct initial_source sources[MAX_FIELDS];
    for (int f = 0; f < system->op->field_count; f++)
        sources[f] = (struct initial_source){read_row, row_of(plan, restored, state, f, member),
                                             plan->saved->path};
    if (!start_implicit(&plan->stepping, system, sources,
                        &(struct stored_row){state->next_row - 1, series}, vector,
                        member_state(state, member)))
        return false;
    for (int f = 0; !plan->saved->checksum && f < system->op->field_count; f++)
        if (!row_matches(system, vector + f * system->mesh.points,
                         series + field_series(system->model, f, 0)))
            return saved_refuse_last_row(plan->saved, system->arena.error);
    return true;
}

bool restore_member(const struct plan *plan, const struct restored *restored,
                    const struct state *state, struct system *system, int64_t member) {
    struct error *error = system->arena.error;
    struct member_state *own = member_state(state, member);
    const double *series = series_of(plan, restored, state, member);
    const void *field = member_field(state, member);
    if (own->status != FAULT_NONE)
        return true;
    if (system->op)
        return restore_operator(plan, restored, state, system, member);

    *own = (struct member_state){.has_snapshot = true,
                                 .started_flat = series[SERIES_MIN] == series[SERIES_MAX],
                                 .has_source = system->stencil.variant & HAS_SOURCE,
                                 .lowest = series[SERIES_MIN],
                                 .highest = series[SERIES_MAX]};
    for (int side = LEFT; side <= RIGHT; side++) {
        own->uptakes[side] = series[SERIES_UPTAKE + side];
        own->boundary_w[side] =
            load_value(field, system->real_bytes, boundary_point(&system->stencil, side));
    }
    struct summary part = sampling_summarise(&system->sampling, field_view(system, field),
                                             system->owned, system->threads);
    double range[] = {-part.min, part.max};
    double sums[] = {part.total, part.mean};
    if (!ranks_reduce(domain_ranks(plan), RANKS_MAX, range, 2, error) ||
        !ranks_reduce(domain_ranks(plan), RANKS_SUM, sums, 2, error))
        return false;
    struct summary all = {.min = -range[0], .max = range[1], .total = sums[0], .mean = sums[1]};
    return diagnostics_match(system, field, all, own->lowest, own->highest, series[SERIES_MEAN]) ||
           saved_refuse_last_row(plan->saved, error);
}
