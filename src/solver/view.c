#include "solver/view.h"

#include "base/files.h"

bool view_open(struct view *view, const char *path) {
    static const struct messenger SILENCE = {0};
    *view = (struct view){.arena.error = &view->error,
                          .problem = {.arena = &view->arena, .messenger = &SILENCE}};
    h5_enter();
    const char *part = arena_print(&view->arena, "%s.part", path);
    if (part && !path_exists(path) && path_exists(part))
        path = part;
    struct document document;
    if (!saved_read(&view->saved, path, &view->arena) ||
        !document_parse(&document, path, (char *)view->saved.credits.config, &view->arena) ||
        !config_read(&document, &view->saved.tables, &view->saved.ensemble, &view->problem) ||
        !readings_plan(&view->problem) || !result_open(&view->result, &view->problem, path, false))
        return false;
    view->x = H5Dopen2(view->result.file, "x", H5P_DEFAULT);
    return true;
}

void view_close(struct view *view) {
    h5_close(view->x);
    result_close(&view->result);
    h5_leave();
    arena_free(&view->arena);
}

bool view_read(struct view *view, hid_t dataset, struct slab slab, int64_t spacing,
               double *values) {
    return h5_read_spaced(dataset, slab, spacing, values) ||
           fail(&view->error, "cannot read all of %s: %s", view->saved.path, h5_reason());
}
