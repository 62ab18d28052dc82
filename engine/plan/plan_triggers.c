#include "engine/plan/plan_triggers.h"

#include <string.h>

#define EBS_ARENA_LAYOUT_ONLY
#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"
#include "include/ebs.h"

bool ebs_triggers_need_stacks(const ebs_activity *activity)
{
    EBS_EACH(const ebs_trigger, trigger, activity->triggers)
        if (trigger->kind == EBS_TRIGGER_WAIT && !trigger->name && !activity->tids->len)
            return true;
    return false;
}

static bool has_clock(const ebs_plan *plan)
{
    EBS_EACH(const ebs_planned_event, planned, plan->events)
        if (planned->event->kind == EBS_EVENT_CLOCK)
            return true;
    return false;
}

static ebs_error *check_cpu(const ebs_plan *plan, const ebs_trigger *trigger)
{
    if (!plan->switches && !has_clock(plan))
        return ebs_error_usage("neither context switches nor a clock are recorded; leave out "
                               "--no-switches, or add cpu-clock to --events");
    int cpus = hwloc_bitmap_weight(plan->cpus);
    if (plan->target == EBS_TARGET_MACHINE && trigger->percent >= 100)
        return ebs_error_usage("for the whole machine, 100%% is all of the CPUs; choose less");
    if (trigger->percent >= 100.0 * cpus)
        return ebs_error_usage("100%% is one CPU, and ebs samples %d; choose less than %d%%", cpus,
                               100 * cpus);
    return NULL;
}

static ebs_error *check_wait(const ebs_plan *plan, const ebs_trigger *trigger)
{
    g_autofree char *length = ebs_format_duration(trigger->length_ns);
    if (!plan->switches)
        return ebs_error_usage("waits are known from context switches, which are off; leave out "
                               "--no-switches");
    if (!trigger->name && !plan->activity->tids->len && !plan->switch_stacks)
        return ebs_error_usage(
            "only a stack at each switch tells a wait for a lock from an idle thread, and %s; or "
            "choose a thread by its name or TID, as in 'wait:worker>%s'",
            plan->stacks == EBS_STACKS_NONE ? "stacks are off; leave out '--stacks none'"
                                            : "you may not record those; run ebs as root",
            length);
    guint64 tid;
    if (trigger->name && g_ascii_string_to_unsigned(trigger->name, 10, 1, INT32_MAX, &tid, NULL) &&
        ebs_proc_is_gone((pid_t)tid))
        return ebs_error_usage("there is no thread %s; 'ps -eL' lists those that run",
                               trigger->name);
    return NULL;
}

static ebs_error *check_region(const ebs_plan *plan G_GNUC_UNUSED, const ebs_trigger *trigger)
{
    if (strcspn(trigger->name, "*") >= EBS_ARENA_NAME_SIZE)
        return ebs_error_usage("a region's name is cut to %d bytes; end a shorter one with *",
                               EBS_ARENA_NAME_SIZE - 1);
    return NULL;
}

ebs_error *ebs_plan_check_triggers(const ebs_plan *plan)
{
    static ebs_error *(*const checks[])(const ebs_plan *, const ebs_trigger *) = {
        [EBS_TRIGGER_CPU] = check_cpu,
        [EBS_TRIGGER_WAIT] = check_wait,
        [EBS_TRIGGER_REGION] = check_region};
    EBS_EACH(const ebs_trigger, trigger, plan->activity->triggers) {
        ebs_error *error = checks[trigger->kind](plan, trigger);
        if (!error && plan->duration_ns && trigger->length_ns >= plan->duration_ns)
            error = ebs_error_usage("the run ends sooner than that; lengthen --duration");
        EBS_TRY(ebs_error_prefix(error, "the trigger '%.100s' cannot fire: ", trigger->text));
    }
    return NULL;
}
