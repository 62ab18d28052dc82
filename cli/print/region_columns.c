#include "cli/print/region_columns.h"

#include "base/each.h"
#include "cli/print/figures.h"

enum {
    MOST_NOTICES = 10
};

void ebs_region_add_columns(ebs_table *table, bool for_people)
{
    ebs_table_column(table, "count", EBS_ALIGN_RIGHT);
    ebs_table_column(table, for_people ? "median" : "median_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, for_people ? "p99" : "p99_s", EBS_ALIGN_RIGHT);
    ebs_table_column(table, for_people ? "longest" : "longest_s", EBS_ALIGN_RIGHT);
}

void ebs_region_add_length(ebs_table *table, bool for_people, int64_t ns)
{
    if (for_people && ns != EBS_NO_TIME)
        ebs_table_text(table, ebs_weight_figure((double)ns, true).text);
    else
        ebs_table_seconds(table, ns);
}

void ebs_region_add_cells(ebs_table *table, bool for_people, const ebs_region_lengths *lengths)
{
    if (!lengths)
        ebs_table_empty(table);
    else if (for_people)
        ebs_table_text(table, ebs_count_figure(lengths->count).text);
    else
        ebs_table_integer(table, (int64_t)lengths->count);
    ebs_region_add_length(table, for_people, lengths ? lengths->median_ns : EBS_NO_TIME);
    ebs_region_add_length(table, for_people, lengths ? lengths->p99_ns : EBS_NO_TIME);
    ebs_region_add_length(table, for_people, lengths ? lengths->longest_ns : EBS_NO_TIME);
}

void ebs_region_note_flaws(GHashTable *lengths, ebs_notices *notices)
{
    EBS_EACH_VALUE(const ebs_region_lengths, own, lengths) {
        if (own->never_ended && notices->len < MOST_NOTICES)
            ebs_notice(notices, "region '%s' never ended, in %s instance%s; see 'ebs regions'",
                       own->name, ebs_count_figure(own->never_ended).text,
                       ebs_plural(own->never_ended));
        if (own->ended_twice && notices->len < MOST_NOTICES)
            ebs_notice(notices, "region '%s' ended twice, in %s instance%s; see 'ebs regions'",
                       own->name, ebs_count_figure(own->ended_twice).text,
                       ebs_plural(own->ended_twice));
    }
}
