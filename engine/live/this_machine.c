#include "engine/live/this_machine.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "binary/elf/process_image.h"
#include "engine/cgroups.h"
#include "engine/live/containers.h"
#include "engine/procfs.h"
#include "pmu/advice.h"

static bool describe_task(void *context G_GNUC_UNUSED, pid_t tid, ebs_task_status *status)
{
    return ebs_proc_status(tid, status);
}

static int64_t task_cpu_ns(void *context G_GNUC_UNUSED, pid_t tid)
{
    return ebs_proc_cpu_ns(tid);
}

static char *command_line(void *context G_GNUC_UNUSED, pid_t pid)
{
    return ebs_proc_command_line(pid);
}

static char *cgroup(void *context G_GNUC_UNUSED, pid_t tid)
{
    return ebs_cgroup_of_task(tid);
}

static void list_mappings(void *context G_GNUC_UNUSED, pid_t tid, ebs_mapping_visitor visit,
                          void *visit_context)
{
    ebs_containers_note_process(tid);
    ebs_proc_mappings(tid, visit, visit_context);
}

static int open_mapped_file(void *context G_GNUC_UNUSED, pid_t tid,
                            const ebs_mapping_report *report)
{
    ebs_mapped_file file = {
        .pid = tid,
        .start = report->start,
        .length = report->length,
        .path = report->path,
        .inode = report->inode,
        .generation = report->generation,
        .mapped_at = report->realtime_ns,
    };
    int fd = ebs_mapped_file_open(&file);
    if (fd < 0 && errno == ENOENT)
        fd = ebs_containers_open(&file);
    return fd >= 0 || errno != ENOENT ? fd : ebs_process_image_copy(&file);
}

static bool is_in_container(void *context G_GNUC_UNUSED, pid_t tid, const char *path, int fd,
                            int *debug_fd)
{
    return ebs_containers_hold(tid, path, fd, debug_fd);
}

/* With no nodes to move to, move_pages only tells where pages are. */
static int node_of(void *context G_GNUC_UNUSED, pid_t tid, uint64_t address)
{
    int node = -1;
    return syscall(SYS_move_pages, tid, 1UL, &address, NULL, &node, 0) == 0 ? MAX(node, -1) : -1;
}

static ebs_symbols *jit_symbols(void *context G_GNUC_UNUSED, pid_t pid)
{
    return ebs_symbols_of_jit(pid);
}

static ebs_elf *open_vdso(void *context G_GNUC_UNUSED)
{
    ebs_elf *elf = NULL;
    ebs_error_free(ebs_elf_open_vdso(&elf));
    return elf;
}

static ebs_symbols *kernel_symbols(void *context G_GNUC_UNUSED, char **cause)
{
    if (ebs_kernel_symbols_visible())
        return ebs_symbols_of_kernel();
    *cause = ebs_advice_for_kernel_symbols();
    return NULL;
}

const ebs_machine ebs_this_machine = {
    .describe_task = describe_task,
    .task_cpu_ns = task_cpu_ns,
    .command_line = command_line,
    .cgroup = cgroup,
    .list_mappings = list_mappings,
    .node_of = node_of,
    .open_mapped_file = open_mapped_file,
    .is_in_container = is_in_container,
    .jit_symbols = jit_symbols,
    .open_vdso = open_vdso,
    .kernel_symbols = kernel_symbols,
};
