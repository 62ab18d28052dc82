#include "analysis/select/each_view.h"

enum {
    MOST_WORKERS = 32, /* each holds an open result */
    MOST_HEAVY_WORKERS = 12
};

typedef struct {
    ebs_selection *selection;
    const uint32_t *order; /* or NULL */
    ebs_view_worker work;
    void *context;
    int next;
    ebs_error *error;
} job;

static void *work_through(void *data)
{
    job *self = data;
    while (!g_atomic_pointer_get(&self->error)) {
        size_t index = (size_t)g_atomic_int_add(&self->next, 1);
        if (index >= ebs_selection_count(self->selection))
            break;
        index = self->order ? self->order[index] : index;
        g_autoptr(ebs_view) view = NULL;
        ebs_error *error = ebs_selection_open(self->selection, index, &view);
        if (!error)
            self->work(self->context, index, view);
        else if (!g_atomic_pointer_compare_and_exchange(&self->error, NULL, error))
            ebs_error_free(error);
    }
    return NULL;
}

ebs_error *ebs_selection_for_each(ebs_selection *selection, ebs_view_worker work, void *context)
{
    return ebs_selection_for_each_in(selection, NULL, false, work, context);
}

ebs_error *ebs_selection_for_each_in(ebs_selection *selection, const uint32_t *order, bool heavy,
                                     ebs_view_worker work, void *context)
{
    job self = {.selection = selection, .order = order, .work = work, .context = context};
    size_t workers = MIN(ebs_selection_count(selection), g_get_num_processors());
    GThread *others[MOST_WORKERS] = {0};
    for (size_t i = 1; i < MIN(workers, heavy ? MOST_HEAVY_WORKERS : MOST_WORKERS); i++)
        others[i] = g_thread_try_new("reader", work_through, &self, NULL);
    work_through(&self);
    for (size_t i = 1; i < MOST_WORKERS; i++)
        if (others[i])
            g_thread_join(others[i]);
    return self.error;
}
