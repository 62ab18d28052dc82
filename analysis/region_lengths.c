#include "analysis/region_lengths.h"

#include <inttypes.h>

#include "base/each.h"

typedef struct {
    ebs_region_lengths sums;
    GArray *lengths; /* of int64_t */
} tally;

typedef struct {
    ebs_selection *selection;
    GHashTable *tallies;
} measuring;

void ebs_view_scan_regions(const ebs_view *view,
                           void (*visit)(void *context, const ebs_region *region, const char *name),
                           void *context)
{
    const ebs_region_index *index = ebs_view_regions_index(view->regions, view->result);
    for (guint i = 0; i < index->tracks->len; i++) {
        const GArray *track = index->tracks->pdata[i];
        bool is_phases = i + 1 == index->tracks->len;
        if (!track || (!is_phases && !view->threads[i]))
            continue;
        EBS_EACH(const ebs_region, region, track) {
            bool is_kept = region->is_chosen ||
                           ebs_view_regions_keep(view->regions, EBS_NONE, region->start_ns);
            if (is_kept && region->end_ns >= view->from_ns && region->start_ns < view->to_ns)
                visit(context, region, ebs_region_name(index, region->name));
        }
    }
}

static void add_region(void *context, const ebs_region *region, const char *name)
{
    measuring *self = context;
    tally *own = g_hash_table_lookup(self->tallies, name);
    if (!own) {
        own = g_new(tally, 1);
        *own = (tally){{.name = ebs_selection_keep(self->selection, name)},
                       g_array_new(FALSE, FALSE, sizeof(int64_t))};
        g_hash_table_insert(self->tallies, (char *)own->sums.name, own);
    }
    int64_t length_ns = region->end_ns - region->start_ns;
    own->sums.count++;
    own->sums.total_ns += MIN(length_ns, INT64_MAX - own->sums.total_ns);
    own->sums.never_ended += region->status == EBS_REGION_NEVER_ENDED;
    own->sums.cut += region->status == EBS_REGION_CUT;
    own->sums.ended_twice += region->ended_twice;
    if (region->status == EBS_REGION_WHOLE)
        g_array_append_val(own->lengths, length_ns);
}

static int compare_lengths(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* By nearest rank, so that it is the length of a real instance. */
static int64_t percentile(const GArray *sorted, uint64_t pct)
{
    return sorted->len ? g_array_index(sorted, int64_t, (sorted->len * pct + 99) / 100 - 1)
                       : EBS_NO_TIME;
}

static void free_tally(void *data)
{
    g_clear_pointer(&((tally *)data)->lengths, g_array_unref);
    g_free(data);
}

static void note_gaps(const ebs_view *view, ebs_notices *notices)
{
    uint64_t lost = 0, strays = ebs_view_regions_index(view->regions, view->result)->stray_ends;
    EBS_EACH(const ebs_gap, gap, view->result->gaps)
        if (gap->kind == EBS_LOST_MARKS && gap->end_ns >= view->from_ns &&
            gap->start_ns < view->to_ns)
            lost += gap->records;
    if (lost)
        ebs_notice(notices, "%s lost %" PRIu64 " regions, which no count or length includes",
                   view->result->path, lost);
    if (strays && !view->from_ns)
        ebs_notice(notices, "%s has %" PRIu64 " ends of a region that was never begun",
                   view->result->path, strays);
}

ebs_error *ebs_measure_regions(ebs_selection *selection, ebs_notices *notices, GHashTable **table)
{
    g_autoptr(GHashTable) tallies =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_tally);
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        ebs_view_scan_regions(view, add_region, &(measuring){selection, tallies});
        note_gaps(view, notices);
    }
    EBS_EACH_VALUE(tally, own, tallies) {
        g_autoptr(GArray) lengths = g_steal_pointer(&own->lengths);
        g_array_sort(lengths, compare_lengths);
        own->sums.median_ns = percentile(lengths, 50);
        own->sums.p99_ns = percentile(lengths, 99);
        own->sums.longest_ns = percentile(lengths, 100);
    }
    *table = g_steal_pointer(&tallies);
    return NULL;
}
