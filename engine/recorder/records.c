/* What each kind of record does to the recorder. */
#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/data_uses.h"
#include "engine/recorder/parts.h"
#include "engine/recorder/register_addresses.h"

/* The kernel lifts a throttle at the next tick, but says so only when the task next runs. */
#define LONGEST_THROTTLE_NS (10 * EBS_MS)

void ebs_recorder_advance(ebs_recorder *recorder, int64_t time_ns)
{
    if (begin_record(recorder, time_ns))
        ebs_tasks_read_new_command_lines(&recorder->tracker.tasks);
}

static void take_node(const ebs_machine *machine, const ebs_task *task, ebs_sample_fields *fields)
{
    int node =
        machine->node_of ? machine->node_of(machine->context, task->tid, fields->data_address) : -1;
    if (node < 0)
        return;
    fields->present |= EBS_FIELD_BIT(EBS_FIELD_NODE);
    fields->node = (uint64_t)node;
}

bool ebs_recorder_sample(ebs_recorder *recorder, const ebs_decoded_sample *sample, uint32_t event,
                         uint64_t weight)
{
    const ebs_sample_id *origin = &sample->origin;
    ebs_journal *journal = &recorder->journal;
    if (!begin_record(recorder, (int64_t)origin->time))
        return false;
    ebs_task *task = ebs_tracker_find_or_adopt(&recorder->tracker, origin->pid, origin->tid);
    if (!journal->status.sampling)
        return false;
    if (task)
        ebs_tasks_note_sample(&recorder->tracker.tasks, task);
    ebs_address_space *space = task ? &task->process->space : NULL;
    const ebs_recorded_event *declared =
        &g_array_index(recorder->options.setup->events, ebs_recorded_event, event);
    ebs_sample_fields fields = {0};
    uint64_t leaf = ebs_has_register_addresses(declared)
                        ? ebs_take_register_address(&fields, sample, space)
                        : sample->ip;
    ebs_sample entry = {
        .time_ns = ebs_journal_time(journal, journal->status.time_ns),
        .weight = weight,
        .thread = task ? task->entry.id : ebs_tracker_stand_in(&recorder->tracker, origin),
        .stack = ebs_stacks_add_at(recorder->stacks, sample, leaf, space),
        .event = event,
        .cpu = origin->cpu,
    };
    if (declared->fields) {
        ebs_fields_take(&fields, recorder->branches, declared, sample, recorder->stacks, space);
        if (task && fields.data_address) {
            ebs_note_stack(task, recorder->options.setup, sample);
            ebs_note_data_use(task, fields.data_address);
            take_node(recorder->options.machine, task, &fields);
        }
        recorder->events[event].with_address += fields.data_address != 0;
        entry.fields = ebs_batch_fields(journal->batch, &fields);
        journal->branch_count += fields.branch_count;
    }
    g_array_append_val(journal->batch->samples, entry);
    recorder->events[event].samples++;
    recorder->events[event].weight += weight;
    if (++journal->status.samples == recorder->options.max_samples)
        ebs_recorder_stop(recorder, EBS_STOP_MAX_SAMPLES);
    else
        ebs_recorder_write_if_full(recorder);
    return true;
}

void ebs_recorder_mapping(ebs_recorder *recorder, const ebs_sample_id *origin,
                          const ebs_mapping_report *report)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_task *task = ebs_tracker_find_or_adopt(&recorder->tracker, origin->pid, origin->tid);
    /* A process may be followed without the thread that made the mapping. */
    ebs_process *process =
        task ? task->process
             : g_hash_table_lookup(recorder->tracker.tasks.processes, GINT_TO_POINTER(origin->pid));
    if (process)
        ebs_address_space_map(&process->space, task ? task->tid : origin->tid, report);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_kernel_mapping(ebs_recorder *recorder, const ebs_mapping_report *report)
{
    ebs_stacks_map_kernel(recorder->stacks, report);
}

void ebs_recorder_comm(ebs_recorder *recorder, const ebs_sample_id *origin, const char *name,
                       bool exec)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_tracker_comm(&recorder->tracker, origin, name, exec);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_fork(ebs_recorder *recorder, const ebs_sample_id *origin, pid_t parent_pid,
                       pid_t parent_tid)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_tracker_fork(&recorder->tracker, origin, parent_pid, parent_tid);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_exit(ebs_recorder *recorder, const ebs_sample_id *origin)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_tracker_exit(&recorder->tracker, origin);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_switch(ebs_recorder *recorder, const ebs_sample_id *origin,
                         const ebs_switch_record *record)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_tracker_switch(&recorder->tracker, origin, record);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_wakeup(ebs_recorder *recorder, const ebs_sample_id *origin, pid_t woken_tid,
                         bool by_interrupt)
{
    if (!begin_record(recorder, (int64_t)origin->time))
        return;
    ebs_tracker_wakeup(&recorder->tracker, origin, woken_tid, by_interrupt);
    ebs_recorder_write_if_full(recorder);
}

void ebs_recorder_throttle(ebs_recorder *recorder, const ebs_sample_id *origin, uint32_t event,
                           bool stopped)
{
    const ebs_recorder_status *status = &recorder->journal.status;
    if (!begin_record(recorder, (int64_t)origin->time) || !status->sampling)
        return;
    int64_t *since_ns = &recorder->throttled_since_ns[CLAMP(origin->cpu, -1, EBS_MAX_CPUS - 1) + 1];
    if (stopped) {
        recorder->events[event].throttles++;
        *since_ns = status->time_ns;
    } else if (*since_ns) {
        recorder->events[event].throttled_ns +=
            (uint64_t)MIN(status->time_ns - *since_ns, LONGEST_THROTTLE_NS);
    }
}

void ebs_recorder_loss(ebs_recorder *recorder, ebs_gap_kind kind, int cpu, int64_t since_ns,
                       uint64_t records)
{
    ebs_journal *journal = &recorder->journal;
    int64_t now_ns = journal->status.time_ns;
    if (journal->status.stop_reason)
        return;
    journal->status.lost[kind] += records;
    ebs_gap gap = {kind, cpu, ebs_journal_time(journal, MIN(since_ns, now_ns)),
                   ebs_journal_time(journal, now_ns), records};
    g_array_append_val(journal->batch->gaps, gap);
    ebs_tracker_loss(&recorder->tracker, kind, cpu);
}

void ebs_recorder_period(ebs_recorder *recorder, uint32_t event, int64_t time_ns, uint64_t period)
{
    recorder->events[event].period = period;
    ebs_period_change change = {event, ebs_journal_time(&recorder->journal, time_ns), period};
    g_array_append_val(recorder->journal.batch->periods, change);
}

void ebs_recorder_reading(ebs_recorder *recorder, uint32_t event, const ebs_event_reading *reading)
{
    recorder->events[event].has_reading = true;
    recorder->events[event].reading = *reading;
}

void ebs_recorder_stolen_time(ebs_recorder *recorder, uint64_t total_ns)
{
    recorder->stolen_ns = total_ns;
}

void ebs_recorder_add_held(ebs_recorder *recorder, pid_t pid, int nice)
{
    ebs_tracker_add_held(&recorder->tracker, pid, nice);
}

void ebs_recorder_add_task(ebs_recorder *recorder, pid_t pid, pid_t tid,
                           const ebs_task_status *status)
{
    if (!recorder->journal.status.stop_reason)
        ebs_tracker_add(&recorder->tracker, pid, tid, status);
}

void ebs_recorder_remove_task(ebs_recorder *recorder, pid_t tid)
{
    ebs_tracker_remove(&recorder->tracker, tid);
}

void ebs_recorder_lose_task(ebs_recorder *recorder, const ebs_sample_id *origin)
{
    if (begin_record(recorder, (int64_t)origin->time))
        ebs_tracker_lose(&recorder->tracker, origin);
}

void ebs_recorder_reload_mappings(ebs_recorder *recorder)
{
    g_autoptr(GHashTable) loaded = g_hash_table_new(NULL, NULL);
    EBS_EACH_VALUE(ebs_task, task, recorder->tracker.tasks.by_tid)
        if (!task->exiting && g_hash_table_add(loaded, task->process))
            ebs_address_space_load(&task->process->space, task->tid);
}

void ebs_recorder_reload_task(ebs_recorder *recorder, pid_t tid)
{
    ebs_tasks *tasks = &recorder->tracker.tasks;
    ebs_task *task = ebs_tasks_find(tasks, tid);
    ebs_task_status status;
    if (!task || task->exiting || !ebs_tasks_describe(tasks, tid, &status))
        return;
    g_strlcpy(task->name, status.name, sizeof task->name);
    ebs_tasks_store(tasks, task);
    if (task->entry.id == task->process->first_thread)
        ebs_address_space_load(&task->process->space, tid);
}

void ebs_recorder_reload_states(ebs_recorder *recorder)
{
    const ebs_tasks *tasks = &recorder->tracker.tasks;
    EBS_EACH_VALUE(ebs_task, task, tasks->by_tid) {
        ebs_task_status status;
        if (task->schedule.since_ns == task->seen_ns && task->entry.parent == EBS_NONE &&
            ebs_tasks_describe(tasks, task->tid, &status))
            ebs_tasks_take_status(tasks, task, &status, recorder->journal.status.time_ns);
    }
}

bool ebs_recorder_knows_task(const ebs_recorder *recorder, pid_t tid)
{
    return ebs_tracker_knows(&recorder->tracker, tid);
}

unsigned ebs_recorder_thread_count(const ebs_recorder *recorder, pid_t pid)
{
    const ebs_process *process =
        g_hash_table_lookup(recorder->tracker.tasks.processes, GINT_TO_POINTER(pid));
    return process ? process->thread_count : 0;
}
