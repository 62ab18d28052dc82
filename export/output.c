/* Where an export goes: a new file, a pipe or a device. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "analysis/measures.h"
#include "base/cleanup.h"
#include "base/new_file.h"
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

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && same_file(&output, file);
}

/* A link is followed only if it is the user's own: another's could point root at any file. */
static char *follow_own_link(const char *path)
{
    struct stat link;
    bool is_own = lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && link.st_uid == geteuid();
    ebs_autoclose int located = is_own ? ebs_locate(path) : -1;
    g_autofree char *held = located >= 0 ? ebs_descriptor_path(located) : NULL;
    return (held ? realpath(held, NULL) : NULL) ?: g_strdup(path);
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

/* Borrows `fd`, which is negative if it could not be opened. */
static ebs_error *export_to(int fd, ebs_exporter exporter, const ebs_export_request *request,
                            const char *path, ebs_notices *notices)
{
    g_autoptr(FILE) out = fd < 0 ? NULL : fdopen(dup(fd), "w");
    if (!out)
        return ebs_error_errno(errno, "cannot write %s", path);
    EBS_TRY(export_and_judge(exporter, *request, out, notices));
    return ebs_stream_check(out, path);
}

static ebs_error *replace_file(ebs_exporter exporter, const ebs_export_request *request,
                               const char *path, ebs_notices *notices)
{
    g_autofree char *target = follow_own_link(path);
    g_autofree char *parent = g_path_get_dirname(target);
    g_autofree char *name = g_path_get_basename(target);
    g_auto(ebs_new_file) file = EBS_NO_NEW_FILE;
    int failure = ebs_new_file_open(&file, parent, 0);
    if (failure)
        return ebs_error_failed("cannot write %s: %s; name another place with -o FILE", path,
                                ebs_locate_strerror(failure));
    EBS_TRY(export_to(file.fd, exporter, request, path, notices));
    failure = ebs_new_file_publish(&file, name, EBS_IF_TAKEN_REPLACE);
    return failure ? ebs_error_errno(failure, "cannot write %s", path) : NULL;
}

ebs_error *ebs_export_to_file(ebs_exporter exporter, const ebs_export_request *request,
                              const char *path, ebs_notices *notices)
{
    if (g_str_equal(path, "-"))
        return export_to(STDOUT_FILENO, exporter, request, "standard output", notices);

    struct stat existing;
    ebs_autoclose int located = ebs_locate(path);
    if (located < 0 || fstat(located, &existing) != 0)
        return replace_file(exporter, request, path, notices);
    if (is_a_result(request->selection, &existing))
        return ebs_error_usage("%s is a result that is being read; give -o another name", path);
    if (S_ISDIR(existing.st_mode))
        return ebs_error_usage("%s is a folder; give -o the name of a file", path);
    if (is_standard_output(&existing))
        return export_to(STDOUT_FILENO, exporter, request, path, notices);
    /* Whoever plants a FIFO would read the export. A descriptor was handed to ebs. */
    bool is_planted = ebs_is_stranger(existing.st_uid) && !g_str_has_prefix(path, "/dev/fd/") &&
                      !g_str_has_prefix(path, EBS_DESCRIPTOR_FOLDER);
    if (S_ISCHR(existing.st_mode) || (S_ISFIFO(existing.st_mode) && !is_planted)) {
        ebs_autoclose int fd = ebs_reopen(located, O_WRONLY | O_NOCTTY);
        return export_to(fd, exporter, request, path, notices);
    }
    return replace_file(exporter, request, path, notices);
}
