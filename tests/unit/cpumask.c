#include <sched.h>
#include <stdlib.h>

#include "cpumask/syntax.h"
#include "tests/unit/suite.h"

/* Linux's usual numbering: CPUs n and n + 32 share a core. */
#define MACHINE "pack:2 [numa] core:16 pu:2(indexes=2*32:1*2)"
#define JOB "33,39,40,51"

static ebs_cpuset *cpuset(const char *list)
{
    ebs_cpuset *cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(cpus, list);
    return cpus;
}

/* The 64-CPU machine as a process confined to `allowed` sees it, with two kinds of core. */
static ebs_topology *machine(const char *allowed)
{
    hwloc_topology_t hwloc;
    hwloc_topology_init(&hwloc);
    hwloc_topology_set_flags(hwloc, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    ck_assert_int_eq(hwloc_topology_set_synthetic(hwloc, MACHINE), 0);
    ck_assert_int_eq(hwloc_topology_load(hwloc), 0);
    g_autoptr(ebs_cpuset) job = cpuset(allowed), small = cpuset("0-7"), big = cpuset("8-63");
    ck_assert_int_eq(hwloc_topology_allow(hwloc, job, NULL, HWLOC_ALLOW_FLAG_CUSTOM), 0);
    hwloc_cpukinds_register(hwloc, small, 0, 0, NULL, 0);
    hwloc_cpukinds_register(hwloc, big, 1, 0, NULL, 0);
    g_autofree char *path = NULL;
    close(g_file_open_tmp("ebs-machine-XXXXXX", &path, NULL));
    ck_assert_int_eq(hwloc_topology_export_xml(hwloc, path, 0), 0);
    hwloc_topology_destroy(hwloc);

    ebs_topology *topology = NULL;
    setenv("HWLOC_XMLFILE", path, 1);
    assert_ok(ebs_topology_load(NULL, 0, &topology));
    unsetenv("HWLOC_XMLFILE");
    unlink(path);
    return topology;
}

static ebs_error *resolve(const ebs_topology *topology, const char *mask, bool has_application,
                          const char *expected, const char *notice)
{
    g_autoptr(ebs_cpuset) cpus = NULL;
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    EBS_TRY(ebs_mask_resolve(topology, mask, has_application, &cpus, notices));
    g_autofree char *list = ebs_cpuset_format(cpus);
    ck_assert_pstr_eq(list, expected);
    ck_assert(strstr(notices->pdata[0], "not from this machine"));
    ck_assert_uint_eq(notices->len, notice ? 2 : 1);
    ck_assert(!notice || strstr(notices->pdata[1], notice));
    return NULL;
}

START_TEST(every_mode_in_a_batch_job)
{
    static const char *const masks[][2] = {
        {"all", "0-63"},
        {"available", "33,39-40,51"},
        {"index:0-1", "33,39"},
        {"index:3", "51"},
        {"index:0-3:2", "33,40"},
        {" INDEX : 0 - 1 ", "33,39"},
        {"0-3,8", "0-3,8"},
        {"8 0-3,\n2,", "0-3,8"},
        {"system:0-7:2", "0,2,4,6"},
        {"core:2-3", "2-3,34-35"},
        {"package:0", "0-15,32-47"},
        {"numa:1", "16-31,48-63"},
        {"kind:0", "0-7"},
        {"core:0,2,numa:1", "0,2,16-32,34,48-63"},
    };
    g_autoptr(ebs_topology) topology = machine(JOB);
    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++)
        assert_ok(resolve(topology, masks[i][0], false, masks[i][1], NULL));
}
END_TEST

START_TEST(a_mask_that_misses_the_application)
{
    g_autoptr(ebs_topology) topology = machine(JOB);
    assert_fails(resolve(topology, "0-1", true, NULL, NULL), "did you mean index:0-1?");
    assert_fails(resolve(topology, "8-15", true, NULL, NULL), "did you mean index:0-3?");
    assert_ok(resolve(topology, "system:0-1", true, "0-1", "CPU 0-1 is in the mask but not"));
    assert_ok(resolve(topology, "32-33", true, "32-33", "CPU 32 is in the mask but not"));
    assert_ok(resolve(topology, "33,51", true, "33,51", NULL));
    assert_ok(resolve(topology, "all", true, "0-63", NULL));
}
END_TEST

START_TEST(impossible_masks_name_the_choices)
{
    static const char *const masks[][2] = {
        {"", "is empty"},
        {"60-65", "no CPU 64-65; choose from 0-63"},
        {"index:4", "4 CPUs are available (33,39-40,51); choose from index:0-3"},
        {"core:32", "choose from core:0-31"},
        {"kind:2", "choose from kind:0-1"},
        {"indx:0", "did you mean index?"},
        {"3-1", "did you mean 1-3?"},
        {"0-7:0", "stride"},
        {"0x3", "not a decimal number"},
        {"-1", "expected a number"},
        {"0,,1", "expected a number"},
        {"1-", "missing at the end"},
        {"index:", "missing at the end"},
        {"index", "needs a list"},
        {"all:0", "takes no list"},
        {"0,core:1", "mixes the modes"},
        {"0-99999999999999999999999", "go up to 65535"},
    };
    g_autoptr(ebs_topology) topology = machine(JOB);
    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++)
        assert_fails(resolve(topology, masks[i][0], false, NULL, NULL), masks[i][1]);
}
END_TEST

START_TEST(indexes_follow_the_available_cpus_in_any_job)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0; round < 20; round++) {
        int job[64], count = 0;
        g_autoptr(GString) allowed = g_string_new(NULL);
        for (int cpu = 0; cpu < 64; cpu++) {
            if (g_rand_int_range(random, 0, 5) && (count || cpu < 63))
                continue;
            g_string_append_printf(allowed, "%s%d", count ? "," : "", cpu);
            job[count++] = cpu;
        }
        g_autoptr(ebs_topology) topology = machine(allowed->str);
        for (int index = 0; index < count; index++) {
            g_autofree char *mask = g_strdup_printf("index:%d", index);
            g_autofree char *expected = g_strdup_printf("%d", job[index]);
            assert_ok(resolve(topology, mask, true, expected, NULL));
        }
    }
}
END_TEST

START_TEST(loading_leaves_affinity_and_environment)
{
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    g_auto(GStrv) environment = g_get_environ();
    g_autoptr(ebs_topology) topology = NULL;
    assert_ok(ebs_topology_load(NULL, 0, &topology));
    sched_getaffinity(0, sizeof after, &after);
    ck_assert(CPU_EQUAL(&before, &after));
    ck_assert(g_strv_equal((const char *const *)environment, (const char *const *)environ));
    ck_assert_int_eq(hwloc_bitmap_weight(ebs_topology_available(topology)), CPU_COUNT(&before));
}
END_TEST

EBS_SUITE(cpumask, every_mode_in_a_batch_job, a_mask_that_misses_the_application,
          impossible_masks_name_the_choices, indexes_follow_the_available_cpus_in_any_job,
          loading_leaves_affinity_and_environment)
