// What the host offers this process.
#pragma once

// Seconds on a clock that never jumps.
double clock_seconds(void);

// Cores that the process may use, by its affinity, OMP_NUM_THREADS and its cgroup's quota, if so
// many processes share its cores.
int machine_cores(int sharers);

// Bytes that it can still take without swapping or passing a cgroup's or its own limit.
double machine_free_memory(void);

// The room under the cgroups that `membership`, in the format of /proc/self/cgroup, names in the
// hierarchy mounted at `root`. Infinite where there is no limit.
double cgroup_free_memory(const char *membership, const char *root);
double cgroup_cores(const char *membership, const char *root);

enum simd { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 };

// The widest instructions that the processor has and DIFF1D_SIMD allows.
enum simd machine_simd(void);
const char *simd_name(enum simd simd);
