/* What the recorder asks about the machine that the records come from. A live run answers from
 * /proc, an imported file from what it holds, a test from its script. A function may be NULL, which
 * means "not known". */
#pragma once

#include <sys/types.h>

#include "binary/symbols/symbols.h"

enum {
    EBS_NAME_SIZE = 64
};

typedef struct {
    char name[EBS_NAME_SIZE];
    char state; /* 'R', 'S', 'Z' and so on, as in /proc */
    bool exiting;
    pid_t parent_pid;
    int nice;
    int thread_count;
    uint64_t start_ticks; /* tells apart two tasks with one TID */
    int cpu;              /* where it last ran */
} ebs_task_status;

typedef struct {
    uint64_t start;
    uint64_t length;
    uint64_t file_offset;
    uint64_t device; /* 0 if not known, like the next two */
    uint64_t inode;
    uint64_t generation;
    const char *path;
    const char *build_id; /* hexadecimal; NULL if not known */
    int64_t realtime_ns;  /* when it was seen */
    bool is_data;         /* it is not executable; only then do the next two count */
    bool shared;
    uint32_t protection; /* PROT_READ and PROT_WRITE */
} ebs_mapping_report;

typedef void (*ebs_mapping_visitor)(void *context, const ebs_mapping_report *report);

typedef struct {
    void *context; /* the first argument of each function */

    /* False if the task is gone. */
    bool (*describe_task)(void *context, pid_t tid, ebs_task_status *status);
    int64_t (*task_cpu_ns)(void *context, pid_t tid);
    /* With spaces between the arguments, or NULL. The caller frees it. */
    char *(*command_line)(void *context, pid_t pid);
    /* The path of the task's cgroup, or NULL. The caller frees it. */
    char *(*cgroup)(void *context, pid_t tid);
    /* Visits the mappings that a task's process has now. */
    void (*list_mappings)(void *context, pid_t tid, ebs_mapping_visitor visit, void *visit_context);

    /* The NUMA node that holds the page now, or -1. */
    int (*node_of)(void *context, pid_t tid, uint64_t address);

    /* A descriptor of the very file that the task mapped, or -1 with errno set. */
    int (*open_mapped_file)(void *context, pid_t tid, const ebs_mapping_report *report);
    /* Whether that file, open as `fd`, will be gone with the task's container. If so, `*debug_fd`
     * is its debug file there, or -1. */
    bool (*is_in_container)(void *context, pid_t tid, const char *path, int fd, int *debug_fd);
    /* The names of a process's generated code, or NULL. */
    ebs_symbols *(*jit_symbols)(void *context, pid_t pid);

    /* The writing thread calls these as well, so they must be safe on any thread. */
    ebs_elf *(*open_vdso)(void *context);
    /* With NULL, it may set `*cause` to a text for the user, which the caller frees. */
    ebs_symbols *(*kernel_symbols)(void *context, char **cause);
    /* What to tell the user of a file that could not be opened, or NULL. `build_id` may be NULL. */
    char *(*unreadable_notice)(void *context, const char *path, const char *build_id);
} ebs_machine;
