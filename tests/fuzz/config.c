#include "fuzz/fuzz.h"

#include "config/config.h"
#include "model/initial.h"
#include "model/laws.h"
#include "model/method.h"
#include "model/readings.h"
#include "model/stability.h"
#include "model/tabulate.h"

static bool set_up(struct problem *problem) {
    problem->threads = 1;
    return laws_build(problem) && readings_plan(problem) && tabulate(problem) &&
           initial_fill(problem, NULL, NULL) &&
           stability_survey(problem, problem->schedule.start, true) &&
           method_settle(problem, 0) > 0;
}

// Small problems are also set up, and of a sweep its last member. Keys that name files are dropped.
static bool read_text(char *text, struct arena *arena) {
    static const struct messenger SILENCE = {0};
    struct document document;
    struct problem first = {.arena = arena, .messenger = &SILENCE};
    struct problem last = first;
    if (!document_parse(&document, "config", text, arena))
        return false;
    for (struct section *section = document.sections; section; section = section->next)
        if (section_find(section, "file"))
            section_find(section, "file")->value = NULL;
    return config_read(&document, NULL, NULL, &first) && document_text(&document) &&
           config_read_member(&document, &first, member_count(&first) - 1, true, &last) &&
           (last.body.points > 2000 || set_up(&last));
}
