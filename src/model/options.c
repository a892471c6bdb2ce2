#include "model/options.h"

bool options_reschedule(struct options *options, const struct model *model, const double *values,
                        struct arena *arena) {
    struct arena scratch = {.error = arena->error};
    struct forest forest;
    const formula *copies =
        model_bind(model, (struct binding_values){values, .time = NAN}, &forest, &scratch);
    if (copies)
        options->timing = timing_bind(options->timing, &forest, copies);
    arena_free(&scratch);
    return copies && timing_span(&options->timing, &options->schedule, arena->error) &&
           timing_snapshots(&options->timing, &options->schedule, arena);
}
