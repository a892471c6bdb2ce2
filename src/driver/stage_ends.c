#include "driver/stage_ends.h"

#include "numerics/integrate/protocol.h"
#include "output/remote.h"

struct end_source {
    const struct state *state;
    int64_t offset; // Of one stage's ends in a member's vector.
    double until;
};

static double end_of(const void *context, int64_t row, int64_t member, int64_t cycle) {
    (void)row;
    const struct end_source *source = context;
    double t = ((const double *)member_field(source->state, member))[source->offset + cycle];
    return has_happened(t, source->until) ? t : NAN;
}

void stage_ends_write(struct simulation *simulation, struct sink *sink) {
    const struct plan *plan = &simulation->plan;
    const struct model *model = &plan->config->model;
    const struct writer *writer = &simulation->writer;
    struct backend *backend = simulation->backend;
    struct error error = {0};
    bool is_known =
        backend->operations->unload(backend, &simulation->state) && writer->committed > 0;
    for (int k = 0; is_known && k < model->stage_count; k++) {
        struct end_source source = {
            &simulation->state,
            stage_ends_offset(plan->first.op, plan->first.mesh.points) + k * recorded_cycles(model),
            model->times_vary ? DBL_MAX : writer_time(writer, writer->committed - 1)};
        sink_generate(
            sink, sink->datasets->first_stage_end + k,
            (struct block){{0, 1}, simulation->state.members, {0, recorded_cycles(model)}}, end_of,
            &source, 1, &error);
    }
    if (plan->environment->ranks)
        remote_gather(plan->environment->ranks, sink, writer->message, &error);
    if (!failed(&plan->environment->error))
        plan->environment->error = error;
}
