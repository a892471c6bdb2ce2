// Draws a result.
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/cache.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/plugin.h"
#include "cli/whole_file.h"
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

static bool read_limit(struct view *view, const char *text, double *limit) {
    char *end = NULL;
    *limit = text ? strtod(text, &end) : *limit;
    return !text || (end > text && !*end && isfinite(*limit)) ||
           refuse(&view->error, "--from and --to take numbers in the config's units, not '%.40s'",
                  text);
}

static bool choose_member(struct view *view, const char *text, int64_t *member) {
    int64_t members = view->config.model.sweep.members;
    char *end = NULL;
    *member = text ? strtoll(text, &end, 10) : ALL_MEMBERS;
    if (text && members == 0)
        return refuse(&view->error, "%s holds no sweep. Leave out --member", view->saved.path);
    return !text || (end > text && !*end && *member >= 0 && *member < members) ||
           refuse(&view->error, "%s has no member '%.40s'. Give a number from 0 to %lld",
                  view->saved.path, text, (long long)members - 1);
}

static void write_drawing(void *context, const char *first_line, FILE *stream) {
    const struct blob *drawing = context;
    (void)first_line;
    fwrite(drawing->bytes, 1, drawing->size, stream);
}

// It is drawn only once, into memory, since cairo numbers the parts of each further SVG otherwise.
static bool draw_file(struct view *view, __typeof__(&diff1d_draw) draw, const char *picture,
                      const struct plot_request *request, bool force) {
    const struct figure *figure = figure_of(view, request);
    if (!figure)
        return false;
    struct blob drawing = {0};
    FILE *memory = open_memstream(&drawing.bytes, &drawing.size);
    if (!memory)
        return out_of_memory(&view->error);
    const char *trouble = draw(figure, has_extension(picture, ".svg"), memory);
    struct whole_file file = {picture, "picture", force, write_drawing, .context = &drawing};
    if (fclose(memory) != 0 || trouble) {
        (void)fail(&view->error, "cannot write %s: %s", picture,
                   trouble ? trouble : "out of memory");
    } else if (whole_file_open(&file, view)) {
        write_drawing(&drawing, NULL, file.stream);
        whole_file_close(&file, &view->error);
    }
    free(drawing.bytes);
    return !failed(&view->error);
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
    const char *log = arguments->log ? arguments->log : "";
    struct plot_request request = {ALL_MEMBERS,
                                   arguments->overrides,
                                   arguments->override_count,
                                   arguments->against,
                                   strchr(log, 'x'),
                                   strchr(log, 'y'),
                                   -INFINITY,
                                   INFINITY};
    if (arguments->log && !(*log && is_one_of(log, "x y xy yx")))
        return refuse(&view->error, "--log takes x, y or xy");
    if ((arguments->log || arguments->against || arguments->from || arguments->to) &&
        request.name_count == 0)
        return refuse(&view->error, "each of --against, --log, --from and --to goes with the names "
                                    "of what to draw, as in 'diff1d plot FILE mean'");
    if (!read_limit(view, arguments->from, &request.from) ||
        !read_limit(view, arguments->to, &request.to) ||
        !choose_member(view, arguments->member, &request.member) ||
        !draw_file(view, draw, picture, &request, arguments->force))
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
