#include "analysis/waits/waits.h"

#include "analysis/measures.h"
#include "analysis/waits/rows.h"

ebs_error *ebs_waits_find(ebs_selection *selection, const ebs_waits_request *request,
                          ebs_waits *waits)
{
    waits->rows = g_array_new(FALSE, FALSE, sizeof(ebs_wait_row));
    waits->stuck = g_array_new(FALSE, FALSE, sizeof(ebs_stuck_thread));
    waits->deadlocks = ebs_notices_new();
    waits->labels = ebs_labels_new();
    waits->texts = g_string_chunk_new(4096);
    waits->summary = g_new(ebs_wait_summary, 1);
    ebs_wait_summary_init(waits->summary);
    EBS_TRY(ebs_keys_check(request->keys, selection));
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(selection, i);
        const char *path = ebs_selection_path(selection, i);
        EBS_TRY(ebs_check_measure(setup, path, EBS_EVENT_OFF_CPU));
        EBS_TRY(ebs_error_append(ebs_check_measure_stacks(setup, path, EBS_EVENT_OFF_CPU),
                                 "; 'ebs threads' gives each thread's waiting without them"));
    }
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        g_autoptr(ebs_view) view = NULL;
        EBS_TRY(ebs_selection_open(selection, i, &view));
        ebs_wait_summary_add(view, request, waits);
        ebs_caveats_add(&waits->caveats, i, view);
    }
    ebs_make_wait_rows(waits->summary, waits);
    return NULL;
}

void ebs_waits_clear(ebs_waits *waits)
{
    if (!waits->rows)
        return;
    g_array_unref(waits->rows);
    g_array_unref(waits->stuck);
    g_ptr_array_unref(waits->deadlocks);
    ebs_labels_free(waits->labels);
    g_string_chunk_free(waits->texts);
    ebs_wait_summary_clear(waits->summary);
    g_free(waits->summary);
}
