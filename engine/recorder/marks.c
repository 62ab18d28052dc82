/* The begins and ends of regions. */
#include "engine/recorder/parts.h"

uint32_t ebs_recorder_thread_id(const ebs_recorder *recorder, pid_t pid, pid_t tid)
{
    const ebs_tasks *tasks = &recorder->tracker.tasks;
    const ebs_task *task = ebs_tasks_find(tasks, tid);
    if (task)
        return task->process->pid == pid ? task->entry.id : EBS_NONE;
    /* Its marks are read some time after it has ended; at time 0 any end counts as recent. */
    return ebs_tasks_just_ended(tasks, tid, 0);
}

void ebs_recorder_mark(ebs_recorder *recorder, const ebs_mark *mark)
{
    ebs_journal *journal = &recorder->journal;
    if (journal->status.stop_reason)
        return;
    ebs_mark entry = *mark;
    entry.time_ns = ebs_journal_time(journal, MIN(mark->time_ns, journal->status.time_ns));
    entry.name =
        mark->name ? g_string_chunk_insert_const(journal->batch->strings, mark->name) : NULL;
    g_array_append_val(journal->batch->marks, entry);
    ebs_recorder_write_if_full(recorder);
}
