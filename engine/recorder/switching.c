#include "engine/recorder/switching.h"

#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/data_uses.h"

/* The records of one wake-up lie within this time. */
#define ONE_WAKEUP_NS (200 * EBS_US)

static bool has_stack_of_wakeup(const ebs_task_schedule *schedule)
{
    return ABS(schedule->waker_stack_ns - schedule->woken_ns) < ONE_WAKEUP_NS;
}

static void emit(const ebs_switching *switching, ebs_task *task, ebs_transition_kind kind,
                 int64_t time_ns, uint32_t other)
{
    ebs_journal *journal = switching->tasks->journal;
    if (!journal->status.sampling || !switching->setup->has_switches)
        return;
    ebs_transition transition = {
        .time_ns = ebs_journal_time(journal, MAX(time_ns, journal->window_start_ns)),
        .thread = task->entry.id,
        .other = other,
        .stack = task->schedule.stack,
        .cpu = (int16_t)task->schedule.cpu,
        .kind = (uint8_t)kind,
    };
    if (kind == EBS_BLOCKED || kind == EBS_FOUND_WAITING) {
        transition.address = task->schedule.futex;
        ebs_note_data_use(task, task->schedule.futex);
    } else if (kind == EBS_WOKEN) {
        transition.stack =
            has_stack_of_wakeup(&task->schedule) ? task->schedule.waker_stack : EBS_NONE;
        task->schedule.woken_in_batch = journal->batch_number;
        task->schedule.woken_at = journal->batch->transitions->len;
    }
    g_array_append_val(journal->batch->transitions, transition);
}

static void count_unrecorded(ebs_task *task, int64_t until_ns)
{
    ebs_task_schedule *schedule = &task->schedule;
    if (schedule->state == EBS_TASK_RUNNING && until_ns > schedule->since_ns) {
        task->entry.unrecorded_cpu_ns += until_ns - schedule->since_ns;
        schedule->since_ns = until_ns;
    }
}

static void enter(const ebs_switching *switching, ebs_task *task, ebs_task_state state,
                  int64_t time_ns, int cpu)
{
    if (!switching->tasks->journal->status.sampling)
        count_unrecorded(task, time_ns);
    task->schedule.state = state;
    task->schedule.since_ns = time_ns;
    task->schedule.cpu = cpu;
}

void ebs_switching_found(ebs_switching *switching, ebs_task *task)
{
    static const ebs_transition_kind kinds[] = {
        [EBS_TASK_UNKNOWN] = EBS_FOUND_UNKNOWN,
        [EBS_TASK_RUNNING] = EBS_FOUND_RUNNING,
        [EBS_TASK_PREEMPTED] = EBS_FOUND_PREEMPTED,
        [EBS_TASK_WAITING] = EBS_FOUND_WAITING,
    };
    const ebs_journal *journal = switching->tasks->journal;
    const ebs_task_schedule *schedule = &task->schedule;
    if (!switching->setup->has_switches || !journal->status.sampling ||
        schedule->state < EBS_TASK_UNKNOWN)
        return;
    count_unrecorded(task, journal->window_start_ns);
    if (task->entry.unrecorded_cpu_ns)
        ebs_tasks_store(switching->tasks, task);
    emit(switching, task, kinds[schedule->state], schedule->since_ns, schedule->holder);
    if (schedule->state == EBS_TASK_WAITING && schedule->woken_ns && !schedule->woken_early)
        emit(switching, task, EBS_WOKEN, schedule->woken_ns, schedule->waker);
}

void ebs_switching_born(ebs_switching *switching, ebs_task *task)
{
    task->schedule.state = EBS_TASK_WAITING;
    if (switching->setup->has_wakers) {
        task->schedule.woken_ns = task->schedule.since_ns;
        task->schedule.waker = task->entry.parent;
    }
    ebs_switching_found(switching, task);
}

/* An undecided task's first record tells what it was doing until then. */
static void decide(ebs_switching *switching, ebs_task *task, bool running, int cpu)
{
    if (task->schedule.state != EBS_TASK_UNDECIDED)
        return;
    task->schedule.state = running ? EBS_TASK_RUNNING : EBS_TASK_PREEMPTED;
    task->schedule.cpu = running ? cpu : -1;
    ebs_switching_found(switching, task);
}

/* A task that has both inherited events and its own gives each switch record twice. But after a
 * loss, a second record of one kind may be real, with the one between them missing. */
static bool may_be_duplicate(const ebs_switching *switching, const ebs_task *task)
{
    return switching->last_loss_ns < task->schedule.since_ns;
}

void ebs_switching_in(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu)
{
    ebs_task_schedule *schedule = &task->schedule;
    decide(switching, task, false, cpu);
    if (schedule->state == EBS_TASK_HELD ||
        (schedule->state == EBS_TASK_RUNNING && schedule->cpu == cpu &&
         may_be_duplicate(switching, task)))
        return;
    if (schedule->state == EBS_TASK_WAITING && schedule->woken_early)
        emit(switching, task, EBS_WOKEN, schedule->since_ns, schedule->waker);
    time_ns = MAX(time_ns, MAX(schedule->since_ns, schedule->woken_ns));
    enter(switching, task, EBS_TASK_RUNNING, time_ns, cpu);
    *schedule = ebs_task_schedule_new(EBS_TASK_RUNNING, cpu, time_ns);
    emit(switching, task, EBS_SWITCHED_IN, time_ns, EBS_NONE);
}

void ebs_switching_out(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu,
                       bool preempted, uint32_t next)
{
    ebs_task_schedule *schedule = &task->schedule;
    decide(switching, task, true, cpu);
    /* A task found asleep may still have been on its way out; it then has no CPU yet. */
    bool is_duplicate = schedule->state > EBS_TASK_RUNNING && schedule->cpu == cpu &&
                        may_be_duplicate(switching, task);
    if (schedule->state == EBS_TASK_HELD || is_duplicate)
        return;
    enter(switching, task, preempted ? EBS_TASK_PREEMPTED : EBS_TASK_WAITING, time_ns, cpu);
    emit(switching, task, preempted ? EBS_PREEMPTED : EBS_BLOCKED, time_ns, next);
}

void ebs_switching_wake(ebs_switching *switching, ebs_task *task, int64_t time_ns, uint32_t waker)
{
    ebs_task_schedule *schedule = &task->schedule;
    schedule->woken_ns = time_ns;
    schedule->waker = waker;
    /* The kernel reports a wake-up as soon as the task has decided to sleep. It counts only if the
     * task then does leave the CPU, and nothing else wakes it. */
    schedule->woken_early = schedule->state != EBS_TASK_WAITING;
    if (!schedule->woken_early)
        emit(switching, task, EBS_WOKEN, time_ns, waker);
}

bool ebs_switching_has_waker_stack(const ebs_task *task, int64_t time_ns)
{
    const ebs_task_schedule *schedule = &task->schedule;
    return schedule->waker_stack != EBS_NONE && time_ns - schedule->waker_stack_ns < ONE_WAKEUP_NS;
}

void ebs_switching_set_waker_stack(ebs_switching *switching, ebs_task *task, int64_t time_ns,
                                   uint32_t stack)
{
    const ebs_journal *journal = switching->tasks->journal;
    ebs_task_schedule *schedule = &task->schedule;
    schedule->waker_stack = stack;
    schedule->waker_stack_ns = time_ns;
    if (schedule->woken_in_batch == journal->batch_number && has_stack_of_wakeup(schedule))
        g_array_index(journal->batch->transitions, ebs_transition, schedule->woken_at).stack =
            stack;
}

void ebs_switching_exit(ebs_switching *switching, ebs_task *task, int64_t time_ns, int cpu,
                        uint32_t next)
{
    if (!switching->setup->has_switches || task->schedule.state == EBS_TASK_HELD)
        return;
    decide(switching, task, cpu >= 0, cpu);
    enter(switching, task, EBS_TASK_WAITING, time_ns, cpu);
    emit(switching, task, EBS_EXITED, time_ns, next);
}

void ebs_switching_leave(ebs_switching *switching, ebs_task *task, int64_t time_ns)
{
    if (task->schedule.state == EBS_TASK_HELD)
        return;
    emit(switching, task, EBS_LEFT_RECORD, time_ns, EBS_NONE);
    if (task->schedule.state == EBS_TASK_RUNNING)
        task->schedule.since_ns = time_ns;
}

static bool is_online(const ebs_setup *setup, int cpu)
{
    EBS_EACH(int, online, setup->online_cpus)
        if (*online == cpu)
            return true;
    return false;
}

void ebs_switching_settle(ebs_switching *switching)
{
    if (!switching->setup->has_switches)
        return;
    EBS_EACH_VALUE(ebs_task, task, switching->tasks->by_tid) {
        int cpu = task->schedule.cpu;
        if (task->schedule.state == EBS_TASK_UNDECIDED)
            decide(switching, task,
                   is_online(switching->setup, cpu) &&
                       ebs_tasks_cpu_ns(switching->tasks, task->tid) !=
                           task->entry.unrecorded_cpu_ns,
                   cpu);
    }
}

static void hold_stack(GArray *held, GHashTable *new_ids, uint32_t *stack)
{
    if (*stack == EBS_NONE)
        return;
    void *id = g_hash_table_lookup(new_ids, GUINT_TO_POINTER(*stack));
    if (!id) {
        id = GUINT_TO_POINTER(EBS_ROOT_COUNT + held->len);
        g_hash_table_insert(new_ids, GUINT_TO_POINTER(*stack), id);
        g_array_append_val(held, *stack);
    }
    *stack = GPOINTER_TO_UINT(id);
}

void ebs_switching_hold_stacks(ebs_switching *switching)
{
    GArray *held = switching->tasks->journal->batch->held_stacks;
    g_autoptr(GHashTable) new_ids = g_hash_table_new(NULL, NULL);
    EBS_EACH_VALUE(ebs_task, task, switching->tasks->by_tid) {
        hold_stack(held, new_ids, &task->schedule.stack);
        hold_stack(held, new_ids, &task->schedule.waker_stack);
        ebs_note_data_use(task, task->schedule.futex);
    }
}

void ebs_switching_begin_window(ebs_switching *switching)
{
    EBS_EACH_VALUE(ebs_task, task, switching->tasks->by_tid)
        ebs_switching_found(switching, task);
}

void ebs_switching_end_window(ebs_switching *switching, int64_t time_ns)
{
    if (!switching->setup->has_switches)
        return;
    ebs_switching_settle(switching);
    EBS_EACH_VALUE(ebs_task, task, switching->tasks->by_tid)
        ebs_switching_leave(switching, task, time_ns);
}
