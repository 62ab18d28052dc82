#include "engine/plan/plan_groups.h"

#include "base/each.h"
#include "pmu/group_trial.h"
#include "pmu/trial.h"

/* A set of the plan's groups, by their numbers so far. */
typedef struct {
    bool has[EBS_MAX_EVENTS];
} group_set;

/* A leader that the kernel demands comes first. */
static GArray *ids_in(const ebs_plan *plan, const group_set *groups)
{
    uint32_t leader = EBS_NONE;
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (groups->has[planned->group] && planned->leader != EBS_NONE)
            leader = planned->leader;
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t id = 0; id < plan->events->len; id++)
        if (groups->has[ebs_plan_event(plan, id)->group])
            g_array_insert_val(ids, id == leader ? 0 : ids->len, id);
    return ids;
}

GArray *ebs_plan_group(const ebs_plan *plan, uint32_t number)
{
    group_set groups = {0};
    groups.has[number] = true;
    return ids_in(plan, &groups);
}

static GPtrArray *members_of(const ebs_plan *plan, const group_set *groups)
{
    GPtrArray *members = g_ptr_array_new();
    g_autoptr(GArray) ids = ids_in(plan, groups);
    EBS_EACH(uint32_t, id, ids)
        g_ptr_array_add(members, ebs_plan_event(plan, *id)->event);
    return members;
}

static void join(ebs_plan *plan, const group_set *groups)
{
    uint32_t kept = EBS_NONE;
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (groups->has[planned->group]) {
            kept = kept == EBS_NONE ? planned->group : kept;
            planned->group = kept;
        }
    }
}

static void join_leaders(ebs_plan *plan)
{
    EBS_EACH(ebs_planned_event, planned, plan->events)
        if (planned->leader != EBS_NONE)
            planned->group = ebs_plan_event(plan, planned->leader)->group;
}

static bool form_group(const GPtrArray *members)
{
    return ebs_events_form_group((const ebs_event *const *)members->pdata, members->len);
}

/* On AMD, precision moves an event to IBS, another PMU, which cannot join the core's counters. */
static bool form_group_without_ibs(const GPtrArray *members)
{
    g_autofree ebs_event *before = g_new(ebs_event, members->len);
    bool changed = false, usable = true;
    for (guint i = 0; i < members->len; i++) {
        ebs_event *event = members->pdata[i];
        before[i] = *event;
        if (event->precise_asked != EBS_PRECISE_BEST || !event->attr.precise_ip ||
            event->addresses || !ebs_event_uses_ibs(event))
            continue;
        event->precise_asked = 0;
        event->attr.config2 = 0; /* IBS's filter for user code */
        g_autoptr(ebs_error) error = ebs_event_try(event, &before[i].use);
        changed = true;
        usable &= !error;
    }
    if (changed && usable && form_group(members))
        return true;
    for (guint i = 0; i < members->len; i++)
        *(ebs_event *)members->pdata[i] = before[i];
    return false;
}

/* Returns false if its events need a group and cannot have one. */
static bool group_metric(ebs_plan *plan, const ebs_metric *metric)
{
    g_autoptr(ebs_formula) formula = NULL;
    ebs_error_free(ebs_formula_parse(metric->formula, &formula, NULL));
    group_set groups = {0};
    unsigned count = 0;
    const ebs_cpuset *cpus = NULL;
    for (size_t i = 0; formula && i < ebs_formula_operand_count(formula); i++) {
        uint32_t id = ebs_plan_find_event(plan, ebs_formula_operand(formula, i));
        const ebs_planned_event *planned = id == EBS_NONE ? NULL : ebs_plan_event(plan, id);
        if (!planned || planned->event->kind != EBS_EVENT_HARDWARE ||
            (cpus && !hwloc_bitmap_isequal(cpus, planned->cpus)))
            continue;
        cpus = planned->cpus;
        count += !groups.has[planned->group];
        groups.has[planned->group] = true;
    }
    if (count < 2)
        return true;
    g_autoptr(GPtrArray) members = members_of(plan, &groups);
    if (!form_group(members) && !form_group_without_ibs(members))
        return false;
    join(plan, &groups);
    return true;
}

static void group_metrics(ebs_plan *plan)
{
    g_autoptr(GString) apart = g_string_new(NULL);
    EBS_EACH(const ebs_metric, metric, plan->metrics)
        if (!group_metric(plan, metric))
            g_string_append_printf(apart, "%s%s", apart->len ? ", " : "", metric->name);
    if (apart->len && !plan->activity->has_default_events)
        ebs_notice(plan->notices,
                   "the events of %s cannot be on the counters together, so they may cover "
                   "different moments",
                   apart->str);
}

/* Without this, the turns that they take would look like a plain shortage of counters. */
static void report_level_3_rivals(ebs_plan *plan)
{
    EBS_EACH(ebs_planned_event, first, plan->events) {
        for (const ebs_planned_event *second = first + 1;
             first->event->attr.precise_ip == 3 && second < ebs_plan_event(plan, plan->events->len);
             second++) {
            const ebs_event *pair[] = {first->event, second->event};
            if (pair[1]->attr.precise_ip < 3 || g_strcmp0(pair[0]->cpus, pair[1]->cpus) != 0 ||
                ebs_events_form_group(pair, 2))
                continue;
            ebs_notice(plan->notices,
                       "%s and %s must take turns, since this CPU has precision 3 on one counter "
                       "only; precision 2 has no such limit",
                       pair[0]->name, pair[1]->name);
            return;
        }
    }
}

static void number_groups(ebs_plan *plan)
{
    uint32_t numbers[EBS_MAX_EVENTS] = {0};
    EBS_EACH(ebs_planned_event, planned, plan->events) {
        if (!numbers[planned->group])
            numbers[planned->group] = ++plan->group_count;
        planned->group = numbers[planned->group] - 1;
    }
}

void ebs_plan_groups(ebs_plan *plan)
{
    for (uint32_t id = 0; id < plan->events->len; id++)
        ebs_plan_event(plan, id)->group = id;
    join_leaders(plan);
    group_metrics(plan);
    report_level_3_rivals(plan);
    number_groups(plan);
}
