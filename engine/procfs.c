#include "engine/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "binary/elf/moved_code.h"
#include "result/model.h"

#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */
#define PF_EXITING 0x4

static bool proc_is_ours(void)
{
    static int ours = -1;
    if (ours < 0) {
        g_autofree char *self = g_file_read_link("/proc/self", NULL);
        ours = self && strtol(self, NULL, 10) == getpid();
    }
    return ours;
}

/* With half the system calls of g_file_get_contents. NULL leaves errno set. */
static char *read_text(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    GString *text = g_string_new(NULL);
    char block[4096];
    ssize_t size;
    while ((size = read(fd, block, sizeof block)) > 0)
        g_string_append_len(text, block, size);
    int errnum = errno;
    close(fd);
    errno = errnum;
    return g_string_free(text, size < 0);
}

/* Goes through task/, since /proc/TID/stat sums the whole process. */
char *ebs_proc_task_file(pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", tid, tid, name);
    return proc_is_ours() ? read_text(path) : NULL;
}

bool ebs_proc_status(pid_t tid, ebs_task_status *status)
{
    /* Fields after the name, counted from the state. */
    enum {
        STATE,
        PARENT,
        FLAGS = 6,
        NICE = 16,
        THREADS,
        START = 19,
        CPU = 36
    };
    g_autofree char *text = ebs_proc_task_file(tid, "stat");
    char *name = text ? strchr(text, '(') : NULL, *name_end = text ? strrchr(text, ')') : NULL;
    if (!name || !name_end || !name_end[1])
        return false;
    *name_end = '\0';
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", CPU + 2);
    if (g_strv_length(fields) <= CPU)
        return false;
    *status = (ebs_task_status){
        .state = fields[STATE][0],
        .parent_pid = (pid_t)strtol(fields[PARENT], NULL, 10),
        .exiting = strtoul(fields[FLAGS], NULL, 10) & PF_EXITING,
        .nice = (int)strtol(fields[NICE], NULL, 10),
        .thread_count = (int)strtol(fields[THREADS], NULL, 10),
        .start_ticks = strtoull(fields[START], NULL, 10),
        .cpu = (int)strtol(fields[CPU], NULL, 10),
    };
    g_strlcpy(status->name, name + 1, sizeof status->name);
    return true;
}

pid_t ebs_proc_process_of(pid_t tid)
{
    g_autofree char *text = ebs_proc_task_file(tid, "status");
    const char *line = text ? strstr(text, "\nTgid:") : NULL;
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

pid_t ebs_proc_own_tid(pid_t tid)
{
    g_autofree char *text = ebs_proc_task_file(tid, "status");
    char *line = text ? strstr(text, "\nNSpid:") : NULL;
    if (!line)
        return tid;
    line++;
    const char *last = strrchr(strsep(&line, "\n"), '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}

pid_t ebs_proc_innermost_tid(pid_t tid)
{
    g_autofree char *text = ebs_proc_task_file(tid, "status");
    char *line = text ? strstr(text, "\nNSpid:\t") : NULL;
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
}

static bool has_ended(const ebs_task_status *status)
{
    return (status->state == 'Z' || status->state == 'X') && status->thread_count <= 1;
}

bool ebs_proc_has_ended(pid_t pid)
{
    ebs_task_status status;
    return !ebs_proc_status(pid, &status) || has_ended(&status);
}

bool ebs_proc_is_gone(pid_t tid)
{
    ebs_task_status status;
    return proc_is_ours() &&
           (!ebs_proc_status(tid, &status) || status.state == 'Z' || status.state == 'X');
}

int64_t ebs_proc_cpu_ns(pid_t tid)
{
    g_autofree char *text = ebs_proc_task_file(tid, "schedstat");
    return text ? strtoll(text, NULL, 10) : 0;
}

char *ebs_proc_command_line(pid_t pid)
{
    enum {
        LONGEST = 512
    };
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid);
    ebs_autoclose int fd = proc_is_ours() ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char text[LONGEST + 1];
    ssize_t length = fd < 0 ? 0 : read(fd, text, LONGEST);
    if (length <= 0)
        return NULL;
    for (ssize_t i = 0; i < length; i++)
        if (!text[i])
            text[i] = ' ';
    text[length] = '\0';
    return g_strdup(g_strchomp(text));
}

bool ebs_proc_in_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != FIRST_PID_NAMESPACE;
}

static GArray *list_numbers(const char *path)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GDir) folder = proc_is_ours() ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t number = (pid_t)strtol(name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    return numbers;
}

unsigned ebs_proc_thread_count(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    struct stat folder;
    return proc_is_ours() && stat(path, &folder) == 0 ? (unsigned)MAX(folder.st_nlink, 2) - 2 : 0;
}

GArray *ebs_proc_threads(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    return list_numbers(path);
}

bool ebs_proc_is_owned_by(pid_t tid, uid_t user)
{
    g_autofree char *path = g_strdup_printf("/proc/%d", tid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == user;
}

pid_t ebs_proc_latest_pid(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/loadavg", &text, NULL, NULL);
    const char *last = text ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

GArray *ebs_proc_processes(bool own_only)
{
    GArray *pids = list_numbers("/proc");
    guint kept = 0;
    EBS_EACH(pid_t, pid, pids)
        if (!own_only || ebs_proc_is_owned_by(*pid, geteuid()))
            g_array_index(pids, pid_t, kept++) = *pid;
    return g_array_set_size(pids, kept);
}

GArray *ebs_proc_family(const pid_t *roots, size_t count)
{
    g_autoptr(GArray) pids = ebs_proc_processes(false);
    g_autofree pid_t *parents = g_new0(pid_t, pids->len + 1);
    g_autoptr(GHashTable) is_root = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(is_root, GINT_TO_POINTER(roots[i]));
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        ebs_task_status status;
        if (!g_hash_table_contains(is_root, GINT_TO_POINTER(pid)) &&
            ebs_proc_status(pid, &status) && !has_ended(&status))
            parents[i] = status.parent_pid;
    }
    GArray *family =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(pid_t)), roots, (guint)count);
    for (guint member = 0; member < family->len; member++) {
        for (guint i = 0; i < pids->len; i++) {
            if (parents[i] == g_array_index(family, pid_t, member)) {
                g_array_append_val(family, g_array_index(pids, pid_t, i));
                parents[i] = 0;
            }
        }
    }
    return family;
}

void ebs_proc_mappings(pid_t tid, ebs_mapping_visitor visit, void *context)
{
    g_autoptr(GArray) maps = ebs_process_maps_read(tid);
    ebs_find_moved_code(tid, maps);
    int64_t now = ebs_clock_ns(CLOCK_REALTIME);
    EBS_EACH(ebs_process_map, map, maps) {
        visit(context, &(ebs_mapping_report){.start = map->start,
                                             .length = map->end - map->start,
                                             .file_offset = map->file_offset,
                                             .device = map->device,
                                             .inode = map->inode,
                                             .path = map->path,
                                             .realtime_ns = now,
                                             .is_data = !(map->protection & PROT_EXEC),
                                             .shared = map->shared,
                                             .protection = map->protection});
    }
}

ebs_cpu_times ebs_proc_cpu_times(const ebs_cpuset *cpus)
{
    static ebs_cpu_times last_seen[EBS_MAX_CPUS];
    ebs_cpu_times times = {0};
    int64_t tick_ns = EBS_SECOND / sysconf(_SC_CLK_TCK);
    g_autofree char *text = read_text("/proc/stat");
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && g_str_has_prefix(line, "cpu");) {
        unsigned cpu;
        int64_t idle, waiting, stolen;
        if (g_ascii_isdigit(line[3]) &&
            sscanf(line, "cpu%u %*s %*s %*s %" SCNd64 " %" SCNd64 " %*s %*s %" SCNd64, &cpu, &idle,
                   &waiting, &stolen) == 4 &&
            hwloc_bitmap_isset(cpus, cpu)) {
            last_seen[cpu] = (ebs_cpu_times){.idle_ns = (idle + waiting) * tick_ns,
                                             .stolen_ns = stolen * tick_ns};
            times.online++;
        }
    }
    EBS_EACH_CPU(cpu, cpus) {
        times.idle_ns += last_seen[cpu].idle_ns;
        times.stolen_ns += last_seen[cpu].stolen_ns;
    }
    return times;
}
