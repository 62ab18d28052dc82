/* ebs stat: counts events, and works out metrics. */
#include "engine/run/stat.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/destination.h"
#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/launching.h"
#include "cli/print/counts.h"
#include "result/counts.h"

#define SHORTEST_INTERVAL_NS EBS_MS

typedef struct {
    char *output;
    char *print_to;
    char *repeat;
    char *interval;
    GStrv by;
} typed_options;

static void clear_typed(typed_options *typed)
{
    g_free(typed->output);
    g_free(typed->print_to);
    g_free(typed->repeat);
    g_free(typed->interval);
    g_strfreev(typed->by);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(typed_options, clear_typed)

typedef struct {
    const ebs_plan *plan;
    ebs_stat_options options;
    ebs_stat *stat;
    ebs_counts *counts; /* that are not printed yet */
    ebs_count_printer printer;
    ebs_destination destination; /* of --print-to */
} session;

static void clear_session(session *self)
{
    ebs_count_printer_finish(&self->printer);
    ebs_destination_clear(&self->destination);
    ebs_counts_free(self->counts);
    ebs_stat_free(self->stat);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session, clear_session)

static void print_counts(session *self, const GArray *threads)
{
    ebs_print_counts(&self->printer, self->counts, threads, NULL);
    ebs_counts_free(self->counts);
    self->counts = ebs_counts_new(ebs_stat_setup(self->stat));
}

static void take_counts(void *context, const ebs_counted_interval *interval)
{
    session *self = context;
    EBS_EACH(const ebs_recorded_count, count, interval->counts)
        ebs_counts_add(self->counts, count, self->printer.keys, self->printer.by_interval,
                       interval->threads);
    if (self->options.repeats == 1)
        print_counts(self, interval->threads);
}

static ebs_error *read_options(const typed_options *typed, session *self)
{
    ebs_key_list keys = {0};
    for (char **list = typed->by; list && *list; list++)
        EBS_TRY(ebs_key_list_parse(&keys, *list, EBS_BY_CPU | EBS_BY_THREAD | EBS_BY_PROCESS));
    uint64_t repeats = 1;
    if (typed->repeat)
        EBS_TRY(ebs_error_prefix(ebs_parse_count(typed->repeat, 1, EBS_MOST_REPEATS, &repeats),
                                 "--repeat: "));
    int64_t interval_ns = 0;
    if (typed->interval)
        EBS_TRY(
            ebs_error_prefix(ebs_parse_duration(typed->interval, &interval_ns), "--interval: "));
    if (typed->interval && interval_ns < SHORTEST_INTERVAL_NS)
        return ebs_error_usage("--interval: %s is too short; the least is 1ms", typed->interval);
    bool by_thread = keys.set & (EBS_BY_THREAD | EBS_BY_PROCESS);
    if (repeats > 1 && (interval_ns || by_thread))
        return ebs_error_usage("--repeat averages runs, whose %s cannot be matched; leave out one "
                               "of the two options",
                               interval_ns ? "intervals" : "threads");
    if (typed->print_to && (!*typed->print_to || g_strcmp0(typed->print_to, typed->output) == 0))
        return ebs_error_usage("--print-to needs a file of its own, or - for standard output");
    self->options = (ebs_stat_options){typed->output, keys.set & EBS_BY_CPU, by_thread, interval_ns,
                                       repeats,       take_counts,           self};
    self->printer.keys = keys.set;
    self->printer.by_interval = interval_ns;
    return NULL;
}

static ebs_error *prepare(session *self, const char *print_to)
{
    if (print_to)
        EBS_TRY(ebs_destination_open(&self->destination, print_to,
                                     EBS_FILE_SHARED |
                                         (self->printer.by_interval ? EBS_FILE_GROWS : 0)));
    self->printer.out = print_to ? self->destination.stream : stderr;
    EBS_TRY(ebs_stat_new(self->plan, &self->options, &self->stat));
    self->counts = ebs_counts_new(ebs_stat_setup(self->stat));
    return NULL;
}

/* Counts on standard error are for a program to read, unless they are a table. */
static ebs_error *conclude(session *self)
{
    if (self->options.repeats > 1 || !self->printer.rows_printed)
        print_counts(self, NULL);
    ebs_count_printer_finish(&self->printer);
    const char *path;
    g_autoptr(ebs_error) error = ebs_stat_finish(self->stat, &path);
    if (self->printer.format == EBS_FORMAT_TABLE || self->destination.stream) {
        ebs_say_notices(self->plan->notices);
        g_autofree char *word = path ? ebs_text_shell_word(path) : NULL;
        if (path)
            ebs_say("wrote %s; next: ebs report %s", path, word);
    }
    if (self->destination.stream)
        EBS_TRY(ebs_destination_finish(&self->destination));
    return g_steal_pointer(&error);
}

/* Returns the first ending that is not a success. A signal ends the series. */
static ebs_ending run_all(session *self)
{
    const ebs_activity *activity = self->plan->activity;
    ebs_ending first = {0};
    ebs_loop *loop = NULL;
    for (unsigned run = 1;; run++) {
        ebs_error *error = ebs_stat_run(self->stat, &loop);
        if (error && run > 1)
            ebs_command_finish(conclude(self));
        if (error)
            return ebs_launching_fail(error);
        ebs_loop_end_application(loop);
        if (run == self->options.repeats || ebs_loop_was_interrupted(loop))
            break;
        ebs_ending ending = ebs_launching_wait(activity, loop);
        if (ending.signal || ebs_loop_was_interrupted(loop))
            break;
        if (ending.status && !first.status) {
            first = ending;
            ebs_notice(self->plan->notices, "run %u ended with status %d", run, ending.status);
        }
    }
    ebs_error *error = conclude(self);
    ebs_ending failure = error ? ebs_launching_fail(error) : (ebs_ending){0};
    ebs_ending last = ebs_launching_wait(activity, loop);
    return failure.status ? failure : last.signal || !first.status ? last : first;
}

static ebs_error *plan_counting(ebs_activity *activity, ebs_plan **plan)
{
    if (!activity->events->len)
        return ebs_error_usage("the events are 'none', so there is nothing to count");
    activity->context_switches = EBS_NO;
    activity->stacks = EBS_STACKS_NONE;
    EBS_TRY(ebs_plan_make(activity, plan));
    ebs_counting_bound_duration(*plan);
    return NULL;
}

static ebs_ending count(GOptionContext *context, char **argv)
{
    g_auto(typed_options) typed = {0};
    const GOptionEntry entries[] = {
        {"repeat", 0, 0, G_OPTION_ARG_FILENAME, &typed.repeat,
         "Run this many times, and give the mean and the spread", "N"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &typed.interval,
         "Print the counts of each interval of this length, as it ends", "T"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &typed.by, "cpu, thread or process", "KEY[,KEY]"},
        {"print-to", 0, 0, G_OPTION_ARG_FILENAME, &typed.print_to,
         "Print to this file instead of standard error; - is standard output", "FILE"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed.output,
         "Also keep the counts as a result, for report and diff", "FILE"},
        {0},
    };
    g_autoptr(ebs_activity) activity = NULL;
    g_autoptr(ebs_plan) plan = NULL;
    g_auto(session) self = {.destination = EBS_NO_DESTINATION};
    g_option_context_add_main_entries(context, entries, NULL);
    ebs_format_add_option(context, &self.printer.format);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_for_counting(context);
    ebs_error *error = ebs_launching_parse(context, options, argv, &activity);
    if (!error)
        error = read_options(&typed, &self);
    if (!error)
        error = plan_counting(activity, &plan);
    self.plan = plan;
    if (!error)
        error = prepare(&self, typed.print_to);
    return error ? ebs_launching_fail(error) : run_all(&self);
}

static int stat_main(GOptionContext *context, char **argv)
{
    return ebs_launching_end(count(context, argv));
}

const ebs_command ebs_stat_command = {
    .name = "stat",
    .operands = "[-- COMMAND ARG...]",
    .summary = "count events, and work out metrics",
    .examples = "ebs stat -- gzip -k big.txt\n"
                "ebs stat --repeat 5 -o before.ebs -- ./app\n"
                "ebs stat --pid 4242 --by thread --duration 5s\n"
                "ebs stat --system-wide --by cpu --interval 1s --events page-faults\n",
    .main = stat_main,
    .failure_status = EBS_EXIT_RUN_FAILED,
};
