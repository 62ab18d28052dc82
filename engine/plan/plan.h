/* An activity and this machine give a plan. Making it starts nothing, and finds every mistake that
 * can be found beforehand. */
#pragma once

#include "activity/activity.h"
#include "cpumask/mask.h"
#include "engine/plan/criteria.h"
#include "pmu/event.h"
#include "pmu/tracepoint.h"
#include "pmu/uprobes.h"
#include "result/metric.h"
#include "result/model.h"

typedef enum {
    EBS_TARGET_APPLICATION,   /* the launched one and its descendants */
    EBS_TARGET_PROCESSES,     /* those of --pid and their descendants */
    EBS_TARGET_MACHINE,       /* everything on the masked CPUs */
    EBS_TARGET_OWN_PROCESSES, /* the user's, where the machine is forbidden */
    EBS_TARGET_THREADS,       /* those of --tid, and nothing that they make */
    EBS_TARGET_CGROUP,        /* a cgroup, to which the kernel confines events of whole CPUs */
    EBS_TARGET_MATCHES,       /* the tasks that meet the criteria, each with events of its own */
} ebs_target_kind;

/* Whether events of whole CPUs reach its tasks, so that none is opened on them. */
static inline bool ebs_target_is_cpu_wide(ebs_target_kind kind)
{
    return kind == EBS_TARGET_MACHINE || kind == EBS_TARGET_CGROUP;
}

/* Whether its tasks' own events may reach tasks that are not part of it, or not any more. */
static inline bool ebs_target_has_outsiders(ebs_target_kind kind)
{
    return kind == EBS_TARGET_THREADS || kind == EBS_TARGET_MATCHES;
}

#define EBS_FORBIDDEN_NOTICE                                                                       \
    "some processes are left out: the kernel does not let this user watch them; run ebs as root"

typedef struct {
    ebs_event *event;
    const ebs_event_setting *setting; /* several events share one on a hybrid CPU */
    ebs_cpuset *cpus;                 /* the masked CPUs that have its PMU */
    bool calibrated;
    uint64_t period; /* the first value; 0 for frequency mode, while the rate is measured */
    uint32_t group;  /* events of one group are on the counters together */
    uint32_t leader; /* the event that the kernel demands as its group's first, or EBS_NONE */
} ebs_planned_event;

typedef struct {
    const ebs_activity *activity;
    ebs_notices *notices;
    ebs_target_kind target;
    ebs_criteria *criteria; /* NULL without --cgroup, --user or --name */
    int cgroup_fd;          /* its folder, for EBS_TARGET_CGROUP; else -1 */
    ebs_cpuset *cpus;       /* the mask */
    ebs_cpuset *online;
    ebs_cpuset *available;

    GArray *events;       /* of ebs_planned_event */
    GArray *metrics;      /* of ebs_metric */
    ebs_uprobes *uprobes; /* NULL unless some events are probes */
    uint32_t group_count;
    double rate; /* the activity's, unless the kernel's throttle needs less */
    ebs_stacks stacks;

    bool switches;
    bool cpu_wide_switches; /* these name the next thread */
    bool cpu_wide_births;   /* and names and exits, of strangers too; see plan_births */
    bool switch_stacks;
    bool blocked_stacks; /* of the threads that are blocked when ebs attaches */
    bool in_pid_namespace;
    ebs_tracepoint *waking;    /* NULL without wakers */
    ebs_tracepoint *sending;   /* with wakers, if there is one: packets for this machine itself */
    ebs_tracepoint *switching; /* with wakers in a PID namespace: ties its TIDs to the kernel's */

    int64_t duration_ns; /* 0 for none */
} ebs_plan;

/* Borrows `activity`. */
ebs_error *ebs_plan_make(const ebs_activity *activity, ebs_plan **out);
void ebs_plan_free(ebs_plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_plan, ebs_plan_free)

/* What was asked for by name is an error under --strict; otherwise it is left out, and said. */
static inline ebs_error *ebs_plan_leave_out(const ebs_plan *plan, bool by_name, const char *what,
                                            const char *advice)
{
    if (by_name && plan->activity->strict)
        return ebs_error_usage("%s: %s", what, advice);
    ebs_notice(plan->notices, "%s: %s", what, advice);
    return NULL;
}

static inline ebs_planned_event *ebs_plan_event(const ebs_plan *plan, uint32_t id)
{
    return &g_array_index(plan->events, ebs_planned_event, id);
}

/* Each CPU has up to one ring of each kind. An overflow leaves a gap of the matching kind. */
typedef enum {
    EBS_SAMPLE_RING = EBS_LOST_SAMPLES,
    EBS_SWITCH_RING = EBS_LOST_SWITCHES,
    EBS_MAPPING_RING = EBS_LOST_MAPPINGS,
    EBS_RING_KINDS,
} ebs_ring_kind;

/* Whether a ring of this kind is filled by events of whole CPUs, rather than the target's own. */
bool ebs_plan_is_cpu_wide(const ebs_plan *plan, ebs_ring_kind ring_kind);

/* How its events are opened while `copy` bytes of stack are wanted for unwinding. */
ebs_event_use ebs_plan_event_use(const ebs_plan *plan, size_t copy);

/* The event that fires as a thread leaves its CPU, for --switch-stacks. */
struct perf_event_attr ebs_plan_switch_event(void);

/* The value that the user gave it, in its name, beside it or for all events; else 0. */
uint64_t ebs_plan_given_period(const ebs_plan *plan, const ebs_planned_event *planned);

/* The target that keeps all calibrated events under the kernel's throttle as it is now. */
double ebs_plan_highest_rate(const ebs_plan *plan);

/* The ID of the event with exactly this name, or EBS_NONE. */
uint32_t ebs_plan_find_event(const ebs_plan *plan, const char *name);

/* The IDs of a group's events, as uint32_t, in the order in which they must be opened. */
GArray *ebs_plan_group(const ebs_plan *plan, uint32_t number);
