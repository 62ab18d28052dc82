#include "runtime/namespace.h"

#include <stdlib.h>
#include <string.h>

/* The line "NSpid:" has a task's TID in each namespace, the innermost last. */
static pid_t innermost_tid(const char *tasks, const char *tid)
{
    g_autofree char *path = g_build_filename(tasks, tid, "status", NULL), *status = NULL;
    char *line =
        g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

GHashTable *ebs_namespace_tids(pid_t pid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid),
                    *own = g_strdup_printf("%d", pid);
    g_autoptr(GDir) folder = innermost_tid(tasks, own) == pid ? NULL : g_dir_open(tasks, 0, NULL);
    if (!folder)
        return NULL;
    GHashTable *tids = g_hash_table_new(NULL, NULL);
    for (const char *tid; (tid = g_dir_read_name(folder));)
        g_hash_table_insert(tids, GINT_TO_POINTER(innermost_tid(tasks, tid)),
                            GINT_TO_POINTER(strtol(tid, NULL, 10)));
    return tids;
}
