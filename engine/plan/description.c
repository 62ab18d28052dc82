#include "engine/plan/description.h"

#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "activity/canonical.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/text.h"
#include "engine/plan/rank.h"
#include "engine/recorder/sample_fields.h"
#include "pmu/cpu.h"

static void add_criterion(GString *text, const char *kind, const char *value)
{
    g_autofree char *shown = value ? ebs_text_shell_word(value) : NULL;
    if (shown)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", kind, shown);
}

static char *describe_target(const ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    GString *text = g_string_new(plan->target == EBS_TARGET_MACHINE         ? "system-wide"
                                 : plan->target == EBS_TARGET_OWN_PROCESSES ? "own processes"
                                                                            : "");
    EBS_EACH(pid_t, pid, activity->pids)
        g_string_append_printf(text, "%s%d", text->len ? "," : "pid ", *pid);
    EBS_EACH(pid_t, tid, activity->tids)
        g_string_append_printf(text, "%s%d", text->len ? "," : "tid ", *tid);
    add_criterion(text, "cgroup", activity->cgroup ? plan->criteria->cgroup->path : NULL);
    add_criterion(text, "user", activity->user);
    add_criterion(text, "name", activity->process_name);
    if (text->len && activity->command)
        g_string_append(text, ", while running");
    for (char **word = activity->command; word && *word; word++) {
        g_autofree char *shown = ebs_text_shell_word(*word);
        g_string_append_printf(text, "%s%s", text->len ? " " : "", shown);
    }
    return g_string_free(text, FALSE);
}

/* Reads only the first CPU's lines: the whole file is slow to make on a large machine. */
static char *describe_processor(void)
{
    g_autoptr(FILE) file = fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && fgets(line, sizeof line, file) && line[0] != '\n') {
        char *colon = strchr(line, ':');
        if (colon && g_str_has_prefix(line, "model name"))
            return g_strdup(g_strstrip(colon + 1));
        if (colon && g_str_has_prefix(line, "CPU part"))
            return g_strconcat("Arm part ", g_strstrip(colon + 1), NULL);
    }
    return NULL;
}

static void describe_machine(ebs_setup *setup)
{
    struct utsname names;
    uname(&names);
    setup->host = g_strdup(names.nodename);
    setup->kernel = g_strdup(names.release);
    setup->architecture = g_strdup(names.machine);
    setup->processor = describe_processor();
    setup->cpu_id = ebs_cpu_id(NULL);
    struct tm local;
    tzset();
    setup->utc_offset_s = localtime_r(&(time_t){time(NULL)}, &local) ? (int)local.tm_gmtoff : 0;
    ebs_rank rank = ebs_rank_detect();
    setup->rank = rank.rank;
    setup->job = g_strdup(rank.job);
}

static ebs_field_set fields_of(const ebs_event *event)
{
    return ebs_fields_from_kernel(&event->attr) |
           (event->addresses == EBS_ADDRESSES_FROM_REGISTERS ? EBS_REGISTER_FIELDS : 0) |
           (event->addresses ? EBS_FIELD_BIT(EBS_FIELD_NODE) : 0);
}

static void describe_events(const ebs_plan *plan, ebs_setup *setup)
{
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        const ebs_event *event = planned->event;
        ebs_recorded_event recorded = {
            .name = g_strdup(event->name),
            .requested = g_strdup(event->requested),
            .encoding = ebs_event_encoding(event),
            .is_clock = event->kind == EBS_EVENT_CLOCK,
            .calibrated = planned->calibrated,
            .user = !event->attr.exclude_user,
            .kernel = !event->attr.exclude_kernel,
            .precise = event->attr.precise_ip,
            .pmu = g_strdup(event->pmu),
            .fields = fields_of(event),
            .attr = g_bytes_new(&event->attr, sizeof event->attr),
        };
        g_array_append_val(setup->events, recorded);
    }
    EBS_EACH(const ebs_metric, metric, plan->metrics)
        ebs_metrics_add(setup->metrics, metric);
}

ebs_setup *ebs_describe_run(const ebs_plan *plan)
{
    ebs_setup *setup = ebs_setup_new();
    setup->ebs_version = g_strdup(EBS_VERSION);
    setup->activity = ebs_activity_to_xml(plan->activity);
    setup->target = describe_target(plan);
    describe_machine(setup);
    describe_events(plan, setup);
    EBS_EACH_CPU(cpu, plan->cpus)
        g_array_append_val(setup->cpus, cpu);
    EBS_EACH_CPU(cpu, plan->online)
        g_array_append_val(setup->online_cpus, cpu);
    setup->rate = (int)plan->rate;
    setup->whole_machine = plan->target == EBS_TARGET_MACHINE;
    setup->has_mappings = true;
    setup->has_cgroups = !plan->activity->counting;
    setup->has_stacks = plan->stacks != EBS_STACKS_NONE;
    setup->has_lifetimes = plan->activity->track_threads;
    setup->has_switches = plan->switches;
    setup->has_next_threads = plan->cpu_wide_switches;
    setup->has_wakers = plan->waking != NULL;
    setup->has_switch_stacks = plan->switch_stacks;
    setup->has_waker_stacks = plan->switch_stacks && plan->waking;
    setup->has_wait_addresses = plan->switch_stacks || plan->blocked_stacks;
    return setup;
}
