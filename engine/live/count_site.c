#include "engine/live/count_site.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/each.h"
#include "pmu/advice.h"
#include "pmu/attribute.h"
#include "pmu/counter.h"
#include "pmu/ring.h"

#define EXITS_RING_SIZE (16 * EBS_KIB) /* over 300 reports, for each 10 ms */

typedef struct {
    int fd;
    bool leads;       /* its group, which may be of one */
    ebs_reading last; /* as of the last read */
    /* For the reports of inheritors that end. Only those of one event are written one at a time,
     * so no ring can be shared. */
    ebs_ring exits;
} counter;

struct ebs_count_site {
    const ebs_count_request *request;
    ebs_count_place place;
    guint count; /* of the request's events */
    /* By thread ID: an ended inheritor's ebs_reading of each counter. NULL if there is none. */
    GHashTable *ended;
    /* One for each event, not open where the CPU lacks it, and then the clock. For a task on a CPU,
     * an event's own enabled time includes the time on other CPUs; the clock is a dummy event whose
     * running time does not. */
    counter counters[];
};

typedef struct {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    ebs_reading reading; /* without `lost` before Linux 6.0 */
} read_record;

static uint32_t id_at(const ebs_count_site *site, guint index)
{
    return g_array_index(site->request->events, uint32_t, index);
}

static const ebs_planned_event *event_at(const ebs_count_site *site, guint index)
{
    return ebs_plan_event(site->request->plan, id_at(site, index));
}

static void notice_merged(const ebs_count_site *site, const char *cause)
{
    ebs_notice(site->request->plan->notices,
               "some threads are counted as part of the one that made them, since %s", cause);
}

/* The ring's own event is not inherited. That also keeps the kernel from exchanging this task's
 * counters with a child's at a switch, which would mix up their counts. */
static void open_exits(const ebs_count_site *site, counter *opened)
{
    int errnum = ebs_ring_open_on_task(&opened->exits, site->place.tid, site->place.cpu,
                                       MAX(EXITS_RING_SIZE, (size_t)getpagesize()));
    if (!errnum)
        errnum = ebs_ring_connect(&opened->exits, opened->fd);
    if (errnum && errnum != ESRCH)
        notice_merged(site, "the kernel gave no buffer for their counts (see ulimit -l)");
}

static ebs_error *open_counter(const ebs_count_site *site, struct perf_event_attr attr,
                               const char *name, int leader, counter *opened)
{
    const ebs_count_place *place = &site->place;
    opened->leads = leader < 0;
    attr.disabled = opened->leads;
    attr.enable_on_exec = opened->leads && place->from_exec;
    const ebs_plan *plan = site->request->plan;
    attr.inherit = place->tid != -1 && plan->target != EBS_TARGET_THREADS;
    if (place->reports_exits) {
        attr.inherit_stat = attr.use_clockid = 1;
        attr.clockid = EBS_RING_CLOCK;
    }
    int fd = place->tid == -1 && plan->cgroup_fd >= 0
                 ? ebs_counter_open_in_cgroup(&attr, plan->cgroup_fd, place->cpu, leader)
                 : ebs_counter_open(&attr, place->tid, place->cpu, leader);
    opened->fd = MAX(fd, -1);
    if (fd >= 0 && place->reports_exits)
        open_exits(site, opened);
    if (fd >= 0 || (place->tid != -1 && ebs_target_may_skip(plan->target, -fd)))
        return NULL;
    g_autofree char *advice = ebs_advice_for_open(&attr, place->tid, -fd);
    return ebs_error_failed("cannot count %s: %s", name, advice);
}

static int leader_for(const ebs_count_site *site, guint index)
{
    for (guint i = 0; i < index; i++)
        if (event_at(site, i)->group == event_at(site, index)->group && site->counters[i].fd >= 0)
            return site->counters[i].fd;
    return -1;
}

ebs_error *ebs_count_site_open(const ebs_count_request *request, ebs_count_place place,
                               ebs_count_site **out)
{
    guint count = request->events->len;
    g_autoptr(ebs_count_site) site = g_malloc(sizeof *site + (count + 1) * sizeof(counter));
    *site = (ebs_count_site){request, place, count, NULL};
    for (guint i = 0; i <= count; i++)
        site->counters[i] = (counter){.fd = -1};
    bool needs_clock = false;
    for (guint i = 0; i < count; i++) {
        const ebs_planned_event *planned = event_at(site, i);
        if (place.cpu >= 0 && !hwloc_bitmap_isset(planned->cpus, place.cpu))
            continue;
        EBS_TRY(open_counter(site, ebs_attr_for_counting(planned->event->attr),
                             planned->event->name, leader_for(site, i), &site->counters[i]));
        needs_clock |= planned->event->kind == EBS_EVENT_HARDWARE;
    }
    if (needs_clock && place.tid != -1 && place.cpu != -1)
        EBS_TRY(open_counter(site, ebs_counter_dummy(), "CPU time", -1, &site->counters[count]));
    *out = g_steal_pointer(&site);
    return NULL;
}

void ebs_count_site_free(ebs_count_site *site)
{
    if (!site)
        return;
    for (guint i = site->count + 1; i-- > 0;) {
        ebs_close(&site->counters[i].fd);
        ebs_ring_close(&site->counters[i].exits);
    }
    g_clear_pointer(&site->ended, g_hash_table_unref);
    g_free(site);
}

uint32_t ebs_count_site_thread(const ebs_count_site *site)
{
    return site->place.thread;
}

/* The clock goes on last and off first, so that no event seems to have waited for a counter. */
void ebs_count_site_set_enabled(ebs_count_site *site, bool enabled)
{
    for (guint i = 0; i <= site->count; i++) {
        const counter *each = &site->counters[enabled ? i : site->count - i];
        if (each->fd >= 0 && each->leads)
            ebs_counter_set_enabled(each->fd, enabled);
    }
}

static void take_exit(ebs_count_site *site, guint index, uint32_t thread, const ebs_reading *own)
{
    if (!site->ended)
        site->ended = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    ebs_reading *readings = g_hash_table_lookup(site->ended, GUINT_TO_POINTER(thread));
    if (!readings) {
        readings = g_new0(ebs_reading, site->count + 1);
        g_hash_table_insert(site->ended, GUINT_TO_POINTER(thread), readings);
    }
    readings[index].count += own->count;
    readings[index].enabled_ns += own->enabled_ns;
    readings[index].running_ns += own->running_ns;
}

void ebs_count_site_take_exits(ebs_count_site *site, ebs_counted_threads *threads)
{
    for (guint i = 0; i <= site->count; i++) {
        ebs_ring *ring = &site->counters[i].exits;
        if (!ring->control || !ebs_ring_refresh(ring))
            continue;
        while (ring->tail < ring->head) {
            read_record scratch;
            const read_record *record = (const void *)ebs_ring_record(ring, &scratch);
            if (record->header.type == PERF_RECORD_READ)
                take_exit(site, i, ebs_counted_threads_id(threads, record->pid, record->tid),
                          &record->reading);
            else
                notice_merged(site, "they ended faster than ebs could follow");
            ring->tail += record->header.size;
        }
        ebs_ring_release(ring);
    }
}

static ebs_reading read_news(counter *which)
{
    ebs_reading before = which->last;
    if (which->fd < 0 || !ebs_counter_read(which->fd, &which->last))
        which->last = before;
    return (ebs_reading){which->last.count - before.count,
                         which->last.enabled_ns - before.enabled_ns,
                         which->last.running_ns - before.running_ns, 0};
}

/* What an inheritor counted before the last read has been given to the site's own thread already,
 * so its part is cut to what there is. */
static void move_part(uint64_t *whole, uint64_t *part)
{
    *part = MIN(*part, *whole);
    *whole -= *part;
}

static void visit_thread(const ebs_count_site *site, uint32_t thread, const ebs_reading *readings,
                         void (*visit)(void *context, const ebs_recorded_count *count),
                         void *context)
{
    for (guint i = 0; i < site->count; i++) {
        const ebs_reading *own = &readings[i];
        ebs_recorded_count count = {.event = id_at(site, i),
                                    .thread = thread,
                                    .cpu = site->request->by_cpu ? site->place.cpu : -1,
                                    .value = own->count,
                                    .enabled_ns = own->enabled_ns,
                                    .running_ns = own->running_ns};
        if (event_at(site, i)->event->kind != EBS_EVENT_HARDWARE)
            count.enabled_ns = own->running_ns;
        else if (site->counters[site->count].fd >= 0)
            count.enabled_ns = readings[site->count].running_ns;
        if (site->counters[i].fd >= 0)
            visit(context, &count);
    }
}

void ebs_count_site_read(ebs_count_site *site,
                         void (*visit)(void *context, const ebs_recorded_count *count),
                         void *context)
{
    g_autofree ebs_reading *news = g_new(ebs_reading, site->count + 1);
    for (guint i = 0; i <= site->count; i++)
        news[i] = read_news(&site->counters[i]);
    g_autoptr(GHashTable) ended = g_steal_pointer(&site->ended);
    GHashTableIter each;
    if (ended)
        g_hash_table_iter_init(&each, ended);
    for (void *thread, *value; ended && g_hash_table_iter_next(&each, &thread, &value);) {
        ebs_reading *own = value;
        for (guint i = 0; i <= site->count; i++) {
            move_part(&news[i].count, &own[i].count);
            move_part(&news[i].enabled_ns, &own[i].enabled_ns);
            move_part(&news[i].running_ns, &own[i].running_ns);
        }
        visit_thread(site, GPOINTER_TO_UINT(thread), own, visit, context);
    }
    visit_thread(site, site->request->by_thread ? site->place.thread : EBS_NONE, news, visit,
                 context);
}
