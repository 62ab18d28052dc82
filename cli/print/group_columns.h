/* The columns that say what a row of `threads` or `timeline` is about. */
#pragma once

#include "analysis/schedule/group.h"
#include "analysis/schedule/states.h"
#include "cli/print/table.h"

/* A table for people leaves out what would be the same in every row. */
typedef struct {
    const ebs_selection *selection;
    bool file;
    bool host;
    bool rank;
    bool thread;
    bool pid;
    bool tid;
    bool name;
    bool cpu;
    bool region;
    bool cgroup;
} ebs_group_columns;

ebs_group_columns ebs_group_columns_for(const ebs_selection *selection, ebs_key_set grouping,
                                        ebs_format format);

/* `thread`, `pid`, `tid`, `name` and `cpu`, then `host` and `rank`, as far as they apply. The
 * command places `file` itself. */
void ebs_group_add_columns(const ebs_group_columns *columns, ebs_table *table);
void ebs_group_add_cells(const ebs_group_columns *columns, ebs_table *table,
                         const ebs_group *group);

/* The row's title in a drawing. */
char *ebs_group_title(const ebs_group_columns *columns, const ebs_group *group);

/* Adds a column such as "waiting_s" or "cpu_pct". */
void ebs_state_add_column(ebs_table *table, ebs_state state, const char *unit);

/* A number, or an empty cell for a negative one. */
void ebs_table_id(ebs_table *table, int64_t id);
