/* The records that tell where a task waits, for what, and from where it was woken. */
#include "engine/recorder/data_uses.h"
#include "engine/recorder/parts.h"

void ebs_recorder_switch_stack(ebs_recorder *recorder, const ebs_decoded_sample *sample,
                               uint64_t futex)
{
    if (!begin_record(recorder, (int64_t)sample->origin.time))
        return;
    ebs_task *task =
        ebs_tracker_find_or_adopt(&recorder->tracker, sample->origin.pid, sample->origin.tid);
    if (task) {
        task->schedule.stack = ebs_stacks_add(recorder->stacks, sample, &task->process->space);
        task->schedule.futex = futex;
        ebs_note_stack(task, recorder->options.setup, sample);
    }
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_waker_stack(ebs_recorder *recorder, const ebs_decoded_sample *sample,
                              pid_t woken_tid)
{
    const ebs_tasks *tasks = &recorder->tracker.tasks;
    ebs_task *woken = ebs_tasks_find(tasks, woken_tid);
    int64_t time_ns = (int64_t)sample->origin.time;
    if (!begin_record(recorder, time_ns) || !woken || !recorder->journal.status.sampling ||
        ebs_switching_has_waker_stack(woken, time_ns))
        return;
    ebs_task *waker = ebs_tasks_find(tasks, sample->origin.tid);
    uint32_t stack =
        ebs_stacks_add(recorder->stacks, sample, waker ? &waker->process->space : NULL);
    ebs_switching_set_waker_stack(&recorder->tracker.switching, woken, time_ns, stack);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_blocked_task(ebs_recorder *recorder, const ebs_blocked_task *blocked)
{
    const ebs_tasks *tasks = &recorder->tracker.tasks;
    ebs_task *task = ebs_tasks_find(tasks, blocked->tid);
    if (!task || task->schedule.state != EBS_TASK_WAITING ||
        task->schedule.since_ns > blocked->since_ns)
        return;
    const ebs_task *holder = ebs_tasks_find(tasks, blocked->holder_tid);
    if (task->schedule.stack == EBS_NONE)
        task->schedule.stack =
            ebs_stacks_add_blocked(recorder->stacks, blocked, &task->process->space);
    task->schedule.futex = blocked->futex;
    task->schedule.holder = holder ? holder->entry.id : EBS_NONE;
}
