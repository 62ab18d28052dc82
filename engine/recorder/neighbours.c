#include "engine/recorder/neighbours.h"

#include "base/units.h"

/* No record tells of a stranger's exit or exec, so the machine is asked again after this long. */
#define TRUST_NS EBS_SECOND
#define LONGEST_SWEEP_NS (30 * EBS_SECOND)
enum {
    MOST_STRANGERS = 16384
};

typedef struct {
    uint32_t id;
    pid_t pid;
    int64_t checked_ns;
    int64_t sweep_ns; /* when to ask whether it has ended: ever later while it is not seen */
    ebs_task_status status;
} stranger;

void ebs_neighbours_init(ebs_neighbours *neighbours, ebs_tasks *tasks)
{
    *neighbours = (ebs_neighbours){tasks, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

void ebs_neighbours_clear(ebs_neighbours *neighbours)
{
    g_hash_table_unref(neighbours->strangers);
}

static gboolean give_up(void *tid G_GNUC_UNUSED, void *known, void *tasks)
{
    g_array_append_val(((ebs_tasks *)tasks)->journal->batch->gone_threads, ((stranger *)known)->id);
    return TRUE;
}

static gboolean give_up_if_ended(void *tid, void *known, void *context)
{
    ebs_tasks *tasks = context;
    stranger *self = known;
    int64_t now_ns = tasks->journal->status.time_ns;
    if (now_ns < self->sweep_ns)
        return FALSE;
    self->sweep_ns = now_ns + MIN(now_ns - self->checked_ns, LONGEST_SWEEP_NS);
    ebs_task_status status;
    return !ebs_tasks_describe(tasks, GPOINTER_TO_INT(tid), &status) && give_up(tid, known, tasks);
}

void ebs_neighbours_forget_ended(ebs_neighbours *neighbours)
{
    g_hash_table_foreach_remove(neighbours->strangers, give_up_if_ended, neighbours->tasks);
}

static uint32_t stranger_id(ebs_neighbours *neighbours, pid_t pid, pid_t tid, int64_t time_ns)
{
    stranger *known = g_hash_table_lookup(neighbours->strangers, GINT_TO_POINTER(tid));
    if (known && known->pid == pid && time_ns - known->checked_ns < TRUST_NS)
        return known->id;

    ebs_task_status status = {0};
    bool lives = ebs_tasks_describe(neighbours->tasks, tid, &status);
    if (!known || known->pid != pid ||
        (lives && (status.start_ticks != known->status.start_ticks ||
                   !g_str_equal(status.name, known->status.name)))) {
        if (known)
            give_up(NULL, known, neighbours->tasks);
        if (g_hash_table_size(neighbours->strangers) >= MOST_STRANGERS)
            g_hash_table_foreach_remove(neighbours->strangers, give_up, neighbours->tasks);
        known = g_new(stranger, 1);
        *known =
            (stranger){.id = ebs_tasks_add_entry(neighbours->tasks, pid, tid, status.name, true),
                       .pid = pid,
                       .status = status};
        g_hash_table_replace(neighbours->strangers, GINT_TO_POINTER(tid), known);
    }
    known->checked_ns = time_ns;
    known->sweep_ns = time_ns + 2 * TRUST_NS;
    return known->id;
}

uint32_t ebs_neighbours_id(ebs_neighbours *neighbours, pid_t pid, pid_t tid, int64_t time_ns)
{
    if (tid <= 0)
        return EBS_NONE;
    const ebs_task *task = ebs_tasks_find(neighbours->tasks, tid);
    uint32_t id = task ? task->entry.id : ebs_tasks_just_ended(neighbours->tasks, tid, time_ns);
    return id != EBS_NONE ? id : stranger_id(neighbours, pid, tid, time_ns);
}
