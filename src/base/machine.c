#include "base/machine.h"

#include <limits.h>
#include <math.h>
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/resource.h>
#include <time.h>

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// The number after `label` at the start of a line, over the next one if there are two. `absent`
// where the file, the line or the number is missing ("max" is no number).
static double read_figure(const char *folder, const char *name, const char *label, double absent) {
    char line[PATH_MAX + 64];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file)
        return absent;
    double figure = absent;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        char *end = NULL;
        double first = strtod(line + strlen(label), &end);
        double second = strtod(end, NULL);
        if (end != line + strlen(label))
            figure = second > 0 ? first / second : first;
        break;
    }
    fclose(file);
    return figure;
}

// Cached file pages count as used, but the kernel drops them on demand. It cannot drop those of
// tmpfs, which version 1 counts among them.
static double memory_room(const char *folder) {
    double version_2 = read_figure(folder, "memory.max", "", INFINITY) -
                       read_figure(folder, "memory.current", "", 0) +
                       read_figure(folder, "memory.stat", "inactive_file ", 0) +
                       read_figure(folder, "memory.stat", "active_file ", 0);
    double version_1 = read_figure(folder, "memory.limit_in_bytes", "", INFINITY) -
                       read_figure(folder, "memory.usage_in_bytes", "", 0) +
                       read_figure(folder, "memory.stat", "total_cache ", 0) -
                       read_figure(folder, "memory.stat", "total_shmem ", 0);
    return fmin(version_1, version_2);
}

static double core_quota(const char *folder) {
    double version_1 = read_figure(folder, "cpu.cfs_quota_us", "", -1) /
                       read_figure(folder, "cpu.cfs_period_us", "", 1);
    return version_1 > 0 ? version_1 : read_figure(folder, "cpu.max", "", INFINITY);
}

// A line is "NUMBER:CONTROLLERS:PATH". Version 2 has no controllers there, and version 1 a list.
static bool has_controller(const char *line, const char *controller) {
    size_t length = strlen(controller);
    for (const char *at = strstr(line, controller); at && at < strchr(line, '/');
         at = strstr(at + 1, controller))
        if (at > line && strchr(":,", at[-1]) && strchr(":,", at[length]))
            return true;
    return false;
}

// The minimum of a figure over the process's cgroups and all their parents.
static double cgroup_minimum(const char *membership, const char *root, const char *controller,
                             double (*figure)(const char *folder)) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return INFINITY;
    double result = INFINITY;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        bool is_version_1 = path && has_controller(line, controller);
        if (!path || !(is_version_1 || strncmp(line, "0::", 3) == 0))
            continue;
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/%s%s", root, is_version_1 ? controller : "", path);
        for (char *cut = folder + strlen(folder); cut && cut >= folder + strlen(root);
             cut = strrchr(folder, '/')) {
            *cut = '\0';
            result = fmin(result, figure(folder));
        }
    }
    fclose(file);
    return result;
}

double cgroup_free_memory(const char *membership, const char *root) {
    return cgroup_minimum(membership, root, "memory", memory_room);
}

double cgroup_cores(const char *membership, const char *root) {
    return cgroup_minimum(membership, root, "cpu", core_quota);
}

int machine_cores(int sharers) {
    static _Atomic double quota; // Read once, since every small solve asks.
    if (quota == 0)
        quota = cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
    double share = sharers > 1 ? floor(fmin(omp_get_num_procs(), quota) / sharers) : ceil(quota);
    return (int)fmin(omp_get_max_threads(), fmax(1, share));
}

double machine_free_memory(void) {
    double bytes = 1024 * read_figure("/proc", "meminfo", "MemAvailable:", INFINITY);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        bytes = fmin(bytes, (double)limit.rlim_cur -
                                1024 * read_figure("/proc/self", "status", "VmSize:", 0));
    return fmin(bytes, cgroup_free_memory("/proc/self/cgroup", "/sys/fs/cgroup"));
}

const char *simd_name(enum simd simd) {
    static const char *const NAMES[] = {"baseline", "avx2", "avx512"};
    return NAMES[simd];
}

enum simd machine_simd(void) {
    enum simd widest = SIMD_BASELINE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        widest = __builtin_cpu_supports("avx512f") ? SIMD_AVX512 : SIMD_AVX2;
#endif
    const char *cap = getenv("DIFF1D_SIMD");
    for (enum simd simd = SIMD_BASELINE; cap && simd < widest; simd++)
        if (strcasecmp(cap, simd_name(simd)) == 0)
            return simd;
    return widest;
}
