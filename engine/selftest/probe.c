#include "engine/selftest/probe.h"

#include <math.h>
#include <unistd.h>

#include "activity/load.h"
#include "base/each.h"
#include "pmu/advice.h"
#include "pmu/counter.h"
#include "pmu/group_trial.h"
#include "pmu/ring.h"

enum {
    RING_BYTES = 512 * 1024 /* what an ordinary user may lock on a machine with one CPU */
};

ebs_error *ebs_probe_plan(ebs_probe *probe, const ebs_probe_request *request, int cpu)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(ebs_activity_options) options = request->counting
                                                  ? ebs_activity_options_for_counting(context)
                                                  : ebs_activity_options_new(context);
    g_auto(GStrv) words =
        g_strdupv((char *[]){"ebs", (char *)request->option, (char *)request->value, NULL});
    g_option_context_parse_strv(context, &words, NULL);
    EBS_TRY(ebs_activity_load(options, NULL, (char *[]){"true", NULL}, &probe->activity));
    probe->activity->calibration = EBS_CALIBRATE_NONE;
    probe->activity->context_switches = EBS_NO;
    probe->activity->stacks = EBS_STACKS_NONE;
    probe->activity->addresses = request->addresses;
    probe->activity->branches = request->branches;
    EBS_TRY(ebs_plan_make(probe->activity, &probe->plan));
    probe->cpu = cpu;
    probe->counts = g_new(double, probe->plan->events->len);
    if (ebs_probe_first_event(probe) == EBS_NONE)
        return ebs_error_failed("this kind of core does not have %s", request->value);
    return NULL;
}

void ebs_probe_clear(ebs_probe *probe)
{
    ebs_plan_free(probe->plan);
    ebs_activity_free(probe->activity);
    g_free(probe->counts);
}

static bool is_on_cpu(const ebs_probe *probe, uint32_t id)
{
    return hwloc_bitmap_isset(ebs_plan_event(probe->plan, id)->cpus, (unsigned)probe->cpu);
}

uint32_t ebs_probe_first_event(const ebs_probe *probe)
{
    for (uint32_t id = 0; id < probe->plan->events->len; id++)
        if (is_on_cpu(probe, id))
            return id;
    return EBS_NONE;
}

typedef struct {
    int fd;
    uint32_t event; /* EBS_NONE for a leader that is not planned */
    bool leads;
} opened;

static void close_opened(void *data)
{
    close(((opened *)data)->fd);
}

/* `leader` is -1 before a group's first member, which sets it. */
static ebs_error *open_member(const ebs_probe *probe, struct perf_event_attr attr, uint32_t event,
                              int *leader, GArray *all)
{
    attr.disabled = *leader < 0;
    opened added = {ebs_counter_open(&attr, 0, probe->cpu, *leader), event, *leader < 0};
    if (added.fd < 0) {
        g_autofree char *advice = ebs_advice_for_open(&attr, 0, -added.fd);
        return ebs_error_failed("it was planned, but does not open: %s", advice);
    }
    *leader = added.leads ? added.fd : *leader;
    g_array_append_val(all, added);
    return NULL;
}

static ebs_error *open_counters(const ebs_probe *probe, GArray *all)
{
    for (uint32_t number = 0; number < probe->plan->group_count; number++) {
        g_autoptr(GArray) ids = ebs_plan_group(probe->plan, number);
        int leader = -1;
        EBS_EACH(uint32_t, id, ids)
            if (is_on_cpu(probe, *id))
                EBS_TRY(open_member(
                    probe, ebs_attr_for_counting(ebs_plan_event(probe->plan, *id)->event->attr),
                    *id, &leader, all));
    }
    return NULL;
}

static struct perf_event_attr sampled_attr(const ebs_probe *probe)
{
    const ebs_planned_event *planned = ebs_plan_event(probe->plan, ebs_probe_first_event(probe));
    return ebs_event_trial_attr(planned->event, planned->period, 0);
}

static ebs_error *open_sampler(const ebs_probe *probe, ebs_ring *ring, GArray *all)
{
    uint32_t id = ebs_probe_first_event(probe);
    g_autoptr(ebs_event) companion = ebs_event_new_leader(ebs_plan_event(probe->plan, id)->event);
    int leader = -1;
    if (companion)
        EBS_TRY(open_member(probe, ebs_attr_for_ring(companion->attr), EBS_NONE, &leader, all));
    EBS_TRY(open_member(probe, sampled_attr(probe), id, &leader, all));
    int errnum = ebs_ring_open(ring, probe->cpu, RING_BYTES, RING_BYTES);
    if (!errnum)
        errnum = ebs_ring_connect(ring, g_array_index(all, opened, all->len - 1).fd);
    return errnum ? ebs_error_errno(errnum, "cannot map a buffer for samples") : NULL;
}

static void set_enabled(const GArray *all, bool enabled)
{
    EBS_EACH(const opened, each, all)
        if (each->leads)
            ebs_counter_set_enabled(each->fd, enabled);
}

static void read_counts(ebs_probe *probe, const GArray *all)
{
    for (uint32_t id = 0; id < probe->plan->events->len; id++)
        probe->counts[id] = NAN;
    EBS_EACH(const opened, each, all) {
        ebs_reading reading;
        if (each->event != EBS_NONE && ebs_counter_read(each->fd, &reading) && reading.running_ns)
            probe->counts[each->event] =
                (double)reading.count * (double)reading.enabled_ns / (double)reading.running_ns;
    }
}

static void visit_samples(const ebs_probe *probe, ebs_ring *ring, ebs_probe_visitor *visit,
                          void *context)
{
    struct perf_event_attr attr = sampled_attr(probe);
    g_autofree void *scratch = g_malloc(EBS_LARGEST_RECORD);
    for (ebs_ring_refresh(ring); ring->tail < ring->head;) {
        const struct perf_event_header *record = ebs_ring_record(ring, scratch);
        ebs_decoded_sample sample;
        if (record->type == PERF_RECORD_SAMPLE && ebs_decode_sample(&attr, record, &sample))
            visit(context, &sample);
        ring->tail += record->size;
    }
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_ring, ebs_ring_close)

ebs_error *ebs_probe_run(ebs_probe *probe, ebs_workload *work, uint64_t rounds,
                         ebs_probe_visitor *visit, void *context)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(opened));
    g_array_set_clear_func(all, close_opened);
    g_auto(ebs_ring) ring = {0};
    EBS_TRY(visit ? open_sampler(probe, &ring, all) : open_counters(probe, all));
    set_enabled(all, true);
    work(rounds);
    set_enabled(all, false);
    read_counts(probe, all);
    if (visit)
        visit_samples(probe, &ring, visit, context);
    return NULL;
}
