#include "engine/recorder/tracker.h"

#include "base/units.h"

/* With more between a switch-out and a switch-in, a task that we do not see may have run. */
#define LONGEST_SWITCH_NS (5 * EBS_US)

typedef struct {
    pid_t exiting_tid;       /* has exited here, and waits for its last switch */
    uint32_t last_ended;     /* whose samples these are, once the kernel gives no TID */
    int64_t switched_out_ns; /* the last time that a task left it */
    pid_t switched_out_tid;
} cpu_state;

void ebs_tracker_init(ebs_tracker *tracker, ebs_journal *journal, ebs_code_files *files)
{
    ebs_tasks_init(&tracker->tasks, journal, files, tracker->setup);
    ebs_neighbours_init(&tracker->neighbours, &tracker->tasks);
    tracker->switching = (ebs_switching){.tasks = &tracker->tasks, .setup = tracker->setup};
    tracker->cpus = g_array_new(FALSE, FALSE, sizeof(cpu_state));
    for (size_t i = 0; i < EBS_STAND_INS; i++)
        tracker->stand_ins[i] = EBS_NONE;
}

void ebs_tracker_clear(ebs_tracker *tracker)
{
    ebs_neighbours_clear(&tracker->neighbours);
    ebs_tasks_clear(&tracker->tasks);
    g_array_unref(tracker->cpus);
}

static int64_t now_ns(const ebs_tracker *tracker)
{
    return tracker->tasks.journal->status.time_ns;
}

/* The first entry stands for an unknown CPU. */
static cpu_state *state_of(ebs_tracker *tracker, int cpu)
{
    guint index = cpu >= 0 && cpu < EBS_MAX_CPUS ? (guint)cpu + 1 : 0;
    while (tracker->cpus->len <= index)
        g_array_append_val(tracker->cpus, ((cpu_state){.last_ended = EBS_NONE}));
    return &g_array_index(tracker->cpus, cpu_state, index);
}

static void tell_added(const ebs_tracker *tracker, pid_t tid, pid_t parent_tid,
                       ebs_task_arrival arrival)
{
    if (tracker->observer.added)
        tracker->observer.added(tracker->observer.context, tid, parent_tid, arrival);
}

static ebs_task *add_found(ebs_tracker *tracker, pid_t pid, pid_t tid,
                           const ebs_task_status *status, ebs_task_arrival arrival)
{
    ebs_task *task = ebs_tasks_add_found(&tracker->tasks, pid, tid, status, now_ns(tracker));
    tell_added(tracker, tid, 0, arrival);
    ebs_switching_found(&tracker->switching, task);
    return task;
}

bool ebs_tracker_knows(const ebs_tracker *tracker, pid_t tid)
{
    return ebs_tasks_find(&tracker->tasks, tid) ||
           ebs_tasks_just_ended(&tracker->tasks, tid, now_ns(tracker)) != EBS_NONE;
}

ebs_task *ebs_tracker_adopt(ebs_tracker *tracker, pid_t pid, pid_t tid)
{
    if (pid <= 0 || tid <= 0 || tracker->descendants_only || ebs_tracker_knows(tracker, tid))
        return NULL;
    ebs_task_status status = {.name = "[unknown]"};
    ebs_tasks_describe(&tracker->tasks, tid, &status);
    /* It was on a CPU at this record's time, whatever it does by now. */
    if (tracker->tasks.machine->describe_task)
        status.state = 'R';
    return add_found(tracker, pid, tid, &status, EBS_TASK_ADOPTED);
}

void ebs_tracker_add(ebs_tracker *tracker, pid_t pid, pid_t tid, const ebs_task_status *status)
{
    if (!ebs_tasks_find(&tracker->tasks, tid))
        add_found(tracker, pid, tid, status, EBS_TASK_GIVEN);
}

void ebs_tracker_add_held(ebs_tracker *tracker, pid_t pid, int nice)
{
    ebs_task *task = ebs_tasks_add_born(&tracker->tasks, pid, pid, NULL, now_ns(tracker));
    task->entry.priority = nice;
    ebs_tasks_read_cgroup(&tracker->tasks, task);
    task->entry.unrecorded_cpu_ns = ebs_tasks_cpu_ns(&tracker->tasks, pid);
    tell_added(tracker, pid, 0, EBS_TASK_GIVEN);
}

/* `cpu` is -1 if its exit was not seen. */
static void end_task(ebs_tracker *tracker, ebs_task *task, int cpu, uint32_t next)
{
    if (cpu >= 0)
        state_of(tracker, cpu)->last_ended = task->entry.id;
    if (tracker->observer.removed)
        tracker->observer.removed(tracker->observer.context, task->tid);
    ebs_switching_exit(&tracker->switching, task, now_ns(tracker), cpu, next);
    task->entry.end_ns = ebs_journal_time(tracker->tasks.journal, now_ns(tracker));
    ebs_tasks_remove(&tracker->tasks, task, now_ns(tracker));
}

static void end_exiting_on(ebs_tracker *tracker, int cpu, uint32_t next)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, state_of(tracker, cpu)->exiting_tid);
    state_of(tracker, cpu)->exiting_tid = 0;
    if (task && task->exiting)
        end_task(tracker, task, cpu, next);
}

void ebs_tracker_end_exiting(ebs_tracker *tracker)
{
    for (int cpu = -1; cpu + 1 < (int)tracker->cpus->len; cpu++)
        end_exiting_on(tracker, cpu, EBS_NONE);
}

void ebs_tracker_remove(ebs_tracker *tracker, pid_t tid)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, tid);
    if (task && !task->exiting)
        end_task(tracker, task, -1, EBS_NONE);
}

void ebs_tracker_lose(ebs_tracker *tracker, const ebs_sample_id *origin)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, origin->tid);
    if (!task)
        return;
    if (tracker->observer.removed)
        tracker->observer.removed(tracker->observer.context, task->tid);
    ebs_switching_leave(&tracker->switching, task, now_ns(tracker));
    ebs_tasks_remove(&tracker->tasks, task, now_ns(tracker));
    tracker->tasks.ended[(unsigned)origin->tid % EBS_ENDED_TASKS].tid = 0;
}

/* For a record that gives the TID to another task, if the one that has it is exiting. */
static ebs_task *find_unless_exiting(ebs_tracker *tracker, pid_t tid)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, tid);
    if (!task || !task->exiting)
        return task;
    end_task(tracker, task, task->schedule.cpu, EBS_NONE);
    return NULL;
}

void ebs_tracker_fork(ebs_tracker *tracker, const ebs_sample_id *origin, pid_t parent_pid,
                      pid_t parent_tid)
{
    /* A live task with this TID is the child itself, found before its record or announced twice.
     * But if records were lost since it was added, it is an earlier task whose exit was missed. */
    ebs_task *holder = find_unless_exiting(tracker, origin->tid);
    if (origin->tid <= 0 || (holder && holder->seen_ns >= tracker->last_mapping_loss_ns))
        return;
    if (holder)
        end_task(tracker, holder, -1, EBS_NONE);
    const ebs_task *parent = parent_tid == origin->tid
                                 ? NULL
                                 : ebs_tracker_find_or_adopt(tracker, parent_pid, parent_tid);
    if (!parent && tracker->descendants_only)
        return;
    ebs_task *child =
        ebs_tasks_add_born(&tracker->tasks, origin->pid, origin->tid, parent, now_ns(tracker));
    tell_added(tracker, child->tid, parent ? parent->tid : 0, EBS_TASK_FORKED);
    ebs_switching_born(&tracker->switching, child);
}

void ebs_tracker_exit(ebs_tracker *tracker, const ebs_sample_id *origin)
{
    ebs_task *task = ebs_tasks_find(&tracker->tasks, origin->tid);
    if (!task || task->exiting)
        return;
    /* Only the switches of whole CPUs go on after the exit record, and show the true end. */
    if (!tracker->setup->has_next_threads) {
        end_task(tracker, task, origin->cpu, EBS_NONE);
        return;
    }
    end_exiting_on(tracker, origin->cpu, EBS_NONE);
    task->exiting = true;
    state_of(tracker, origin->cpu)->last_ended = task->entry.id;
    state_of(tracker, origin->cpu)->exiting_tid = task->tid;
}

static void begin_application(ebs_tracker *tracker, ebs_task *task, int cpu)
{
    task->entry.start_ns = ebs_journal_time(tracker->tasks.journal, now_ns(tracker));
    task->schedule.state = EBS_TASK_RUNNING;
    task->schedule.since_ns = now_ns(tracker);
    task->schedule.cpu = cpu;
    ebs_switching_found(&tracker->switching, task);
}

static ebs_task *take_exec(ebs_tracker *tracker, pid_t pid)
{
    find_unless_exiting(tracker, pid);
    ebs_task *caller = ebs_tasks_exec_caller(&tracker->tasks, pid);
    if (caller && caller->tid != pid && tracker->observer.renumbered)
        tracker->observer.renumbered(tracker->observer.context, caller->tid, pid);
    if (caller)
        ebs_tasks_exec(&tracker->tasks, caller);
    return caller;
}

void ebs_tracker_comm(ebs_tracker *tracker, const ebs_sample_id *origin, const char *name,
                      bool exec)
{
    ebs_task *task =
        exec ? take_exec(tracker, origin->pid) : find_unless_exiting(tracker, origin->tid);
    if (!task && !(task = ebs_tracker_adopt(tracker, origin->pid, origin->tid)))
        return;
    if (task->schedule.state == EBS_TASK_HELD)
        begin_application(tracker, task, origin->cpu);
    g_strlcpy(task->name, name, sizeof task->name);
    if (task->process->space.runtime)
        ebs_runtime_note_renaming(task->process->space.runtime);
    ebs_tasks_store(&tracker->tasks, task);
}

/* A task that ran next or woke another, whether it is followed or not. */
static uint32_t neighbour_id(ebs_tracker *tracker, pid_t pid, pid_t tid)
{
    return tid == EBS_TID_HIDDEN
               ? EBS_OTHER_NAMESPACE
               : ebs_neighbours_id(&tracker->neighbours, pid, tid, now_ns(tracker));
}

static uint32_t next_thread(ebs_tracker *tracker, const ebs_switch_record *record)
{
    if (!record->cpu_wide || !tracker->tasks.journal->status.sampling)
        return EBS_NONE;
    return record->other_tid ? neighbour_id(tracker, record->other_pid, record->other_tid)
                             : EBS_IDLE;
}

/* The kernel charges the switch itself to the task that comes in, and so do we. */
static int64_t switch_in_time(const cpu_state *cpu, const ebs_switch_record *record,
                              int64_t time_ns)
{
    bool handed_over =
        record->cpu_wide && cpu->switched_out_tid > 0 && record->other_tid == cpu->switched_out_tid;
    return handed_over || time_ns - cpu->switched_out_ns <= LONGEST_SWITCH_NS ? cpu->switched_out_ns
                                                                              : time_ns;
}

void ebs_tracker_switch(ebs_tracker *tracker, const ebs_sample_id *origin,
                        const ebs_switch_record *record)
{
    cpu_state *cpu = state_of(tracker, origin->cpu);
    if (record->out) {
        cpu->switched_out_ns = now_ns(tracker);
        cpu->switched_out_tid = origin->tid;
    }
    if (record->out && cpu->exiting_tid) {
        end_exiting_on(tracker, origin->cpu, next_thread(tracker, record));
        return;
    }
    ebs_task *task = record->cpu_wide
                         ? ebs_tasks_find(&tracker->tasks, origin->tid)
                         : ebs_tracker_find_or_adopt(tracker, origin->pid, origin->tid);
    if (task && record->out)
        ebs_switching_out(&tracker->switching, task, now_ns(tracker), origin->cpu,
                          record->preempted, next_thread(tracker, record));
    else if (task)
        ebs_switching_in(&tracker->switching, task, switch_in_time(cpu, record, now_ns(tracker)),
                         origin->cpu);
}

static uint32_t waker_id(ebs_tracker *tracker, const ebs_sample_id *origin, bool by_interrupt)
{
    if (!tracker->tasks.journal->status.sampling)
        return EBS_NONE;
    if (by_interrupt)
        return EBS_WOKEN_BY_INTERRUPT;
    /* An exiting task may have given up its TID by the time that it wakes its parent. */
    const ebs_task *exiting =
        ebs_tasks_find(&tracker->tasks, state_of(tracker, origin->cpu)->exiting_tid);
    return exiting && origin->tid != EBS_TID_HIDDEN
               ? exiting->entry.id
               : neighbour_id(tracker, origin->pid, origin->tid);
}

void ebs_tracker_wakeup(ebs_tracker *tracker, const ebs_sample_id *origin, pid_t woken_tid,
                        bool by_interrupt)
{
    ebs_task *woken = ebs_tasks_find(&tracker->tasks, woken_tid);
    if (woken)
        ebs_switching_wake(&tracker->switching, woken, now_ns(tracker),
                           waker_id(tracker, origin, by_interrupt));
}

void ebs_tracker_loss(ebs_tracker *tracker, ebs_gap_kind kind, int cpu)
{
    if (kind == EBS_LOST_SWITCHES) {
        tracker->switching.last_loss_ns = now_ns(tracker);
        state_of(tracker, cpu)->switched_out_tid = 0;
        end_exiting_on(tracker, cpu, EBS_NONE);
    } else if (kind == EBS_LOST_MAPPINGS) {
        tracker->last_mapping_loss_ns = now_ns(tracker);
    }
}

uint32_t ebs_tracker_stand_in(ebs_tracker *tracker, const ebs_sample_id *origin)
{
    static const char *const names[EBS_STAND_INS] = {"[idle]", "[other namespace]", "[exited]"};
    uint32_t id = origin->tid == -1
                      ? state_of(tracker, origin->cpu)->last_ended
                      : ebs_tasks_just_ended(&tracker->tasks, origin->tid, now_ns(tracker));
    if (id != EBS_NONE)
        return id;
    size_t kind = origin->tid == 0 ? 0 : origin->tid == EBS_TID_HIDDEN ? 1 : 2;
    if (tracker->stand_ins[kind] == EBS_NONE)
        tracker->stand_ins[kind] = ebs_tasks_add_entry(&tracker->tasks, 0, 0, names[kind], false);
    return tracker->stand_ins[kind];
}
