/* Runs in the kernel at each sample, and copies the Python frames of the thread that was
 * interrupted. runtime/python/sampler.c loads it, and tells it which threads are Python's. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define EBS_PYTHON_READ(memory, address, buffer, size)                                             \
    ((void)(memory), bpf_probe_read_user(buffer, size, (const void *)(address)) == 0)
#include "runtime/python/walk.h"

/* The kernel lets only a program under a GPL-compatible licence read user memory. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* ebs's PID namespace, if that is not the machine's first; set before loading. */
const volatile struct {
    uint64_t device;
    uint64_t inode;
} pid_namespace = {0};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __uint(key_size, sizeof(uint64_t)); /* PID << 32 | TID */
    __uint(value_size, sizeof(ebs_python_thread));
} threads SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(ebs_python_reading));
} scratch SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} readings SEC(".maps");

int on_sample(void *context);

/* Returns 1, so that the kernel goes on to write the sample itself. */
SEC("perf_event")
int on_sample(void *context)
{
    uint64_t id = bpf_get_current_pid_tgid();
    if (pid_namespace.inode) {
        struct bpf_pidns_info ids = {0};
        bpf_get_ns_current_pid_tgid(pid_namespace.device, pid_namespace.inode, &ids, sizeof ids);
        id = (uint64_t)ids.tgid << 32 | ids.pid;
    }
    const ebs_python_thread *thread = bpf_map_lookup_elem(&threads, &id);
    ebs_python_reading *reading = thread ? bpf_map_lookup_elem(&scratch, &(uint32_t){0}) : 0;
    if (!reading)
        return 1;
    reading->time_ns = bpf_ktime_get_ns();
    reading->tid = (uint32_t)id;
    ebs_python_walk(context, thread, 1, reading);
    uint64_t count = reading->count;
    if (count <= EBS_PYTHON_MOST_FRAMES)
        bpf_ringbuf_output(&readings, reading,
                           __builtin_offsetof(ebs_python_reading, frames) +
                               count * sizeof *reading->frames,
                           BPF_RB_NO_WAKEUP);
    return 1;
}
