/* ebs cpus: the topology, or the CPUs that a mask means. */
#include "activity/settings.h"
#include "cli/commands.h"
#include "cli/print/table.h"
#include "cpumask/mask.h"

/* For each CPU, the number of the object that holds it, or -1. */
static int *map_level(const ebs_topology *topology, ebs_cpu_level level)
{
    int cpu_count = hwloc_bitmap_last(ebs_topology_present(topology)) + 1;
    int *owners = g_new(int, cpu_count);
    for (int cpu = 0; cpu < cpu_count; cpu++)
        owners[cpu] = -1;
    for (int index = (int)ebs_topology_count(topology, level); index-- > 0;) {
        g_autoptr(ebs_cpuset) cpus = ebs_topology_cpus(topology, level, index);
        for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
            owners[cpu] = index;
    }
    return owners;
}

static void add_number(ebs_table *table, int number)
{
    if (number < 0)
        ebs_table_empty(table);
    else
        ebs_table_integer(table, number);
}

static void print_rows(const ebs_topology *topology, const ebs_cpuset *shown, ebs_format format)
{
    g_autoptr(ebs_table) table = ebs_table_new(stdout, format);
    g_autoptr(GPtrArray) levels = g_ptr_array_new_with_free_func(g_free);
    ebs_table_column(table, "cpu", EBS_ALIGN_RIGHT);
    ebs_table_column(table, "online", EBS_ALIGN_LEFT);
    ebs_table_column(table, "available", EBS_ALIGN_LEFT);
    ebs_table_column(table, "index", EBS_ALIGN_RIGHT);
    for (int level = 0; level < EBS_CPU_LEVELS; level++) {
        ebs_table_column(table, ebs_cpu_level_names[level], EBS_ALIGN_RIGHT);
        g_ptr_array_add(levels, map_level(topology, level));
    }
    const ebs_cpuset *present = ebs_topology_present(topology);
    for (int cpu = -1, index = -1; (cpu = hwloc_bitmap_next(present, cpu)) >= 0;) {
        bool available = hwloc_bitmap_isset(ebs_topology_available(topology), cpu);
        index += available;
        if (!hwloc_bitmap_isset(shown, cpu))
            continue;
        ebs_table_integer(table, cpu);
        ebs_table_boolean(table, hwloc_bitmap_isset(ebs_topology_online(topology), cpu));
        ebs_table_boolean(table, available);
        add_number(table, available ? index : -1);
        for (int level = 0; level < EBS_CPU_LEVELS; level++)
            add_number(table, ((int *)levels->pdata[level])[cpu]);
    }
}

/* Without ranges, so that a script can split it; taskset reads it too. */
static void print_numbers(const ebs_cpuset *cpus)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        printf("%d%c", cpu, cpu == hwloc_bitmap_last(cpus) ? '\n' : ',');
}

static ebs_error *show_cpus(GOptionContext *context, char **argv)
{
    ebs_format format = EBS_FORMAT_TABLE;
    g_autofree char *pids = NULL;
    const GOptionEntry entries[] = {
        {"pid", 0, 0, G_OPTION_ARG_FILENAME, &pids,
         "Count as available what these processes may use", "P[,P...]"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    ebs_format_add_option(context, &format);
    g_auto(GStrv) operands = NULL;
    EBS_TRY(ebs_command_parse(context, argv, &operands));

    g_autoptr(ebs_activity) target = ebs_activity_new();
    if (pids)
        EBS_TRY(ebs_error_prefix(
            ebs_setting_parse(&ebs_activity_settings[EBS_SET_PIDS], pids, NULL, target),
            "--pid: "));
    g_autoptr(ebs_topology) topology = NULL;
    EBS_TRY(ebs_topology_load((pid_t *)target->pids->data, target->pids->len, &topology));
    if (!operands[0]) {
        print_rows(topology, ebs_topology_present(topology), format);
        return NULL;
    }

    g_autofree char *mask = g_strjoinv(" ", operands);
    g_autoptr(ebs_notices) notices = ebs_notices_new();
    g_autoptr(ebs_cpuset) cpus = NULL;
    EBS_TRY(ebs_mask_resolve(topology, mask, false, &cpus, notices));
    ebs_say_notices(notices);
    if (format == EBS_FORMAT_TABLE)
        print_numbers(cpus);
    else
        print_rows(topology, cpus, format);
    return NULL;
}

const ebs_command ebs_cpus_command = {
    .name = "cpus",
    .operands = "[MASK]",
    .summary = "show the CPUs and their topology, or the numbers that a mask means",
    .examples = "ebs cpus\n"
                "ebs cpus index:0-1\n"
                "ebs cpus numa:0 --format csv\n",
    .run = show_cpus,
};
