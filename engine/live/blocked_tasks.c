#include "engine/live/blocked_tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "base/each.h"
#include "base/units.h"
#include "engine/live/futex.h"
#include "engine/procfs.h"

enum {
    STACK_COPY = 256 * 1024,
    MOST_KERNEL_FRAMES = 64,
};

typedef struct {
    ebs_feed *feed;
    uint8_t *stack;
    char *symbol_list;   /* /proc/kallsyms, cut into the keys of the next */
    GHashTable *symbols; /* name to address; NULL unless kernel frames are wanted */
    bool refused;
} inspector;

static void load_kernel_symbols(inspector *self)
{
    self->symbols = g_hash_table_new(g_str_hash, g_str_equal);
    g_file_get_contents("/proc/kallsyms", &self->symbol_list, NULL, NULL);
    for (char *rest = self->symbol_list, *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = g_ascii_strtoull(line, &line, 16);
        if (!address || (!g_str_has_prefix(line, " t ") && !g_str_has_prefix(line, " T ")))
            continue;
        line += strlen(" t ");
        g_hash_table_insert(self->symbols, strsep(&line, "\t"), GSIZE_TO_POINTER(address));
    }
}

/* The kernel gives these frames as "[<0>] futex_wait+0x8d/0x110", and only to root. */
static size_t read_kernel_chain(const inspector *self, pid_t tid, uint64_t *chain)
{
    g_autofree char *text = self->symbols ? ebs_proc_task_file(tid, "stack") : NULL;
    size_t length = 0;
    for (char *rest = text, *line; length < MOST_KERNEL_FRAMES && (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        const char *name = strsep(&line, "+");
        uint64_t start = line ? GPOINTER_TO_SIZE(g_hash_table_lookup(self->symbols, name)) : 0;
        if (start)
            chain[length++] = start + g_ascii_strtoull(line, NULL, 16);
    }
    return length;
}

/* "NUMBER ARGUMENTS... SP PC" in a system call, "-1 SP PC" elsewhere, or "running". */
static bool parse_syscall(const char *text, ebs_syscall *call, ebs_blocked_task *blocked)
{
    char *rest;
    call->number = strtol(text, &rest, 10);
    if (rest == text)
        return false;
    for (size_t i = 0; call->number >= 0 && i < EBS_SYSCALL_ARGUMENTS; i++)
        call->arguments[i] = g_ascii_strtoull(rest, &rest, 16);
    blocked->sp = g_ascii_strtoull(rest, &rest, 16);
    blocked->pc = g_ascii_strtoull(rest, &rest, 16);
    return true;
}

/* The thread of the same process that calls itself `own_tid`, or 0. */
static pid_t find_sibling(pid_t tid, pid_t own_tid)
{
    if (own_tid <= 0)
        return 0;
    pid_t pid = ebs_proc_process_of(tid);
    if (ebs_proc_own_tid(tid) == tid)
        return ebs_proc_process_of(own_tid) == pid ? own_tid : 0;
    g_autoptr(GArray) siblings = ebs_proc_threads(pid);
    EBS_EACH(pid_t, sibling, siblings)
        if (ebs_proc_own_tid(*sibling) == own_tid)
            return *sibling;
    return 0;
}

static void describe(inspector *self, pid_t tid)
{
    uint64_t chain[MOST_KERNEL_FRAMES];
    ebs_blocked_task blocked = {
        .tid = tid, .since_ns = ebs_ring_now_ns(), .stack = self->stack, .kernel_chain = chain};
    ebs_syscall call = {0};
    errno = 0;
    g_autofree char *text = ebs_proc_task_file(tid, "syscall");
    self->refused |= !text && (errno == EPERM || errno == EACCES);
    if (!text || !parse_syscall(text, &call, &blocked))
        return;
    /* The read stops short at the end of the stack's mapping. */
    struct iovec here = {self->stack, STACK_COPY},
                 there = {(void *)(uintptr_t)blocked.sp, STACK_COPY};
    ssize_t copied = process_vm_readv(tid, &here, 1, &there, 1, 0);
    blocked.stack_size = (size_t)MAX(copied, 0);
    blocked.kernel_length = read_kernel_chain(self, tid, chain);
    blocked.futex = ebs_futex_of_syscall(&call);
    blocked.holder_tid = find_sibling(tid, ebs_futex_owner(tid, &call));
    /* If the task has run meanwhile, these records tell the recorder so. */
    ebs_feed_drain(self->feed);
    ebs_recorder_blocked_task(self->feed->recorder, &blocked);
}

void ebs_describe_blocked_tasks(ebs_feed *feed)
{
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    EBS_EACH_VALUE(ebs_covered_task, task, feed->counters->openings.by_tid)
        g_array_append_val(tids, task->tid);
    inspector self = {.feed = feed, .stack = g_malloc(STACK_COPY)};
    /* The kernel's list of symbols takes some 50 ms to read. */
    if (feed->plan->switch_stacks)
        load_kernel_symbols(&self);
    EBS_EACH(pid_t, tid, tids)
        describe(&self, *tid);
    if (self.refused)
        ebs_notice(feed->plan->notices,
                   "threads that were already blocked have no stacks, since this user may not "
                   "read their memory: run ebs as root, or set kernel.yama.ptrace_scope to 0");
    g_clear_pointer(&self.symbols, g_hash_table_unref);
    g_free(self.symbol_list);
    g_free(self.stack);
}
