// Draws a result. The picture takes its name only once it is whole.
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/commands.h"
#include "cli/plugin.h"
#include "plot/reduce.h"

static bool has_extension(const char *path, const char *extension) {
    return strlen(path) > strlen(extension) &&
           strcasecmp(path + strlen(path) - strlen(extension), extension) == 0;
}

// run.h5 and run.h5.part become run.png.
static const char *picture_beside(const char *result, struct arena *arena) {
    size_t length = strlen(result) - (path_ends_with(result, ".part") ? strlen(".part") : 0);
    const char *name = path_name(result);
    const char *dot = memrchr(name, '.', length - (size_t)(name - result));
    return arena_print(arena, "%.*s.png",
                       (int)(dot && dot > name ? (size_t)(dot - result) : length), result);
}

static bool draw_file(struct view *view, __typeof__(&diff1d_draw) draw, const char *picture) {
    const struct figure *figure = figure_of(view);
    const char *temporary =
        arena_print(&view->arena, "%s/.diff1d-%d.new", path_folder(picture).text, (int)getpid());
    if (!figure || !temporary)
        return false;
    FILE *stream = make_folders(path_folder(picture).text) ? fopen(temporary, "we") : NULL;
    if (!stream)
        return refuse(&view->error, "cannot write %s: %s. Choose another with -o", picture,
                      strerror(errno));
    const char *trouble = draw(figure, has_extension(picture, ".svg"), stream);
    bool broken = ferror(stream);
    if (fclose(stream) != 0 || broken || (!trouble && rename(temporary, picture) != 0))
        trouble = strerror(errno);
    unlink(temporary);
    return !trouble || fail(&view->error, "cannot write %s: %s", picture, trouble);
}

static bool plot(struct view *view, const struct arguments *arguments) {
    const char *picture =
        arguments->output ? arguments->output : picture_beside(view->saved.path, &view->arena);
    const char *reason = NULL;
    __typeof__(&diff1d_draw) draw = plugin_function("cairo", "diff1d_draw", &reason);
    if (!draw)
        return refuse(&view->error,
                      "cannot draw: %s. Install libcairo2-dev, and build diff1d again", reason);
    if (!picture || !(has_extension(picture, ".png") || has_extension(picture, ".svg")) ||
        paths_same_file(picture, view->saved.path))
        return refuse(&view->error, "'%s' cannot be the picture. Name a .png or .svg file with -o",
                      picture);
    if (!draw_file(view, draw, picture))
        return false;
    if (!arguments->quiet)
        fprintf(stderr, "wrote %s\n", picture);
    return true;
}

int command_plot(const struct arguments *arguments) {
    struct view view;
    if (view_open(&view, arguments->subject))
        plot(&view, arguments);
    view_close(&view);
    return exit_status(&view.error);
}
