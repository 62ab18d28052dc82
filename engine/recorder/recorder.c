/* The recorder's life, its windows and its batches. */
#include "base/each.h"
#include "base/units.h"
#include "engine/recorder/parts.h"

#define LARGEST_BATCH (512 * EBS_KIB)
#define SMALLEST_BATCH ((size_t)512)
#define CLOSING_BYTES 512
#define NEAR_MAX_SIZE (8 * LARGEST_BATCH)

ebs_recorder *ebs_recorder_new(const ebs_recorder_options *options)
{
    ebs_recorder *recorder = g_new0(ebs_recorder, 1);
    recorder->options = *options;
    recorder->batch_budget = SIZE_MAX;
    ebs_journal_init(&recorder->journal, options->notices);
    ebs_code_files_init(&recorder->files, options->machine);
    recorder->files.runtimes = options->runtimes;
    recorder->tracker.setup = options->setup;
    recorder->tracker.descendants_only = options->descendants_only;
    recorder->tracker.observer = options->observer;
    ebs_tracker_init(&recorder->tracker, &recorder->journal, &recorder->files);
    recorder->tracker.tasks.cgroup = options->cgroup;
    recorder->stacks = ebs_stacks_new(&recorder->journal, &recorder->files, options->setup);
    return recorder;
}

void ebs_recorder_free(ebs_recorder *recorder)
{
    if (!recorder)
        return;
    ebs_tracker_clear(&recorder->tracker);
    ebs_stacks_free(recorder->stacks);
    ebs_journal_clear(&recorder->journal);
    ebs_code_files_clear(&recorder->files);
    ebs_error_free(recorder->error);
    g_free(recorder);
}

const ebs_recorder_status *ebs_recorder_get_status(const ebs_recorder *recorder)
{
    return &recorder->journal.status;
}

ebs_stack_demand ebs_recorder_take_stack_demand(ebs_recorder *recorder)
{
    return ebs_stacks_take_demand(recorder->stacks);
}

static ebs_event_totals sum_event(const ebs_event_sums *sums)
{
    ebs_event_reading reading =
        sums->has_reading ? sums->reading : (ebs_event_reading){sums->weight, 1, 0};
    double fraction = reading.running_fraction;
    bool scaled = fraction > 0 && fraction < 1;
    return (ebs_event_totals){
        .samples = sums->samples,
        .estimated = scaled ? (uint64_t)((double)sums->weight / fraction) : sums->weight,
        .counted = scaled ? (uint64_t)((double)reading.count / fraction) : reading.count,
        .lost = reading.lost,
        .throttles = sums->throttles,
        .throttled_ns = sums->throttled_ns,
        .sample_after =
            sums->period || !sums->samples ? sums->period : sums->weight / sums->samples,
        .running_fraction = fraction,
    };
}

void ebs_recorder_get_totals(const ebs_recorder *recorder, ebs_totals *totals)
{
    const ebs_recorder_status *status = &recorder->journal.status;
    *totals = (ebs_totals){
        .time_ns = ebs_journal_time(&recorder->journal, status->time_ns + EBS_TICK),
        .lost_samples = status->lost[EBS_LOST_SAMPLES],
        .stolen_ns = recorder->stolen_ns,
    };
    for (int kind = 0; kind < EBS_GAP_KINDS; kind++)
        totals->lost += status->lost[kind];
    for (uint32_t id = 0; id < recorder->options.setup->events->len; id++)
        totals->events[id] = sum_event(&recorder->events[id]);
}

static void store_window(ebs_journal *journal)
{
    ebs_window window = {ebs_journal_time(journal, journal->window_start_ns),
                         ebs_journal_time(journal, journal->status.time_ns + EBS_TICK)};
    g_array_append_val(journal->batch->windows, window);
}

void ebs_recorder_set_sampling(ebs_recorder *recorder, bool sampling)
{
    ebs_journal *journal = &recorder->journal;
    ebs_recorder_status *status = &journal->status;
    if (sampling == status->sampling || (sampling && status->stop_reason))
        return;
    if (sampling) {
        status->sampling = true;
        journal->window_start_ns = status->time_ns;
        ebs_switching_begin_window(&recorder->tracker.switching);
        return;
    }
    ebs_tracker_end_exiting(&recorder->tracker);
    store_window(journal);
    status->time_ns += EBS_TICK;
    ebs_switching_end_window(&recorder->tracker.switching, status->time_ns);
    status->sampling = false;
}

void ebs_recorder_stop(ebs_recorder *recorder, ebs_stop_reason reason)
{
    if (!recorder->journal.status.stop_reason)
        recorder->journal.status.stop_reason = reason;
    ebs_recorder_set_sampling(recorder, false);
}

static void fail(ebs_recorder *recorder, ebs_error *error)
{
    if (!error)
        return;
    if (recorder->error)
        ebs_error_free(error);
    else
        recorder->error = error;
    ebs_recorder_stop(recorder, EBS_STOP_ERROR);
}

static uint64_t room_left(const ebs_recorder *recorder)
{
    uint64_t limit = recorder->options.max_size,
             used = recorder->journal.status.size + CLOSING_BYTES;
    return !limit ? UINT64_MAX : limit > used ? limit - used : 0;
}

static void set_batch_budget(ebs_recorder *recorder)
{
    recorder->batch_budget = CLAMP(room_left(recorder), SMALLEST_BATCH, LARGEST_BATCH);
    if (!room_left(recorder))
        ebs_recorder_stop(recorder, EBS_STOP_MAX_SIZE);
}

void ebs_recorder_use_store(ebs_recorder *recorder, ebs_store *store, ebs_batch_observer observer)
{
    ebs_journal_use_store(&recorder->journal, store, observer);
}

void ebs_recorder_end_part(ebs_recorder *recorder)
{
    recorder->ends_part = true;
}

ebs_error *ebs_recorder_start(ebs_recorder *recorder, int fd, int64_t epoch_ns)
{
    ebs_recorder_status *status = &recorder->journal.status;
    status->epoch_ns = status->time_ns = epoch_ns;
    EBS_TRY(ebs_journal_start(&recorder->journal, fd, recorder->options.setup));
    set_batch_budget(recorder);
    return NULL;
}

static bool segment_is_full(const ebs_recorder *recorder)
{
    return ebs_stacks_fill_segment(recorder->stacks, recorder->options.small_segments ? 4 : 1,
                                   recorder->journal.status.size - recorder->size_at_segment);
}

static void begin_segment(ebs_recorder *recorder)
{
    recorder->journal.batch->begins_segment = true;
    recorder->size_at_segment = recorder->journal.status.size;
    ebs_switching_hold_stacks(&recorder->tracker.switching);
    ebs_stacks_begin_segment(recorder->stacks);
}

static void write_batch(ebs_recorder *recorder, bool ends_part)
{
    bool ends_segment = ends_part || segment_is_full(recorder);
    /* A task's first transition belongs in the segment in which it was found. */
    if (ends_segment)
        ebs_switching_settle(&recorder->tracker.switching);
    if (recorder->journal.status.sampling)
        store_window(&recorder->journal);
    ebs_totals totals;
    ebs_recorder_get_totals(recorder, &totals);
    /* Near the limit on size, the next budget needs the true size of this batch. */
    fail(recorder,
         ebs_journal_flush(&recorder->journal, &totals, room_left(recorder) < NEAR_MAX_SIZE));
    if (ends_segment)
        begin_segment(recorder);
    recorder->journal.batch->begins_part = ends_part;
    set_batch_budget(recorder);
}

void ebs_recorder_write_if_full(ebs_recorder *recorder)
{
    if (ebs_journal_pending(&recorder->journal) >= recorder->batch_budget ||
        (segment_is_full(recorder) && recorder->batch_budget != SIZE_MAX))
        write_batch(recorder, false);
}

static void rename_thread(void *tasks, pid_t pid, pid_t tid, const char *name)
{
    ebs_task *task = ebs_tasks_find(tasks, tid);
    if (!task || task->process->pid != pid || g_str_equal(task->name, name))
        return;
    g_strlcpy(task->name, name, sizeof task->name);
    ebs_tasks_store(tasks, task);
}

void ebs_recorder_name_threads(ebs_recorder *recorder)
{
    if (recorder->options.runtimes)
        ebs_runtimes_name_threads(recorder->options.runtimes, rename_thread,
                                  &recorder->tracker.tasks);
}

void ebs_recorder_flush(ebs_recorder *recorder)
{
    ebs_switching_settle(&recorder->tracker.switching);
    ebs_tasks_read_forked_command_lines(&recorder->tracker.tasks);
    ebs_code_files_retire(&recorder->files, recorder->journal.retired);
    if (recorder->ends_part)
        ebs_neighbours_forget_ended(&recorder->tracker.neighbours);
    recorder->journal.has_all_marks = true;
    write_batch(recorder, recorder->ends_part);
    recorder->ends_part = false;
}

static void note_register_addresses(ebs_recorder *recorder)
{
    const GArray *events = recorder->options.setup->events;
    for (guint id = 0; id < events->len; id++) {
        const ebs_recorded_event *event = &g_array_index(events, ebs_recorded_event, id);
        const ebs_event_sums *sums = &recorder->events[id];
        if (ebs_has_register_addresses(event) && sums->samples)
            ebs_notice(recorder->options.notices,
                       "data addresses come from registers, not from a PMU: %.0f%% of the samples "
                       "of %s have one",
                       100.0 * (double)sums->with_address / (double)sums->samples, event->name);
    }
}

ebs_error *ebs_recorder_finish(ebs_recorder *recorder)
{
    note_register_addresses(recorder);
    ebs_tasks *tasks = &recorder->tracker.tasks;
    ebs_tasks_read_forked_command_lines(tasks);
    EBS_EACH_VALUE(ebs_task, task, tasks->by_tid) {
        if (task->sampled_since_cgroup)
            ebs_tasks_read_cgroup(tasks, task);
        ebs_tasks_store(tasks, task);
    }
    /* With no process left, the files of JIT code retire, and their late names are looked up. */
    ebs_tasks_clear(tasks);
    ebs_code_files_retire(&recorder->files, recorder->journal.retired);

    ebs_totals totals;
    ebs_recorder_get_totals(recorder, &totals);
    totals.stop_reason = recorder->journal.status.stop_reason;
    fail(recorder, ebs_journal_flush(&recorder->journal, &totals, true));
    return g_steal_pointer(&recorder->error);
}
