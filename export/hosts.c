#include "export/hosts.h"

enum {
    HOSTS_IN_NOTICE = 8
};

static int cpu_limit(const GArray *cpus)
{
    return cpus->len ? g_array_index(cpus, int, cpus->len - 1) + 1 : 0;
}

ebs_host *ebs_number_hosts(const ebs_selection *selection, ebs_notices *notices)
{
    size_t count = ebs_selection_count(selection);
    g_autofree ebs_host *distinct = g_new0(ebs_host, count);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    ebs_host *by_result = g_new(ebs_host, count);
    for (size_t i = 0; i < count; i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        guint index = names->len;
        if (!g_ptr_array_find_with_equal_func(names, setup->host, g_str_equal, &index))
            g_ptr_array_add(names, setup->host);
        int cpus = MAX(cpu_limit(setup->cpus), cpu_limit(setup->online_cpus));
        distinct[index].cpu_count = MAX(distinct[index].cpu_count, cpus);
        by_result[i].index = distinct[index].index = index;
    }

    g_autoptr(GString) numbering = g_string_new(NULL);
    for (guint i = 1; i < names->len; i++) {
        distinct[i].first_cpu = distinct[i - 1].first_cpu + distinct[i - 1].cpu_count;
        if (i < HOSTS_IN_NOTICE)
            g_string_append_printf(numbering, ", %s from %d", (char *)names->pdata[i],
                                   distinct[i].first_cpu);
    }
    if (names->len > 1)
        ebs_notice(notices, "CPUs are numbered across hosts: %s from 0%s%s",
                   (char *)names->pdata[0], numbering->str,
                   names->len > HOSTS_IN_NOTICE ? ", and so on" : "");
    for (size_t i = 0; i < count; i++)
        by_result[i] = distinct[by_result[i].index];
    return by_result;
}
