#include "pmu/tracepoint.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "pmu/advice.h"

struct ebs_tracepoint {
    uint64_t id;
    char *format;
};

/* A mount that is attached nowhere, and goes with its descriptor. */
static int mount_detached(void)
{
    ebs_autoclose int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static int find_tracefs(void)
{
    const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        int root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root >= 0 && faccessat(root, "events", F_OK, AT_EACCESS) == 0)
            return root;
        ebs_close(&root);
    }
    return mount_detached();
}

/* Kept for the life of the process: dropping a mount waits for an RCU grace period. */
static int tracefs(void)
{
    static int root = -1;
    if (root < 0)
        root = find_tracefs();
    return root;
}

int ebs_tracefs_open(const char *path, int flags)
{
    if (tracefs() < 0) {
        errno = EACCES;
        return -1;
    }
    return openat(tracefs(), path, flags | O_CLOEXEC);
}

char *ebs_tracefs_read(const char *path)
{
    int fd = ebs_tracefs_open(path, O_RDONLY);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char block[4096];
    for (ssize_t length; (length = read(fd, block, sizeof block)) > 0;)
        g_string_append_len(text, block, length);
    close(fd);
    return g_string_free(text, FALSE);
}

ebs_error *ebs_tracepoint_load(const char *system, const char *name, ebs_tracepoint **tracepoint)
{
    g_autofree char *path = g_strdup_printf("events/%s/%s/format", system, name);
    g_autofree char *format = ebs_tracefs_read(path);
    int errnum = format ? ENOENT : errno;
    const char *id = format ? strstr(format, "\nID: ") : NULL;
    if (!id) {
        bool missing = errnum == ENOENT || errnum == ENOTDIR || errnum == ENAMETOOLONG;
        g_autofree char *advice = ebs_advice_for_tracepoints();
        ebs_error *error =
            missing
                ? ebs_error_failed("this kernel has no tracepoint %s:%s", system, name)
                : ebs_error_failed("cannot look up the tracepoint %s:%s: %s", system, name, advice);
        error->errnum = missing ? ENOENT : errnum;
        return error;
    }
    *tracepoint = g_new(ebs_tracepoint, 1);
    (*tracepoint)->id = g_ascii_strtoull(id + strlen("\nID: "), NULL, 10);
    (*tracepoint)->format = g_steal_pointer(&format);
    return NULL;
}

void ebs_tracepoint_free(ebs_tracepoint *tracepoint)
{
    if (tracepoint)
        g_free(tracepoint->format);
    g_free(tracepoint);
}

uint64_t ebs_tracepoint_id(const ebs_tracepoint *tracepoint)
{
    return tracepoint->id;
}

/* A field's line is like "\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;". */
int ebs_tracepoint_offset(const ebs_tracepoint *tracepoint, const char *field)
{
    static const char marker[] = ";\toffset:";
    size_t length = strlen(field);
    for (const char *at = tracepoint->format; (at = strstr(at, marker)); at++) {
        const char *end = at;
        while (at[-1] == ']' && end > tracepoint->format && *end != '[')
            end--;
        if ((size_t)(end - tracepoint->format) > length && *(end - length - 1) == ' ' &&
            strncmp(end - length, field, length) == 0)
            return (int)strtol(at + strlen(marker), NULL, 10);
    }
    return -1;
}

GStrv ebs_tracepoint_names(void)
{
    g_autofree char *text = ebs_tracefs_read("available_events");
    return g_strsplit(text ? g_strstrip(text) : "", "\n", -1);
}

/* An io_uring holds its registered files until it is torn down, which is never waited for. */
void ebs_tracepoint_linger(int event_fd)
{
    long holder = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (holder >= 0)
        syscall(SYS_io_uring_register, holder, IORING_REGISTER_FILES, &event_fd, 1);
}
