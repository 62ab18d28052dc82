/* What changed in the course of a run, apart from its threads: sample-after values and stolen time.
 */
#include "base/each.h"
#include "export/page/html_page.h"

enum {
    STOLEN = -1 /* in place of an event */
};

/* In the order of HISTORY in viewer/history.js. */
typedef struct {
    int64_t start, end, result, event, value;
} history_row;

ebs_html_table *ebs_html_history_table(FILE *out)
{
    return ebs_html_table_new(out, "history", sizeof(history_row) / sizeof(int64_t));
}

static void put_row(ebs_html_table *table, const ebs_html_result *part, ebs_window time,
                    int64_t event, uint64_t value)
{
    ebs_window range = ebs_html_range(part->view);
    int64_t offset_ns = part->view->offset_ns;
    history_row row = {time.start_ns + offset_ns, time.end_ns + offset_ns, part->index, event,
                       (int64_t)value};
    if (MAX(time.start_ns, range.start_ns) < MIN(time.end_ns, range.end_ns))
        ebs_html_table_add(table, (const int64_t *)&row);
}

static void add_periods(ebs_html_table *table, const ebs_html_result *part, uint32_t event)
{
    const ebs_result *result = part->view->result;
    const ebs_period_change *last = NULL;
    EBS_EACH(const ebs_period_change, change, result->periods) {
        if (change->event != event || (last && change->sample_after == last->sample_after))
            continue;
        if (last)
            put_row(table, part, (ebs_window){last->time_ns, change->time_ns}, event,
                    last->sample_after);
        last = change;
    }
    if (last)
        put_row(table, part, (ebs_window){last->time_ns, result->sampling_end_ns}, event,
                last->sample_after);
}

void ebs_html_add_history(ebs_html_table *table, const ebs_html_result *part)
{
    const ebs_result *result = part->view->result;
    for (uint32_t event = 0; event < result->setup->events->len; event++)
        add_periods(table, part, event);
    EBS_EACH(const ebs_stolen_time, stolen, result->stolen) {
        ebs_window time = {MAX(stolen->start_ns, result->sampling_start_ns),
                           MIN(stolen->end_ns, result->sampling_end_ns)};
        put_row(table, part, time, STOLEN, stolen->ns);
    }
}
