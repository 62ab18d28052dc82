/* The library is loaded on demand: with curl and TLS behind it, it would slow every start. */
#include "binary/elf/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include "binary/elf/debug_file.h"

typedef int (*file_finder)(void *client, const char *build_id, int length, char **found);

static struct {
    void *client;
    file_finder find[2]; /* by ebs_debuginfod_part */
    int (*find_source)(void *client, const char *build_id, int length, const char *path,
                       char **found);
} library;

static GMutex client_lock;

static bool is_wanted(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

static void *load(void *unused G_GNUC_UNUSED)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!handle)
        return NULL;
    void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
    library.find[EBS_DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[EBS_DEBUGINFOD_BINARY] = dlsym(handle, "debuginfod_find_executable");
    library.find_source = dlsym(handle, "debuginfod_find_source");
    return library.client = begin();
}

static bool is_ready(void)
{
    static GOnce loaded = G_ONCE_INIT;
    return is_wanted() && g_once(&loaded, load, NULL);
}

bool ebs_debuginfod_is_missing(void)
{
    return is_wanted() && !is_ready();
}

ebs_elf *ebs_debuginfod_find(ebs_debuginfod_part part, const char *build_id)
{
    if (!ebs_build_id_is_valid(build_id) || !is_ready())
        return NULL;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&client_lock);
    g_autofree char *found = NULL;
    int fd = library.find[part](library.client, build_id, 0, &found);
    if (fd < 0)
        return NULL;
    close(fd);
    return ebs_elf_with_id(found, build_id);
}

char *ebs_debuginfod_find_source(const char *build_id, const char *path)
{
    if (!ebs_build_id_is_valid(build_id) || !g_path_is_absolute(path) || !is_ready())
        return NULL;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&client_lock);
    char *found = NULL;
    int fd = library.find_source(library.client, build_id, 0, path, &found);
    if (fd < 0)
        return NULL;
    close(fd);
    return found;
}
