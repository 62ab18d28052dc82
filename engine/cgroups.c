#include "engine/cgroups.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "base/each.h"
#include "base/text.h"
#include "engine/procfs.h"

#define REMOVED_SUFFIX " (deleted)"

enum {
    SHORTEST_CONTAINER_ID = 12, /* as 'docker ps' prints it */
    VERSION_2_RANK = 1,
    UNRANKED = 4
};

typedef struct {
    char *folder;
    char *root; /* the path of the cgroup that is mounted there */
    int rank;
} hierarchy;

/* Where a machine has several hierarchies, a task's cgroup is taken from the one with the lowest
 * rank. `controllers` is a list with commas, and empty for version 2. */
static int rank_of(const char *controllers)
{
    static const char *const order[UNRANKED] = {"perf_event", [VERSION_2_RANK] = "", "name=systemd",
                                                "cpu"};
    g_auto(GStrv) names = g_strsplit(controllers, ",", -1);
    for (int rank = 0; rank < UNRANKED; rank++)
        if (*controllers ? g_strv_contains((const char *const *)names, order[rank])
                         : rank == VERSION_2_RANK)
            return rank;
    return UNRANKED;
}

static void clear_hierarchy(void *data)
{
    hierarchy *mounted = data;
    g_free(mounted->folder);
    g_free(mounted->root);
}

static int compare_ranks(const void *one, const void *other)
{
    return ((const hierarchy *)one)->rank - ((const hierarchy *)other)->rank;
}

/* A line of mountinfo is "ID PARENT DEVICE ROOT FOLDER ... - TYPE SOURCE OPTIONS". */
static GArray *list_hierarchies(void)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(hierarchy));
    g_array_set_clear_func(all, clear_hierarchy);
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/self/mountinfo", &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        bool is_version_2 = strstr(line, " - cgroup2 ");
        g_auto(GStrv) fields = g_strsplit(line, " ", 6);
        if ((is_version_2 || strstr(line, " - cgroup ")) && g_strv_length(fields) == 6)
            g_array_append_val(all,
                               ((hierarchy){g_strcompress(fields[4]), g_strcompress(fields[3]),
                                            rank_of(is_version_2 ? "" : strrchr(line, ' ') + 1)}));
    }
    g_array_sort(all, compare_ranks);
    return all;
}

/* The kernel gives the perf_event controller to version 2 unless version 1 has taken it. */
static ebs_cgroup *cgroup_at(const GArray *hierarchies, const hierarchy *mounted, const char *path)
{
    g_autofree char *folder = realpath(path, NULL);
    const char *rest = folder ? ebs_path_within(folder, mounted->folder) : NULL;
    if (!rest || !g_file_test(folder, G_FILE_TEST_IS_DIR))
        return NULL;
    g_autofree char *joined = g_build_filename(mounted->root, rest, NULL);
    ebs_cgroup *cgroup = g_new(ebs_cgroup, 1);
    *cgroup = (ebs_cgroup){
        .folder = g_steal_pointer(&folder),
        .path = g_canonicalize_filename(joined, "/"),
        .has_events = mounted->rank <= VERSION_2_RANK &&
                      mounted->rank == g_array_index(hierarchies, hierarchy, 0).rank,
        .is_version_1 = mounted->rank != VERSION_2_RANK,
    };
    return cgroup;
}

void ebs_cgroup_free(ebs_cgroup *cgroup)
{
    if (!cgroup)
        return;
    g_free(cgroup->folder);
    g_free(cgroup->path);
    g_free(cgroup);
}

/* The folder, and then all those below it. */
static GPtrArray *list_tree(const char *top)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(top));
    for (guint i = 0; i < folders->len; i++) {
        DIR *folder = opendir(folders->pdata[i]);
        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0)
                g_ptr_array_add(folders, g_build_filename(folders->pdata[i], entry->d_name, NULL));
        if (folder)
            closedir(folder);
    }
    return folders;
}

/* A container's cgroup is "ID" or "docker-ID.scope", and its monitor's "libpod-conmon-ID.scope". */
static bool bears_name(const char *folder, const char *name)
{
    const char *own = strrchr(folder, '/') + 1;
    size_t length = strlen(name);
    if (length >= SHORTEST_CONTAINER_ID && strspn(name, "0123456789abcdef") == length)
        return strstr(own, name) && !strstr(own, "-conmon-");
    return g_str_has_prefix(own, name) && (!own[length] || g_str_equal(own + length, ".service"));
}

static ebs_error *find_by_name(const GArray *hierarchies, const hierarchy *mounted,
                               const char *name, ebs_cgroup **cgroup)
{
    g_autoptr(GPtrArray) folders = list_tree(mounted->folder);
    const char *found = NULL;
    for (guint i = 1; i < folders->len; i++) {
        const char *folder = folders->pdata[i];
        if (!bears_name(folder, name) || (found && ebs_path_within(folder, found)))
            continue;
        if (found)
            return ebs_error_usage("several cgroups are called '%s', such as %s and %s; give the "
                                   "whole path of one",
                                   name, found, folder);
        found = folder;
    }
    *cgroup = found ? cgroup_at(hierarchies, mounted, found) : NULL;
    return NULL;
}

ebs_error *ebs_cgroup_find(const char *text, ebs_cgroup **cgroup)
{
    g_autoptr(GArray) hierarchies = list_hierarchies();
    if (!hierarchies->len)
        return ebs_error_usage("there is no cgroup '%.200s', since no cgroups are mounted here; "
                               "run ebs on the host, or name the processes with --pid or --name",
                               text);
    *cgroup = NULL;
    EBS_EACH(hierarchy, mounted, hierarchies)
        if (*text == '/' && (*cgroup = cgroup_at(hierarchies, mounted, text)))
            return NULL;
    EBS_EACH(hierarchy, mounted, hierarchies) {
        g_autofree char *folder =
            g_build_filename(mounted->folder, ebs_path_within(text, mounted->root) ?: text, NULL);
        if (!(*cgroup = cgroup_at(hierarchies, mounted, folder)) && !strchr(text, '/'))
            EBS_TRY(find_by_name(hierarchies, mounted, text, cgroup));
        if (*cgroup)
            return NULL;
    }
    return ebs_error_usage("there is no cgroup '%.200s' under %s; start the unit or container "
                           "first, or take the path from 'systemd-cgls' or /proc/PID/cgroup",
                           text, g_array_index(hierarchies, hierarchy, 0).folder);
}

GHashTable *ebs_cgroup_threads(const ebs_cgroup *cgroup)
{
    GHashTable *tids = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) folders = list_tree(cgroup->folder);
    for (guint i = 0; i < folders->len; i++) {
        g_autofree char *path = g_build_filename(
            folders->pdata[i], cgroup->is_version_1 ? "tasks" : "cgroup.threads", NULL);
        g_autofree char *text = NULL;
        g_file_get_contents(path, &text, NULL, NULL);
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
            pid_t tid = (pid_t)strtol(line, NULL, 10);
            if (tid > 0) /* one in another PID namespace is 0 */
                g_hash_table_add(tids, GINT_TO_POINTER(tid));
        }
    }
    return tids;
}

/* Each line is "NUMBER:CONTROLLERS:PATH". A hierarchy that nothing uses has every task at "/". */
char *ebs_cgroup_of_task(pid_t tid)
{
    g_autofree char *text = ebs_proc_task_file(tid, "cgroup");
    if (!text)
        return NULL;
    const char *best = "/";
    int best_rank = UNRANKED;
    for (char *rest = text, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        int rank = path && !g_str_equal(path, "/") ? rank_of(controllers) : UNRANKED;
        if (path && rank < best_rank) {
            best = path;
            best_rank = rank;
        }
    }
    return g_strndup(
        best, strlen(best) - (g_str_has_suffix(best, REMOVED_SUFFIX) ? strlen(REMOVED_SUFFIX) : 0));
}
