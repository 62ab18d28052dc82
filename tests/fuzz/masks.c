/* CPU masks, on a synthetic machine of 64 CPUs. */
#include "cpumask/syntax.h"
#include "tests/fuzz/fuzz.h"

static const ebs_topology *machine(void)
{
    static ebs_topology *topology;
    if (!topology) {
        g_setenv("HWLOC_SYNTHETIC", "pack:2 [numa] core:16 pu:2", TRUE);
        REQUIRE(succeeds(ebs_topology_load(NULL, 0, &topology)));
    }
    return topology;
}

static ebs_cpuset *resolve(const char *text, bool has_application)
{
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    ebs_cpuset *cpus = NULL;
    if (!succeeds(ebs_mask_resolve(machine(), text, has_application, &cpus, notices)))
        return NULL;
    REQUIRE(!hwloc_bitmap_iszero(cpus));
    REQUIRE(hwloc_bitmap_isincluded(cpus, ebs_topology_online(machine())));
    return cpus;
}

/* A mask written back as an activity holds it means the same CPUs. */
static void check_round_trip(const ebs_mask *mask, const ebs_cpuset *cpus)
{
    g_autofree char *list = ebs_mask_list(mask);
    g_autofree char *text = NULL;
    REQUIRE(succeeds(ebs_mask_compose(mask->mode, list, &text)));
    g_autoptr(ebs_cpuset) again = resolve(text, false);
    REQUIRE(cpus ? again && hwloc_bitmap_isequal(cpus, again) : !again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_autoptr(ebs_cpuset) cpus = resolve(text, size % 2);
    g_autoptr(ebs_mask) mask = NULL;
    if (succeeds(ebs_mask_parse(text, &mask)))
        check_round_trip(mask, cpus);
    else
        REQUIRE(!cpus);
    g_autofree char *composed = NULL;
    succeeds(ebs_mask_compose((ebs_mask_mode)(size % (EBS_MASK_TOPOLOGY + 1)), text, &composed));
    return 0;
}
