/* Runs an exporter into its destination. */
#include <sys/stat.h>

#include "analysis/measures.h"
#include "base/cleanup.h"
#include "base/destination.h"
#include "base/strangers.h"
#include "export/export.h"

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_a_result(const ebs_selection *selection, const struct stat *file)
{
    for (size_t i = 0; i < ebs_selection_count(selection); i++) {
        struct stat result;
        if (stat(ebs_selection_path(selection, i), &result) == 0 && same_file(&result, file))
            return true;
    }
    return false;
}

typedef struct {
    ebs_quality quality;
    bool *judged; /* by result, since an exporter may read one twice */
} judge;

static void judge_view(void *context, const ebs_view *view)
{
    judge *self = context;
    if (!self->judged[view->index])
        ebs_quality_add(&self->quality, view);
    self->judged[view->index] = true;
}

static void watch_events(const ebs_export_request *request, ebs_quality *quality)
{
    const ebs_measure *derived = ebs_derived_measure(request->event);
    if (derived)
        ebs_quality_watch(quality, derived->name);
    for (size_t i = 0; !derived && i < ebs_selection_count(request->selection); i++) {
        const ebs_setup *setup = ebs_selection_setup(request->selection, i);
        for (uint32_t id = 0; id < setup->events->len; id++)
            if (!request->event || ebs_find_event(setup, request->event) == id)
                ebs_quality_watch(quality,
                                  g_array_index(setup->events, ebs_recorded_event, id).name);
    }
}

/* Also says how far the results can be trusted, which no total in an export can show. */
static ebs_error *export_and_judge(ebs_exporter exporter, ebs_export_request request, FILE *out,
                                   ebs_notices *notices)
{
    g_autofree bool *judged = g_new0(bool, ebs_selection_count(request.selection));
    judge self = {.judged = judged};
    ebs_quality_init(&self.quality);
    watch_events(&request, &self.quality);
    request.quality = &self.quality;
    ebs_selection_on_close(request.selection, judge_view, &self);
    ebs_error *error = exporter(&request, out, notices);
    ebs_selection_on_close(request.selection, NULL, NULL);
    ebs_quality_doubts(&self.quality, EBS_SHOWS_INCOMPLETE, notices);
    ebs_quality_clear(&self.quality);
    return error ?: ebs_stack_filter_check(request.stack_filter, notices);
}

ebs_error *ebs_export_to_file(ebs_exporter exporter, const ebs_export_request *request,
                              const char *path, ebs_notices *notices)
{
    struct stat existing;
    ebs_autoclose int located = g_str_equal(path, "-") ? -1 : ebs_locate(path);
    if (located >= 0 && fstat(located, &existing) == 0 &&
        is_a_result(request->selection, &existing))
        return ebs_error_usage("%s is a result that is being read; give -o another name", path);
    g_auto(ebs_destination) destination = EBS_NO_DESTINATION;
    EBS_TRY(ebs_destination_open(&destination, path, 0));
    EBS_TRY(export_and_judge(exporter, *request, destination.stream, notices));
    return ebs_destination_finish(&destination);
}
