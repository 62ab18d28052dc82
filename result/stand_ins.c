#include "result/stand_ins.h"

#include <fcntl.h>
#include <glib.h>

static GHashTable *stand_ins; /* from a path to a descriptor */

void ebs_stand_in_add(const char *path, int fd)
{
    if (!stand_ins)
        stand_ins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(stand_ins, g_strdup(path), GINT_TO_POINTER(fd));
}

int ebs_stand_in_open(const char *path)
{
    void *fd;
    return stand_ins && g_hash_table_lookup_extended(stand_ins, path, NULL, &fd)
               ? fcntl(GPOINTER_TO_INT(fd), F_DUPFD_CLOEXEC, 0)
               : -1;
}
