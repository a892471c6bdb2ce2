// A disk or a clock that misbehaves, for LD_PRELOAD. The environment says how:
//
//   FAULT_DELAY=N       each large write takes N milliseconds more
//   FAULT_SYNC_DELAY=N  so does each sync
//   FAULT_FULL_AFTER=N  after N syncs, writes fail as on a full disk
//   FAULT_SYNC_AFTER=N  after N syncs, syncs fail
//   FAULT_NO_SPACE=1    reserving space fails
//   FAULT_NO_XATTR=1    there are no extended attributes to be set
//   FAULT_LOG=FILE      each write, sync and change of size is logged there
//   FAULT_CLOCK=N       each clock runs N times as fast, as it seems to on a slow machine
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>
#include <time.h>

static atomic_long syncs;

static long setting(const char *name, long absent) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : absent;
}

static void log_call(const char *call, long offset, long size) {
    const char *path = getenv("FAULT_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log)
        return;
    fprintf(log, "%s %ld %ld\n", call, offset, size);
    fclose(log);
}

static void pause_for(long milliseconds) {
    if (milliseconds)
        nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

static int refuse_with(int number) {
    errno = number;
    return -1;
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    ssize_t (*real)(int, const void *, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
    long delay = size >= 65536 ? setting("FAULT_DELAY", 0) : 0;
    if (syncs >= setting("FAULT_FULL_AFTER", LONG_MAX))
        return refuse_with(ENOSPC);
    pause_for(delay);
    log_call("write", offset, (long)size);
    return real(file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off_t offset) {
    return pwrite(file, bytes, size, offset);
}

int fdatasync(int file) {
    int (*real)(int) = dlsym(RTLD_NEXT, "fdatasync");
    pause_for(setting("FAULT_SYNC_DELAY", 0));
    log_call("sync", 0, 0);
    return syncs++ >= setting("FAULT_SYNC_AFTER", LONG_MAX) ? refuse_with(EIO) : real(file);
}

int ftruncate(int file, off_t size) {
    int (*real)(int, off_t) = dlsym(RTLD_NEXT, "ftruncate");
    log_call("resize", size, 0);
    return real(file, size);
}

int ftruncate64(int file, off_t size) {
    return ftruncate(file, size);
}

int fallocate(int file, int mode, off_t offset, off_t size) {
    int (*real)(int, int, off_t, off_t) = dlsym(RTLD_NEXT, "fallocate");
    return setting("FAULT_NO_SPACE", 0) ? refuse_with(ENOSPC) : real(file, mode, offset, size);
}

int fsetxattr(int file, const char *name, const void *value, size_t size, int flags) {
    int (*real)(int, const char *, const void *, size_t, int) = dlsym(RTLD_NEXT, "fsetxattr");
    return setting("FAULT_NO_XATTR", 0) ? refuse_with(ENOTSUP)
                                        : real(file, name, value, size, flags);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real(clock_id, tp);
    if (status != 0 || clock_id == CLOCK_REALTIME)
        return status;
    long nanoseconds = tp->tv_nsec * setting("FAULT_CLOCK", 1);
    *tp = (struct timespec){tp->tv_sec * setting("FAULT_CLOCK", 1) + nanoseconds / 1000000000,
                            nanoseconds % 1000000000};
    return 0;
}
