#include "cli/whole_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/launch.h"
#include "cli/stamp.h"

// The write function of a stream that fails at its first difference from the file `old`.
static ssize_t compare_bytes(void *old, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (getc(old) != (unsigned char)bytes[i])
            return 0;
    return (ssize_t)size;
}

static bool can_be_remade(const struct whole_file *file, struct view *view) {
    enum { LONGEST_HEADER = 1 << 16 }; // Room for 600 columns with the longest names.
    char line[LONGEST_HEADER];
    FILE *old = fopen(file->path, "rbe");
    if (!old)
        return false;
    bool same = fgets(line, sizeof line, old) && fseek(old, 0, SEEK_SET) == 0;
    FILE *comparison = fopencookie(old, "w", (cookie_io_functions_t){.write = compare_bytes});
    if (comparison && same) {
        file->remake(file->context, line, comparison);
        same = !failed(&view->error) && !ferror(comparison);
        view->error = (struct error){0};
    }
    same = comparison && fclose(comparison) == 0 && same && getc(old) == EOF;
    fclose(old);
    return same;
}

static bool check_replaceable(const struct whole_file *file, struct view *view) {
    struct document document;
    char *config = arena_print(&view->arena, "%s", view->saved.provenance.first_config);
    if (!config || !document_parse(&document, view->saved.path, config, &view->arena))
        return false;
    const struct section *reader = document_reader_of(&document, file->path);
    if (reader)
        return refuse(&view->error,
                      "%s is an input of %s, in [%s]. Name another file with -o, or replace it "
                      "with --force",
                      file->path, view->saved.path, reader->title);
    return stamp_matches(file->path, file->kind) || can_be_remade(file, view) ||
           refuse(&view->error,
                  "%s already exists, and is not known to be an unchanged %s of diff1d's. Name "
                  "another file with -o, or replace it with --force",
                  file->path, file->kind);
}

// /dev/stdout leads to a regular file if the shell has redirected it. Opening that again would
// empty it, even after >>. Returns the descriptor, or 0 for any other file.
static int standard_stream_of(const struct stat *target) {
    struct stat status;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &status) == 0 && status.st_dev == target->st_dev &&
            status.st_ino == target->st_ino)
            return descriptor;
    return 0;
}

// A pipe, a device or a link is written in place, since renaming would replace it.
bool whole_file_open(struct whole_file *file, struct view *view) {
    struct path folder = path_folder(file->path);
    struct stat name;
    struct stat target;
    bool in_place = lstat(file->path, &name) == 0 && !S_ISREG(name.st_mode);
    bool exists = stat(file->path, &target) == 0;
    int standard = in_place && exists ? standard_stream_of(&target) : 0;
    file->takes_stamp = !exists || (S_ISREG(target.st_mode) && !standard);
    if (exists && file->takes_stamp && target.st_size > 0 && !file->force &&
        !check_replaceable(file, view))
        return false;

    file->temporary = in_place ? NULL
                               : arena_print(&view->arena, "%s/.diff1d-%d-%d.new", folder.text,
                                             launch_site().rank, (int)getpid());
    if (standard)
        file->stream = fdopen(dup(standard), "w");
    else if (!failed(&view->error) && make_folders(folder.text))
        file->stream = fopen(in_place ? file->path : file->temporary, "we");
    return file->stream || refuse(&view->error, "cannot write %s: %s. Choose another with -o",
                                  file->path, strerror(errno));
}

bool whole_file_close(struct whole_file *file, struct error *error) {
    bool broken = ferror(file->stream);
    if (fclose(file->stream) != 0 || broken)
        (void)fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (!failed(error) && file->takes_stamp)
        stamp_put(file->temporary ? file->temporary : file->path, file->path, file->kind);
    if (file->temporary && !failed(error) && rename(file->temporary, file->path) != 0)
        (void)fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (file->temporary)
        unlink(file->temporary);
    return !failed(error);
}
