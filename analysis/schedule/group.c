#include "analysis/schedule/group.h"

#include <string.h>

ebs_error *ebs_parse_grouping(const char *text, ebs_key_set allowed, ebs_key_set *grouping)
{
    ebs_key_list typed = {0};
    EBS_TRY(ebs_key_list_parse(&typed, text, allowed & EBS_SCHEDULE_KEYS));
    if (typed.set & EBS_BY_REGION && typed.set & EBS_BY_CPU)
        return ebs_error_usage(
            "--by: region does not go with cpu here; use --by cpu --region NAME");
    if (typed.set & EBS_BY_CGROUP && typed.set & EBS_BY_CPU && !(typed.set & EBS_BY_THREAD))
        return ebs_error_usage("--by: cgroup does not go with cpu here; use --by cgroup --cpu N");
    *grouping = ebs_keys_implied(typed.set);
    return NULL;
}

ebs_group ebs_group_of(ebs_key_set grouping, size_t index, const ebs_view *view, uint32_t thread)
{
    const ebs_result *result = view->result;
    ebs_group group = {.result = -1, .id = -1, .rank = -1, .cpu = -1, .pid = -1, .tid = -1};
    if (grouping & EBS_BY_HOST)
        group.host = ebs_selection_keep(view->selection, result->setup->host);
    if (grouping & EBS_BY_RANK)
        group.rank = result->setup->rank;
    if (grouping & EBS_BY_FILE)
        group.result = (int32_t)index;
    if (grouping & EBS_BY_CGROUP)
        group.cgroup = ebs_selection_keep(view->selection,
                                          ebs_cgroup_label(ebs_result_thread(result, thread)));
    if (!(grouping & EBS_BY_PROCESS))
        return group;

    const ebs_thread *owner = ebs_result_thread(result, thread);
    const char *command = ebs_is_thread_id(owner->process)
                              ? ebs_result_thread(result, owner->process)->command_line
                              : NULL;
    if (command && *command)
        group.command = ebs_selection_keep(view->selection, command);
    if (grouping & EBS_BY_THREAD) {
        group.tid = owner->tid;
        group.label = ebs_selection_keep(view->selection, owner->label);
    } else if (ebs_is_thread_id(owner->process)) {
        owner = ebs_result_thread(result, owner->process);
    }
    group.id = (int32_t)owner->id;
    group.pid = owner->pid;
    group.name = ebs_selection_keep(view->selection, owner->name);
    return group;
}

const char *ebs_group_region(const ebs_view *view, uint32_t name)
{
    const ebs_region_index *index = ebs_view_regions_split(view->regions, view->result);
    return ebs_selection_keep(view->selection, ebs_region_name(index, name));
}

static int order(int32_t a, int32_t b)
{
    return (a > b) - (a < b);
}

int ebs_group_compare(const void *a, const void *b)
{
    const ebs_group *left = a, *right = b;
    if (left->rank != right->rank)
        return order(left->rank, right->rank);
    if (left->result != right->result)
        return order(left->result, right->result);
    if (left->host != right->host)
        return strverscmp(left->host ? left->host : "", right->host ? right->host : "");
    if (left->cgroup != right->cgroup)
        return g_strcmp0(left->cgroup, right->cgroup);
    if (left->id == right->id && left->region != right->region)
        return g_strcmp0(left->region, right->region);
    return left->id != right->id ? order(left->id, right->id) : order(left->cpu, right->cpu);
}

bool ebs_view_life(const ebs_view *view, uint32_t thread, ebs_window *life)
{
    const ebs_result *result = view->result;
    const ebs_thread *own = ebs_result_thread(result, thread);
    int64_t end_ns = own->end_ns == EBS_NO_TIME ? EBS_FOREVER : own->end_ns;
    life->start_ns = MAX(own->start_ns, MAX(view->from_ns, result->sampling_start_ns));
    life->end_ns = MIN(end_ns, MIN(view->to_ns, result->sampling_end_ns));
    return view->threads[thread] && life->start_ns <= life->end_ns && life->start_ns < view->to_ns;
}
