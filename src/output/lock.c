#include "output/lock.h"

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

bool lock_name(struct lock *lock, const char *path, struct arena *arena) {
    struct stat status;
    struct path target = path_followed(path);
    path = target.text; // A rename would replace the link, not what it points to.
    const char *name = path_name(path);
    if (!*name || strlen(name) > NAME_MAX - 8 || strlen(path) > PATH_MAX - 16 ||
        path_ends_with(name, ".part") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return refuse(arena->error,
                      "'%.200s' cannot be the result. Name an ordinary file, such as output/run.h5",
                      path);
    int folder = (int)(name - path);
    *lock = (struct lock){.final = arena_print(arena, "%s", path),
                          .part = arena_print(arena, "%s.part", path),
                          .temporary = arena_print(arena, "%.*s.%s.new", folder, path, name),
                          .lock_path = arena_print(arena, "%.*s.%s.lock", folder, path, name),
                          .checkpoints = arena_print(arena, "%.*s.%s.ckpt", folder, path, name)};
    return !failed(arena->error);
}

static bool refuse_busy(const struct lock *lock, struct error *error) {
    return refuse(error,
                  "another diff1d is still writing %s. Wait for it or stop it, or choose another "
                  "file with -o",
                  lock->final);
}

static bool is_held_elsewhere(const struct lock *lock) {
    int descriptor = lock->descriptor > 0 ? -1 : open(lock->lock_path, O_RDONLY | O_CLOEXEC);
    bool held =
        descriptor >= 0 && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (descriptor >= 0)
        close(descriptor);
    return held;
}

bool lock_check_free(const struct lock *lock, bool may_replace_final, bool may_replace_part,
                     struct error *error) {
    if (is_held_elsewhere(lock))
        return refuse_busy(lock, error);
    if (!may_replace_part && path_exists(lock->part))
        return refuse(error,
                      "%s holds an unfinished run. Continue it with 'diff1d resume', replace it "
                      "with --force, or move it away",
                      lock->part);
    return may_replace_final || !path_exists(lock->final) ||
           refuse(error,
                  "%s already exists. Replace it with --force (output.overwrite), move it away, or "
                  "name another with -o FILE (output.file)",
                  lock->final);
}

bool lock_check_room(const struct lock *lock, double bytes, struct error *error) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        bytes > (double)limit.rlim_cur)
        return refuse(error,
                      "%s would take %s, above this process's file size limit of %s. Raise 'ulimit "
                      "-f', or store less with output.snapshots, stride or field",
                      lock->final, bytes_text(bytes).text, bytes_text((double)limit.rlim_cur).text);
    struct path folder = path_folder(lock->final);
    while (!path_exists(folder.text) && strlen(folder.text) > 1)
        folder = path_folder(folder.text);
    struct statvfs disk;
    if (statvfs(folder.text, &disk) != 0 || disk.f_blocks == 0)
        return true;
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    return bytes <= room ||
           refuse(error,
                  "%s would take %s, and its disk has %s free. Store less with output.snapshots, "
                  "stride or field, or choose another disk with -o",
                  lock->final, bytes_text(bytes).text, bytes_text(room).text);
}

static bool is_same_file(int descriptor, const char *path) {
    struct stat held;
    struct stat named;
    return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_ino == named.st_ino;
}

// If the last holder has just removed the lock file, this returns true with no lock taken.
static bool try_to_lock(struct lock *lock, struct error *error) {
    struct path folder = path_folder(lock->final);
    int descriptor =
        make_folders(folder.text) ? open(lock->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (descriptor < 0)
        return refuse(error, "cannot write in the folder %s: %s. %s", folder.text, strerror(errno),
                      errno == EMFILE ? "Raise 'ulimit -n'" : "Choose another with -o");

    // Some cluster file systems have no locks at all; there the run goes on unguarded.
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        refuse_busy(lock, error);
    } else if (is_same_file(descriptor, lock->lock_path)) {
        // If a standard stream was closed, the lock must not take its place.
        lock->descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
        if (lock->descriptor < 0) {
            (void)refuse(error, "cannot lock %s: too many files are open. Raise 'ulimit -n'",
                         lock->final);
            unlink(lock->lock_path);
        }
    }
    close(descriptor);
    return !failed(error);
}

bool lock_take(struct lock *lock, struct error *error) {
    for (int tries = 0; lock->descriptor <= 0; tries++)
        if (tries == 100 ? !refuse_busy(lock, error) : !try_to_lock(lock, error))
            return false;
    unlink(lock->temporary); // Left by a run that was killed before its first row.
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

bool lock_rename_to_part(struct lock *lock, struct error *error) {
    lock->is_part = lock->is_part || move(lock->temporary, lock->part, error);
    return lock->is_part;
}

bool lock_rename_to_final(struct lock *lock, struct error *error) {
    if (!lock->overwrite && path_exists(lock->final))
        return fail(error, "%s appeared during the run, so it was left alone. Move it away",
                    lock->final);
    return move(lock->is_part ? lock->part : lock->temporary, lock->final, error);
}

void lock_release(struct lock *lock) {
    if (lock->descriptor <= 0)
        return;
    unlink(lock->temporary);
    unlink(lock->lock_path);
    close(lock->descriptor);
    lock->descriptor = 0;
}
