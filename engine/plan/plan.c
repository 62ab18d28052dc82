#include "engine/plan/plan.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "binary/unwind/unwind.h"
#include "engine/plan/plan_events.h"
#include "engine/plan/plan_groups.h"
#include "engine/plan/plan_metrics.h"
#include "engine/plan/plan_target.h"
#include "engine/plan/plan_triggers.h"
#include "engine/procfs.h"
#include "pmu/advice.h"
#include "pmu/counter.h"

#define DEFAULT_SAMPLING_NS (10 * EBS_SECOND)

enum {
    TRIAL_COPY = 32 * 1024, /* a run changes the size as it goes; the kernel takes any alike */
    TOP_OF_STACK = 256,
};

static void clear_event(void *data)
{
    ebs_planned_event *planned = data;
    ebs_event_free(planned->event);
    hwloc_bitmap_free(planned->cpus);
}

void ebs_plan_free(ebs_plan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->notices);
    ebs_criteria_free(plan->criteria);
    ebs_close(&plan->cgroup_fd);
    hwloc_bitmap_free(plan->cpus);
    hwloc_bitmap_free(plan->online);
    hwloc_bitmap_free(plan->available);
    g_array_unref(plan->events);
    g_array_unref(plan->metrics);
    g_clear_pointer(&plan->waking, ebs_tracepoint_free);
    g_clear_pointer(&plan->sending, ebs_tracepoint_free);
    g_clear_pointer(&plan->switching, ebs_tracepoint_free);
    ebs_uprobes_free(plan->uprobes);
    g_free(plan);
}

bool ebs_plan_is_cpu_wide(const ebs_plan *plan, ebs_ring_kind ring_kind)
{
    if (ring_kind == EBS_SWITCH_RING)
        return plan->cpu_wide_switches;
    return ebs_target_is_cpu_wide(plan->target) ||
           (ring_kind == EBS_MAPPING_RING && plan->cpu_wide_births);
}

/* A function that has set no frame pointer is missing from the kernel's walk, or its caller is.
 * Leaves often have not, and the top of the stack is enough to put them right. */
ebs_event_use ebs_plan_event_use(const ebs_plan *plan, size_t copy)
{
    const ebs_activity *activity = plan->activity;
    ebs_event_use use = {.counting = activity->counting,
                         .system_wide = ebs_target_is_cpu_wide(plan->target)};
    if (use.counting)
        return use;
    use.call_chain = plan->stacks != EBS_STACKS_NONE;
    use.registers = ebs_unwind_register_mask();
    use.stack_bytes = copy || !use.call_chain || !use.registers ? (uint32_t)copy : TOP_OF_STACK;
    use.addresses = activity->addresses;
    use.branches = activity->branches;
    return use;
}

struct perf_event_attr ebs_plan_switch_event(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CONTEXT_SWITCHES, .sample_period = 1};
}

static ebs_error *check_kernel(void)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    int errnum = ebs_counter_probe(&dummy, 0, -1);
    if (errnum) {
        g_autofree char *advice = ebs_advice_for_open(&dummy, 0, errnum);
        return ebs_error_failed("cannot sample anything here: %s", advice);
    }
    return NULL;
}

static ebs_error *plan_cpus(ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    g_autoptr(ebs_topology) topology = NULL;
    const GArray *attached = ebs_activity_attached(activity);
    EBS_TRY(ebs_topology_load((pid_t *)attached->data, attached->len, &topology));
    bool has_application = (activity->command || attached->len) && !activity->system_wide &&
                           !ebs_activity_has_criteria(activity);
    EBS_TRY(ebs_error_at(
        ebs_mask_resolve(topology, activity->cpus, has_application, &plan->cpus, plan->notices),
        activity->cpus_place));
    plan->online = hwloc_bitmap_dup(ebs_topology_online(topology));
    plan->available = hwloc_bitmap_dup(ebs_topology_available(topology));
    if (hwloc_bitmap_last(plan->online) >= EBS_MAX_CPUS)
        return ebs_error_failed("this machine has more than the %d CPUs that ebs can record",
                                EBS_MAX_CPUS);
    return NULL;
}

static bool may_watch_cpus(const ebs_plan *plan)
{
    struct perf_event_attr dummy = ebs_counter_dummy();
    return ebs_counter_probe(&dummy, -1, hwloc_bitmap_first(plan->online)) == 0;
}

static ebs_tracepoint *load_sched_tracepoint(const char *name)
{
    ebs_tracepoint *tracepoint = NULL;
    ebs_error_free(ebs_tracepoint_load("sched", name, &tracepoint));
    return tracepoint;
}

/* The tracepoints are not opened here, since closing one takes tens of milliseconds. */
static ebs_error *plan_wakers(ebs_plan *plan)
{
    if (plan->cpu_wide_switches && (plan->waking = load_sched_tracepoint("sched_waking")) &&
        plan->in_pid_namespace && !(plan->switching = load_sched_tracepoint("sched_switch")))
        g_clear_pointer(&plan->waking, ebs_tracepoint_free);
    if (plan->waking) {
        ebs_error_free(ebs_tracepoint_load("net", "netif_rx", &plan->sending));
        return NULL;
    }
    g_autofree char *advice = ebs_advice_for_wakers();
    return ebs_plan_leave_out(plan, plan->activity->wakers == EBS_YES,
                              plan->cpu_wide_switches
                                  ? "wakers cannot be recorded"
                                  : "next threads and wakers cannot be recorded",
                              advice);
}

static ebs_error *plan_switches(ebs_plan *plan, bool privileged)
{
    const ebs_activity *activity = plan->activity;
    plan->switches = activity->context_switches != EBS_NO && !activity->counting;
    if (!plan->switches)
        return NULL;
    plan->cpu_wide_switches = privileged;
    bool wants_stacks = activity->switch_stacks ||
                        (ebs_triggers_need_stacks(activity) && plan->stacks != EBS_STACKS_NONE);
    plan->blocked_stacks = plan->stacks != EBS_STACKS_NONE &&
                           plan->target != EBS_TARGET_APPLICATION &&
                           (ebs_activity_attached(activity)->len || plan->criteria || wants_stacks);
    if (activity->wakers != EBS_NO)
        EBS_TRY(plan_wakers(plan));
    if (!wants_stacks)
        return NULL;
    struct perf_event_attr event = ebs_plan_switch_event();
    plan->switch_stacks = ebs_counter_probe(&event, 0, -1) == 0;
    if (plan->switch_stacks && !activity->switch_stacks)
        ebs_notice(plan->notices, "a trigger on waits that names no thread fires on locks, so the "
                                  "stack at each switch is recorded, as with --switch-stacks");
    if (plan->switch_stacks || !activity->switch_stacks)
        return NULL;
    g_autofree char *advice = ebs_advice_for_kernel_samples();
    return ebs_plan_leave_out(plan, true, "stacks at switches cannot be recorded", advice);
}

/* A thread that has any event of its own pays for it at every switch. With nothing to sample, a
 * launched application needs none: its threads are those born to its threads. */
static void plan_births(ebs_plan *plan)
{
    plan->cpu_wide_births = plan->target == EBS_TARGET_APPLICATION && plan->cpu_wide_switches &&
                            !plan->events->len && !plan->switch_stacks;
}

static ebs_error *plan_stacks(ebs_plan *plan)
{
    plan->stacks = plan->activity->counting ? EBS_STACKS_NONE : plan->activity->stacks;
    if (plan->stacks == EBS_STACKS_FP || plan->stacks == EBS_STACKS_NONE ||
        ebs_unwind_register_mask())
        return NULL;
    plan->stacks = EBS_STACKS_FP;
    return ebs_plan_leave_out(
        plan, plan->activity->stacks == EBS_STACKS_DWARF, "stacks follow frame pointers only",
        "call-frame rules are read on x86-64 and arm64; build with -fno-omit-frame-pointer");
}

static void plan_duration(ebs_plan *plan)
{
    const ebs_activity *activity = plan->activity;
    plan->duration_ns = MAX(activity->duration_ns, 0);
    bool ends_with_application =
        (activity->command || ebs_activity_attached(activity)->len) && activity->stop_on_exit;
    if (activity->duration_ns == EBS_DURATION_UNSET && !ends_with_application &&
        !activity->max_samples && !activity->max_size &&
        (activity->counting || !ebs_activity_has_parts(activity))) {
        plan->duration_ns = activity->delay_ns + DEFAULT_SAMPLING_NS;
        ebs_notice(plan->notices,
                   "nothing else ends this activity, so it samples for 10 s; --duration sets "
                   "another length, and '--duration none' runs until Ctrl-C");
    }
}

ebs_error *ebs_plan_make(const ebs_activity *activity, ebs_plan **out)
{
    g_autoptr(ebs_plan) plan = g_new0(ebs_plan, 1);
    plan->activity = activity;
    plan->cgroup_fd = -1;
    plan->notices = ebs_notices_new();
    plan->events = g_array_new(FALSE, TRUE, sizeof(ebs_planned_event));
    plan->metrics = ebs_metrics_new();
    g_array_set_clear_func(plan->events, clear_event);
    plan->in_pid_namespace = ebs_proc_in_pid_namespace();

    if (activity->command && activity->directory &&
        !g_file_test(activity->directory, G_FILE_TEST_IS_DIR))
        return ebs_error_usage("the application's directory, %s, does not exist or is not a "
                               "folder; make it, or name another",
                               activity->directory);
    EBS_TRY(check_kernel());
    EBS_TRY(ebs_plan_check_attached(activity));
    EBS_TRY(plan_cpus(plan));
    bool privileged = may_watch_cpus(plan);
    EBS_TRY(ebs_plan_target(plan, privileged));
    EBS_TRY(plan_stacks(plan));
    bool unwinds = plan->stacks == EBS_STACKS_AUTO || plan->stacks == EBS_STACKS_DWARF;
    ebs_event_use use = ebs_plan_event_use(plan, unwinds ? TRIAL_COPY : 0);
    EBS_TRY(ebs_plan_events(plan, &use));
    EBS_TRY(ebs_plan_metrics(plan));
    ebs_plan_groups(plan);
    if (!use.counting)
        EBS_TRY(ebs_plan_check_periods(plan));
    EBS_TRY(plan_switches(plan, privileged));
    plan_births(plan);
    plan_duration(plan);
    if (!activity->counting && activity->keep_ns)
        EBS_TRY(ebs_plan_check_triggers(plan));
    *out = g_steal_pointer(&plan);
    return NULL;
}
