#include "cli/print/group_columns.h"

#include "base/text.h"

static bool ranks_tell_apart(const ebs_selection *selection)
{
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < ebs_selection_count(selection); i++)
        g_hash_table_add(ranks, GINT_TO_POINTER(ebs_selection_setup(selection, i)->rank));
    return g_hash_table_size(ranks) == ebs_selection_count(selection);
}

ebs_group_columns ebs_group_columns_for(const ebs_selection *selection, ebs_key_set grouping,
                                        ebs_format format)
{
    bool all = format != EBS_FORMAT_TABLE;
    bool hosts_differ = false, ranks_differ = false;
    const ebs_setup *first = ebs_selection_setup(selection, 0);
    for (size_t i = 1; i < ebs_selection_count(selection); i++) {
        hosts_differ |= g_strcmp0(ebs_selection_setup(selection, i)->host, first->host) != 0;
        ranks_differ |= ebs_selection_setup(selection, i)->rank != first->rank;
    }
    bool of_processes = grouping & EBS_BY_PROCESS;
    bool is_whole_result =
        !(grouping & (EBS_BY_PROCESS | EBS_BY_CPU | EBS_BY_REGION | EBS_BY_CGROUP));
    return (ebs_group_columns){
        .selection = selection,
        .file = (grouping & EBS_BY_FILE) && (all || !of_processes || !ranks_tell_apart(selection)),
        .host = all || hosts_differ || ranks_differ || is_whole_result,
        .rank = (grouping & EBS_BY_RANK) && (all || ranks_differ || !of_processes),
        .thread = grouping & EBS_BY_THREAD,
        .pid = of_processes,
        .tid = (grouping & EBS_BY_THREAD) && all,
        .name = of_processes,
        .cpu = grouping & EBS_BY_CPU,
        .region = grouping & EBS_BY_REGION,
        .cgroup = grouping & EBS_BY_CGROUP,
    };
}

void ebs_group_add_columns(const ebs_group_columns *columns, ebs_table *table)
{
    if (columns->thread)
        ebs_table_column(table, "thread", EBS_ALIGN_RIGHT);
    if (columns->pid)
        ebs_table_column(table, "pid", EBS_ALIGN_RIGHT);
    if (columns->tid)
        ebs_table_column(table, "tid", EBS_ALIGN_RIGHT);
    if (columns->name)
        ebs_table_column(table, "name", EBS_ALIGN_LEFT);
    if (columns->cpu)
        ebs_table_column(table, "cpu", EBS_ALIGN_RIGHT);
    if (columns->region)
        ebs_table_column(table, "region", EBS_ALIGN_LEFT);
    if (columns->cgroup)
        ebs_table_column(table, "cgroup", EBS_ALIGN_LEFT);
    if (columns->rank)
        ebs_table_column(table, "rank", EBS_ALIGN_RIGHT);
    if (columns->host)
        ebs_table_column(table, "host", EBS_ALIGN_LEFT);
}

void ebs_group_add_cells(const ebs_group_columns *columns, ebs_table *table, const ebs_group *group)
{
    if (columns->thread)
        ebs_table_text(table, group->label);
    if (columns->pid)
        ebs_table_id(table, group->pid);
    if (columns->tid)
        ebs_table_id(table, group->tid);
    if (columns->name)
        ebs_table_text(table, group->name);
    if (columns->cpu)
        ebs_table_id(table, group->cpu);
    if (columns->region)
        ebs_table_text(table, group->region);
    if (columns->cgroup)
        ebs_table_text(table, group->cgroup);
    if (columns->rank)
        ebs_table_id(table, group->rank);
    if (columns->host)
        ebs_table_text(table, group->host);
}

char *ebs_group_title(const ebs_group_columns *columns, const ebs_group *group)
{
    g_autoptr(GString) title = g_string_new(NULL);
    if (columns->file)
        g_string_append_printf(title, "%s ", ebs_selection_path(columns->selection, group->result));
    if (columns->rank && group->rank >= 0)
        g_string_append_printf(title, "rank %d ", group->rank);
    else if (columns->host && group->host)
        g_string_append_printf(title, "%s ", group->host);
    if (columns->thread)
        g_string_append_printf(title, "%s %s ", group->label, group->name);
    else if (columns->pid)
        g_string_append_printf(title, "%d %s ", group->pid, group->name);
    if (group->cgroup)
        g_string_append_printf(title, "%s ", group->cgroup);
    if (group->region)
        g_string_append_printf(title, "%s ", group->region);
    if (group->cpu >= 0)
        g_string_append_printf(title, "cpu %d ", group->cpu);
    return ebs_text_printable(g_strchomp(title->str));
}

void ebs_state_add_column(ebs_table *table, ebs_state state, const char *unit)
{
    static const char *const names[EBS_STATE_COUNT] = {"cpu",      "waiting", "preempted",
                                                       "runnable", "outside", "unknown"};
    g_autofree char *name = g_strconcat(names[state], "_", unit, NULL);
    ebs_table_column(table, name, EBS_ALIGN_RIGHT);
}

void ebs_table_id(ebs_table *table, int64_t id)
{
    if (id < 0)
        ebs_table_empty(table);
    else
        ebs_table_integer(table, id);
}
