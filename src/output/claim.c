#include "output/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

bool claim_name(struct claim *claim, const char *path, struct arena *arena) {
    struct stat status;
    struct path target;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && realpath(path, target.text))
        path = target.text; // A rename would replace the link, not what it points to.
    const char *name = path_name(path);
    if (!*name || strlen(name) > NAME_MAX - 8 || strlen(path) > PATH_MAX - 16 ||
        path_ends_with(name, ".part") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return refuse(arena->error,
                      "'%.200s' cannot be the result. Name an ordinary file, such as output/run.h5",
                      path);
    int folder = (int)(name - path);
    *claim = (struct claim){.final = arena_print(arena, "%s", path),
                            .part = arena_print(arena, "%s.part", path),
                            .temporary = arena_print(arena, "%.*s.%s.new", folder, path, name),
                            .lock_path = arena_print(arena, "%.*s.%s.lock", folder, path, name)};
    return !failed(arena->error);
}

static bool refuse_busy(const struct claim *claim, struct error *error) {
    return refuse(error,
                  "another diff1d is still writing %s. Wait for it or stop it, or choose another "
                  "file with -o",
                  claim->final);
}

static bool is_held_elsewhere(const struct claim *claim) {
    int lock = claim->lock > 0 ? -1 : open(claim->lock_path, O_RDONLY | O_CLOEXEC);
    bool held = lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (lock >= 0)
        close(lock);
    return held;
}

bool claim_check_free(const struct claim *claim, bool may_replace_final, bool may_replace_part,
                      struct error *error) {
    if (is_held_elsewhere(claim))
        return refuse_busy(claim, error);
    if (!may_replace_part && path_exists(claim->part))
        return refuse(error,
                      "%s holds an unfinished run. Continue it with 'diff1d resume', replace it "
                      "with --force, or move it away",
                      claim->part);
    return may_replace_final || !path_exists(claim->final) ||
           refuse(error,
                  "%s already exists. Replace it with --force (output.overwrite), move it away, or "
                  "name another with -o FILE (output.file)",
                  claim->final);
}

bool claim_check_room(const struct claim *claim, double bytes, struct error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        bytes > (double)limit.rlim_cur)
        return refuse(
            error,
            "%s would take %s, above this process's file size limit of %s. Raise 'ulimit -f', or "
            "store less with output.snapshots, stride or field",
            claim->final, bytes_text(bytes).text, bytes_text((double)limit.rlim_cur).text);
    struct path folder = path_folder(claim->final);
    while (!path_exists(folder.text) && strlen(folder.text) > 1)
        folder = path_folder(folder.text);
    struct statvfs disk;
    if (statvfs(folder.text, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    return bytes <= room || refuse(error,
                                   "%s would take %s, and its disk has %s free. Store less with "
                                   "output.snapshots, stride or "
                                   "field, or choose another disk with -o",
                                   claim->final, bytes_text(bytes).text, bytes_text(room).text);
}

static bool is_same_file(int descriptor, const char *path) {
    struct stat held;
    struct stat named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

bool claim_take(struct claim *claim, struct error *error) {
    while (claim->lock <= 0) {
        int lock = make_folders(path_folder(claim->final).text)
                       ? open(claim->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                       : -1;
        if (lock < 0)
            return refuse(error, "cannot write in the folder %s: %s. Choose another with -o",
                          path_folder(claim->final).text, strerror(errno));
        // Some cluster file systems have no locks at all; there the run goes on unguarded.
        if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
            close(lock);
            return refuse_busy(claim, error);
        }
        // The last holder may have removed the file between our opening and locking it.
        if (is_same_file(lock, claim->lock_path))
            claim->lock = fcntl(lock, F_DUPFD_CLOEXEC, 3);
        close(lock);
    }
    unlink(claim->temporary); // Left by a run that was killed before its first row.
    return true;
}

static bool move(const char *from, const char *to, struct error *error) {
    if (rename(from, to) != 0)
        return fail(error, "cannot rename %s to %s: %s", from, to, strerror(errno));
    int folder = open(path_folder(to).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    return true;
}

bool claim_show(struct claim *claim, struct error *error) {
    claim->shown = claim->shown || move(claim->temporary, claim->part, error);
    return claim->shown;
}

bool claim_finish(struct claim *claim, struct error *error) {
    if (!claim->overwrite && path_exists(claim->final))
        return fail(error, "%s appeared during the run, so it was left alone. Move it away",
                    claim->final);
    return move(claim->shown ? claim->part : claim->temporary, claim->final, error);
}

void claim_release(struct claim *claim) {
    if (claim->lock <= 0)
        return;
    unlink(claim->temporary);
    unlink(claim->lock_path);
    close(claim->lock);
    claim->lock = 0;
}
