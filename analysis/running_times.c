#include "analysis/running_times.h"

#include <string.h>

#include "base/each.h"
#include "result/segments.h"

/* What one thread ran on one CPU, and the samples that it is shared among. */
typedef struct {
    gint64 key;
    uint32_t region; /* its name, if rows are by region */
    ebs_weight rest; /* the time that has not been given to a sample yet */
    uint64_t running_ns;
    uint32_t event; /* the one most like a clock, of those with samples here */
    uint64_t sampled;
    uint64_t visited;
} cpu_time;

struct ebs_running_times {
    ebs_result *result;
    const ebs_view_regions *regions;
    GHashTable *cpu_times;
    int likeness[EBS_MAX_EVENTS];
    ebs_weight_visitor visit;
    void *context;
};

static gint64 cpu_time_key(uint32_t thread, int32_t cpu)
{
    /* GLib hashes the low half alone, so both must show there. */
    return (gint64)thread * (EBS_MAX_CPUS + 1) + cpu + 1;
}

static cpu_time *find_cpu_time(const ebs_running_times *self, uint32_t thread, int32_t cpu,
                               int64_t time_ns)
{
    cpu_time wanted = {.key = cpu_time_key(thread, cpu),
                       .region = ebs_view_regions_name(self->regions, thread, time_ns)};
    return g_hash_table_lookup(self->cpu_times, &wanted);
}

static guint hash_cpu_time(const void *own)
{
    return g_int64_hash(own) + 7919 * ((const cpu_time *)own)->region;
}

static gboolean is_same_cpu_time(const void *left, const void *right)
{
    const cpu_time *a = left, *b = right;
    return a->key == b->key && a->region == b->region;
}

void ebs_running_times_add(ebs_running_times *times, const ebs_weight *weight)
{
    cpu_time *own = find_cpu_time(times, weight->thread, weight->cpu, weight->time_ns);
    if (!own) {
        own = g_new(cpu_time, 1);
        *own = (cpu_time){
            .key = cpu_time_key(weight->thread, weight->cpu),
            .region = ebs_view_regions_name(times->regions, weight->thread, weight->time_ns),
            .rest = *weight,
            .event = EBS_NONE};
        own->rest.span = NULL;
        g_hash_table_add(times->cpu_times, own);
    }
    own->running_ns += weight->weight;
    own->rest.weight = own->running_ns;
}

static void sum_sample(void *context, const ebs_sample *sample)
{
    const ebs_running_times *self = context;
    cpu_time *own = find_cpu_time(self, sample->thread, sample->cpu, sample->time_ns);
    if (!own)
        return;
    if (own->event == EBS_NONE || self->likeness[sample->event] > self->likeness[own->event]) {
        own->event = sample->event;
        own->sampled = 0;
    }
    if (sample->event == own->event)
        own->sampled += sample->weight;
}

static void share_with_sample(void *context, const ebs_sample *sample)
{
    const ebs_running_times *self = context;
    cpu_time *own = find_cpu_time(self, sample->thread, sample->cpu, sample->time_ns);
    if (!own || sample->event != own->event || !own->sampled)
        return;
    /* A clock that cannot see the kernel tells how much of the time its samples stand for. */
    const ebs_recorded_event *event = ebs_result_event(self->result, own->event);
    uint64_t shared = event->is_clock && !(event->kernel && event->user)
                          ? MIN(own->running_ns, own->sampled)
                          : own->running_ns;
    /* Rounds the running sum, not each share, so that the shares add up exactly. */
    own->visited += sample->weight;
    uint64_t rest = own->running_ns - (uint64_t)((__uint128_t)shared * own->visited / own->sampled);
    ebs_weight weight = ebs_sample_weight(sample, own->rest.weight - rest);
    own->rest.weight = rest;
    self->visit(self->context, &weight);
}

static int clock_likeness(const ebs_recorded_event *event)
{
    g_autofree char *name = g_ascii_strdown(event->name, -1);
    if (event->is_clock)
        return 3;
    if ((strstr(name, "cycles") || strstr(name, "clk_unhalted")) && !strstr(name, "stall"))
        return 2;
    return strstr(name, "inst") != NULL;
}

ebs_running_times *ebs_running_times_new(const ebs_view *view)
{
    ebs_result *result = view->result;
    ebs_running_times *times = g_new0(ebs_running_times, 1);
    times->result = result;
    times->regions = view->regions;
    times->cpu_times = g_hash_table_new_full(hash_cpu_time, is_same_cpu_time, g_free, NULL);
    for (uint32_t id = 0; id < result->setup->events->len; id++)
        times->likeness[id] =
            clock_likeness(ebs_result_event(result, id)) * EBS_MAX_EVENTS - (int)id;
    return times;
}

void ebs_running_times_free(ebs_running_times *times)
{
    g_hash_table_unref(times->cpu_times);
    g_free(times);
}

void ebs_running_times_share(ebs_running_times *times, ebs_sample_scan scan, void *scan_context,
                             ebs_weight_visitor visit, void *context)
{
    times->visit = visit;
    times->context = context;
    bool passed_over = ebs_result_pass_over_stacks(times->result, true);
    scan(scan_context, sum_sample, times);
    ebs_result_pass_over_stacks(times->result, passed_over);
    scan(scan_context, share_with_sample, times);
    EBS_EACH_VALUE(const cpu_time, own, times->cpu_times)
        if (own->rest.weight)
            visit(context, &own->rest);
}
