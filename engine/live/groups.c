#include "engine/live/groups.h"

#include "base/each.h"
#include "binary/unwind/unwind.h"
#include "pmu/counter.h"

static void clear_group(void *data)
{
    ebs_live_group *group = data;
    if (group->role == EBS_GROUP_TRACEPOINT && group->current)
        ebs_generation_close_later(group->current);
    ebs_generation_free(group->current);
    ebs_generation_free(group->next);
    ebs_generation_free(group->retired);
}

static void add_group(GArray *groups, ebs_live_group group)
{
    group.first_slot = 2 * groups->len;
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
    if (plan->switch_stacks)
        add_group(groups, (ebs_live_group){.role = EBS_GROUP_SWITCH_STACKS});
    for (uint32_t number = 0; number < plan->group_count; number++)
        add_group(groups, (ebs_live_group){.role = EBS_GROUP_SAMPLES, .number = number});
    return groups;
}

static void add_member(ebs_generation *model, struct perf_event_attr attr, uint32_t event)
{
    attr.sample_type |= EBS_TRACE_FIELDS;
    attr.sample_id_all = 1;
    attr.use_clockid = 1;
    attr.clockid = EBS_RING_CLOCK;
    g_array_append_val(model->members, ((ebs_member){attr, event}));
}

/* A function that has set no frame pointer is missing from the kernel's walk, or its caller is.
 * Leaves often have not, and the top of the stack is enough to put them right. */
static size_t bytes_to_copy(size_t tuned, bool has_chain)
{
    const size_t top_of_stack = 256;
    return tuned || !has_chain || !ebs_unwind_register_mask() ? tuned : top_of_stack;
}

static void add_sampled(ebs_generation *model, const ebs_plan *plan, size_t copy,
                        struct perf_event_attr attr, uint32_t event)
{
    attr.sample_type |= EBS_SAMPLE_FIELDS;
    if (plan->stacks != EBS_STACKS_NONE) {
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr.exclude_callchain_kernel = attr.exclude_kernel;
    }
    copy = bytes_to_copy(copy, attr.sample_type & PERF_SAMPLE_CALLCHAIN);
    if (copy) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = ebs_unwind_register_mask();
        attr.sample_stack_user = (uint32_t)copy;
    }
    model->ring_kind = EBS_SAMPLE_RING;
    add_member(model, attr, event);
}

static void add_planned(ebs_generation *model, const ebs_plan *plan, const ebs_tuning *tuning,
                        uint32_t id)
{
    const ebs_planned_event *planned = ebs_plan_event(plan, id);
    struct perf_event_attr attr = planned->event->attr;
    if (tuning->periods[id]) {
        /* With PERF_SAMPLE_PERIOD too, a software event would be sampled every time. */
        attr.sample_period = tuning->periods[id];
    } else {
        attr.freq = 1;
        attr.sample_freq = (uint64_t)plan->rate;
        attr.sample_type = PERF_SAMPLE_PERIOD;
    }
    attr.exclude_idle |= planned->event->kind == EBS_EVENT_CLOCK && model->cpu_wide;
    model->cpus = planned->cpus;
    model->needs_reference |= planned->event->kind == EBS_EVENT_HARDWARE && !model->cpu_wide;
    add_sampled(model, plan, tuning->copy, attr, id);
}

ebs_generation *ebs_group_make_generation(const ebs_live_group *group, const ebs_plan *plan,
                                          const ebs_tuning *tuning, GHashTable *streams)
{
    ebs_generation model = {
        .members = g_array_new(FALSE, FALSE, sizeof(ebs_member)),
        .cpus = plan->online,
        .ring_kind = EBS_SWITCH_RING,
        .cpu_wide = ebs_plan_is_cpu_wide(plan, EBS_SAMPLE_RING),
        .slot = group->current ? group->current->slot ^ 1 : group->first_slot,
        .streams = streams,
    };
    struct perf_event_attr attr = ebs_counter_dummy();
    switch (group->role) {
    case EBS_GROUP_MAPPINGS:
        attr.comm = attr.comm_exec = attr.task = 1;
        attr.mmap = attr.mmap2 = !plan->cpu_wide_births;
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
        attr = (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                        .config = ebs_tracepoint_id(group->tracepoint),
                                        .sample_period = 1,
                                        .sample_type = PERF_SAMPLE_RAW};
        model.cpu_wide = true;
        add_member(&model, attr, EBS_NONE);
        break;
    case EBS_GROUP_SWITCH_STACKS:
        model.cpus = plan->cpus;
        add_sampled(&model, plan, tuning->copy, ebs_plan_switch_event(), EBS_NONE);
        break;
    case EBS_GROUP_SAMPLES:
        for (uint32_t id = 0; id < plan->events->len; id++)
            if (ebs_plan_event(plan, id)->group == group->number)
                add_planned(&model, plan, tuning, id);
        break;
    }
    return ebs_generation_new(&model);
}

bool ebs_group_is_tuned(const ebs_live_group *group, const ebs_tuning *tuning)
{
    if (group->current->ring_kind != EBS_SAMPLE_RING)
        return true;
    EBS_EACH(ebs_member, member, group->current->members)
        if (member->attr.sample_stack_user !=
                bytes_to_copy(tuning->copy, member->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
            (member->event != EBS_NONE &&
             ebs_member_period(member) != tuning->periods[member->event]))
            return false;
    return true;
}
