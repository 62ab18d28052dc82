#include "engine/live/groups.h"

#include "base/each.h"
#include "pmu/counter.h"

/* A wake-up between two followed tasks gives two samples, so a waker's copy is kept short. */
enum {
    MOST_WAKER_COPY = 8 * 1024
};

static void clear_group(void *data)
{
    ebs_live_group *group = data;
    if (group->role == EBS_GROUP_TRACEPOINT && group->current)
        ebs_generation_close_later(group->current);
    ebs_generation_free(group->current);
    ebs_generation_free(group->next);
    ebs_generation_free(group->retired);
    ebs_generation_free(group->spare);
}

static void add_group(GArray *groups, ebs_live_group group)
{
    group.first_slot = EBS_GROUP_SLOTS * groups->len;
    g_array_append_val(groups, group);
}

GArray *ebs_groups_plan(const ebs_plan *plan)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(ebs_live_group));
    g_array_set_clear_func(groups, clear_group);
    add_group(groups, (ebs_live_group){.role = EBS_GROUP_MAPPINGS});
    if (plan->switches)
        add_group(groups, (ebs_live_group){.role = EBS_GROUP_SWITCHES});
    if (plan->waking)
        add_group(groups,
                  (ebs_live_group){.role = EBS_GROUP_TRACEPOINT, .tracepoint = plan->waking});
    if (plan->switching)
        add_group(groups,
                  (ebs_live_group){.role = EBS_GROUP_TRACEPOINT, .tracepoint = plan->switching});
    if (plan->sending)
        add_group(groups,
                  (ebs_live_group){.role = EBS_GROUP_TRACEPOINT, .tracepoint = plan->sending});
    if (plan->switch_stacks && plan->waking)
        add_group(groups,
                  (ebs_live_group){.role = EBS_GROUP_WAKER_STACKS, .tracepoint = plan->waking});
    if (plan->switch_stacks)
        add_group(groups, (ebs_live_group){.role = EBS_GROUP_SWITCH_STACKS});
    for (uint32_t number = 0; number < plan->group_count; number++)
        add_group(groups, (ebs_live_group){.role = EBS_GROUP_SAMPLES, .number = number});
    return groups;
}

static void add_member(ebs_generation *model, struct perf_event_attr attr, uint32_t event)
{
    g_array_append_val(model->members, ((ebs_member){ebs_attr_for_ring(attr), event}));
}

static void add_sampled(ebs_generation *model, const ebs_plan *plan, size_t copy,
                        struct perf_event_attr attr, uint64_t period, uint32_t event)
{
    ebs_event_use use = ebs_plan_event_use(plan, copy);
    model->ring_kind = EBS_SAMPLE_RING;
    add_member(model, ebs_attr_for_sampling(attr, &use, period, (uint64_t)plan->rate), event);
}

static void add_planned(ebs_generation *model, const ebs_plan *plan, const ebs_tuning *tuning,
                        uint32_t id)
{
    const ebs_planned_event *planned = ebs_plan_event(plan, id);
    g_autoptr(ebs_event) leader = ebs_event_new_leader(planned->event);
    if (leader)
        add_member(model, leader->attr, EBS_NONE);
    model->cpus = planned->cpus;
    model->needs_reference |= planned->event->kind == EBS_EVENT_HARDWARE && !model->cpu_wide;
    add_sampled(model, plan, tuning->copy, planned->event->attr, tuning->periods[id], id);
}

static struct perf_event_attr tracepoint_attr(const ebs_tracepoint *tracepoint)
{
    return (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                    .config = ebs_tracepoint_id(tracepoint),
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_RAW};
}

/* An event that only carries records. At each switch the kernel visits every PMU that a task has
 * events of, and the clock is a PMU of its own, so beside a sampled clock this is one too. */
static struct perf_event_attr tracking_attr(const ebs_plan *plan, ebs_ring_kind ring_kind)
{
    struct perf_event_attr attr = ebs_counter_dummy();
    EBS_EACH(const ebs_planned_event, planned, plan->events)
        if (planned->event->kind == EBS_EVENT_CLOCK && !ebs_plan_is_cpu_wide(plan, ring_kind))
            attr.config = planned->event->attr.config;
    return attr;
}

static unsigned free_slot(const ebs_live_group *group)
{
    if (!group->current)
        return group->first_slot;
    return group->first_slot + (group->current->slot == group->first_slot + 1 ? 2 : 1);
}

ebs_generation *ebs_group_make_generation(const ebs_live_group *group, const ebs_plan *plan,
                                          const ebs_tuning *tuning, GHashTable *streams)
{
    ebs_generation model = {
        .members = g_array_new(FALSE, FALSE, sizeof(ebs_member)),
        .cpus = plan->online,
        .ring_kind = EBS_SWITCH_RING,
        .cpu_wide = ebs_plan_is_cpu_wide(plan, EBS_SAMPLE_RING),
        .slot = free_slot(group),
        .bpf_program = tuning->bpf_program,
        .streams = streams,
    };
    struct perf_event_attr attr =
        tracking_attr(plan, group->role == EBS_GROUP_MAPPINGS ? EBS_MAPPING_RING : EBS_SWITCH_RING);
    switch (group->role) {
    case EBS_GROUP_MAPPINGS:
        attr.comm = attr.comm_exec = attr.task = 1;
        attr.mmap = attr.mmap2 = !plan->cpu_wide_births;
        attr.mmap_data = attr.mmap && (plan->activity->addresses || plan->switch_stacks);
        model.cpu_wide = ebs_plan_is_cpu_wide(plan, EBS_MAPPING_RING);
        model.ring_kind = EBS_MAPPING_RING;
        add_member(&model, attr, EBS_NONE);
        break;
    case EBS_GROUP_SWITCHES:
        attr.context_switch = 1;
        model.cpu_wide = ebs_plan_is_cpu_wide(plan, EBS_SWITCH_RING);
        add_member(&model, attr, EBS_NONE);
        break;
    case EBS_GROUP_TRACEPOINT:
        model.cpu_wide = true;
        add_member(&model, tracepoint_attr(group->tracepoint), EBS_NONE);
        break;
    case EBS_GROUP_SWITCH_STACKS:
        model.cpus = plan->cpus;
        add_sampled(&model, plan, tuning->copy, ebs_plan_switch_event(), 1, EBS_NONE);
        break;
    case EBS_GROUP_WAKER_STACKS:
        model.cpus = plan->cpus;
        add_sampled(&model, plan, MIN(tuning->copy, MOST_WAKER_COPY),
                    tracepoint_attr(group->tracepoint), 1, EBS_NONE);
        break;
    case EBS_GROUP_SAMPLES:
        for (uint32_t id = 0; id < plan->events->len; id++)
            if (ebs_plan_event(plan, id)->group == group->number)
                add_planned(&model, plan, tuning, id);
        break;
    }
    /* Switches and wake-ups are of whole CPUs, since they involve tasks outside the cgroup. */
    model.cgroup_fd = model.ring_kind == EBS_SWITCH_RING ? -1 : plan->cgroup_fd;
    /* Any thread of a process may map the code that a chosen one runs. */
    model.inherited = plan->target != EBS_TARGET_THREADS || model.ring_kind == EBS_MAPPING_RING;
    return ebs_generation_new(&model);
}

static bool member_is_tuned(const ebs_member *member, const ebs_plan *plan,
                            const ebs_tuning *tuning)
{
    if (!member->attr.sample_period) /* it only counts */
        return true;
    if (member->event != EBS_NONE) {
        const ebs_planned_event *planned = ebs_plan_event(plan, member->event);
        if (ebs_member_period(member) != tuning->periods[member->event])
            return false;
        /* It records every hit, and would miss those between two generations. */
        if (planned->calibrated && planned->period == 1 && ebs_member_period(member) == 1)
            return true;
    }
    return member->attr.sample_stack_user == ebs_plan_event_use(plan, tuning->copy).stack_bytes;
}

bool ebs_group_is_tuned(const ebs_live_group *group, const ebs_generation *generation,
                        const ebs_plan *plan, const ebs_tuning *tuning)
{
    if (generation->ring_kind != EBS_SAMPLE_RING || group->role == EBS_GROUP_WAKER_STACKS)
        return true;
    if (generation->bpf_program != tuning->bpf_program)
        return false;
    EBS_EACH(ebs_member, member, generation->members)
        if (!member_is_tuned(member, plan, tuning))
            return false;
    return true;
}
