#include "engine/live/counters.h"

#include <errno.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/live/clones.h"
#include "pmu/advice.h"

#define WORK_NS (4 * EBS_MS)
#define REFUSAL_REST_NS (2 * EBS_SECOND)

enum {
    GENERATION_BUDGET = 8192, /* descriptors */
    CLOSES_AT_A_TIME = 64,
    REST_PER_WORK = 10, /* bounds the share of time spent on changing generations */
};

static void note_periods(ebs_counters *counters, const ebs_generation *generation, bool first)
{
    EBS_EACH(ebs_member, member, generation->members) {
        if (member->event == EBS_NONE ||
            (!first && counters->periods[member->event] == ebs_member_period(member)))
            continue;
        counters->periods[member->event] = ebs_member_period(member);
        ebs_recorder_period(counters->recorder, member->event, ebs_ring_now_ns(),
                            ebs_member_period(member));
    }
}

void ebs_counters_init(ebs_counters *counters, const ebs_plan *plan, const ebs_rings *rings,
                       ebs_recorder *recorder, size_t spare_descriptors)
{
    *counters = (ebs_counters){
        .plan = plan,
        .rings = rings,
        .recorder = recorder,
        .groups = ebs_groups_plan(plan),
        .streams = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .wanted.copy = rings->first_copy,
        .spare_descriptors = spare_descriptors,
        .vanished = g_array_new(FALSE, FALSE, sizeof(pid_t)),
        .forbidden = g_hash_table_new(NULL, NULL),
    };
    ebs_openings_init(&counters->openings, EBS_GROUP_SLOTS * (size_t)counters->groups->len);
    for (uint32_t id = 0; id < plan->events->len; id++)
        counters->wanted.periods[id] = ebs_plan_event(plan, id)->period;
    EBS_EACH(ebs_live_group, group, counters->groups) {
        group->current =
            ebs_group_make_generation(group, plan, &counters->wanted, counters->streams);
        if (!group->current->cpu_wide)
            ebs_openings_begin_slot(&counters->openings, group->current->slot);
        note_periods(counters, group->current, true);
    }
}

void ebs_counters_clear(ebs_counters *counters)
{
    if (!counters->groups)
        return;
    g_clear_pointer(&counters->groups, g_array_unref);
    g_hash_table_unref(counters->streams);
    g_hash_table_unref(counters->forbidden);
    g_array_unref(counters->vanished);
    ebs_openings_clear(&counters->openings);
}

static bool is_on(const ebs_counters *counters, const ebs_live_group *group)
{
    return group->role != EBS_GROUP_SAMPLES || counters->sampling;
}

static ebs_error *open_error(const ebs_counters *counters, const ebs_generation *generation,
                             pid_t tid, int errnum)
{
    const ebs_member *leader = &g_array_index(generation->members, ebs_member, 0);
    g_autofree char *advice = ebs_advice_for_open(&leader->attr, tid, errnum);
    if (leader->event != EBS_NONE)
        return ebs_error_failed("cannot sample %s: %s",
                                ebs_plan_event(counters->plan, leader->event)->event->name, advice);
    if (leader->attr.type == PERF_TYPE_TRACEPOINT)
        return ebs_error_failed("cannot record wakers (--no-wakers does without): %s", advice);
    return ebs_error_failed("cannot follow the threads: %s", advice);
}

ebs_error *ebs_counters_open_cpu_wide(ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (!group->current->cpu_wide)
            continue;
        int errnum = ebs_generation_open(group->current, counters->rings, -1, 0,
                                         is_on(counters, group) ? EBS_OPEN_ON : EBS_OPEN_OFF);
        if (errnum)
            return open_error(counters, group->current, -1, errnum);
    }
    return NULL;
}

void ebs_counters_reopen(ebs_counters *counters, int cpu)
{
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->current->cpu_wide && hwloc_bitmap_isset(group->current->cpus, (unsigned)cpu))
            ebs_generation_reopen(group->current, counters->rings, cpu,
                                  is_on(counters, group) ? EBS_OPEN_ON : EBS_OPEN_OFF,
                                  &counters->past);
}

void ebs_counters_reopen_cgroup(ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (group->current->cgroup_fd < 0)
            continue;
        EBS_EACH_CPU(cpu, group->current->cpus)
            ebs_generation_reopen(group->current, counters->rings, cpu,
                                  is_on(counters, group) ? EBS_OPEN_ON : EBS_OPEN_OFF,
                                  &counters->past);
    }
}

void ebs_counters_watch_mappings(ebs_counters *counters, pid_t tid)
{
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->role == EBS_GROUP_MAPPINGS)
            ebs_generation_open(group->current, counters->rings, tid, 0, EBS_OPEN_ON);
}

void ebs_counters_close_unused(ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (group->current->cpu_wide)
            continue;
        g_autoptr(GHashTable) serials = g_hash_table_new(NULL, NULL);
        EBS_EACH_VALUE(ebs_covered_task, task, counters->openings.by_tid)
            g_hash_table_add(serials, GUINT_TO_POINTER(task->slots[group->current->slot].serial));
        ebs_generation_keep_openings(group->current, serials, &counters->past);
    }
}

ebs_error *ebs_counters_open_at_exec(ebs_counters *counters, pid_t pid, bool sampling)
{
    counters->sampling = sampling;
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (group->current->cpu_wide)
            continue;
        int errnum =
            ebs_generation_open(group->current, counters->rings, pid, 0,
                                is_on(counters, group) ? EBS_OPEN_ON_AT_EXEC : EBS_OPEN_OFF);
        if (errnum)
            return open_error(counters, group->current, pid, errnum);
    }
    return NULL;
}

static bool needs_opening(const ebs_generation *generation, const ebs_covered_task *task)
{
    return generation && !generation->cpu_wide && !task->slots[generation->slot].covered;
}

/* Returns 0 or errno. */
static int cover(ebs_counters *counters, ebs_generation *generation, ebs_covered_task *task,
                 bool on)
{
    uint32_t serial = ++counters->serial;
    int errnum = ebs_generation_open(generation, counters->rings, task->tid, serial,
                                     on ? EBS_OPEN_ON : EBS_OPEN_OFF);
    if (!errnum)
        ebs_openings_note_opening(task, generation->slot, serial, on, ebs_ring_now_ns());
    return errnum;
}

static void keep_generation(ebs_counters *counters, ebs_live_group *group, const char *reason)
{
    ebs_openings_end_slot(&counters->openings, group->next->slot);
    g_clear_pointer(&group->next, ebs_generation_free);
    group->rest_until_ns = ebs_ring_now_ns() + REFUSAL_REST_NS;
    EBS_EACH(ebs_member, member, group->current->members) {
        if (member->event == EBS_NONE ||
            ebs_member_period(member) == counters->wanted.periods[member->event])
            continue;
        ebs_notice(counters->plan->notices, "%s stays %s: %s",
                   ebs_plan_event(counters->plan, member->event)->event->name,
                   member->attr.freq ? "in the kernel's frequency mode"
                                     : "at its sample-after value though its rate has moved",
                   reason);
    }
}

static void refuse_next(ebs_counters *counters, ebs_live_group *group, pid_t tid, int errnum)
{
    g_autofree char *advice =
        ebs_advice_for_open(&g_array_index(group->next->members, ebs_member, 0).attr, tid, errnum);
    keep_generation(counters, group, advice);
}

static ebs_error *cover_task(ebs_counters *counters, ebs_covered_task *task)
{
    EBS_EACH(ebs_live_group, group, counters->groups) {
        int errnum = 0;
        if (needs_opening(group->current, task)) {
            errnum = cover(counters, group->current, task, is_on(counters, group));
            counters->may_have_missed_forks |=
                group->role == EBS_GROUP_MAPPINGS && (!errnum || errnum == ESRCH);
        }
        bool forbidden = errnum == EACCES || errnum == EPERM;
        if (forbidden && g_hash_table_add(counters->forbidden, GINT_TO_POINTER(task->tid)))
            ebs_notice(counters->plan->notices, EBS_FORBIDDEN_NOTICE);
        if (group->role == EBS_GROUP_MAPPINGS && (errnum == ESRCH || forbidden))
            g_array_append_val(counters->vanished, task->tid);
        if (errnum)
            return errnum == ESRCH || forbidden
                       ? NULL
                       : open_error(counters, group->current, task->tid, errnum);
        if (needs_opening(group->next, task) &&
            (errnum = cover(counters, group->next, task, false)) && errnum != ESRCH)
            refuse_next(counters, group, task->tid, errnum);
        if (needs_opening(group->spare, task) &&
            (errnum = cover(counters, group->spare, task, false)) && errnum != ESRCH)
            return open_error(counters, group->spare, task->tid, errnum);
    }
    return NULL;
}

static size_t descriptors_in_use(const ebs_counters *counters)
{
    size_t count = 0;
    EBS_EACH(ebs_live_group, group, counters->groups) {
        count += group->current->descriptors->len;
        if (group->spare)
            count += group->spare->descriptors->len;
        if (group->next)
            count += ebs_generation_cost(group->next) * ebs_openings_count(&counters->openings);
    }
    return count;
}

static void begin_generation(ebs_counters *counters, ebs_live_group *group)
{
    ebs_generation *next = group->next =
        ebs_group_make_generation(group, counters->plan, &counters->wanted, counters->streams);
    group->next_started_ns = ebs_ring_now_ns();
    if (next->cpu_wide) {
        int errnum = ebs_generation_open(next, counters->rings, -1, 0, EBS_OPEN_OFF);
        if (errnum)
            refuse_next(counters, group, -1, errnum);
    } else if (ebs_generation_cost(next) * ebs_openings_count(&counters->openings) >
               GENERATION_BUDGET) {
        keep_generation(counters, group,
                        "a new value takes a descriptor for each thread on each CPU, and the "
                        "budget is 8192; narrow --cpus, or give the event a fixed value");
    } else if (descriptors_in_use(counters) > counters->spare_descriptors) {
        refuse_next(counters, group, 0, EMFILE);
    } else {
        ebs_openings_begin_slot(&counters->openings, next->slot);
    }
}

/* Returns the generation that was current. */
static ebs_generation *make_current(ebs_counters *counters, ebs_live_group *group,
                                    ebs_generation *generation)
{
    ebs_generation *old = group->current;
    if (is_on(counters, group)) {
        ebs_generation_set_enabled(old, false);
        ebs_generation_set_enabled(generation, true);
        counters->repeat_switch = true;
    }
    group->current = generation;
    note_periods(counters, generation, false);
    return old;
}

static void retire(ebs_counters *counters, ebs_live_group *group, ebs_generation *generation)
{
    ebs_generation_read(generation, &counters->past);
    ebs_openings_end_slot(&counters->openings, generation->slot);
    group->retired = generation;
}

/* Invariant 8. */
static bool is_kept(const ebs_counters *counters, const ebs_live_group *group,
                    const ebs_generation *generation)
{
    return ebs_target_has_clones(counters->plan->target) && generation->slot == group->first_slot;
}

static void retune(ebs_counters *counters, ebs_live_group *group)
{
    if (group->spare && ebs_group_is_tuned(group, group->spare, counters->plan, &counters->wanted))
        group->spare = make_current(counters, group, group->spare);
    else if (group->spare && !is_kept(counters, group, group->spare))
        retire(counters, group, g_steal_pointer(&group->spare));
    else
        begin_generation(counters, group);
}

static void switch_generation(ebs_counters *counters, ebs_live_group *group)
{
    ebs_generation *old = make_current(counters, group, g_steal_pointer(&group->next));
    if (is_kept(counters, group, old))
        group->spare = old;
    else
        retire(counters, group, old);
    int64_t now = ebs_ring_now_ns();
    group->rest_until_ns =
        now + REST_PER_WORK * MIN(now - group->next_started_ns,
                                  (int64_t)group->current->descriptors->len * 50 * EBS_US);
}

static void apply_sampling(const ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (group->spare)
            ebs_generation_set_enabled(group->spare, false);
        if (group->current->ring_kind == EBS_SAMPLE_RING)
            ebs_generation_set_enabled(group->current, is_on(counters, group));
    }
}

ebs_error *ebs_counters_serve(ebs_counters *counters)
{
    int64_t start = ebs_ring_now_ns();
    if (counters->repeat_switch)
        apply_sampling(counters);
    counters->repeat_switch = false;
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if (group->retired && ebs_generation_close_some(group->retired, CLOSES_AT_A_TIME))
            g_clear_pointer(&group->retired, ebs_generation_free);
        if (!group->retired && !group->next && start >= group->rest_until_ns &&
            !ebs_group_is_tuned(group, group->current, counters->plan, &counters->wanted))
            retune(counters, group);
    }
    for (ebs_covered_task *task; (task = ebs_openings_next_pending(&counters->openings));) {
        EBS_TRY(cover_task(counters, task));
        if (counters->openings.pending.length && ebs_ring_now_ns() - start > WORK_NS)
            return NULL;
    }
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->next)
            switch_generation(counters, group);
    return NULL;
}

bool ebs_counters_have_work(const ebs_counters *counters)
{
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->retired)
            return true;
    return counters->openings.pending.length || counters->vanished->len;
}

void ebs_counters_set_sampling(ebs_counters *counters, bool sampling)
{
    if (counters->sampling == sampling)
        return;
    counters->sampling = sampling;
    counters->repeat_switch = true;
    apply_sampling(counters);
}

void ebs_counters_disable_all(ebs_counters *counters)
{
    ebs_counters_set_sampling(counters, false);
    EBS_EACH(ebs_live_group, group, counters->groups)
        if (group->role != EBS_GROUP_SAMPLES)
            ebs_generation_set_enabled(group->current, false);
}

static bool is_measured(const ebs_counters *counters, const ebs_live_group *group)
{
    EBS_EACH(ebs_member, member, group->current->members)
        if (member->event != EBS_NONE &&
            ebs_is_measured(ebs_plan_event(counters->plan, member->event)))
            return true;
    return false;
}

void ebs_counters_read(const ebs_counters *counters, ebs_group_choice which, ebs_usage *usage)
{
    *usage = counters->past;
    EBS_EACH(ebs_live_group, group, counters->groups) {
        if ((which == EBS_MEASURED_GROUPS && !is_measured(counters, group)) ||
            (which == EBS_SAMPLED_GROUPS && group->role != EBS_GROUP_SAMPLES))
            continue;
        ebs_generation_read(group->current, usage);
        if (group->spare)
            ebs_generation_read(group->spare, usage);
    }
}
