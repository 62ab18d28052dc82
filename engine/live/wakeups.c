#include "engine/live/wakeups.h"

#include <string.h>

#include "base/units.h"

/* A delivery takes some microseconds. After this long, a soft interrupt may well be a device's. */
#define LONGEST_DELIVERY_NS (50 * EBS_US)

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

struct ebs_traced_cpu {
    bool going_idle;   /* its last switch was to the idle task */
    pid_t sender;      /* the global TID of the last task that sent a packet to this machine */
    int64_t active_ns; /* when that delivery was last seen to be under way */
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
        .cpus = g_new0(struct ebs_traced_cpu, (size_t)hwloc_bitmap_last(plan->online) + 1),
    };
}

void ebs_wakeups_clear(ebs_wakeups *wakeups)
{
    g_clear_pointer(&wakeups->local_tids, g_hash_table_unref);
    g_clear_pointer(&wakeups->global_tids, g_hash_table_unref);
    g_free(wakeups->cpus);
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

/* Whether the record was written by the task that was on the CPU, or on its behalf. */
static bool is_tasks_doing(ebs_wakeups *wakeups, const ebs_sample_id *origin,
                           const trace_common *common)
{
    struct ebs_traced_cpu *cpu = &wakeups->cpus[origin->cpu];
    if (common->flags & (IN_HARD_IRQ | IN_NMI) || !common->global_tid)
        return false;
    if (!(common->flags & IN_SOFT_IRQ))
        return true;
    if (cpu->sender != common->global_tid ||
        (int64_t)origin->time - cpu->active_ns > LONGEST_DELIVERY_NS)
        return false;
    cpu->active_ns = (int64_t)origin->time;
    return true;
}

static pid_t woken_tid(const ebs_wakeups *wakeups, const uint8_t *raw, size_t raw_size)
{
    pid_t tid = tid_field(raw, raw_size, wakeups->woken_offset);
    return wakeups->plan->in_pid_namespace ? look_up(wakeups->local_tids, tid) : tid;
}

void ebs_wakeups_take(ebs_wakeups *wakeups, const ebs_sample_id *origin, const uint8_t *raw,
                      size_t raw_size)
{
    const ebs_plan *plan = wakeups->plan;
    struct ebs_traced_cpu *cpu = &wakeups->cpus[origin->cpu];
    trace_common common;
    memcpy(&common, raw, sizeof common);
    if (common.type == ebs_tracepoint_id(plan->waking)) {
        ebs_sample_id waker = *origin;
        /* A process's last thread gives up its TID, and then wakes the parent. */
        if (waker.tid == -1 && !plan->in_pid_namespace)
            waker.tid = common.global_tid;
        ebs_recorder_wakeup(wakeups->recorder, &waker, woken_tid(wakeups, raw, raw_size),
                            !is_tasks_doing(wakeups, origin, &common));
    } else if (plan->switching && common.type == ebs_tracepoint_id(plan->switching)) {
        cpu->going_idle = !tid_field(raw, raw_size, wakeups->next_offset);
        if (ebs_openings_find(wakeups->openings, origin->tid))
            tie(wakeups, origin->tid, common.global_tid);
    } else if (is_tasks_doing(wakeups, origin, &common)) {
        cpu->sender = common.global_tid;
        cpu->active_ns = (int64_t)origin->time;
    }
}

void ebs_wakeups_take_stack(ebs_wakeups *wakeups, ebs_decoded_sample *sample)
{
    trace_common common;
    memcpy(&common, sample->raw, sizeof common);
    /* The code that an interrupt happened to stop had no part in the wake-up. */
    if (!is_tasks_doing(wakeups, &sample->origin, &common)) {
        sample->registers = NULL;
        sample->user_length = 0;
    }
    /* This copy has a fixed size, so the tuner should not hear that it was too short. */
    sample->stack_requested = SIZE_MAX;
    ebs_recorder_waker_stack(wakeups->recorder, sample,
                             woken_tid(wakeups, sample->raw, sample->raw_size));
}

pid_t ebs_wakeups_nameless_next(const ebs_wakeups *wakeups, int cpu)
{
    if (!wakeups->plan->in_pid_namespace || wakeups->cpus[cpu].going_idle)
        return 0;
    return wakeups->plan->switching ? EBS_TID_HIDDEN : -1;
}
