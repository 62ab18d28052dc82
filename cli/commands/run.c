#include "engine/run/run.h"

#include <unistd.h>

#include "activity/load.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/print/hotspots.h"
#include "cli/print/over_time.h"
#include "cli/print/progress.h"
#include "engine/plan/rank.h"

enum {
    EXIT_EBS_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NO_COMMAND = 127,
    SUMMARY_ROWS = 5
};

static int fail(ebs_error *error)
{
    static const int statuses[] = {
        [EBS_ERROR_FAILED] = EXIT_EBS_FAILED,
        [EBS_ERROR_USAGE] = EBS_EXIT_USAGE,
        [EBS_ERROR_CANNOT_EXECUTE] = EXIT_CANNOT_EXECUTE,
        [EBS_ERROR_NO_COMMAND] = EXIT_NO_COMMAND,
    };
    int status = statuses[error->kind];
    ebs_command_finish(error);
    return status;
}

static void say_notices_from(const ebs_notices *notices, guint first)
{
    if (first < notices->len)
        ebs_say_notices(&(ebs_notices){notices->pdata + first, notices->len - first});
}

static void print_figures(const ebs_plan *plan, const char *path)
{
    /* A job's ranks share one log, in which one table is enough. */
    if (plan->events->len && ebs_rank_detect().rank <= 0)
        ebs_command_finish(ebs_print_hotspots(stderr, path, SUMMARY_ROWS));
    if (plan->activity->over_time)
        ebs_command_finish(ebs_print_over_time(stderr, path));
}

static void say_what_next(const ebs_plan *plan, const char *path)
{
    g_autofree char *safe = g_strconcat(path[0] == '-' ? "./" : "", path, NULL);
    g_autofree char *word = ebs_text_shell_word(safe);
    const char *reader = plan->events->len ? "report" : "threads";
    ebs_rank rank = ebs_rank_detect();
    if (rank.has_peers)
        ebs_say("wrote %s for rank %d; next: ebs %s, with all ranks' results or their folder", path,
                rank.rank, reader);
    else
        ebs_say("wrote %s; next: ebs %s %s", path, reader, word);
}

static ebs_error *record(const ebs_plan *plan, ebs_run *run)
{
    /* An application's output would bury them, so with one they wait for the summary. */
    guint said = plan->activity->command ? 0 : plan->notices->len;
    if (said)
        ebs_say_notices(plan->notices);
    ebs_progress_line line = {.plan = plan};
    ebs_error *error = ebs_run_record(run, isatty(STDERR_FILENO) ? ebs_progress_show : NULL, &line);
    ebs_progress_erase(&line);

    const char *path = ebs_run_result_path(run);
    if (path && !error)
        print_figures(plan, path);
    say_notices_from(plan->notices, said);
    if (path && !error)
        say_what_next(plan, path);
    return path ? ebs_error_append(
                      error,
                      "; %s holds the run up to then; make room, or name another place with -o",
                      path)
                : error;
}

static int carry_out(const ebs_plan *plan, const char *output)
{
    g_autoptr(ebs_run) run = NULL;
    ebs_error *error = ebs_run_start(plan, output, &run);
    if (error)
        return fail(error);
    error = record(plan, run);
    int failure = error ? fail(error) : 0;
    pid_t application = ebs_run_application(run);
    if (application && plan->activity->detach) {
        ebs_say("the activity has ended; process %d runs on", application);
    } else if (application) {
        ebs_say("the activity has ended; waiting for process %d to exit (--terminate would end it, "
                "and --detach would not wait)",
                application);
        ebs_run_wait(run);
    }
    return failure ? failure : ebs_run_status(run);
}

static ebs_error *load(GOptionContext *context, char **argv, ebs_activity **activity)
{
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_auto(ebs_arguments) arguments = {0};
    g_option_context_set_strict_posix(context, TRUE);
    EBS_TRY(ebs_command_parse_with_application(context, argv, &arguments));
    const char *stray = arguments.operands[0];
    if (stray && g_str_has_suffix(stray, ".xml"))
        return ebs_error_usage("unexpected '%s'; did you mean --config %s?", stray, stray);
    if (stray && arguments.application)
        return ebs_error_usage("unexpected '%s'; options go before '--', and the command after it",
                               stray);
    return ebs_activity_load(options, NULL, stray ? arguments.operands : arguments.application,
                             activity);
}

/* A script's "$@" that turns out empty leaves a bare "--". */
static void note_missing_command(char **argv, const ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    if (g_str_equal(argv[g_strv_length(argv) - 1], "--") && !activity->command &&
        !activity->pids->len)
        g_ptr_array_insert(plan->notices, 0,
                           g_strdup("no command follows '--', so nothing is launched and ebs "
                                    "samples what is running already; to profile a program, name "
                                    "it after the '--'"));
}

static int run_main(GOptionContext *context, char **argv)
{
    g_autofree char *output = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         "The result (default: the next rNNN.ebs); %h is the host, %r the rank, %j the job, %p the "
         "PID",
         "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(ebs_activity) activity = NULL;
    g_autoptr(ebs_plan) plan = NULL;
    ebs_error *error = load(context, argv, &activity);
    if (!error)
        error = ebs_plan_make(activity, &plan);
    if (error)
        return fail(error);
    note_missing_command(argv, plan);
    return carry_out(plan, output);
}

const ebs_command ebs_run_command = {
    .name = "run",
    .operands = "[-- COMMAND ARG...]",
    .summary = "run an activity, write a result and print a summary",
    .examples = "ebs run -- gzip -k big.txt\n"
                "ebs run --config activity.xml\n"
                "ebs run --pid 4242 --duration 5s\n"
                "ebs --cpus 0-1 --events cycles\n",
    .main = run_main,
    .failure_status = EXIT_EBS_FAILED,
};
