#include "activity/settings.h"

#include "base/units.h"

#define XML(element_name, attribute_name) .element = (element_name), .attribute = (attribute_name)
#define FIELD(object, field, kind) .offset = offsetof(object, field), .type = &ebs_type_##kind
#define ACTIVITY(field, kind) FIELD(ebs_activity, field, kind)
#define OPTION(name, value, text) .option = (name), .placeholder = (value), .help = (text)
#define FLAG(name, text) .option = (name), .help = (text)
#define POSITIVE .min = 1, .max = INT64_MAX

const char *const ebs_activity_sections[] = {"application", "target", "sampling",         "cpus",
                                             "track",       "stop",   EBS_FLIGHT_ELEMENT, "control",
                                             NULL};

static const char *const calibrations[] = {[EBS_CALIBRATE_PER_EVENT] = "per-event",
                                           [EBS_CALIBRATE_NONE] = "none",
                                           [EBS_CALIBRATE_ALL] = "all",
                                           NULL};

static const char *const stacks[] = {[EBS_STACKS_AUTO] = "auto",
                                     [EBS_STACKS_DWARF] = "dwarf",
                                     [EBS_STACKS_FP] = "fp",
                                     [EBS_STACKS_NONE] = "none",
                                     NULL};

/* clang-format off */
const ebs_setting ebs_activity_settings[EBS_SETTINGS + 1] = {
    [EBS_SET_NAME] = {XML("activity", "name"), ACTIVITY(name, text),
        OPTION("activity-name", "NAME", "A name for the activity")},
    [EBS_SET_DESCRIPTION] = {XML("activity", "description"), ACTIVITY(description, text)},
    [EBS_SET_STRICT] = {XML("activity", "strict"), ACTIVITY(strict, boolean), .initial = "false",
        FLAG("strict", "Fail rather than substitute or leave out anything")},

    [EBS_SET_DIRECTORY] = {XML("application", "directory"), ACTIVITY(directory, path),
        OPTION("directory", "DIR", "Start the application in this folder")},
    [EBS_SET_TERMINATE] = {XML("application", "terminate"), ACTIVITY(terminate, boolean),
        .initial = "false",
        FLAG("terminate", "End the application and its descendants when the activity ends")},
    [EBS_SET_KILL_AFTER] = {XML("application", "kill-after"), ACTIVITY(kill_after_ns, time),
        .initial = "2s",
        OPTION("kill-after", "T", "With --terminate, the time from SIGTERM to SIGKILL")},
    [EBS_SET_DETACH] = {XML("application", "detach"), ACTIVITY(detach, boolean),
        .initial = "false",
        FLAG("detach", "Return when the activity ends, and leave the application running")},

    [EBS_SET_PIDS] = {XML("target", "pid"), ACTIVITY(pids, pids),
        OPTION("pid", "P[,P...]", "Attach to running processes")},
    [EBS_SET_TIDS] = {XML("target", "tid"), ACTIVITY(tids, pids),
        OPTION("tid", "T[,T...]", "Attach to these threads alone")},
    [EBS_SET_CGROUP] = {XML("target", "cgroup"), ACTIVITY(cgroup, name),
        OPTION("cgroup", "PATH", "Follow a cgroup: its path, a systemd unit or a container's ID")},
    [EBS_SET_USER] = {XML("target", "user"), ACTIVITY(user, name),
        OPTION("user", "NAME", "Follow this user's processes")},
    [EBS_SET_PROCESS_NAME] = {XML("target", "name"), ACTIVITY(process_name, name),
        OPTION("name", "REGEX", "Follow the processes with such a name, and their descendants")},
    [EBS_SET_SYSTEM_WIDE] = {XML("target", "system-wide"), ACTIVITY(system_wide, boolean),
        .initial = "false",
        FLAG("system-wide", "Sample everything on the masked CPUs")},

    [EBS_SET_CALIBRATION] = {XML("sampling", "calibration"), ACTIVITY(calibration, keyword),
        .keywords = calibrations, .initial = "per-event",
        OPTION("calibrate", "none|all|per-event", "Which events have their value calibrated")},
    [EBS_SET_RATE] = {XML("sampling", "rate"), ACTIVITY(rate, count),
        .min = 1, .max = EBS_HIGHEST_RATE, .initial = "1000",
        OPTION("rate", "HZ", "Calibration's target: samples per second of busy CPU")},
    [EBS_SET_SAMPLE_AFTER] = {XML("sampling", "sample-after"), ACTIVITY(sample_after, count),
        POSITIVE,
        OPTION("sample-after", "N", "Events between samples, for events with no value of their own")},
    [EBS_SET_STACKS] = {XML("sampling", "stacks"), ACTIVITY(stacks, keyword),
        .keywords = stacks, .initial = "auto",
        OPTION("stacks", "auto|dwarf|fp|none", "How call stacks are taken")},
    [EBS_SET_BRANCHES] = {XML("sampling", "branches"), ACTIVITY(branches, boolean),
        .initial = "false",
        FLAG("branches", "Keep each sample's last taken branches (LBR, BRBE)")},
    [EBS_SET_ADDRESSES] = {XML("sampling", "addresses"), ACTIVITY(addresses, boolean),
        .initial = "false",
        FLAG("addresses", "Record the address of the data that each sample touched")},
    [EBS_SET_RUNTIMES] = {XML("sampling", "runtimes"), ACTIVITY(runtimes, boolean),
        .initial = "true",
        FLAG("no-runtimes", "Leave Python and Java frames out of stacks")},
    [EBS_SET_INTERPRETER_FRAMES] = {XML("sampling", "interpreter-frames"),
        ACTIVITY(interpreter_frames, boolean), .initial = "false",
        FLAG("interpreter-frames", "Keep the Python interpreter's own C functions in stacks")},
    [EBS_SET_OVER_TIME] = {XML("sampling", "over-time"), ACTIVITY(over_time, boolean),
        .initial = "false",
        FLAG("over-time", "Add samples over time to the summary")},

    [EBS_SET_CPUS] = {ACTIVITY(cpus, mask), .initial = "all",
        OPTION("cpus", "MASK", "Where to sample: 0-3,8, index:0-1, core:2, numa:1, available")},

    [EBS_SET_THREADS] = {XML("track", "threads"), ACTIVITY(track_threads, boolean),
        .initial = "true",
        FLAG("no-track-threads", "Do not record the birth, parent and end of threads")},
    [EBS_SET_SWITCHES] = {XML("track", "context-switches"), ACTIVITY(context_switches, choice),
        FLAG("no-switches", "Do not record context switches")},
    [EBS_SET_WAKERS] = {XML("track", "wakers"), ACTIVITY(wakers, choice),
        FLAG("no-wakers", "Do not record who ended each wait")},
    [EBS_SET_SWITCH_STACKS] = {XML("track", "switch-stacks"), ACTIVITY(switch_stacks, boolean),
        .initial = "false",
        FLAG("switch-stacks", "Take the stack at each context switch too")},

    [EBS_SET_DELAY] = {XML("stop", "delay"), ACTIVITY(delay_ns, time), .initial = "0s",
        OPTION("delay", "T", "Time before sampling starts; it is part of the duration")},
    [EBS_SET_DURATION] = {XML("stop", "duration"), ACTIVITY(duration_ns, time_limit),
        OPTION("duration", "T|none", "Stop after this time: 500ms, 20s, 1.5m, 1h")},
    [EBS_SET_MAX_SAMPLES] = {XML("stop", "max-samples"), ACTIVITY(max_samples, count_limit),
        POSITIVE, .initial = "none",
        OPTION("max-samples", "N", "Stop at exactly this many samples")},
    [EBS_SET_MAX_SIZE] = {XML("stop", "max-size"), ACTIVITY(max_size, size_limit),
        .min = EBS_SMALLEST_MAX_SIZE, .initial = "none",
        OPTION("max-size", "SIZE", "Stop when the result is this large: 64K, 500M, 2G")},
    [EBS_SET_STOP_ON_EXIT] = {XML("stop", "on-application-exit"), ACTIVITY(stop_on_exit, boolean),
        .initial = "true",
        FLAG("no-stop-on-exit", "Go on when the application has ended")},

    [EBS_SET_KEEP] = {XML(EBS_FLIGHT_ELEMENT, "keep"), ACTIVITY(keep_ns, period),
        .min = 100 * EBS_MS,
        OPTION("keep", "T", "Hold only the last T, and run until stopped; see 'ebs snapshot'")},
    [EBS_SET_ROTATE] = {XML(EBS_FLIGHT_ELEMENT, "rotate"), ACTIVITY(rotate_ns, period),
        .min = 100 * EBS_MS,
        OPTION("rotate", "T", "Begin a new result every T, and run until stopped")},
    [EBS_SET_TRIGGERS] = {XML(EBS_FLIGHT_ELEMENT, "trigger"), ACTIVITY(triggers, triggers),
        OPTION("trigger", "WHEN", "With --keep, save a snapshot at 'cpu>90%/5s', 'wait>100ms' (for "
               "a lock), 'wait:THREAD>100ms' or 'region:NAME>50ms'")},
    [EBS_SET_TRIGGER_AFTER] = {XML(EBS_FLIGHT_ELEMENT, "trigger-after"),
        ACTIVITY(trigger_after_ns, time), .initial = "1s",
        OPTION("trigger-after", "T", "How much of what follows a trigger is saved too")},
    [EBS_SET_TRIGGER_EVERY] = {XML(EBS_FLIGHT_ELEMENT, "trigger-every"),
        ACTIVITY(trigger_every_ns, period), .min = 100 * EBS_MS,
        OPTION("trigger-every", "T",
               "The least time between triggers' snapshots (default: 1m, or --keep if less)")},
    [EBS_SET_MAX_SNAPSHOTS] = {XML(EBS_FLIGHT_ELEMENT, "max-snapshots"),
        ACTIVITY(max_snapshots, count), POSITIVE, .initial = "10",
        OPTION("max-snapshots", "N", "Keep only the latest N of triggers' snapshots")},

    [EBS_SET_PAUSED] = {XML("control", "paused"), ACTIVITY(paused, boolean), .initial = "false",
        FLAG("paused", "Start with sampling off; SIGUSR1 turns it on, SIGUSR2 off")},
    [EBS_SET_CONTROL_FIFO] = {XML("control", "fifo"), ACTIVITY(control_fifo, path)},
    [EBS_SET_ACK_FIFO] = {XML("control", "ack"), ACTIVITY(ack_fifo, path)},
};

const ebs_setting ebs_event_settings[] = {
    {XML("event", "name"), FIELD(ebs_event_setting, name, name), .required = true},
    {XML("event", "code"), FIELD(ebs_event_setting, code, name)},
    {XML("event", "pmu"), FIELD(ebs_event_setting, pmu, name)},
    {XML("event", "sample-after"), FIELD(ebs_event_setting, sample_after, count), POSITIVE},
    {XML("event", "calibrate"), FIELD(ebs_event_setting, calibrate, choice)},
    {XML("event", "precise"), FIELD(ebs_event_setting, precise, precise)},
    {XML("event", "optional"), FIELD(ebs_event_setting, optional, boolean), .initial = "false"},
    {0},
};

const ebs_setting ebs_metric_settings[] = {
    {XML("metric", "name"), FIELD(ebs_metric_setting, name, name), .required = true},
    {XML("metric", "pmu"), FIELD(ebs_metric_setting, pmu, name)},
    {XML("metric", "parent"), FIELD(ebs_metric_setting, parent, name)},
    {XML("metric", "formula"), FIELD(ebs_metric_setting, formula, name), .required = true},
    {XML("metric", "unit"), FIELD(ebs_metric_setting, unit, text)},
    {XML("metric", "description"), FIELD(ebs_metric_setting, description, text)},
    {XML("metric", "hidden"), FIELD(ebs_metric_setting, hidden, boolean), .initial = "false"},
    {XML("ratio", "name"), FIELD(ebs_metric_setting, name, name), .required = true},
    {XML("ratio", "pmu"), FIELD(ebs_metric_setting, pmu, name)},
    {XML("ratio", "of"), FIELD(ebs_metric_setting, of, name), .required = true},
    {XML("ratio", "per"), FIELD(ebs_metric_setting, per, name), .required = true},
    {0},
};
/* clang-format on */

ebs_activity *ebs_activity_new(void)
{
    ebs_activity *activity = g_new0(ebs_activity, 1);
    activity->pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    activity->tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    activity->events = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_event_setting_free);
    activity->metrics = g_ptr_array_new_with_free_func((GDestroyNotify)ebs_metric_setting_free);
    activity->triggers = ebs_triggers_new();
    activity->context_switches = activity->wakers = EBS_UNSET;
    activity->duration_ns = EBS_DURATION_UNSET;
    for (const ebs_setting *setting = ebs_activity_settings; setting->type; setting++)
        if (setting->initial)
            ebs_error_free(ebs_setting_parse(setting, setting->initial, NULL, activity));
    return activity;
}

static bool belongs(const ebs_setting *setting, const xmlNode *element)
{
    return setting->element && ebs_xml_is(element, setting->element);
}

ebs_error *ebs_settings_require(const ebs_document *document, const xmlNode *element,
                                const char *attribute, char **value)
{
    *value = ebs_xml_value(element, attribute);
    if (*value && **value)
        return NULL;
    return ebs_document_blame(
        document, element, attribute,
        ebs_error_usage("<%s> has no %s; give it %s=\"...\"", element->name, attribute, attribute));
}

static ebs_error *read_setting(const ebs_setting *setting, const ebs_document *document,
                               const xmlNode *element, void *object)
{
    g_autofree char *text = NULL;
    if (setting->required)
        EBS_TRY(ebs_settings_require(document, element, setting->attribute, &text));
    else
        text = ebs_xml_value(element, setting->attribute);
    if (!text)
        return NULL;
    ebs_error *error = ebs_setting_parse(setting, text, document->folder, object);
    return ebs_document_blame(document, element, setting->attribute,
                              ebs_error_prefix(error, "%s: ", setting->attribute));
}

ebs_error *ebs_settings_read(const ebs_setting *table, const ebs_document *document,
                             const xmlNode *element, const char *const *other_attributes,
                             const char *const *children, void *object)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (; *other_attributes; other_attributes++)
        g_ptr_array_add(known, (char *)*other_attributes);
    for (const ebs_setting *setting = table; setting->type; setting++)
        if (belongs(setting, element))
            g_ptr_array_add(known, (char *)setting->attribute);
    g_ptr_array_add(known, NULL);
    EBS_TRY(ebs_document_check(document, element, (const char *const *)known->pdata, children));
    for (const ebs_setting *setting = table; setting->type; setting++)
        if (belongs(setting, element))
            EBS_TRY(read_setting(setting, document, element, object));
    return NULL;
}

static ebs_error *check_root(const xmlNode *element, const char *root)
{
    if (ebs_xml_is(element, root)) {
        g_autofree char *version = ebs_xml_value(element, "version");
        if (!version || g_str_equal(version, EBS_XML_VERSION) ||
            g_str_equal(version, EBS_XML_VERSION ".0"))
            return NULL;
        return ebs_error_usage("this ebs reads version " EBS_XML_VERSION ", not '%.20s'; correct "
                               "the version, or use a newer ebs",
                               version);
    }
    if (ebs_xml_is(element, "events"))
        return ebs_error_usage("this is an event file, not an activity; name it with --event-file, "
                               "and a group in it with --event-group");
    if (ebs_xml_is(element, "activity"))
        return ebs_error_usage(
            "this is an activity, not an event file, which starts with <events>");
    return ebs_error_usage("unknown element <%s> at the start; did you mean %s?", element->name,
                           root);
}

ebs_error *ebs_settings_check_root(const ebs_document *document, const char *root)
{
    return ebs_document_blame(document, document->root, "version",
                              check_root(document->root, root));
}
