#include "analysis/select/result_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "result/part.h"

static int is_result_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && g_str_has_suffix(entry->d_name, ".ebs");
}

/* Returns 0 or an errno. */
static int list(const char *folder, bool parts_only, GPtrArray *paths) // NOLINT(misc-no-recursion)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_result_name, versionsort);
    if (count < 0)
        return errno;
    for (int i = 0; i < count; i++) {
        g_autofree char *path =
            g_build_filename(g_str_equal(folder, ".") ? "" : folder, entries[i]->d_name, NULL);
        ebs_part_id id;
        if (ebs_part_parse_name(path, &id) ||
            (!parts_only && g_file_test(path, G_FILE_TEST_IS_REGULAR)))
            g_ptr_array_add(paths, g_steal_pointer(&path));
        else if (!parts_only)
            list(path, true, paths);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

ebs_error *ebs_list_results(const char *folder, GPtrArray *paths)
{
    guint before = paths->len;
    int errnum = list(folder, false, paths);
    if (errnum)
        return ebs_error_errno(errnum, "cannot list %s", folder);
    if (paths->len == before)
        return ebs_error_failed("there is no result (*.ebs) in %s; name one, or record one with "
                                "'ebs run -- COMMAND'",
                                g_str_equal(folder, ".") ? "this folder" : folder);
    return NULL;
}

/* The folder, if it holds nothing but that run. */
static char *name_whole_run(const char *part, uint32_t run)
{
    g_autofree char *folder = g_path_get_dirname(part);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    list(folder, false, paths);
    uint32_t first = UINT32_MAX, last = 0;
    bool is_alone = true;
    for (guint i = 0; i < paths->len; i++) {
        ebs_part_id id;
        bool is_own = ebs_part_parse_name(paths->pdata[i], &id) && id.run == run;
        is_alone &= is_own;
        first = is_own ? MIN(first, id.number) : first;
        last = is_own ? MAX(last, id.number) : last;
    }
    return is_alone ? g_steal_pointer(&folder) : ebs_parts_pattern(folder, run, first, last);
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
    ebs_part_id id;
    *path = ebs_part_parse_name(paths->pdata[newest], &id)
                ? name_whole_run(paths->pdata[newest], id.run)
                : g_strdup(paths->pdata[newest]);
    return NULL;
}

char *ebs_parts_pattern(const char *folder, uint32_t run, uint32_t first, uint32_t last)
{
    g_autofree char *name = g_strdup_printf("*-%08x-{%06u..%06u}.ebs", run, first, last);
    return g_build_filename(folder, name, NULL);
}

bool ebs_expand_parts_pattern(const char *pattern, GPtrArray *paths)
{
    g_autofree char *folder = g_path_get_dirname(pattern), *name = g_path_get_basename(pattern);
    if (!g_regex_match_simple("^[*]-[0-9a-f]{8}-[{][0-9]{6,9}[.][.][0-9]{6,9}[}][.]ebs$", name,
                              G_REGEX_RAW, 0))
        return false;
    uint64_t run = g_ascii_strtoull(name + strlen("*-"), NULL, 16);
    uint64_t first = g_ascii_strtoull(strchr(name, '{') + 1, NULL, 10);
    uint64_t last = g_ascii_strtoull(strstr(name, "..") + strlen(".."), NULL, 10);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    list(folder, true, all);
    guint before = paths->len;
    for (guint i = 0; i < all->len; i++) {
        ebs_part_id id;
        if (ebs_part_parse_name(all->pdata[i], &id) && id.run == run && id.number >= first &&
            id.number <= last)
            g_ptr_array_add(paths, g_strdup(all->pdata[i]));
    }
    return paths->len > before;
}
