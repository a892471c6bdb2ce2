#include "unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/machine.h"

static void put(const char *path, const char *text) {
    assert_true(make_folders(path_folder(path).text));
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(the_tightest_cgroup_counts_and_cached_files_do_not) {
    put("membership", "0::/job/step\n");
    put("root/job/step/memory.max", "max\n");
    assert_true(isinf(cgroup_free_memory("membership", "root")));
    put("root/job/memory.max", "1000\n");
    put("root/job/memory.current", "700\n");
    put("root/job/memory.stat", "anon 500\ninactive_file 150\nactive_file 50\n");
    assert_close(cgroup_free_memory("membership", "root"), 500, 0);
}

TEST(cgroups_of_version_1_count_too) {
    put("old", "5:cpu:/other\n4:memory:/job\n");
    put("root/memory/job/memory.limit_in_bytes", "900\n");
    put("root/memory/job/memory.usage_in_bytes", "100\n");
    assert_close(cgroup_free_memory("old", "root"), 800, 0);
    put("root/memory/job/memory.stat", "total_cache 70\ntotal_shmem 50\n");
    assert_close(cgroup_free_memory("old", "root"), 820, 0);

    put("old", "6:cpuset:/set\n5:cpu,cpuacct:/job/step\n");
    put("root/cpu/job/step/cpu.cfs_quota_us", "-1\n");
    put("root/cpu/set/cpu.cfs_quota_us", "1\n");
    assert_true(isinf(cgroup_cores("old", "root")));
    put("root/cpu/job/cpu.cfs_quota_us", "250000\n");
    put("root/cpu/job/cpu.cfs_period_us", "100000\n");
    assert_close(cgroup_cores("old", "root"), 2.5, 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_cgroup_counts_and_cached_files_do_not),
        cmocka_unit_test(cgroups_of_version_1_count_too)};
    char folder[] = "/tmp/diff1d-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_one, 8, FTW_DEPTH);
    return failures;
}
