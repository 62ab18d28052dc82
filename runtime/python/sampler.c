#include "runtime/python/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/units.h"

/* The kernel times a sample just before or after the program runs, depending on its version. */
#define SAME_MOMENT_NS (200 * EBS_US)
#define RING_BYTES_PER_CPU (256 * EBS_KIB)
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */

EBS_EMBED(ebs_python_bpf_object, EBS_BPF_OBJECT);

struct ebs_python_sampler {
    struct bpf_object *object;
    struct ring_buffer *ring;
    int program;
    int threads;
    GQueue waiting; /* of ebs_python_reading, nearly in order of time */
    ebs_python_reading *taken;
};

static int keep_reading(void *context, void *reading, size_t size)
{
    g_queue_push_tail(context, g_memdup2(reading, size));
    return 0;
}

static void set_pid_namespace(struct bpf_object *object)
{
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE)
        return;
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, "python.rodata"), identity,
                               sizeof identity);
}

static bool load(ebs_python_sampler *sampler)
{
    struct bpf_object_open_opts options = {.sz = sizeof options, .object_name = "python"};
    struct bpf_object *object =
        bpf_object__open_mem(ebs_python_bpf_object,
                             (size_t)(ebs_python_bpf_object_end - ebs_python_bpf_object), &options);
    if (!object)
        return false;
    sampler->object = object;
    set_pid_namespace(object);
    struct bpf_map *readings = bpf_object__find_map_by_name(object, "readings");
    /* The size must be a power of two. */
    gulong cpus = (gulong)CLAMP(sysconf(_SC_NPROCESSORS_ONLN), 4, 64);
    bpf_map__set_max_entries(readings, RING_BYTES_PER_CPU << g_bit_storage(cpus - 1));
    if (bpf_object__load(object) != 0)
        return false;
    sampler->program = bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample"));
    sampler->threads = bpf_object__find_map_fd_by_name(object, "threads");
    sampler->ring = ring_buffer__new(bpf_map__fd(readings), keep_reading, &sampler->waiting, NULL);
    return sampler->ring;
}

ebs_python_sampler *ebs_python_sampler_new(void)
{
    libbpf_set_print(NULL);
    ebs_python_sampler *sampler = g_new0(ebs_python_sampler, 1);
    if (load(sampler))
        return sampler;
    int errnum = errno;
    ebs_python_sampler_free(sampler);
    errno = errnum;
    return NULL;
}

void ebs_python_sampler_free(ebs_python_sampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    bpf_object__close(sampler->object);
    g_queue_clear_full(&sampler->waiting, g_free);
    g_free(sampler->taken);
    g_free(sampler);
}

int ebs_python_sampler_program(const ebs_python_sampler *sampler)
{
    return sampler->program;
}

void ebs_python_sampler_follow(ebs_python_sampler *sampler, pid_t pid, pid_t tid,
                               const ebs_python_thread *thread)
{
    uint64_t key = (uint64_t)pid << 32 | (uint32_t)tid;
    if (thread)
        bpf_map_update_elem(sampler->threads, &key, thread, BPF_ANY);
    else
        bpf_map_delete_elem(sampler->threads, &key);
}

static int64_t time_of(const GList *link)
{
    return (int64_t)((const ebs_python_reading *)link->data)->time_ns;
}

const ebs_python_reading *ebs_python_sampler_take(ebs_python_sampler *sampler, pid_t tid,
                                                  int64_t time_ns)
{
    GQueue *waiting = &sampler->waiting;
    g_clear_pointer(&sampler->taken, g_free);
    if (!waiting->tail || time_of(waiting->tail) < time_ns + SAME_MOMENT_NS)
        ring_buffer__consume(sampler->ring);
    while (waiting->head && time_of(waiting->head) < time_ns - SAME_MOMENT_NS)
        g_free(g_queue_pop_head(waiting));

    /* Readings enter the ring when they are finished, so they may be a little out of order. */
    GList *nearest = NULL;
    int64_t least_ns = SAME_MOMENT_NS;
    for (GList *link = waiting->head; link && time_of(link) < time_ns + 2 * SAME_MOMENT_NS;
         link = link->next) {
        int64_t apart_ns = ABS(time_of(link) - time_ns);
        if (((const ebs_python_reading *)link->data)->tid == (uint32_t)tid && apart_ns < least_ns) {
            nearest = link;
            least_ns = apart_ns;
        }
    }
    if (nearest) {
        sampler->taken = nearest->data;
        g_queue_delete_link(waiting, nearest);
    }
    return sampler->taken;
}
