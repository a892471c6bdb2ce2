#include "fuzz/fuzz.h"

#include "accuracy/features.h"
#include "config/config.h"
#include "discretize/checks.h"
#include "discretize/coefficients.h"
#include "driver/start_implicit.h"
#include "methods/methods.h"

static bool set_up(struct system *system, const struct options *options) {
    struct error *error = system->arena.error;
    struct stepping stepping = {
        .schedule = options->schedule, .tolerance = options->tolerance, .step_origin = "dt"};
    struct member_state member;
    void *field = arena_array(&system->arena, 1, field_bytes(system));
    if (!field || !method_find(&options->method, &stepping.method, error) ||
        !check_exchange(system, &options->schedule) || !coefficients_fill(system))
        return false;
    if (system->op)
        return method_couple(&stepping, "implicit steps", false, error) &&
               start_implicit(&stepping, system, (struct initial_source[MAX_FIELDS]){{NULL}}, NULL,
                              field, &member);
    if (!initial_fill(system, &(struct initial_source){NULL}, options->schedule.start, field,
                      &member) ||
        !stability_estimate(system, field, options->schedule.start, options->schedule.start, true,
                            &stepping.stability))
        return false;
    return method_prepare(&stepping, system, (struct venue){.device = options->device}, error);
}

// The last member is also bound, and set up if it is small. Keys that name files are dropped.
static bool read_text(char *text, struct arena *arena) {
    static const struct messenger SILENCE = {0};
    struct document document;
    struct config config;
    if (!document_parse(&document, "config", text, arena))
        return false;
    for (struct section *section = document.sections; section; section = section->next)
        if (section_find(section, "file"))
            section_find(section, "file")->value = NULL;
    if (!config_read(&document, NULL, &SILENCE, &config) || !document_text(&document))
        return false;

    struct system system = {.arena.error = arena->error,
                            .threads = 1,
                            .is_implicit = config.model.coupling || !config.options.schedule.fixed};
    struct features features;
    bool accepted = system_bind(&system, &config.model, &config.options, NULL,
                                model_members(&config.model) - 1) &&
                    features_find(&system, &config.model, &features) &&
                    (system.mesh.points > 2000 || set_up(&system, &config.options));
    arena_free(&system.arena);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz(bytes, size, read_text);
}
