#include "engine/flight/snapshot_files.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/new_file.h"
#include "base/strangers.h"

struct ebs_snapshot_files {
    char *path;
    uint64_t most;
    GMutex lock;
    GQueue names; /* the oldest first */
};

ebs_snapshot_files *ebs_snapshot_files_new(const char *folder, uint64_t most)
{
    ebs_snapshot_files *files = g_new0(ebs_snapshot_files, 1);
    files->path = g_build_filename(folder, EBS_SNAPSHOT_FOLDER, NULL);
    files->most = most;
    g_mutex_init(&files->lock);
    return files;
}

void ebs_snapshot_files_free(ebs_snapshot_files *files)
{
    if (!files)
        return;
    g_queue_clear_full(&files->names, g_free);
    g_mutex_clear(&files->lock);
    g_free(files->path);
    g_free(files);
}

static void remove_oldest(ebs_snapshot_files *files, int folder)
{
    g_autofree char *name = g_queue_pop_head(&files->names);
    unlinkat(folder, name, 0);
}

static int save(ebs_snapshot_files *files, int folder, const ebs_excerpt *excerpt, const char *stem)
{
    g_auto(ebs_new_file) file = EBS_NO_NEW_FILE;
    int errnum = ebs_new_file_open_in(&file, folder, 0) ?: ebs_excerpt_write(excerpt, file.fd);
    for (unsigned number = 1; !errnum; number++) {
        g_autofree char *name = number == 1 ? g_strconcat(stem, ".ebs", NULL)
                                            : g_strdup_printf("%s-%u.ebs", stem, number);
        errnum = ebs_new_file_publish(&file, name, EBS_IF_TAKEN_FAIL);
        if (!errnum) {
            g_queue_push_tail(&files->names, g_steal_pointer(&name));
            break;
        }
        errnum = errnum == EEXIST ? 0 : errnum;
    }
    return errnum;
}

ebs_error *ebs_snapshot_files_save(ebs_snapshot_files *files, const ebs_excerpt *excerpt,
                                   const char *stem, char **path)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&files->lock);
    ebs_autoclose int folder = ebs_locate_or_make_folder(files->path);
    int errnum = folder < 0 ? errno : save(files, folder, excerpt, stem);
    while (folder >= 0 && (errnum == ENOSPC || errnum == EDQUOT) && files->names.length) {
        remove_oldest(files, folder);
        errnum = save(files, folder, excerpt, stem);
    }
    if (errnum)
        return ebs_error_failed("cannot save a snapshot in %s: %s", files->path,
                                ebs_locate_strerror(errnum));
    while (files->names.length > files->most)
        remove_oldest(files, folder);
    *path = g_build_filename(files->path, g_queue_peek_tail(&files->names), NULL);
    return NULL;
}
