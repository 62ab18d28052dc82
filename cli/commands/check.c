/* ebs check: validates activities, and prints each as it would run here. */
#include <string.h>

#include "activity/canonical.h"
#include "activity/groups.h"
#include "activity/load.h"
#include "activity/metrics.h"
#include "activity/shipped.h"
#include "base/each.h"
#include "cli/commands.h"
#include "engine/plan/plan.h"
#include "pmu/spelling.h"

/* The events of one setting stay one, and a name= term leaves a name that cannot be read back. */
static ebs_event_setting *describe_event(const ebs_plan *plan, const ebs_planned_event *planned)
{
    const ebs_event_setting *asked = planned->setting;
    const ebs_event *event = planned->event;
    bool as_asked = event->cpus || strstr(asked->name, "name=") ||
                    ebs_name_has_wildcard(asked->name) ||
                    g_str_equal(event->requested, EBS_MEMORY_ACCESSES);
    ebs_event_setting *described = ebs_event_setting_new(as_asked ? asked->name : event->name);
    described->code = g_strdup(asked->code);
    described->pmu = g_strdup(asked->pmu);
    described->calibrate = planned->calibrated ? EBS_YES : EBS_NO;
    described->sample_after =
        planned->calibrated ? ebs_plan_given_period(plan, planned) : planned->period;
    if (as_asked)
        described->precise = asked->precise;
    else if (event->kind == EBS_EVENT_HARDWARE && event->precise_asked != EBS_PRECISE_UNSET)
        described->precise = event->attr.precise_ip;
    return described;
}

/* After this the plan's settings are gone, so it is only good for freeing. */
static void take_events(ebs_activity *activity, const ebs_plan *plan)
{
    g_autoptr(ebs_event_group) list = ebs_event_group_new();
    const ebs_event_setting *last = NULL;
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (planned->setting == last)
            continue;
        last = planned->setting;
        ebs_event_setting *described = describe_event(plan, planned);
        g_ptr_array_add(list->events, described);
        for (guint i = 0; i < activity->metrics->len; i++)
            ebs_metric_rename_event(activity->metrics->pdata[i], last->name, described->name);
    }
    ebs_event_group_adopt_metrics(list, activity->metrics);
    g_ptr_array_unref(activity->events);
    g_ptr_array_unref(activity->metrics);
    activity->events = g_ptr_array_ref(list->events);
    activity->metrics = g_ptr_array_ref(list->metrics);
    activity->sample_after = 0;
}

static void take_plan(ebs_activity *activity, const ebs_plan *plan)
{
    g_autofree char *mask = g_strstrip(activity->cpus);
    g_autofree char *numbers = ebs_cpuset_format(plan->cpus);
    activity->cpus = g_ascii_strcasecmp(mask, "all") == 0 ? g_strdup(mask)
                                                          : g_strconcat("system:", numbers, NULL);
    activity->rate = (uint64_t)plan->rate;
    activity->stacks = plan->stacks;
    activity->context_switches = plan->switches ? EBS_YES : EBS_NO;
    activity->wakers = plan->waking ? EBS_YES : EBS_NO;
    activity->switch_stacks = plan->switch_stacks;
    if (plan->duration_ns)
        activity->duration_ns = plan->duration_ns;
    take_events(activity, plan);
}

/* Only a notice: the program may be built, or its module loaded, before the run. */
static void look_for_command(const ebs_activity *activity, ebs_notices *notices)
{
    if (!activity->command ||
        (activity->environment && g_environ_getenv(activity->environment, "PATH")))
        return;
    g_autofree char *found = g_find_program_in_path(activity->command[0]);
    if (!found)
        ebs_notice(notices, "there is no program '%s' to run here%s", activity->command[0],
                   strchr(activity->command[0], ' ') ? "; give each argument its own <arg>" : "");
}

static ebs_error *check_activity(const ebs_activity_options *options, const char *file,
                                 char *const *command)
{
    g_autoptr(ebs_activity) activity = NULL;
    EBS_TRY(ebs_activity_load(options, file, command, &activity));
    g_autoptr(ebs_plan) plan = NULL;
    EBS_TRY(ebs_plan_make(activity, &plan));
    look_for_command(activity, plan->notices);
    ebs_say_notices(plan->notices);
    take_plan(activity, plan);
    g_autofree char *xml = ebs_activity_to_xml(activity);
    fputs(xml, stdout);
    return NULL;
}

static int check_main(GOptionContext *context, char **argv)
{
    gboolean schema = FALSE;
    const GOptionEntry entries[] = {
        {"schema", 0, 0, G_OPTION_ARG_NONE, &schema,
         "Print the XML schema of activities and event files instead", NULL},
        {0},
    };
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_auto(ebs_arguments) arguments = {0};
    ebs_error *error = ebs_command_parse_with_application(context, argv, &arguments);
    if (!error)
        error = ebs_activity_options_check(options);
    if (!error && !argv[1])
        error = ebs_error_usage("there is nothing to check; name an activity, or give options");
    if (!error && schema && argv[2])
        error = ebs_error_usage("--schema stands alone; remove the rest");
    if (error)
        return ebs_command_finish(error);
    if (schema)
        return fputs(ebs_shipped_text(EBS_SHIPPED_SCHEMA), stdout) < 0;

    g_autoptr(GPtrArray) files = ebs_activity_options_files(options, arguments.operands);
    int worst = 0;
    for (guint i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        error = check_activity(options, file, arguments.application);
        if (error && !error->position && files->len > 1)
            ebs_error_prefix(error, "%s: ", file);
        int status = ebs_command_finish(error);
        worst = MAX(worst, status);
    }
    return worst;
}

const ebs_command ebs_check_command = {
    .name = "check",
    .operands = "[ACTIVITY.xml...] [-- COMMAND ARG...]",
    .summary = "validate activities, and print each as it would run here",
    .examples = "ebs check activity.xml\n"
                "ebs check memory --cpus index:0 -- ./app > mine.xml\n"
                "ebs check --schema > activity.xsd\n",
    .main = check_main,
};
