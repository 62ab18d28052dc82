#include "engine/recorder/tasks.h"

#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "result/fields.h"

/* How long after its exit record a task may still be named by other records. */
#define LONGEST_EXIT_NS EBS_SECOND
#define SHORT_PROCESS_NS (5 * EBS_MS)
#define SHORTEST_CGROUP_TRUST_NS (50 * EBS_MS)
#define LONGEST_CGROUP_TRUST_NS (30 * EBS_SECOND)

static void free_task(void *data)
{
    ebs_task *task = data;
    g_clear_pointer(&task->cgroup, g_ref_string_release);
    g_free(task);
}

static void free_process(void *data)
{
    ebs_process *process = data;
    ebs_address_space_clear(&process->space);
    g_free(process->command_line);
    g_free(process);
}

void ebs_tasks_init(ebs_tasks *tasks, ebs_journal *journal, ebs_code_files *files,
                    const ebs_setup *setup)
{
    tasks->journal = journal;
    tasks->files = files;
    tasks->machine = files->machine;
    tasks->setup = setup;
    tasks->by_tid = g_hash_table_new_full(NULL, NULL, NULL, free_task);
    tasks->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
}

void ebs_tasks_clear(ebs_tasks *tasks)
{
    g_clear_pointer(&tasks->by_tid, g_hash_table_unref);
    g_queue_clear(&tasks->execs);
    g_clear_pointer(&tasks->processes, g_hash_table_unref);
}

uint32_t ebs_tasks_just_ended(const ebs_tasks *tasks, pid_t tid, int64_t time_ns)
{
    size_t slot = (unsigned)tid % EBS_ENDED_TASKS;
    bool found = tid > 0 && tasks->ended[slot].tid == tid &&
                 time_ns - tasks->ended[slot].time_ns < LONGEST_EXIT_NS;
    return found ? tasks->ended[slot].id : EBS_NONE;
}

static ebs_thread new_entry(ebs_tasks *tasks, pid_t pid, pid_t tid)
{
    uint32_t id = tasks->next_id++;
    return (ebs_thread){.id = id,
                        .pid = pid,
                        .tid = tid,
                        .process = id,
                        .parent = EBS_NONE,
                        .start_ns = EBS_NO_TIME,
                        .end_ns = EBS_NO_TIME};
}

uint32_t ebs_tasks_add_entry(ebs_tasks *tasks, pid_t pid, pid_t tid, const char *name, bool foreign)
{
    ebs_thread entry = new_entry(tasks, MAX(pid, 0), MAX(tid, 0));
    entry.name = ebs_batch_text(tasks->journal->batch, name);
    entry.foreign = foreign;
    g_array_append_val(tasks->journal->batch->threads, entry);
    return entry.id;
}

void ebs_tasks_store(ebs_tasks *tasks, ebs_task *task)
{
    ebs_batch *batch = tasks->journal->batch;
    if (task->stored_in_batch != tasks->journal->batch_number) {
        task->stored_in_batch = tasks->journal->batch_number;
        task->stored_at = batch->threads->len;
        g_array_set_size(batch->threads, task->stored_at + 1);
    }
    ebs_thread *entry = &g_array_index(batch->threads, ebs_thread, task->stored_at);
    *entry = task->entry;
    entry->name = g_string_chunk_insert_const(batch->strings, task->name);
    if (task->process->command_line && entry->id == entry->process)
        entry->command_line =
            g_string_chunk_insert_const(batch->strings, task->process->command_line);
    const char *cgroup = task->cgroup ?: tasks->cgroup;
    if (cgroup)
        entry->cgroup = g_string_chunk_insert_const(batch->strings, cgroup);
    if (!tasks->setup->has_lifetimes) {
        entry->parent = EBS_NONE;
        entry->start_ns = entry->end_ns = EBS_NO_TIME;
    }
}

void ebs_tasks_read_cgroup(ebs_tasks *tasks, ebs_task *task)
{
    const ebs_machine *machine = tasks->machine;
    int64_t now_ns = tasks->journal->status.time_ns;
    task->sampled_since_cgroup = false;
    task->cgroup_due_ns =
        now_ns + CLAMP(now_ns - task->seen_ns, SHORTEST_CGROUP_TRUST_NS, LONGEST_CGROUP_TRUST_NS);
    g_autofree char *path = machine->cgroup ? machine->cgroup(machine->context, task->tid) : NULL;
    if (!path || !g_strcmp0(path, task->cgroup) ||
        (tasks->cgroup && !ebs_path_within(path, tasks->cgroup)))
        return;
    g_clear_pointer(&task->cgroup, g_ref_string_release);
    task->cgroup = g_ref_string_new_intern(path);
    ebs_tasks_store(tasks, task);
}

static bool has_data_addresses(const ebs_setup *setup)
{
    bool any = setup->has_wait_addresses;
    EBS_EACH(const ebs_recorded_event, event, setup->events)
        any |= (event->fields & EBS_FIELD_BIT(EBS_FIELD_DATA_ADDRESS)) != 0;
    return any && setup->has_mappings;
}

static ebs_task *add_task(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task *parent,
                          int64_t time_ns)
{
    ebs_task *task = g_new0(ebs_task, 1);
    task->entry = new_entry(tasks, pid, tid);
    task->tid = tid;
    task->seen_ns = time_ns;
    task->schedule = ebs_task_schedule_new(EBS_TASK_HELD, -1, time_ns);
    g_hash_table_insert(tasks->by_tid, GINT_TO_POINTER(tid), task);

    ebs_process *process = g_hash_table_lookup(tasks->processes, GINT_TO_POINTER(pid));
    if (!process) {
        process = g_new0(ebs_process, 1);
        process->pid = pid;
        process->first_thread = task->entry.id;
        process->space =
            (ebs_address_space){.files = tasks->files,
                                .journal = tasks->setup->has_mappings ? tasks->journal : NULL,
                                .pid = pid,
                                .process = process->first_thread,
                                .follows_data = has_data_addresses(tasks->setup)};
        ebs_address_space_init(&process->space, parent ? &parent->process->space : NULL);
        process->command_line = parent ? g_strdup(parent->process->command_line) : NULL;
        process->command_line_inherited = parent != NULL;
        g_hash_table_insert(tasks->processes, GINT_TO_POINTER(pid), process);
    }
    process->thread_count++;
    task->process = process;
    task->entry.process = process->first_thread;
    return task;
}

ebs_task *ebs_tasks_add_born(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task *parent,
                             int64_t time_ns)
{
    ebs_task *task = add_task(tasks, pid, tid, parent, time_ns);
    if (time_ns >= tasks->journal->status.epoch_ns)
        task->entry.start_ns = ebs_journal_time(tasks->journal, time_ns);
    if (parent) {
        task->entry.parent = parent->entry.id;
        task->entry.priority = parent->entry.priority;
        g_strlcpy(task->name, parent->name, sizeof task->name);
        task->cgroup = parent->cgroup ? g_ref_string_acquire(parent->cgroup) : NULL;
        /* Asking about each short process would be a fifth of the cost of recording a script. */
        task->cgroup_due_ns = task->cgroup ? time_ns + SHORT_PROCESS_NS : 0;
    }
    ebs_tasks_store(tasks, task);
    return task;
}

bool ebs_tasks_describe(const ebs_tasks *tasks, pid_t tid, ebs_task_status *status)
{
    const ebs_machine *machine = tasks->machine;
    return machine->describe_task && machine->describe_task(machine->context, tid, status);
}

int64_t ebs_tasks_cpu_ns(const ebs_tasks *tasks, pid_t tid)
{
    const ebs_machine *machine = tasks->machine;
    return machine->task_cpu_ns ? machine->task_cpu_ns(machine->context, tid) : 0;
}

void ebs_tasks_take_status(const ebs_tasks *tasks, ebs_task *task, const ebs_task_status *status,
                           int64_t time_ns)
{
    task->entry.unrecorded_cpu_ns = ebs_tasks_cpu_ns(tasks, task->tid);
    task->schedule.state = status->state == 'R' ? EBS_TASK_UNDECIDED
                           : status->state      ? EBS_TASK_WAITING
                                                : EBS_TASK_UNKNOWN;
    task->schedule.cpu = status->state == 'R' ? status->cpu : -1;
    task->schedule.since_ns = time_ns;
}

static void read_command_line(const ebs_tasks *tasks, ebs_process *process)
{
    const ebs_machine *machine = tasks->machine;
    g_free(process->command_line);
    process->command_line =
        machine->command_line ? machine->command_line(machine->context, process->pid) : NULL;
    process->command_line_inherited = false;
}

void ebs_tasks_read_new_command_lines(ebs_tasks *tasks)
{
    for (; tasks->execs.length; g_queue_pop_head(&tasks->execs)) {
        ebs_task *first = g_hash_table_lookup(tasks->by_tid, g_queue_peek_head(&tasks->execs));
        if (!first || !first->process->exec_ns)
            continue;
        if (tasks->journal->status.time_ns - first->process->exec_ns < SHORT_PROCESS_NS)
            return;
        first->process->exec_ns = 0;
        read_command_line(tasks, first->process);
        ebs_tasks_read_cgroup(tasks, first);
        ebs_tasks_store(tasks, first);
    }
}

void ebs_tasks_read_forked_command_lines(ebs_tasks *tasks)
{
    EBS_EACH_VALUE(ebs_process, process, tasks->processes) {
        ebs_task *first = ebs_tasks_find(tasks, process->pid);
        if (!process->command_line_inherited || !first)
            continue;
        ebs_tasks_read_cgroup(tasks, first);
        g_autofree char *inherited = g_steal_pointer(&process->command_line);
        read_command_line(tasks, process);
        if (!process->command_line)
            process->command_line = g_steal_pointer(&inherited);
        else if (g_strcmp0(process->command_line, inherited) != 0)
            ebs_tasks_store(tasks, first);
    }
}

ebs_task *ebs_tasks_add_found(ebs_tasks *tasks, pid_t pid, pid_t tid, const ebs_task_status *status,
                              int64_t time_ns)
{
    ebs_task *task = add_task(tasks, pid, tid, NULL, time_ns);
    g_strlcpy(task->name, status->name, sizeof task->name);
    task->entry.priority = status->nice;
    ebs_tasks_take_status(tasks, task, status, time_ns);
    if (task->process->thread_count == 1) {
        ebs_address_space_load(&task->process->space, tid);
        read_command_line(tasks, task->process);
    }
    ebs_tasks_store(tasks, task);
    ebs_tasks_read_cgroup(tasks, task);
    return task;
}

ebs_task *ebs_tasks_exec_caller(const ebs_tasks *tasks, pid_t pid)
{
    ebs_task *first = ebs_tasks_find(tasks, pid);
    if (first)
        return first->process->pid == pid ? first : NULL;
    if (!g_hash_table_contains(tasks->processes, GINT_TO_POINTER(pid)))
        return NULL;
    /* Another thread than the first has called exec, which ended all the others. */
    EBS_EACH_VALUE(ebs_task, task, tasks->by_tid)
        if (task->process->pid == pid && !task->exiting)
            return task;
    return NULL;
}

void ebs_tasks_exec(ebs_tasks *tasks, ebs_task *caller)
{
    g_hash_table_steal(tasks->by_tid, GINT_TO_POINTER(caller->tid));
    caller->tid = caller->process->pid;
    g_hash_table_insert(tasks->by_tid, GINT_TO_POINTER(caller->tid), caller);
    ebs_address_space_empty(&caller->process->space);
    g_clear_pointer(&caller->process->command_line, g_free);
    caller->process->command_line_inherited = false;
    if (tasks->machine->command_line && !caller->process->exec_ns)
        g_queue_push_tail(&tasks->execs, GINT_TO_POINTER(caller->tid));
    caller->process->exec_ns = MAX(tasks->journal->status.time_ns, 1);
}

void ebs_tasks_remove(ebs_tasks *tasks, ebs_task *task, int64_t time_ns)
{
    ebs_tasks_store(tasks, task);
    if (task->entry.end_ns == EBS_NO_TIME || !tasks->setup->has_lifetimes)
        g_array_append_val(tasks->journal->batch->gone_threads, task->entry.id);
    size_t slot = (unsigned)task->tid % EBS_ENDED_TASKS;
    tasks->ended[slot].tid = task->tid;
    tasks->ended[slot].id = task->entry.id;
    tasks->ended[slot].time_ns = time_ns;
    if (task->stack_pointer)
        ebs_data_map_release_stack(task->process->space.data, task->entry.id, task->stack_pointer);
    if (--task->process->thread_count == 0)
        g_hash_table_remove(tasks->processes, GINT_TO_POINTER(task->process->pid));
    g_hash_table_remove(tasks->by_tid, GINT_TO_POINTER(task->tid));
}
