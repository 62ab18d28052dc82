#include "engine/live/execs.h"

#include "base/units.h"
#include "engine/procfs.h"

enum {
    MOST_NOTICES = 3
};

void ebs_execs_init(ebs_execs *execs, ebs_counters *counters)
{
    *execs = (ebs_execs){counters, g_hash_table_new_full(NULL, NULL, NULL, g_free), 0};
}

void ebs_execs_clear(ebs_execs *execs)
{
    g_clear_pointer(&execs->under_way, g_hash_table_unref);
}

void ebs_execs_begin(ebs_execs *execs, pid_t pid, const char *name)
{
    if (ebs_recorder_thread_count(execs->counters->recorder, pid))
        g_hash_table_insert(execs->under_way, GINT_TO_POINTER(pid), g_strdup(name));
}

void ebs_execs_end(ebs_execs *execs, pid_t pid)
{
    g_hash_table_remove(execs->under_way, GINT_TO_POINTER(pid));
}

void ebs_execs_end_all(ebs_execs *execs)
{
    g_hash_table_remove_all(execs->under_way);
}

static void lose_process(ebs_execs *execs, const ebs_sample_id *task, const char *name)
{
    ebs_counters *counters = execs->counters;
    int64_t epoch_ns = ebs_recorder_get_status(counters->recorder)->epoch_ns;
    ebs_recorder_lose_task(counters->recorder, task);
    g_hash_table_add(counters->forbidden, GINT_TO_POINTER(task->pid));
    if (execs->lost++ < MOST_NOTICES)
        ebs_notice(counters->plan->notices,
                   "%s (PID %d) was not followed from %.3f s on, since it is a set-user-ID or "
                   "otherwise privileged program: no figure holds its CPU time, or its children's; "
                   "record with --system-wide as root",
                   name, task->pid, ebs_seconds(MAX((int64_t)task->time - epoch_ns, 0)));
    else
        ebs_notice(counters->plan->notices, "more privileged programs were not followed");
}

bool ebs_execs_take_false_exit(ebs_execs *execs, const ebs_sample_id *task)
{
    const ebs_plan *plan = execs->counters->plan;
    g_autofree char *name = NULL;
    if (!g_hash_table_steal_extended(execs->under_way, GINT_TO_POINTER(task->tid), NULL,
                                     (void **)&name))
        return false;
    /* Such a plan records no mappings, so only /proc can tell. */
    if (plan->cpu_wide_births) {
        ebs_task_status status;
        return ebs_proc_status(task->tid, &status) && !status.exiting;
    }
    /* The events of whole CPUs go on. */
    if (!ebs_plan_is_cpu_wide(plan, EBS_MAPPING_RING))
        lose_process(execs, task, name);
    return true;
}
