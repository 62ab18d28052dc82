#include "engine/live/count_sites.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "pmu/advice.h"
#include "pmu/counter.h"

typedef struct {
    int fd;
    bool leads;       /* its group, which may be of one */
    ebs_reading last; /* as of the last read */
} counter;

typedef struct {
    pid_t tid; /* -1 for all */
    int cpu;   /* likewise */
    /* For a task on a CPU, an event's own enabled time includes the time on other CPUs. The running
     * time of this dummy event does not. */
    counter clock;
    counter *counters; /* for each of the request's events; not open where the CPU lacks it */
} site;

struct ebs_count_sites {
    const ebs_count_request *request;
    const ebs_target *target;
    GArray *sites;
    struct rlimit file_limit; /* to restore for the next application */
    bool from_exec;
};

static const ebs_planned_event *event_at(const ebs_count_sites *self, guint index)
{
    const ebs_count_request *request = self->request;
    return ebs_plan_event(request->plan, g_array_index(request->events, uint32_t, index));
}

static ebs_error *open_counter(const ebs_count_sites *self, const site *where,
                               struct perf_event_attr attr, const char *name, int leader,
                               counter *opened)
{
    opened->leads = leader < 0;
    attr.disabled = opened->leads;
    attr.enable_on_exec = opened->leads && self->from_exec;
    attr.inherit = where->tid != -1;
    /* Precision is a property of samples, and x86 refuses it for an event that takes none. */
    attr.precise_ip = 0;
    int fd = ebs_counter_open(&attr, where->tid, where->cpu, leader);
    opened->fd = MAX(fd, -1);
    bool strangers = self->target->kind == EBS_TARGET_OWN_PROCESSES;
    if (fd >= 0 || fd == -ESRCH || (strangers && (fd == -EACCES || fd == -EPERM)))
        return NULL;
    g_autofree char *advice = ebs_advice_for_open(&attr, where->tid, -fd);
    return ebs_error_failed("cannot count %s: %s", name, advice);
}

static int leader_for(const ebs_count_sites *self, const site *where, guint index)
{
    for (guint i = 0; i < index; i++)
        if (event_at(self, i)->group == event_at(self, index)->group && where->counters[i].fd >= 0)
            return where->counters[i].fd;
    return -1;
}

static ebs_error *open_site(ebs_count_sites *self, pid_t tid, int cpu)
{
    guint count = self->request->events->len;
    site added = {tid, cpu, {.fd = -1}, g_new(counter, count)};
    for (guint i = 0; i < count; i++)
        added.counters[i] = (counter){.fd = -1};
    ebs_error *error = NULL;
    if (tid != -1 && cpu != -1)
        error = open_counter(self, &added, ebs_counter_dummy(), "CPU time", -1, &added.clock);
    for (guint i = 0; !error && i < count; i++) {
        const ebs_planned_event *planned = event_at(self, i);
        if (cpu < 0 || hwloc_bitmap_isset(planned->cpus, cpu))
            error = open_counter(self, &added, planned->event->attr, planned->event->name,
                                 leader_for(self, &added, i), &added.counters[i]);
    }
    g_array_append_val(self->sites, added);
    return error;
}

static ebs_error *open_task(ebs_count_sites *self, pid_t tid)
{
    const ebs_plan *plan = self->request->plan;
    bool anywhere = tid != -1 && !self->request->by_cpu;
    for (guint i = 0; i < self->request->events->len; i++)
        anywhere &= hwloc_bitmap_isequal(event_at(self, i)->cpus, plan->online);
    if (anywhere)
        return open_site(self, tid, -1);
    EBS_EACH_CPU(cpu, plan->cpus)
        EBS_TRY(open_site(self, tid, cpu));
    return NULL;
}

static ebs_error *open_target(ebs_count_sites *self)
{
    if (self->target->kind == EBS_TARGET_MACHINE)
        return open_task(self, -1);
    if (self->target->kind == EBS_TARGET_APPLICATION)
        return open_task(self, self->target->application);
    /* All are listed before any is opened, so no thread both inherits counters and gets its own.
     * One that is born in between may be missed, with its events and its time alike. */
    g_autoptr(GArray) tids = ebs_target_threads(self->target);
    EBS_EACH(pid_t, tid, tids)
        EBS_TRY(open_task(self, *tid));
    return NULL;
}

ebs_error *ebs_count_sites_open(const ebs_count_request *request, const ebs_target *target,
                                bool from_exec, ebs_count_sites **sites)
{
    g_autoptr(ebs_count_sites) self = g_new(ebs_count_sites, 1);
    *self = (ebs_count_sites){request, target, g_array_new(FALSE, FALSE, sizeof(site)),
                              .from_exec = from_exec};
    getrlimit(RLIMIT_NOFILE, &self->file_limit);
    rlim_t most = self->file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    EBS_TRY(open_target(self));
    *sites = g_steal_pointer(&self);
    return NULL;
}

void ebs_count_sites_free(ebs_count_sites *sites)
{
    if (!sites)
        return;
    EBS_EACH(site, each, sites->sites) {
        ebs_close(&each->clock.fd);
        for (guint i = sites->request->events->len; i-- > 0;)
            ebs_close(&each->counters[i].fd);
        g_free(each->counters);
    }
    setrlimit(RLIMIT_NOFILE, &sites->file_limit);
    g_array_unref(sites->sites);
    g_free(sites);
}

static void switch_counter(const counter *which, bool enabled)
{
    if (which->fd >= 0 && which->leads)
        ebs_counter_set_enabled(which->fd, enabled);
}

/* The clock is on for the shortest time, so that no event seems to have waited for a counter. */
void ebs_count_sites_set_enabled(ebs_count_sites *sites, bool enabled)
{
    EBS_EACH(site, each, sites->sites) {
        if (!enabled)
            switch_counter(&each->clock, false);
        for (guint i = 0; i < sites->request->events->len; i++)
            switch_counter(&each->counters[i], enabled);
        if (enabled)
            switch_counter(&each->clock, true);
    }
}

static ebs_reading read_news(counter *which)
{
    ebs_reading before = which->last, now;
    if (which->fd < 0 || !ebs_counter_read(which->fd, &now))
        return (ebs_reading){0};
    which->last = now;
    return (ebs_reading){now.count - before.count, now.enabled_ns - before.enabled_ns,
                         now.running_ns - before.running_ns, 0};
}

static void read_site(const ebs_count_sites *self, site *where, ebs_recorded_count *sums)
{
    uint64_t clock_ns = read_news(&where->clock).running_ns;
    for (guint i = 0; i < self->request->events->len; i++) {
        if (where->counters[i].fd < 0)
            continue;
        ebs_reading news = read_news(&where->counters[i]);
        sums[i].value += news.count;
        sums[i].running_ns += news.running_ns;
        sums[i].enabled_ns += event_at(self, i)->event->kind != EBS_EVENT_HARDWARE ? news.running_ns
                              : where->clock.fd >= 0                               ? clock_ns
                                                     : news.enabled_ns;
    }
}

/* `cpu` is -1 for all. */
static void read_cpu(ebs_count_sites *self, int cpu, GArray *counts)
{
    const GArray *events = self->request->events;
    g_autofree ebs_recorded_count *sums = g_new0(ebs_recorded_count, events->len);
    EBS_EACH(site, each, self->sites)
        if (cpu < 0 || each->cpu == cpu)
            read_site(self, each, sums);
    for (guint i = 0; i < events->len; i++) {
        sums[i].event = g_array_index(events, uint32_t, i);
        sums[i].thread = EBS_NONE;
        sums[i].cpu = cpu;
        if (cpu < 0 || hwloc_bitmap_isset(event_at(self, i)->cpus, cpu))
            g_array_append_val(counts, sums[i]);
    }
}

void ebs_count_sites_read(ebs_count_sites *sites, GArray *counts)
{
    if (!sites->request->by_cpu) {
        read_cpu(sites, -1, counts);
        return;
    }
    EBS_EACH_CPU(cpu, sites->request->plan->cpus)
        read_cpu(sites, cpu, counts);
}
