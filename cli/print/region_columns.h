/* The columns that tell how often a region ran and for how long, in `regions` and in `report`. */
#pragma once

#include "analysis/region_lengths.h"
#include "cli/print/table.h"

/* `count`, `median_s`, `p99_s` and `longest_s`; for people, without the "_s". */
void ebs_region_add_columns(ebs_table *table, bool for_people);

/* NULL gives empty cells. */
void ebs_region_add_cells(ebs_table *table, bool for_people, const ebs_region_lengths *lengths);

/* EBS_NO_TIME is empty. */
void ebs_region_add_length(ebs_table *table, bool for_people, int64_t ns);

/* A notice for each name that has instances which never ended, or ended twice. */
void ebs_region_note_flaws(GHashTable *lengths, ebs_notices *notices);
