#include "analysis/profile/parts.h"

#include <string.h>

#include "analysis/profile/gather.h"

typedef struct {
    GMutex lock;
    ebs_part sum;
    uint32_t first_result;
    uint32_t awaited; /* results */
} open_part;

typedef struct {
    const ebs_part_request *request;
    open_part *parts;
    uint32_t *part_of; /* by result */
} summing;

static void add_result(void *context, size_t index, const ebs_view *view)
{
    const summing *self = context;
    const ebs_part_request *request = self->request;
    g_auto(ebs_part) own = ebs_gather(view, request->query, request->events);
    if (request->see_view)
        request->see_view(request->context, index, view);

    open_part *part = &self->parts[self->part_of[index]];
    g_mutex_lock(&part->lock);
    ebs_part_absorb(&part->sum, &own);
    bool whole = --part->awaited == 0;
    g_mutex_unlock(&part->lock);
    if (!whole)
        return;
    part->sum.first_result = part->first_result;
    request->see_part(request->context, &part->sum);
    ebs_part_clear(&part->sum);
}

/* 0 for two results of one part. */
static int compare_results(const void *left, const void *right, void *context)
{
    const ebs_part_request *request = context;
    uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const ebs_setup *a = ebs_selection_setup(request->selection, first);
    const ebs_setup *b = ebs_selection_setup(request->selection, second);
    if (request->keys & EBS_BY_RANK && a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (request->keys & EBS_BY_FILE || (request->query->imbalance && a->rank < 0))
        return (first > second) - (first < second);
    return request->keys & EBS_BY_HOST ? strcmp(a->host, b->host) : 0;
}

ebs_error *ebs_sum_parts(const ebs_part_request *request)
{
    uint32_t count = ebs_selection_count(request->selection), parts = 0;
    g_autoptr(GArray) sorted = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);
    for (uint32_t i = 0; i < count; i++)
        g_array_append_val(sorted, i);
    g_array_sort_with_data(sorted, compare_results, (void *)request);

    const uint32_t *order = (const uint32_t *)sorted->data;
    summing self = {request, g_new0(open_part, count), g_new(uint32_t, count)};
    for (uint32_t i = 0; i < count; i++) {
        if (!i || compare_results(&order[i - 1], &order[i], (void *)request))
            self.parts[parts++].first_result = order[i];
        self.part_of[order[i]] = parts - 1;
        self.parts[parts - 1].awaited++;
    }
    ebs_error *error =
        ebs_selection_for_each_in(request->selection, order, request->heavy, add_result, &self);
    for (uint32_t i = 0; i < parts; i++)
        ebs_part_clear(&self.parts[i].sum);
    g_free(self.parts);
    g_free(self.part_of);
    return error;
}
