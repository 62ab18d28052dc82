#include "activity/conflicts.h"

#include "base/units.h"

/* What a setting can clash with, beside another setting. */
enum {
    COMMAND = EBS_SETTINGS,
    EVENTS
};

typedef struct {
    bool clash;
    ebs_setting_id setting; /* gives way if it is the file's and `other` is an option */
    int other;
    const char *problem; /* follows the setting's name */
} conflict;

static bool is_given(const ebs_draft *draft, ebs_setting_id id)
{
    return draft->by_option[id] || draft->places[id];
}

static bool is_option(const ebs_draft *draft, int id)
{
    if (id == COMMAND)
        return draft->command_by_option;
    return id == EVENTS ? draft->events_by_option : draft->by_option[id];
}

/* Of those that the activity has, one that is an option comes first. */
static ebs_setting_id first_criterion(const ebs_draft *draft)
{
    for (ebs_setting_id id = EBS_SET_CGROUP; id <= EBS_SET_PROCESS_NAME; id++)
        if (draft->by_option[id])
            return id;
    return draft->activity->cgroup ? EBS_SET_CGROUP
           : draft->activity->user ? EBS_SET_USER
                                   : EBS_SET_PROCESS_NAME;
}

#define BESIDE(target) "cannot go with " target ", which is another target; give one or the other"
#define NEEDS_LAUNCH "is for an application that ebs launches; name one after --, or leave it out"
#define NEEDS_SWITCHES "needs context switches, which are off; turn them on, or leave it out"
#define NEEDS_TRIGGER "has no effect without a trigger; add one, or leave it out"
#define NEEDS_SAMPLES "needs samples, but the events are 'none'; name an event, or leave it out"

/* Those that can give way are found before those that cannot. */
static bool find_conflict(const ebs_draft *draft, conflict *found)
{
    const ebs_activity *a = draft->activity;
    bool attached = a->pids->len > 0, launched = a->command, sampled = a->events->len > 0;
    bool switches = a->context_switches != EBS_NO;
    bool threads = a->tids->len > 0, chosen = ebs_activity_has_criteria(a);
    ebs_setting_id criterion = first_criterion(draft);
    const conflict conflicts[] = {
        {attached && launched, EBS_SET_PIDS, COMMAND,
         "attaches to a running process, so no command can be launched; give one or the other"},
        {attached && a->system_wide, EBS_SET_PIDS, EBS_SET_SYSTEM_WIDE,
         "cannot go with system-wide, which samples every process; give one or the other"},
        {attached && a->system_wide, EBS_SET_SYSTEM_WIDE, EBS_SET_PIDS, "cannot go with pid"},
        {threads && launched, EBS_SET_TIDS, COMMAND,
         "attaches to running threads, so no command can be launched; give one or the other"},
        {threads && attached, EBS_SET_TIDS, EBS_SET_PIDS, BESIDE("pid")},
        {threads && attached, EBS_SET_PIDS, EBS_SET_TIDS, BESIDE("tid")},
        {threads && a->system_wide, EBS_SET_TIDS, EBS_SET_SYSTEM_WIDE, BESIDE("system-wide")},
        {threads && a->system_wide, EBS_SET_SYSTEM_WIDE, EBS_SET_TIDS, BESIDE("tid")},
        {chosen && attached, criterion, EBS_SET_PIDS, BESIDE("pid")},
        {chosen && attached, EBS_SET_PIDS, criterion, BESIDE("cgroup, user or name")},
        {chosen && threads, criterion, EBS_SET_TIDS, BESIDE("tid")},
        {chosen && threads, EBS_SET_TIDS, criterion, BESIDE("cgroup, user or name")},
        {chosen && a->system_wide, criterion, EBS_SET_SYSTEM_WIDE, BESIDE("system-wide")},
        {chosen && a->system_wide, EBS_SET_SYSTEM_WIDE, criterion, BESIDE("cgroup, user or name")},
        {a->terminate && !launched, EBS_SET_TERMINATE, COMMAND, NEEDS_LAUNCH},
        {a->detach && !launched, EBS_SET_DETACH, COMMAND, NEEDS_LAUNCH},
        {a->directory && !launched, EBS_SET_DIRECTORY, COMMAND, NEEDS_LAUNCH},
        {a->terminate && a->detach, EBS_SET_TERMINATE, EBS_SET_DETACH,
         "ends the application, and detach leaves it running; give one or the other"},
        {a->terminate && a->detach, EBS_SET_DETACH, EBS_SET_TERMINATE, "cannot go with terminate"},
        {is_given(draft, EBS_SET_KILL_AFTER) && !a->terminate, EBS_SET_KILL_AFTER,
         a->detach ? EBS_SET_DETACH : EBS_SET_TERMINATE,
         "has no effect without terminate; add that, or leave it out"},
        {a->switch_stacks && !switches, EBS_SET_SWITCH_STACKS, EBS_SET_SWITCHES, NEEDS_SWITCHES},
        {a->wakers == EBS_YES && !switches, EBS_SET_WAKERS, EBS_SET_SWITCHES, NEEDS_SWITCHES},
        {a->switch_stacks && a->stacks == EBS_STACKS_NONE, EBS_SET_SWITCH_STACKS, EBS_SET_STACKS,
         "needs stacks, which are 'none'; set stacks to auto, or leave it out"},
        {!sampled && a->addresses, EBS_SET_ADDRESSES, EVENTS, NEEDS_SAMPLES},
        {!sampled && a->max_samples, EBS_SET_MAX_SAMPLES, EVENTS, NEEDS_SAMPLES},
        {!sampled && a->sample_after, EBS_SET_SAMPLE_AFTER, EVENTS, NEEDS_SAMPLES},
        {!sampled && !switches, EBS_SET_SWITCHES, EVENTS,
         "with the events 'none' leaves nothing to record; name an event, or record switches"},
        {a->triggers->len && !a->keep_ns, EBS_SET_TRIGGERS, EBS_SET_KEEP,
         "saves what is kept, so it needs keep; add --keep 1m, or the like"},
        {is_given(draft, EBS_SET_TRIGGER_AFTER) && !a->triggers->len, EBS_SET_TRIGGER_AFTER,
         a->keep_ns ? EBS_SET_TRIGGERS : EBS_SET_KEEP, NEEDS_TRIGGER},
        {a->trigger_every_ns && !a->triggers->len, EBS_SET_TRIGGER_EVERY,
         a->keep_ns ? EBS_SET_TRIGGERS : EBS_SET_KEEP, NEEDS_TRIGGER},
        {is_given(draft, EBS_SET_MAX_SNAPSHOTS) && !a->triggers->len, EBS_SET_MAX_SNAPSHOTS,
         a->keep_ns ? EBS_SET_TRIGGERS : EBS_SET_KEEP, NEEDS_TRIGGER},
        {a->keep_ns && a->rotate_ns > a->keep_ns, EBS_SET_ROTATE, EBS_SET_KEEP,
         "is longer than keep, but old data goes a whole file at a time; shorten it"},
        {a->ack_fifo && !a->control_fifo, EBS_SET_ACK_FIFO, EBS_SET_CONTROL_FIFO,
         "needs a fifo to answer; add fifo=\"...\""},
    };
    bool any = false;
    for (size_t i = 0; i < G_N_ELEMENTS(conflicts); i++) {
        const conflict *next = &conflicts[i];
        bool gives_way = !draft->by_option[next->setting] && is_option(draft, next->other);
        if (next->clash && (gives_way || !any))
            *found = *next;
        if (next->clash && gives_way)
            return true;
        any |= next->clash;
    }
    return any;
}

/* As the user wrote it: "--no-switches" or "context-switches". */
static char *spell(const ebs_draft *draft, ebs_setting_id id)
{
    const ebs_setting *setting = &ebs_activity_settings[id];
    if (!draft->by_option[id])
        return g_strdup(setting->attribute);
    return g_strconcat("--", id == EBS_SET_WAKERS ? "wakers" : setting->option, NULL);
}

static ebs_error *check_delay(const ebs_draft *draft)
{
    const ebs_activity *activity = draft->activity;
    if (activity->duration_ns <= 0 || activity->delay_ns < activity->duration_ns)
        return NULL;
    g_autofree char *delay = ebs_format_duration(activity->delay_ns);
    g_autofree char *duration = ebs_format_duration(activity->duration_ns);
    g_autofree char *sum = ebs_format_duration(activity->delay_ns + activity->duration_ns);
    ebs_error *error =
        ebs_error_usage("the delay (%s) must be shorter than the duration (%s), which includes it; "
                        "to sample for %s after the delay, make the duration %s",
                        delay, duration, duration, sum);
    return ebs_error_at(ebs_error_at(error, draft->places[EBS_SET_DELAY]),
                        draft->places[EBS_SET_DURATION]);
}

/* perf has no duration, so its users give the length of a recording as a command. */
static ebs_error *suggest_duration(ebs_error *error, char *const *command)
{
    g_autofree char *program = g_path_get_basename(command[0]);
    if (!g_str_equal(program, "sleep") || !command[1] || command[2])
        return error;
    return ebs_error_append(error, " (for perf's '-- sleep %s', use --duration %s)", command[1],
                            command[1]);
}

ebs_error *ebs_draft_settle_conflicts(ebs_draft *draft)
{
    for (conflict found; find_conflict(draft, &found);) {
        if (draft->by_option[found.setting] || !is_option(draft, found.other)) {
            g_autofree char *name = spell(draft, found.setting);
            ebs_error *error = ebs_error_usage("%s %s", name, found.problem);
            if (ebs_activity_settings[found.setting].type == &ebs_type_pids &&
                found.other == COMMAND)
                suggest_duration(error, draft->activity->command);
            return ebs_error_at(error, draft->places[found.setting]);
        }
        ebs_draft_forget(draft, found.setting);
    }
    if (draft->activity->environment && !draft->activity->command)
        return ebs_error_usage("--env " NEEDS_LAUNCH);
    return check_delay(draft);
}
