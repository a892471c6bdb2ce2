#include "driver/view.h"

#include "base/files.h"
#include "methods/methods.h"

bool view_describe(const struct saved *saved, const struct config *config, struct system *first,
                   struct datasets *datasets, struct arena *arena) {
    const struct method *method = NULL;
    struct quantity name = {.origin = saved->path, .text = saved->provenance.method};
    if (!method_find(&name, &method, arena->error))
        return false;
    first->is_implicit = method && method->control;
    return system_bind(first, &config->model, &config->options, NULL, 0) &&
           datasets_describe(datasets, &config->model, &config->options, first, saved->contents,
                             arena);
}

bool view_open(struct view *view, const char *path) {
    static const struct messenger SILENCE = {0};
    *view = (struct view){.arena.error = &view->error, .first.arena.error = &view->error};
    h5_enter();
    const char *part = arena_print(&view->arena, "%s.part", path);
    if (part && !path_exists(path) && path_exists(part))
        path = part;

    struct document document;
    struct datasets datasets;
    if (!saved_read(&view->saved, path, &view->arena) ||
        !document_parse(&document, path, (char *)view->saved.provenance.config, &view->arena) ||
        !config_read(&document, &view->saved.inputs, &SILENCE, &view->config))
        return false;
    if (!view_describe(&view->saved, &view->config, &view->first, &datasets, &view->arena))
        return false;
    bool is_open = result_open(&view->result, &datasets, path, false, &view->arena);
    if (is_open || !view->saved.is_copy)
        return is_open;
    view->error = (struct error){0}; // A part of it was left out, which is no damage.
    return saved_refuse_copy(&view->saved, &view->error);
}

void view_close(struct view *view) {
    result_close(&view->result);
    h5_leave();
    arena_free(&view->first.arena);
    arena_free(&view->arena);
}

bool view_read(struct view *view, int id, struct block block, int64_t spacing, double *values) {
    return result_read(&view->result, id, block, spacing, sizeof *values, values) ||
           fail(&view->error, "cannot read all of %s: %s", view->saved.path, h5_reason());
}
