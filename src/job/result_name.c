#include "job/result_name.h"

#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "output/saved.h"

static bool check_not_input(const char *path, const struct document *document,
                            struct error *error) {
    const struct section *reader = document_reader_of(document, path);
    bool is_input =
        paths_same_file(path, document->path) || (reader && reader->kind != SECTION_INITIAL);
    return !is_input ||
           refuse(error, "%s is an input of this run. Choose another file for the result", path);
}

static bool check_extension(const char *path, struct error *error) {
    static const char OTHER_FORMATS[] = "csv tsv txt xls xlsx json npy npz mat vtk png svg pdf jpg";
    const char *dot = strrchr(path_name(path), '.');
    return !dot || !is_one_of(dot + 1, OTHER_FORMATS) ||
           refuse(error,
                  "%s would hold HDF5, despite its name. Name it .h5; 'diff1d export' then makes "
                  "CSV of it, and 'diff1d plot' a picture",
                  path);
}

bool name_new_result(struct lock *lock, const char *path, const struct document *document,
                     struct arena *arena) {
    return lock_name(lock, path, arena) && check_not_input(lock->final, document, arena->error) &&
           check_not_input(lock->part, document, arena->error) &&
           check_extension(path, arena->error);
}

bool is_other_than_result(const char *path) {
    struct error error = {0};
    struct arena arena = {.error = &error};
    struct saved saved;
    bool is_other = path_exists(path) && (!saved_read(&saved, path, &arena) || saved.is_copy);
    arena_free(&arena);
    return is_other;
}
