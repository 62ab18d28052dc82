#include "engine/run/run.h"

#include <unistd.h>

#include "activity/load.h"
#include "analysis/select/result_files.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/launching.h"
#include "cli/print/hotspots.h"
#include "cli/print/over_time.h"
#include "cli/print/progress.h"
#include "engine/plan/rank.h"

enum {
    SUMMARY_ROWS = 5
};

/* To sum up more than this would hold up the end of a service. */
#define LARGEST_SUMMED_FOLDER (256 * EBS_MIB)

typedef struct {
    const ebs_plan *plan;
    ebs_flight *flight; /* or NULL */
    guint said;         /* of the plan's notices */
} messages;

static void say_news(messages *self)
{
    const ebs_notices *notices = self->plan->notices;
    if (self->said < notices->len)
        ebs_say_notices(&(ebs_notices){notices->pdata + self->said, notices->len - self->said});
    self->said = notices->len;
    if (!self->flight)
        return;
    GPtrArray *news = ebs_flight_news(self->flight);
    for (guint i = 0; i < news->len; i++)
        ebs_say("%s", (const char *)news->pdata[i]);
    g_ptr_array_set_size(news, 0);
}

static void say_news_at_step(void *context, ebs_loop *loop G_GNUC_UNUSED)
{
    say_news(context);
}

static void say_what_is_kept(const ebs_activity *activity, const char *folder)
{
    g_autofree char *keep = ebs_format_duration(activity->keep_ns);
    g_autofree char *rotate = ebs_format_duration(activity->rotate_ns);
    if (activity->keep_ns)
        ebs_say("keeping the last %s in %s; 'ebs snapshot %d' saves it", keep, folder ?: "memory",
                getpid());
    else
        ebs_say("writing a result every %s in %s", rotate, folder);
}

static void print_figures(const ebs_plan *plan, const ebs_flight *flight, const char *path)
{
    /* The folder may hold other runs too. */
    ebs_store_status kept = flight ? ebs_flight_status(flight) : (ebs_store_status){0};
    g_autofree char *own = flight ? ebs_parts_pattern(path, kept.run, 1, kept.number) : NULL;
    path = own ?: path;
    if (kept.size > LARGEST_SUMMED_FOLDER)
        return;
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
    /* An application's output would bury them, so with one they wait for the summary. A run that
     * goes on for days cannot wait. */
    messages told = {plan, ebs_run_flight(run), 0};
    if (!plan->activity->command || told.flight)
        say_news(&told);
    if (told.flight) {
        say_what_is_kept(plan->activity, ebs_flight_folder(told.flight));
        ebs_loop_add(ebs_run_loop(run),
                     (ebs_loop_client){.context = &told, .step = say_news_at_step});
    }
    ebs_progress_line line = {.plan = plan, .run = run};
    if (isatty(STDERR_FILENO))
        ebs_loop_add(ebs_run_loop(run),
                     (ebs_loop_client){.context = &line, .step = ebs_progress_step});
    ebs_error *error = ebs_run_record(run);
    ebs_loop_end_application(ebs_run_loop(run));
    ebs_progress_erase(&line);

    const char *path = ebs_run_result_path(run);
    if (path && !error)
        print_figures(plan, told.flight, path);
    say_news(&told);
    if (path && !error)
        say_what_next(plan, path);
    return path ? ebs_error_append(
                      error,
                      "; %s holds the run up to then; make room, or name another place with -o",
                      path)
                : error;
}

static ebs_ending carry_out(const ebs_plan *plan, const char *output)
{
    g_autoptr(ebs_run) run = NULL;
    ebs_error *error = ebs_run_start(plan, output, &run);
    if (error)
        return ebs_launching_fail(error);
    error = record(plan, run);
    ebs_ending failure = error ? ebs_launching_fail(error) : (ebs_ending){0};
    ebs_ending ending = ebs_launching_wait(plan->activity, ebs_run_loop(run));
    return failure.status ? failure : ending;
}

/* A script's "$@" that turns out empty leaves a bare "--". */
static void note_missing_command(char **argv, const ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    if (g_str_equal(argv[g_strv_length(argv) - 1], "--") && !activity->command &&
        !ebs_activity_attached(activity)->len && !ebs_activity_has_criteria(activity))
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
         "The result (default: the next rNNN.ebs), a folder with --keep or --rotate; %h is the "
         "host, "
         "%r the rank, %j the job, %p the PID",
         "FILE"},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_autoptr(ebs_activity) activity = NULL;
    g_autoptr(ebs_plan) plan = NULL;
    ebs_error *error = ebs_launching_parse(context, options, argv, &activity);
    if (!error)
        error = ebs_plan_make(activity, &plan);
    if (error)
        return ebs_launching_fail(error).status;
    note_missing_command(argv, plan);
    return ebs_launching_end(carry_out(plan, output));
}

const ebs_command ebs_run_command = {
    .name = "run",
    .operands = "[-- COMMAND ARG...]",
    .summary = "run an activity, write a result and print a summary",
    .examples = "ebs run -- gzip -k big.txt\n"
                "ebs run --config activity.xml\n"
                "ebs run --pid 4242 --duration 5s\n"
                "ebs run --pid 4242 --keep 10m --trigger 'wait>100ms'\n"
                "ebs --cpus 0-1 --events cycles\n",
    .main = run_main,
    .failure_status = EBS_EXIT_RUN_FAILED,
};
