#include "cli/whole_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/launch.h"

// A pipe, a device or a link is written in place, since renaming would replace it.
bool whole_file_open(struct whole_file *file, const char *path, struct arena *arena) {
    struct path folder = path_folder(path);
    struct stat status;
    bool is_special = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    *file = (struct whole_file){.path = path};
    file->temporary = is_special ? NULL
                                 : arena_print(arena, "%s/.diff1d-%d-%d.new", folder.text,
                                               launch_site().rank, (int)getpid());
    if (!failed(arena->error) && make_folders(folder.text))
        file->stream = fopen(is_special ? path : file->temporary, "we");
    return file->stream || refuse(arena->error, "cannot write %s: %s. Choose another with -o", path,
                                  strerror(errno));
}

bool whole_file_close(struct whole_file *file, struct error *error) {
    bool broken = ferror(file->stream);
    if (fclose(file->stream) != 0 || broken ||
        (file->temporary && !failed(error) && rename(file->temporary, file->path) != 0))
        (void)fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (file->temporary)
        unlink(file->temporary);
    return !failed(error);
}
