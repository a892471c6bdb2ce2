#include "driver/restore.h"

#include "diagnostics/coupled.h"

struct restorer {
    const struct plan *plan;
    struct state *state;
    struct result earlier;
    double (*series)[MEMBERS_AT_ONCE]; // And then the statuses.
    double *means;
};

static void restore_fields(const struct restorer *restorer, struct span members) {
    const struct plan *plan = restorer->plan;
    const struct system *first = &plan->first;
    int field = restorer->earlier.datasets.list[DATASET_W].name ? DATASET_W : DATASET_U;
    for (int i = 0; i < local_count(first); i++) {
        struct span points = local_span(first, i);
        saved_last_row(plan->saved, &restorer->earlier, field, members, points, first->real_bytes,
                       (char *)member_field(restorer->state, members.first) +
                           points.first * first->real_bytes,
                       plan->arena->error);
    }
}

// A coupled member's vector is spread over several datasets, as the slices say.
static void restore_vector(const struct restorer *restorer, int64_t member) {
    const struct plan *plan = restorer->plan;
    const struct sampling *sampling = &plan->first.sampling;
    for (const struct slice *slice = sampling->slices;
         slice < sampling->slices + sampling->slice_count; slice++)
        saved_last_row(plan->saved, &restorer->earlier, DATASET_W + (int)slice->stored,
                       (struct span){member, member + 1},
                       (struct span){slice->offset, slice->offset + slice->count}, sizeof(double),
                       (double *)member_field(restorer->state, member) + slice->first,
                       plan->arena->error);
}

static bool restore_some(const struct restorer *restorer, struct span members) {
    const struct plan *plan = restorer->plan;
    const struct result *earlier = &restorer->earlier;
    struct error *error = plan->arena->error;
    double(*series)[MEMBERS_AT_ONCE] = restorer->series;
    if (!plan->first.coupling)
        restore_fields(restorer, members);
    for (int64_t member = members.first;
         plan->first.coupling && member < members.end && !failed(error); member++)
        restore_vector(restorer, member);
    for (int i = 0; i < SERIES_PROBES; i++)
        saved_last_row(plan->saved, earlier, DATASET_SERIES + i, members, (struct span){0, 1},
                       sizeof(double), series[i], error);
    if (model_is_sweep(&plan->config->model))
        saved_status(plan->saved, earlier, members, series[SERIES_PROBES], error);

    for (int64_t i = 0; i < span_size(members); i++) {
        bool has_ended = earlier->datasets.members_end && model_is_sweep(&plan->config->model) &&
                         isnan(series[SERIES_MIN][i]) && series[SERIES_PROBES][i] == FAULT_NONE;
        *member_state(restorer->state, members.first + i) = (struct member_state){
            .uptakes = {series[SERIES_UPTAKE + LEFT][i], series[SERIES_UPTAKE + RIGHT][i]},
            .controller = {.next_step = series[SERIES_NEXT_STEP][i],
                           .low = series[SERIES_LOW][i],
                           .high = series[SERIES_HIGH][i],
                           .steps = series[SERIES_STEPS][i]},
            .status = has_ended ? MEMBER_ENDED : (enum fault_kind)series[SERIES_PROBES][i],
            .has_snapshot = true,
            .started_flat = series[SERIES_MIN][i] == series[SERIES_MAX][i],
            .lowest = series[SERIES_MIN][i],
            .highest = series[SERIES_MAX][i]};
        restorer->means[members.first + i - restorer->state->members.first] =
            series[SERIES_MEAN][i];
    }
    return !failed(error);
}

bool restore_state(const struct plan *plan, struct state *state, const double **means) {
    struct restorer restorer = {
        plan, state, .series = arena_array(plan->arena, SERIES_PROBES + 1, sizeof *restorer.series),
        .means = arena_array(plan->arena, (size_t)span_size(state->members), sizeof(double))};
    bool read =
        result_open(&restorer.earlier, &plan->datasets, plan->saved->path, false, plan->arena) &&
        !failed(plan->arena->error) &&
        (!ranks_lead(plan->environment->ranks) ||
         saved_check_last_row(plan->saved, &plan->datasets, plan->arena));
    for (int64_t index = 0; read && index * MEMBERS_AT_ONCE < span_size(state->members); index++)
        read = restore_some(&restorer, span_piece(state->members, MEMBERS_AT_ONCE, index));
    result_close(&restorer.earlier);
    *means = restorer.means;
    return read;
}

bool restore_check(const struct plan *plan, const struct system *system, const void *field,
                   struct member_state *member, double mean) {
    struct error *error = system->arena.error;
    if (member->status != FAULT_NONE)
        return true;
    if (system->coupling)
        return coupled_vector_matches(system, field) || saved_refuse_last_row(plan->saved, error);
    member->has_source = system->stencil.variant & HAS_SOURCE;
    for (int side = LEFT; side <= RIGHT; side++)
        member->boundary_w[side] =
            load_value(field, system->real_bytes, boundary_point(&system->stencil, side));

    struct summary own = sampling_summarise(&system->sampling, field_view(system, field),
                                            system->owned, system->threads);
    double range[] = {-own.min, own.max};
    double sums[] = {own.total, own.mean};
    if (!ranks_reduce(domain_ranks(plan), RANKS_MAX, range, 2, error) ||
        !ranks_reduce(domain_ranks(plan), RANKS_SUM, sums, 2, error))
        return false;
    struct summary all = {.min = -range[0], .max = range[1], .total = sums[0], .mean = sums[1]};
    return diagnostics_match(system, field, all, member->lowest, member->highest, mean) ||
           saved_refuse_last_row(plan->saved, error);
}
