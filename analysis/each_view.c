#include "analysis/each_view.h"

enum {
    MOST_WORKERS = 32 /* each holds an open result */
};

typedef struct {
    ebs_selection *selection;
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
    job self = {.selection = selection, .work = work, .context = context};
    size_t workers = MIN(ebs_selection_count(selection), g_get_num_processors());
    GThread *others[MOST_WORKERS] = {0};
    for (size_t i = 1; i < MIN(workers, MOST_WORKERS); i++)
        others[i] = g_thread_try_new("reader", work_through, &self, NULL);
    work_through(&self);
    for (size_t i = 1; i < MOST_WORKERS; i++)
        if (others[i])
            g_thread_join(others[i]);
    return self.error;
}
