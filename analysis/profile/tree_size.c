/* A program that repeats itself has the same stacks in every segment, and one that does not has new
 * ones in each. What the fullest segment adds to its neighbour's tree tells which this is, under
 * whatever keys and filters were given. */
#include "analysis/profile/tree_size.h"

#include <sys/stat.h>

#include "analysis/profile/gather.h"
#include "base/each.h"
#include "base/units.h"
#include "result/segments.h"

#define MOST_BYTES (1024.0 * EBS_MIB)

enum {
    FEWEST_STACKS = 500000, /* any tree of fewer fits */
    SMALLEST_FILE = 1 << 20 /* none that is smaller holds as many */
};

static bool is_in_range(const ebs_view *view, const ebs_segment *segment)
{
    return segment->last_ns >= view->from_ns && segment->begins_ns < view->to_ns;
}

/* Adds the segment to `sum`, and returns the nodes that this then has. */
static double add_segment(ebs_part *sum, const ebs_view *view, const ebs_segment *segment,
                          const ebs_query *query, const GPtrArray *events)
{
    ebs_view within = *view;
    within.from_ns = MAX(view->from_ns, segment->begins_ns + 1);
    within.to_ns = MIN(view->to_ns, segment->last_ns + 1);
    ebs_part own = ebs_gather(&within, query, events);
    ebs_part_absorb(sum, &own);
    return query->shape == EBS_BOTTOM_UP
               ? sum->ledger->count + ebs_ledger_count_inverted(sum->ledger)
               : sum->ledger->count;
}

static double estimate_nodes(const ebs_view *view, const ebs_query *query, const GPtrArray *events)
{
    const ebs_segment *first = NULL, *fullest = NULL;
    double stacks = 0;
    EBS_EACH(const ebs_segment, segment, ebs_result_segments(view->result)) {
        if (!is_in_range(view, segment))
            continue;
        stacks += segment->stack_count;
        /* The last may be only partly in the range, so a later one must be much fuller. */
        if (first && (!fullest || segment->stack_count > 1.25 * fullest->stack_count))
            fullest = segment;
        first = first ?: segment;
    }
    if (!fullest || stacks < FEWEST_STACKS)
        return 0;
    g_auto(ebs_part) sum = {0};
    double before = add_segment(&sum, view, fullest - 1, query, events);
    double added = add_segment(&sum, view, fullest, query, events) - before;
    return before + added / MAX(fullest->stack_count, 1) * (stacks - fullest[-1].stack_count);
}

ebs_error *ebs_check_tree_size(ebs_selection *selection, const ebs_query *query,
                               const GPtrArray *events, size_t node_bytes)
{
    double bytes = 0;
    int64_t from_ns = EBS_FOREVER, to_ns = 0;
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        struct stat file;
        if (stat(ebs_selection_path(selection, i), &file) == 0 && file.st_size < SMALLEST_FILE)
            continue;
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        bytes += estimate_nodes(view, query, events) * (double)node_bytes;
        const ebs_result *result = view->result;
        from_ns = MIN(from_ns, MAX(view->from_ns, result->sampling_start_ns) + view->offset_ns);
        to_ns = MAX(to_ns, MIN(view->to_ns, result->sampling_end_ns) + view->offset_ns);
    }
    if (bytes <= MOST_BYTES)
        return NULL;
    double fits_s = ebs_seconds(to_ns - from_ns) * MOST_BYTES / bytes / 2;
    return ebs_error_failed(
        "the call tree of these %.0f s would take about %.1f GiB of memory, as its stacks seldom "
        "repeat; take a part of the time, as with --from %.3fs --to %.3fs, or a part of the tree "
        "with --depth, --focus or --thread",
        ebs_seconds(to_ns - from_ns), bytes / MOST_BYTES, ebs_seconds(from_ns),
        ebs_seconds(from_ns) + fits_s);
}
