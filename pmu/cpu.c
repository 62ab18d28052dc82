#include "pmu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"

/* Reads only the first CPU's lines: the whole file is slow to make on a large machine. */
static char *read_x86_id(void)
{
    g_autofree char *path = ebs_system_path("/proc/cpuinfo");
    g_autoptr(FILE) file = fopen(path, "re");
    g_autofree char *vendor = NULL;
    long family = 0, model = 0, stepping = 0;
    char line[256];
    while (file && fgets(line, sizeof line, file) && line[0] != '\n') {
        g_auto(GStrv) pair = g_strsplit(line, ":", 2);
        if (!pair[0] || !pair[1])
            continue;
        const char *key = g_strstrip(pair[0]), *value = g_strstrip(pair[1]);
        if (g_str_equal(key, "vendor_id") && !vendor)
            vendor = g_strdup(value);
        else if (g_str_equal(key, "cpu family"))
            family = strtol(value, NULL, 10);
        else if (g_str_equal(key, "model"))
            model = strtol(value, NULL, 10);
        else if (g_str_equal(key, "stepping"))
            stepping = strtol(value, NULL, 10);
    }
    return vendor ? g_strdup_printf("%s-%ld-%lX-%lX", vendor, family, model, stepping)
                  : g_strdup("");
}

static const char *x86_id(void)
{
    static char *id;
    if (g_once_init_enter(&id))
        g_once_init_leave(&id, read_x86_id());
    return id;
}

char *ebs_cpu_id(const ebs_core_pmu *core)
{
    g_autofree char *text =
        ebs_system_text("/sys/devices/system/cpu/cpu%ld/regs/identification/midr_el1",
                        core && core->cpus ? strtol(core->cpus, NULL, 10) : 0);
    if (!text)
        return g_strdup(x86_id());
    unsigned midr = (unsigned)g_ascii_strtoull(text, NULL, 16);
    return g_strdup_printf("Arm-%02X-%03X-r%up%u", midr >> 24, midr >> 4 & 0xfff, midr >> 20 & 0xf,
                           midr & 0xf);
}

bool ebs_cpu_id_matches(const char *pattern, const char *id)
{
    g_autofree char *whole_parts = g_strdup_printf("^(?:%s)(?:-|$)", pattern);
    return g_regex_match_simple(whole_parts, id, G_REGEX_CASELESS, 0);
}

bool ebs_cpu_is_intel(void)
{
    return g_str_has_prefix(x86_id(), "GenuineIntel-");
}

bool ebs_cpu_has_smt(void)
{
    g_autofree char *active = ebs_system_text("/sys/devices/system/cpu/smt/active");
    return g_strcmp0(active, "1") == 0;
}

bool ebs_kernel_is_at_least(int major, int minor)
{
    g_autofree char *release = ebs_system_text("/proc/sys/kernel/osrelease");
    g_autofree char *wanted = g_strdup_printf("%d.%d", major, minor);
    return release && strverscmp(release, wanted) >= 0;
}
