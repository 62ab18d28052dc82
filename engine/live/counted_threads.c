#include "engine/live/counted_threads.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "engine/procfs.h"
#include "pmu/advice.h"
#include "pmu/counter.h"
#include "pmu/record.h"
#include "pmu/ring.h"

#define RING_SIZE (128 * EBS_KIB)

struct ebs_counted_threads {
    const ebs_plan *plan;
    GArray *rings; /* of ebs_ring, one for each online CPU */
    GArray *fds;   /* of the events that write to them */
    GArray *table;
    GHashTable *ids; /* by TID; each is one too high, so that none is NULL */
    GStringChunk *names;
};

/* A fork, an exit or a new name. */
typedef struct {
    int64_t time_ns;
    uint32_t type;
    pid_t pid, tid, parent_tid;
    const char *name;
} news;

static ebs_thread *find(const ebs_counted_threads *self, pid_t tid)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(self->ids, GINT_TO_POINTER(tid)));
    return id ? &g_array_index(self->table, ebs_thread, id - 1) : NULL;
}

static ebs_thread *add(ebs_counted_threads *self, pid_t pid, pid_t tid, const char *name)
{
    const ebs_thread *first = tid == pid ? NULL : find(self, pid);
    ebs_thread thread = {.id = self->table->len,
                         .pid = pid,
                         .tid = tid,
                         .process = first ? first->process : self->table->len,
                         .parent = EBS_NONE,
                         .name = g_string_chunk_insert_const(self->names, name),
                         .start_ns = EBS_NO_TIME,
                         .end_ns = EBS_NO_TIME};
    g_array_append_val(self->table, thread);
    g_hash_table_insert(self->ids, GINT_TO_POINTER(tid), GUINT_TO_POINTER(self->table->len));
    return &g_array_index(self->table, ebs_thread, thread.id);
}

/* Returns 0 or an errno. */
static int follow_on(ebs_counted_threads *self, pid_t tid, int cpu, const ebs_ring *ring)
{
    struct perf_event_attr attr = ebs_counter_dummy();
    attr.inherit = self->plan->target != EBS_TARGET_THREADS;
    attr.comm = attr.task = attr.sample_id_all = attr.use_clockid = 1;
    attr.sample_type = EBS_TRACE_FIELDS;
    attr.clockid = EBS_RING_CLOCK;
    int fd = ebs_counter_open(&attr, tid, cpu, -1);
    if (fd < 0)
        return -fd;
    g_array_append_val(self->fds, fd);
    return ebs_ring_connect(ring, fd);
}

static ebs_error *failure(pid_t tid, int errnum)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    g_autofree char *advice = ebs_advice_for_open(&dummy, tid, errnum);
    return ebs_error_failed("cannot count by thread: %s", advice);
}

ebs_error *ebs_counted_threads_follow(ebs_counted_threads *threads, pid_t pid, pid_t tid,
                                      uint32_t *id)
{
    const ebs_plan *plan = threads->plan;
    const ebs_ring *ring = (ebs_ring *)threads->rings->data;
    *id = EBS_NONE;
    EBS_EACH_CPU(cpu, plan->online) {
        int errnum = follow_on(threads, tid, cpu, ring++);
        if (errnum)
            return ebs_target_may_skip(plan->target, errnum) ? NULL : failure(tid, errnum);
    }
    ebs_task_status status = {.name = "[unknown]"};
    ebs_proc_status(tid, &status);
    ebs_thread *thread = add(threads, pid, tid, status.name);
    thread->priority = status.nice;
    *id = thread->id;
    return NULL;
}

bool ebs_counted_threads_is_newcomer(ebs_counted_threads *threads, pid_t tid, pid_t *pid)
{
    ebs_task_status status;
    if (ebs_counted_threads_has(threads, tid) || !(*pid = ebs_proc_process_of(tid)) ||
        !ebs_proc_status(tid, &status) || status.exiting)
        return false;
    /* A child shows in /proc just before its fork is reported, and runs only after that. */
    if (ebs_counted_threads_has(threads, tid == *pid ? status.parent_pid : *pid) &&
        !ebs_proc_cpu_ns(tid))
        return false;
    ebs_counted_threads_update(threads);
    return !ebs_counted_threads_has(threads, tid);
}

bool ebs_counted_threads_drop_leavers(ebs_counted_threads *threads, const ebs_target *target)
{
    g_autoptr(GArray) alive = ebs_counted_threads_alive(threads);
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH(uint32_t, id, alive)
        g_array_append_val(tids, g_array_index(threads->table, ebs_thread, *id).tid);
    ebs_target_keep_leavers(target, tids);
    bool any = false;
    EBS_EACH(pid_t, tid, tids) {
        ebs_task_status status;
        if (ebs_proc_status(*tid, &status) && !status.exiting) {
            find(threads, *tid)->end_ns = ebs_ring_now_ns();
            any = true;
        }
    }
    return any;
}

bool ebs_counted_threads_has(const ebs_counted_threads *threads, pid_t tid)
{
    const ebs_thread *thread = find(threads, tid);
    return thread && thread->end_ns == EBS_NO_TIME;
}

ebs_error *ebs_counted_threads_new(const ebs_plan *plan, const ebs_target *target,
                                   ebs_counted_threads **out)
{
    g_autoptr(ebs_counted_threads) self = g_new(ebs_counted_threads, 1);
    *self = (ebs_counted_threads){plan,
                                  g_array_new(FALSE, FALSE, sizeof(ebs_ring)),
                                  g_array_new(FALSE, FALSE, sizeof(int)),
                                  g_array_new(FALSE, FALSE, sizeof(ebs_thread)),
                                  g_hash_table_new(NULL, NULL),
                                  g_string_chunk_new(EBS_KIB)};
    EBS_EACH_CPU(cpu, plan->online) {
        ebs_ring ring;
        int errnum = ebs_ring_open(&ring, cpu, RING_SIZE, RING_SIZE);
        if (errnum)
            return ebs_error_errno(errnum, "cannot count by thread: no buffer on CPU %d", cpu);
        g_array_append_val(self->rings, ring);
    }
    g_autoptr(GArray) pids = ebs_target_processes(target);
    g_autoptr(GHashTable) chosen = ebs_target_chosen_threads(target);
    EBS_EACH(pid_t, pid, pids) {
        g_autoptr(GArray) tids = ebs_proc_threads(*pid);
        EBS_EACH(pid_t, tid, tids)
            if (ebs_is_chosen(chosen, *tid))
                EBS_TRY(ebs_counted_threads_follow(self, *pid, *tid, &(uint32_t){0}));
    }
    *out = g_steal_pointer(&self);
    return NULL;
}

void ebs_counted_threads_free(ebs_counted_threads *threads)
{
    if (!threads)
        return;
    EBS_EACH(int, fd, threads->fds)
        ebs_close(fd);
    EBS_EACH(ebs_ring, ring, threads->rings)
        ebs_ring_close(ring);
    g_array_unref(threads->rings);
    g_array_unref(threads->fds);
    g_array_unref(threads->table);
    g_hash_table_unref(threads->ids);
    g_string_chunk_free(threads->names);
    g_free(threads);
}

static void gather(ebs_counted_threads *self, ebs_ring *ring, int64_t until_ns, GArray *all)
{
    static uint64_t scratch[EBS_LARGEST_RECORD / sizeof(uint64_t)];
    for (ebs_ring_refresh(ring); ring->tail < ring->head;) {
        const struct perf_event_header *header = ebs_ring_record(ring, scratch);
        const ebs_record_origin *origin =
            (const void *)((const char *)header + ebs_record_origin_offset(header, false));
        if ((int64_t)origin->time > until_ns)
            break;
        news item = {.time_ns = (int64_t)origin->time, .type = header->type};
        if (header->type == PERF_RECORD_COMM) {
            const ebs_comm_record *comm = (const void *)header;
            item.pid = comm->pid, item.tid = comm->tid;
            item.name = g_string_chunk_insert_const(self->names, comm->name);
        } else if (header->type == PERF_RECORD_LOST) {
            ebs_notice(self->plan->notices,
                       "threads came faster than ebs could follow, so some have no "
                       "name or the wrong one");
        } else {
            const ebs_task_record *task = (const void *)header;
            item.pid = task->pid, item.tid = task->tid, item.parent_tid = task->parent_tid;
        }
        g_array_append_val(all, item);
        ring->tail += header->size;
    }
    ebs_ring_release(ring);
}

static void take(ebs_counted_threads *self, const news *item)
{
    ebs_thread *thread = find(self, item->tid);
    if (item->type == PERF_RECORD_FORK && (!thread || thread->end_ns != EBS_NO_TIME)) {
        const ebs_thread *parent = find(self, item->parent_tid);
        if (self->plan->target == EBS_TARGET_THREADS ||
            (self->plan->criteria && !ebs_counted_threads_has(self, item->parent_tid)))
            return;
        uint32_t parent_id = parent ? parent->id : EBS_NONE;
        thread = add(self, item->pid, item->tid, parent ? parent->name : "[unknown]");
        thread->parent = parent_id;
        thread->start_ns = item->time_ns;
    } else if (thread && item->type == PERF_RECORD_COMM) {
        thread->name = item->name;
    } else if (thread && item->type == PERF_RECORD_EXIT) {
        thread->end_ns = item->time_ns;
    }
}

static int compare_times(const void *left, const void *right)
{
    int64_t a = ((const news *)left)->time_ns, b = ((const news *)right)->time_ns;
    return (a > b) - (a < b);
}

void ebs_counted_threads_update(ebs_counted_threads *threads)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(news));
    int64_t until_ns = ebs_ring_now_ns();
    EBS_EACH(ebs_ring, ring, threads->rings)
        gather(threads, ring, until_ns, all);
    g_array_sort(all, compare_times);
    EBS_EACH(news, item, all)
        take(threads, item);
}

const GArray *ebs_counted_threads_table(const ebs_counted_threads *threads)
{
    return threads->table;
}

uint32_t ebs_counted_threads_id(ebs_counted_threads *threads, pid_t pid, pid_t tid)
{
    if (!find(threads, tid))
        ebs_counted_threads_update(threads);
    return (find(threads, tid) ?: add(threads, pid, tid, "[unknown]"))->id;
}

GArray *ebs_counted_threads_alive(const ebs_counted_threads *threads)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    EBS_EACH(const ebs_thread, thread, threads->table)
        if (thread->end_ns == EBS_NO_TIME)
            g_array_append_val(ids, thread->id);
    return ids;
}
