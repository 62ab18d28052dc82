#include "analysis/select/result_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"

static int is_result_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && g_str_has_suffix(entry->d_name, ".ebs");
}

ebs_error *ebs_list_results(const char *folder, GPtrArray *paths)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_result_name, versionsort);
    if (count < 0)
        return ebs_error_errno(errno, "cannot list %s", folder);
    gboolean here = strcmp(folder, ".") == 0;
    guint before = paths->len;
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_build_filename(here ? "" : folder, entries[i]->d_name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, g_steal_pointer(&path));
        free(entries[i]);
    }
    free(entries);
    if (paths->len == before)
        return ebs_error_failed("there is no result (*.ebs) in %s; name one, or record one with "
                                "'ebs run -- COMMAND'",
                                here ? "this folder" : folder);
    return NULL;
}

ebs_error *ebs_newest_result(char **path)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    EBS_TRY(ebs_list_results(".", paths));
    guint newest = 0;
    double newest_s = -G_MAXDOUBLE;
    for (guint i = 0; i < paths->len; i++) {
        struct stat status;
        if (stat(paths->pdata[i], &status) != 0)
            continue;
        double written_s = (double)status.st_mtim.tv_sec + ebs_seconds(status.st_mtim.tv_nsec);
        if (written_s >= newest_s) {
            newest = i;
            newest_s = written_s;
        }
    }
    *path = g_strdup(paths->pdata[newest]);
    return NULL;
}
