#include "engine/live/wakeups.h"

#include <string.h>

/* The fields that every tracepoint's record begins with. */
typedef struct {
    uint16_t type;
    uint8_t flags;
    uint8_t preempt_count;
    int32_t global_tid;
} trace_common;

enum {
    IN_HARD_IRQ = 0x08,
    IN_SOFT_IRQ = 0x10,
    IN_NMI = 0x40
};

void ebs_wakeups_init(ebs_wakeups *wakeups, const ebs_plan *plan, ebs_recorder *recorder,
                      const ebs_openings *openings)
{
    *wakeups = (ebs_wakeups){
        .plan = plan,
        .recorder = recorder,
        .openings = openings,
        .woken_offset = plan->waking ? ebs_tracepoint_offset(plan->waking, "pid") : -1,
        .next_offset = plan->switching ? ebs_tracepoint_offset(plan->switching, "next_pid") : -1,
        .local_tids = g_hash_table_new(NULL, NULL),
        .global_tids = g_hash_table_new(NULL, NULL),
        .going_idle = hwloc_bitmap_alloc(),
    };
}

void ebs_wakeups_clear(ebs_wakeups *wakeups)
{
    g_clear_pointer(&wakeups->local_tids, g_hash_table_unref);
    g_clear_pointer(&wakeups->global_tids, g_hash_table_unref);
    g_clear_pointer(&wakeups->going_idle, hwloc_bitmap_free);
}

static pid_t look_up(GHashTable *tids, pid_t tid)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(tids, GINT_TO_POINTER(tid)));
}

void ebs_wakeups_forget(ebs_wakeups *wakeups, pid_t tid)
{
    g_hash_table_remove(wakeups->local_tids, GINT_TO_POINTER(look_up(wakeups->global_tids, tid)));
    g_hash_table_remove(wakeups->global_tids, GINT_TO_POINTER(tid));
}

static void tie(ebs_wakeups *wakeups, pid_t tid, pid_t global_tid)
{
    if (look_up(wakeups->global_tids, tid) == global_tid)
        return;
    ebs_wakeups_forget(wakeups, tid);
    ebs_wakeups_forget(wakeups, look_up(wakeups->local_tids, global_tid));
    g_hash_table_insert(wakeups->local_tids, GINT_TO_POINTER(global_tid), GINT_TO_POINTER(tid));
    g_hash_table_insert(wakeups->global_tids, GINT_TO_POINTER(tid), GINT_TO_POINTER(global_tid));
}

static pid_t tid_field(const uint8_t *raw, size_t raw_size, int offset)
{
    int32_t value = 0;
    if (offset >= 0 && (size_t)offset + sizeof value <= raw_size)
        memcpy(&value, raw + offset, sizeof value);
    return value;
}

void ebs_wakeups_take(ebs_wakeups *wakeups, const ebs_sample_id *origin, const uint8_t *raw,
                      size_t raw_size)
{
    const ebs_plan *plan = wakeups->plan;
    trace_common common;
    memcpy(&common, raw, sizeof common);
    if (common.type != ebs_tracepoint_id(plan->waking)) {
        if (tid_field(raw, raw_size, wakeups->next_offset))
            hwloc_bitmap_clr(wakeups->going_idle, (unsigned)origin->cpu);
        else
            hwloc_bitmap_set(wakeups->going_idle, (unsigned)origin->cpu);
        if (ebs_openings_find(wakeups->openings, origin->tid))
            tie(wakeups, origin->tid, common.global_tid);
        return;
    }
    pid_t woken = tid_field(raw, raw_size, wakeups->woken_offset);
    ebs_sample_id waker = *origin;
    if (plan->in_pid_namespace)
        woken = look_up(wakeups->local_tids, woken);
    else if (waker.tid < 0) /* a process's last thread gives up its TID, then wakes the parent */
        waker.tid = common.global_tid;
    ebs_recorder_wakeup(wakeups->recorder, &waker, woken,
                        common.flags & (IN_HARD_IRQ | IN_SOFT_IRQ | IN_NMI) || !common.global_tid);
}

pid_t ebs_wakeups_nameless_next(const ebs_wakeups *wakeups, int cpu)
{
    if (!wakeups->plan->in_pid_namespace || hwloc_bitmap_isset(wakeups->going_idle, (unsigned)cpu))
        return 0;
    return wakeups->plan->switching ? EBS_TID_HIDDEN : -1;
}
