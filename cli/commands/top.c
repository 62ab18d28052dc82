/* ebs top: a flight recorder in memory, whose snapshots are shown as they are taken. */
#include <fcntl.h>
#include <sys/resource.h>

#include "analysis/measures.h"
#include "base/each.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/launching.h"
#include "cli/print/figures.h"
#include "cli/top/plain.h"
#include "cli/top/screen.h"
#include "engine/run/output.h"

#define DEFAULT_WINDOW_NS (5 * EBS_SECOND)
#define SHORTEST_NS (100 * EBS_MS)
#define LONGEST_NS (600 * EBS_SECOND)
#define EVENT_KEY "event"

enum {
    PLAIN_ROWS = 10
};

typedef struct {
    char *by;
    char *event;
    char *window;
    char *interval;
    char *sort;
    char *limit;
    char *output;
} typed_options;

typedef struct {
    typed_options typed;
    ebs_reading_options reading;
    ebs_activity *activity;
    ebs_plan *plan;
    ebs_top_settings settings;
    int64_t interval_ns;
    bool asked_to_terminate;
    int nice; /* before the run raised its priority */

    ebs_terminal *terminal; /* NULL for plain tables */
    FILE *out;              /* for those */
    ebs_top_link *link;
    ebs_notices *notices; /* the display's */
} session;

static void clear_session(session *self)
{
    const typed_options *typed = &self->typed;
    char *texts[] = {typed->by,   typed->event, typed->window, typed->interval,
                     typed->sort, typed->limit, typed->output};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    ebs_reading_close(&self->reading);
    ebs_plan_free(self->plan);
    ebs_activity_free(self->activity);
    g_ptr_array_unref(self->settings.measures);
    g_ptr_array_unref(self->notices);
    ebs_top_link_free(self->link);
    g_clear_pointer(&self->out, fclose);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(session, clear_session)

static ebs_error *parse(GOptionContext *context, char **argv, session *self)
{
    typed_options *typed = &self->typed;
    const GOptionEntry entries[] = {
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &typed->by,
         "What the rows are at first: function, thread, cpu, event, or another key of report's",
         "KEY"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &typed->event,
         "The one of --events to show first; also switches, off-cpu and wall", "NAME"},
        {"window", 0, 0, G_OPTION_ARG_FILENAME, &typed->window,
         "How far back the figures reach (default: 5s)", "T"},
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &typed->interval,
         "The time between refreshes (default: 1s)", "T"},
        {"sort", 0, 0, G_OPTION_ARG_FILENAME, &typed->sort,
         "Sort by the column with this title, such as total", "COLUMN"},
        {"limit", 0, 0, G_OPTION_ARG_FILENAME, &typed->limit,
         "When piped, the rows of a table (default: 10, and all in CSV and JSON); 0 shows all",
         "N"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &typed->output,
         "Where the key w saves (default: the next rNNN.ebs); when piped, the last window goes "
         "there",
         "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    ebs_reading_add_options(context,
                            EBS_TAKES_FORMAT | EBS_TAKES_LIVE_FILTERS | EBS_TAKES_STACK_FILTERS |
                                EBS_TAKES_MODULE | EBS_TAKES_PATHS,
                            &self->reading);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_for_watching(context);
    return ebs_launching_parse(context, options, argv, &self->activity);
}

static ebs_error *read_length(const char *option, const char *text, int64_t *ns)
{
    if (!text)
        return NULL;
    EBS_TRY(ebs_error_prefix(ebs_parse_duration(text, ns), "%s: ", option));
    return *ns >= SHORTEST_NS && *ns <= LONGEST_NS
               ? NULL
               : ebs_error_usage("%s: %s is out of range; give from 100ms to 10m", option, text);
}

static ebs_error *read_key(const session *self, ebs_top_settings *settings)
{
    const char *by = self->typed.by;
    settings->has_key = by;
    settings->key = ebs_top_key(self->activity->events->len ? EBS_BY_FUNCTION : EBS_BY_THREAD);
    if (!by)
        return NULL;
    ebs_key_list list = {0};
    if (g_ascii_strcasecmp(by, EVENT_KEY) != 0)
        EBS_TRY(ebs_key_list_parse(&list, by, ~(EBS_BY_RESULT | EBS_BY_BRANCH)));
    if (list.count > 1)
        return ebs_error_usage("--by: top takes one key; for more, save a result and use "
                               "'ebs report --by %s'",
                               by);
    settings->key = list.keys[0];
    return NULL;
}

static ebs_error *read_settings(session *self)
{
    const typed_options *typed = &self->typed;
    ebs_top_settings *settings = &self->settings;
    settings->reading = &self->reading;
    settings->sort = typed->sort;
    settings->output = typed->output;
    settings->limit = self->reading.format == EBS_FORMAT_TABLE ? PLAIN_ROWS : 0;
    EBS_TRY(ebs_parse_limit(typed->limit, &settings->limit));
    self->interval_ns = EBS_SECOND;
    EBS_TRY(read_length("--interval", typed->interval, &self->interval_ns));
    settings->window_ns = MAX(DEFAULT_WINDOW_NS, self->interval_ns);
    EBS_TRY(read_length("--window", typed->window, &settings->window_ns));
    EBS_TRY(read_key(self, settings));
    EBS_TRY(ebs_reading_read_options(&self->reading));
    EBS_TRY(ebs_reading_prepare(&self->reading));
    g_autoptr(ebs_output) trial = NULL;
    return typed->output ? ebs_output_new(typed->output, &trial) : NULL;
}

/* A command that top launches ends with it, unless it is detached. */
static void adapt_activity(session *self)
{
    ebs_activity *activity = self->activity;
    const ebs_measure *derived = ebs_derived_measure(self->typed.event);
    activity->keep_ns = self->settings.window_ns;
    activity->rotate_ns = 0;
    g_array_set_size(activity->triggers, 0);
    activity->switch_stacks |= derived && derived->by_total &&
                               activity->context_switches != EBS_NO &&
                               activity->stacks != EBS_STACKS_NONE;
    self->asked_to_terminate = activity->terminate;
    activity->terminate = activity->command && !activity->detach;
}

static ebs_error *choose_measures(session *self)
{
    const ebs_plan *plan = self->plan;
    const char *wanted = self->typed.event;
    ebs_top_settings *settings = &self->settings;
    EBS_EACH(const ebs_planned_event, planned, plan->events) {
        const ebs_event *event = planned->event;
        g_ptr_array_add(settings->measures, event->name);
        if (wanted && !settings->event &&
            (!g_ascii_strcasecmp(wanted, event->name) ||
             !g_ascii_strcasecmp(wanted, event->requested)))
            settings->event = event->name;
    }
    settings->sampled = plan->events->len;
    for (const ebs_measure *derived = ebs_measures; plan->switches && derived->name; derived++) {
        bool is_wanted = derived == ebs_derived_measure(wanted);
        if (derived->by_total && (is_wanted || plan->switch_stacks || !plan->events->len))
            g_ptr_array_add(settings->measures, (char *)derived->name);
        if (derived->by_total && is_wanted)
            settings->event = derived->name;
    }
    settings->has_event = wanted;
    if (!wanted)
        settings->event = settings->measures->pdata[0];
    if (settings->event)
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_copy(settings->measures, NULL, NULL);
    g_ptr_array_add(names, NULL);
    g_autofree char *hint = ebs_text_suggest(wanted, (const char *const *)names->pdata);
    return ebs_error_usage(
        "--event chooses among what is recorded, which '%s' is not; to sample it, "
        "write --events, or %s",
        wanted, hint);
}

static void *display(void *context)
{
    session *self = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), self->nice);
    ebs_error *error = NULL;
    if (self->terminal)
        ebs_top_show(&self->settings, self->link, self->terminal, self->notices);
    else
        error = ebs_top_print(&self->settings, self->link, self->out, self->notices);
    ebs_top_link_close(self->link);
    return error;
}

static ebs_error *first_of(ebs_error *one, ebs_error *other)
{
    ebs_error_free(one ? other : NULL);
    return one ?: other;
}

static ebs_error *watch(session *self, ebs_run *run)
{
    EBS_TRY(ebs_top_link_new(run, self->interval_ns, self->terminal, &self->link));
    GThread *thread = g_thread_new("display", display, self);
    ebs_error *error = ebs_run_record(run);
    if (!ebs_top_link_finish(self->link, !error)) {
        ebs_signals_die_of(SIGTERM);
        _exit(EBS_EXIT_RUN_FAILED);
    }
    return first_of(first_of(error, ebs_top_link_take_error(self->link)), g_thread_join(thread));
}

/* So that the tables stand alone, an application's output goes to standard error. */
static void choose_display(session *self)
{
    if (self->reading.format == EBS_FORMAT_TABLE)
        self->terminal = ebs_terminal_new(self->activity->detach, self->notices);
    if (self->terminal)
        return;
    self->out = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void say_the_rest(const session *self, guint first_notice)
{
    const ebs_notices *notices = self->plan->notices;
    for (guint i = first_notice; i < notices->len; i++)
        ebs_say("notice: %s", (char *)notices->pdata[i]);
    for (guint i = 0; i < self->notices->len; i++)
        ebs_say("%s", (char *)self->notices->pdata[i]);
}

static ebs_ending carry_out(session *self)
{
    choose_display(self);
    if (!self->terminal && !self->out)
        return ebs_launching_fail(ebs_error_failed("cannot write to the standard output"));
    guint said = self->terminal ? 0 : self->plan->notices->len;
    if (said)
        ebs_say_notices(self->plan->notices);
    self->nice = getpriority(PRIO_PROCESS, 0);
    g_autoptr(ebs_run) run = NULL;
    ebs_error *error = ebs_run_start(self->plan, "/dev/null", &run);
    if (error) {
        ebs_terminal_free(self->terminal);
        return ebs_launching_fail(error);
    }
    error = watch(self, run);
    /* One that has had the user's signal is left to end in its own way. */
    ebs_loop *loop = ebs_run_loop(run);
    if (self->asked_to_terminate ||
        (ebs_loop_running_application(loop) && !ebs_loop_was_interrupted(loop)))
        ebs_loop_end_application(loop);
    if (self->terminal)
        ebs_terminal_give_back(self->terminal);
    ebs_ending ending = ebs_launching_wait(self->activity, loop);
    ebs_terminal_free(self->terminal);
    say_the_rest(self, said);
    return error ? ebs_launching_fail(error) : ending;
}

static ebs_error *prepare(GOptionContext *context, char **argv, session *self)
{
    EBS_TRY(parse(context, argv, self));
    EBS_TRY(read_settings(self));
    adapt_activity(self);
    EBS_TRY(ebs_plan_make(self->activity, &self->plan));
    return choose_measures(self);
}

static int top_main(GOptionContext *context, char **argv)
{
    ebs_ending ending;
    {
        g_auto(session) self = {.settings.measures = g_ptr_array_new(),
                                .notices = ebs_notices_new()};
        ebs_error *error = prepare(context, argv, &self);
        ending = error ? ebs_launching_fail(error) : carry_out(&self);
    }
    return ebs_launching_end(ending);
}

const ebs_command ebs_top_command = {
    .name = "top",
    .operands = "[-- COMMAND ARG...]",
    .summary = "show the hottest functions, threads and CPUs, live",
    .examples = "ebs top\n"
                "ebs top --pid 4242 --window 30s\n"
                "ebs top --pid 4242 --event off-cpu\n"
                "ebs top --events page-faults -- ./app\n"
                "ebs top --by thread --duration 10s --format csv\n",
    .main = top_main,
    .failure_status = EBS_EXIT_RUN_FAILED,
};
