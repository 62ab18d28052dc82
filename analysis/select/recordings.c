#include "analysis/select/recordings.h"

#include <stdlib.h>

#include "analysis/select/result_files.h"
#include "result/reader.h"

typedef struct {
    GPtrArray *found;
    GHashTable *real_paths;
    GHashTable *runs; /* from a run's number to its ebs_recording */
    ebs_notices *warnings;
} search;

static void free_recording(void *data)
{
    ebs_recording *recording = data;
    g_free(recording->path);
    ebs_run_parts_free(recording->parts);
    ebs_setup_free(recording->setup);
    g_free(recording);
}

/* A part is not opened yet, since a question may need only a few of thousands. */
static void add_part(search *self, const char *path, ebs_part_id id)
{
    ebs_recording *recording = g_hash_table_lookup(self->runs, GUINT_TO_POINTER(id.run));
    if (!recording) {
        recording = g_new0(ebs_recording, 1);
        recording->parts = ebs_run_parts_new(id.run);
        g_hash_table_insert(self->runs, GUINT_TO_POINTER(id.run), recording);
        g_ptr_array_add(self->found, recording);
    }
    ebs_run_parts_add(recording->parts, path, id.number);
    ebs_run_parts_set_folder(recording->parts, NULL);
}

static ebs_error *add_file(search *self, const char *path)
{
    ebs_part_id id;
    if (ebs_part_parse_name(path, &id)) {
        add_part(self, path, id);
        return NULL;
    }
    char *real_path = realpath(path, NULL);
    if (real_path && !g_hash_table_add(self->real_paths, real_path))
        return NULL;
    ebs_recording recording = {0};
    EBS_TRY(ebs_result_peek(path, &recording.setup, &recording.begins_ns));
    recording.path = g_strdup(path);
    g_ptr_array_add(self->found, g_memdup2(&recording, sizeof recording));
    return NULL;
}

/* One rank that died before it wrote anything must not hide the other ranks' results. */
static ebs_error *add_folder(search *self, const char *folder)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    EBS_TRY(ebs_list_results(folder, paths));
    guint before = self->found->len;
    bool any_readable = false, is_one_run = true;
    ebs_part_id first = {0}, id;
    for (guint i = 0; i < paths->len; i++) {
        g_autoptr(ebs_error) error = add_file(self, paths->pdata[i]);
        any_readable |= !error;
        if (error && i + 1 == paths->len && !any_readable)
            return g_steal_pointer(&error);
        if (error)
            ebs_notice(self->warnings, "a file is left out: %s", error->message);
        is_one_run = is_one_run && ebs_part_parse_name(paths->pdata[i], i ? &id : &first) &&
                     (!i || id.run == first.run);
    }
    if (is_one_run && self->found->len > before)
        ebs_run_parts_set_folder(((ebs_recording *)self->found->pdata[before])->parts, folder);
    return NULL;
}

static ebs_error *add_path(search *self, const char *path)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_folder(self, path);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    if (!ebs_expand_parts_pattern(path, parts))
        return add_file(self, path);
    for (guint i = 0; i < parts->len; i++)
        EBS_TRY(add_file(self, parts->pdata[i]));
    return NULL;
}

static ebs_error *peek_at_runs(search *self)
{
    for (guint i = 0; i < self->found->len;) {
        ebs_recording *each = self->found->pdata[i];
        g_autoptr(ebs_error) error =
            each->parts
                ? ebs_run_parts_peek(each->parts, self->warnings, &each->setup, &each->begins_ns)
                : NULL;
        if (!error) {
            i++;
            continue;
        }
        if (self->found->len == 1)
            return g_steal_pointer(&error);
        ebs_notice(self->warnings, "a file is left out: %s", error->message);
        g_ptr_array_remove_index(self->found, i);
    }
    return NULL;
}

ebs_error *ebs_find_recordings(const char *const *paths, ebs_notices *warnings,
                               GPtrArray **recordings)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(free_recording);
    g_autoptr(GHashTable) real_paths = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    search self = {found, real_paths, runs, warnings};
    if (!paths || !*paths) {
        g_autofree char *newest = NULL;
        EBS_TRY(ebs_newest_result(&newest));
        EBS_TRY(add_path(&self, newest));
    }
    for (; paths && *paths; paths++)
        EBS_TRY(add_path(&self, *paths));
    EBS_TRY(peek_at_runs(&self));
    *recordings = g_steal_pointer(&found);
    return NULL;
}

int64_t ebs_recording_end(const ebs_recording *recording)
{
    if (recording->parts)
        return ebs_run_parts_end(recording->parts);
    g_autoptr(ebs_result) result = NULL;
    ebs_error_free(ebs_result_open(recording->path, &result));
    return result ? MAX(result->totals.time_ns, result->sampling_end_ns) : 0;
}
