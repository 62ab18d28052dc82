#include "analysis/select/slices.h"

#include "base/each.h"
#include "result/segments.h"

typedef struct {
    ebs_view view; /* borrows all but its result */
    size_t index;
    ebs_view_worker work;
    void *context;
    GThread *thread;
} slice;

/* The times within the range at which a segment's own records start. */
static GArray *find_cuts(const ebs_view *view)
{
    GArray *cuts = g_array_new(FALSE, FALSE, sizeof(int64_t));
    EBS_EACH(const ebs_segment, segment, ebs_result_segments(view->result)) {
        int64_t cut_ns = segment->begins_ns + 1;
        if (segment->begins_ns > MAX(view->from_ns, view->result->sampling_start_ns) &&
            cut_ns < view->to_ns)
            g_array_append_val(cuts, cut_ns);
    }
    return cuts;
}

size_t ebs_view_count_slices(const ebs_view *view, size_t most)
{
    g_autoptr(GArray) cuts = find_cuts(view);
    size_t cores = g_get_num_processors() / ebs_selection_count(view->selection);
    return MAX(MIN(MIN(most, cores), cuts->len + 1), 1);
}

static void *work_on(void *data)
{
    slice *self = data;
    self->work(self->context, self->index, &self->view);
    return NULL;
}

void ebs_view_for_slices(const ebs_view *view, size_t count, ebs_view_worker work, void *context)
{
    g_autoptr(GArray) cuts = find_cuts(view);
    g_autofree slice *slices = g_new(slice, count);
    for (size_t i = 0; i < count; i++) {
        slices[i] = (slice){*view, i, work, context, NULL};
        if (i == 0)
            continue;
        slices[i].view.result = ebs_result_copy(view->result);
        slices[i].view.from_ns = slices[i - 1].view.to_ns =
            g_array_index(cuts, int64_t, i * (cuts->len + 1) / count - 1);
    }
    for (size_t i = 1; i < count; i++)
        slices[i].thread = g_thread_try_new("reader", work_on, &slices[i], NULL);
    work_on(&slices[0]);
    for (size_t i = 1; i < count; i++) {
        if (slices[i].thread)
            g_thread_join(slices[i].thread);
        else
            work_on(&slices[i]);
        ebs_result_free(slices[i].view.result);
    }
}
