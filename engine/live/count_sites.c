#include "engine/live/count_sites.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "engine/procfs.h"
#include "pmu/advice.h"
#include "pmu/counter.h"

/* Counters are switched one after another, so even those that never wait differ a little. */
#define UNSHARED_FRACTION 0.98

/* A task, a CPU, or a task on a CPU. */
typedef struct {
    int clock; /* a dummy event, whose running time is the time that the others could have run */
    int *fds;  /* for each event; -1 where the CPU lacks it */
} site;

struct ebs_count_sites {
    const ebs_plan *plan;
    const GPtrArray *events;
    GArray *sites;
    struct rlimit file_limit; /* to restore for the next application */
    bool from_exec;
    bool enabled;
    int64_t idle_ns; /* of the masked CPUs while counting, for a whole machine */
};

static ebs_error *open_counter(const ebs_count_sites *sites, struct perf_event_attr attr,
                               const char *name, pid_t tid, int cpu, int *fd)
{
    attr.disabled = 1;
    attr.inherit = tid != -1;
    attr.enable_on_exec = sites->from_exec;
    int opened = ebs_counter_open(&attr, tid, cpu, -1);
    *fd = MAX(opened, -1);
    bool strangers = sites->plan->target == EBS_TARGET_OWN_PROCESSES;
    if (opened >= 0 || opened == -ESRCH || (strangers && (opened == -EACCES || opened == -EPERM)))
        return NULL;
    g_autofree char *advice = ebs_advice_for_open(&attr, tid, -opened);
    return ebs_error_failed("cannot count %s: %s", name, advice);
}

static ebs_error *open_site(ebs_count_sites *sites, pid_t tid, int cpu)
{
    guint count = sites->events->len;
    site added = {-1, g_new(int, count)};
    for (guint i = 0; i < count; i++)
        added.fds[i] = -1;
    ebs_error *error = open_counter(sites, ebs_counter_dummy(), "CPU time", tid, cpu, &added.clock);
    for (guint i = 0; !error && added.clock >= 0 && i < count; i++) {
        const ebs_planned_event *planned = sites->events->pdata[i];
        if (cpu < 0 || hwloc_bitmap_isset(planned->cpus, cpu))
            error = open_counter(sites, planned->event->attr, planned->event->name, tid, cpu,
                                 &added.fds[i]);
    }
    g_array_append_val(sites->sites, added);
    return error;
}

static ebs_error *open_task(ebs_count_sites *sites, pid_t tid)
{
    bool anywhere = tid != -1;
    for (guint i = 0; i < sites->events->len; i++)
        anywhere &= hwloc_bitmap_isequal(((ebs_planned_event *)sites->events->pdata[i])->cpus,
                                         sites->plan->online);
    if (anywhere)
        return open_site(sites, tid, -1);
    EBS_EACH_CPU(cpu, sites->plan->cpus)
        EBS_TRY(open_site(sites, tid, cpu));
    return NULL;
}

/* All are listed before any is opened, so no thread both inherits counters and gets its own. One
 * that is born in between may be missed, with its events and its time alike. */
static GArray *list_tasks(const ebs_plan *plan, pid_t held)
{
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(pid_t));
    if (plan->target == EBS_TARGET_MACHINE || plan->target == EBS_TARGET_APPLICATION)
        return g_array_append_vals(tasks, plan->target == EBS_TARGET_MACHINE ? &(pid_t){-1} : &held,
                                   1);
    const GArray *roots = plan->activity->pids;
    g_autoptr(GArray) processes = plan->target == EBS_TARGET_PROCESSES
                                      ? ebs_proc_family((pid_t *)roots->data, roots->len)
                                      : ebs_proc_processes(true);
    EBS_EACH(pid_t, pid, processes) {
        g_autoptr(GArray) threads = ebs_proc_threads(*pid);
        if (*pid != getpid())
            g_array_append_vals(tasks, threads->data, threads->len);
    }
    return tasks;
}

ebs_error *ebs_count_sites_open(const ebs_plan *plan, const GPtrArray *events, pid_t held,
                                bool from_exec, ebs_count_sites **sites)
{
    g_autoptr(ebs_count_sites) opened = g_new(ebs_count_sites, 1);
    *opened = (ebs_count_sites){plan, events, g_array_new(FALSE, FALSE, sizeof(site)),
                                .from_exec = from_exec, .enabled = from_exec};
    getrlimit(RLIMIT_NOFILE, &opened->file_limit);
    rlim_t most = opened->file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    g_autoptr(GArray) tasks = list_tasks(plan, held);
    EBS_EACH(pid_t, tid, tasks)
        EBS_TRY(open_task(opened, *tid));
    *sites = g_steal_pointer(&opened);
    return NULL;
}

void ebs_count_sites_free(ebs_count_sites *sites)
{
    if (!sites)
        return;
    EBS_EACH(site, each, sites->sites) {
        ebs_close(&each->clock);
        for (guint i = 0; i < sites->events->len; i++)
            ebs_close(&each->fds[i]);
        g_free(each->fds);
    }
    setrlimit(RLIMIT_NOFILE, &sites->file_limit);
    g_array_unref(sites->sites);
    g_free(sites);
}

void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled)
{
    if (enabled == sites->enabled)
        return;
    sites->enabled = enabled;
    EBS_EACH(site, each, sites->sites) {
        for (guint i = 0; i < sites->events->len; i++)
            if (each->fds[i] >= 0)
                ebs_counter_set_enabled(each->fds[i], enabled);
        if (each->clock >= 0)
            ebs_counter_set_enabled(each->clock, enabled);
    }
    if (sites->plan->target == EBS_TARGET_MACHINE) {
        ebs_cpu_times times = ebs_proc_cpu_times(sites->plan->cpus);
        sites->idle_ns += (enabled ? -1 : 1) * times.idle_ns;
    }
}

ebs_count ebs_count_sites_read(const ebs_count_sites *sites, guint index)
{
    const ebs_planned_event *planned = sites->events->pdata[index];
    double running_s = 0;
    ebs_count total = {0};
    EBS_EACH(site, each, sites->sites) {
        ebs_reading clock, event;
        if (!ebs_counter_read(each->fds[index], &event) || !ebs_counter_read(each->clock, &clock))
            continue;
        total.count += (double)event.count;
        total.cpu_s += ebs_seconds((int64_t)clock.running_ns);
        running_s += ebs_seconds((int64_t)event.running_ns);
    }
    total.scaled =
        planned->event->kind == EBS_EVENT_HARDWARE && running_s < total.cpu_s * UNSHARED_FRACTION;
    if (total.scaled && running_s > 0)
        total.count *= total.cpu_s / running_s;
    double share =
        (double)hwloc_bitmap_weight(planned->cpus) / hwloc_bitmap_weight(sites->plan->cpus);
    total.cpu_s = MAX(total.cpu_s - share * ebs_seconds(sites->idle_ns), 0);
    return total;
}
