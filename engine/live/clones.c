#include "engine/live/clones.h"

#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"

/* After a turn this long, a slow switch costs well under 1%. */
#define LONG_TURN_NS EBS_MS

enum {
    /* A shell, or a main thread that joins the others, sleeps too, but only a few times. */
    FEW_WAITS = 100
};

static int64_t number_after(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

bool ebs_clones_are_needed(const ebs_openings *tasks)
{
    if (ebs_openings_count(tasks) < 2)
        return false;
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sleepers = g_hash_table_new(NULL, NULL);
    EBS_EACH_VALUE(ebs_covered_task, task, tasks->by_tid) {
        g_autofree char *status = ebs_proc_task_file(task->tid, "status");
        if (!status)
            continue;
        int64_t pid = number_after(status, "\nTgid:");
        g_hash_table_add(parents,
                         GINT_TO_POINTER(pid == task->tid ? number_after(status, "\nPPid:") : pid));
        if (task->was_attached)
            continue;
        int64_t waits = number_after(status, "\nvoluntary_ctxt_switches:");
        if (waits >= FEW_WAITS && waits * LONG_TURN_NS > ebs_proc_cpu_ns(task->tid))
            return true;
        if (strstr(status, "\nState:\tS"))
            g_hash_table_add(sleepers, GINT_TO_POINTER(task->tid));
    }
    /* A parent sleeps until its children end. Any other sleeper may be waiting for work. */
    EBS_EACH_VALUE(void, tid, sleepers)
        if (!g_hash_table_contains(parents, tid))
            return true;
    return false;
}

bool ebs_clones_may_be_needed(const ebs_openings *tasks)
{
    EBS_EACH_VALUE(ebs_covered_task, task, tasks->by_tid)
        if (ebs_proc_thread_count(task->tid) > 1)
            return true;
    return ebs_clones_are_needed(tasks);
}
