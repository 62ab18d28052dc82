/* replay [--claim CPUS] [--seconds S] [OPTIONS OF ebs run] -- COMMAND: how many CPUs can one reader
 * serve? Captures the command's samples for --duration, as the kernel wrote them. Then gives each
 * claimed CPU a ring and a copy of the command's processes, fills the rings from the capture at
 * 1 kHz, and times the collector as it drains them. The command must outlast the capture. */
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>

#include "activity/load.h"
#include "base/cleanup.h"
#include "base/each.h"
#include "base/units.h"
#include "engine/live/discovery.h"
#include "engine/live/ring_sizes.h"
#include "engine/live/this_machine.h"
#include "engine/plan/description.h"
#include "engine/run/application.h"
#include "result/reader.h"

enum {
    RATE = 1000,
    MOST_IN_A_ROUND = RATE / 4, /* the collector wakes four times a second, */
    FULL_ONE_IN = 4,            /* or, at the soonest, when a ring is a quarter full */
    CAPTURE_POLL_MS = 10,
    UNUSED_PIDS = 1 << 22, /* and up */
};

static int claimed_cpus = 64;
static double replayed_seconds = 2;

typedef struct {
    /* A collector's parts, for the capture. */
    ebs_setup *setup;
    ebs_recorder *recorder;
    ebs_rings real_rings;
    ebs_counters counters;
    ebs_feed feed;
    ebs_target target;
    ebs_discovery discovery;

    GPtrArray *samples; /* of ebs_sample_record, each with its PID's place in `pids` as its PID */
    GArray *pids;
    size_t largest;
    ebs_rings rings;
    uint64_t fed;
    int64_t reader_ns;
} replay;

static void clear_replay(replay *self)
{
    g_ptr_array_unref(self->samples);
    g_array_unref(self->pids);
    EBS_EACH(ebs_cpu_ring, ring, self->rings.all) {
        g_free(ring->ring.control);
        g_free((void *)ring->ring.data);
    }
    g_array_unref(self->rings.all);
    g_free(self->rings.heap);
    g_free(self->rings.scratch);
    ebs_counters_clear(&self->counters);
    ebs_rings_close(&self->real_rings);
    ebs_feed_clear(&self->feed);
    ebs_recorder_free(self->recorder);
    ebs_setup_free(self->setup);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(replay, clear_replay)

/* The collector learns the mappings now, but meets each stack first in the replay. */
static void keep_samples(void *context, ebs_cpu_ring *ring, const struct perf_event_header *record,
                         const ebs_record_origin *origin)
{
    replay *self = context;
    if (ring->kind != EBS_SAMPLE_RING || record->type != PERF_RECORD_SAMPLE)
        ebs_feed_take(&self->feed, ring, record, origin);
    else
        g_ptr_array_add(self->samples, g_memdup2(record, record->size));
}

static void capture(replay *self, int64_t length_ns)
{
    ebs_rings *rings = &self->real_rings;
    int64_t end_ns = ebs_ring_now_ns() + length_ns;
    for (bool last = false; !last;) {
        poll(&(struct pollfd){rings->filling_fd, POLLIN, 0}, 1, CAPTURE_POLL_MS);
        last = ebs_ring_now_ns() >= end_ns;
        if (last)
            ebs_counters_disable_all(&self->counters);
        ebs_rings_drain(rings, ebs_ring_now_ns(), keep_samples, self);
    }
}

/* Drops the samples of processes that have ended, whose mappings are gone. */
static void number_processes(replay *self)
{
    for (guint i = self->samples->len; i-- > 0;) {
        ebs_sample_record *sample = self->samples->pdata[i];
        if (!ebs_recorder_thread_count(self->recorder, sample->origin.pid)) {
            g_ptr_array_remove_index(self->samples, i);
            continue;
        }
        guint place = 0;
        while (place < self->pids->len &&
               g_array_index(self->pids, pid_t, place) != sample->origin.pid)
            place++;
        if (place == self->pids->len)
            g_array_append_val(self->pids, sample->origin.pid);
        sample->origin.pid = (pid_t)place;
        self->largest = MAX(self->largest, sample->header.size);
    }
}

static pid_t copied_pid(const replay *self, int cpu, guint place)
{
    return UNUSED_PIDS + cpu * (pid_t)self->pids->len + (pid_t)place;
}

static void claim_cpus(GArray *cpus)
{
    int last = g_array_index(cpus, int, cpus->len - 1);
    g_array_set_size(cpus, 0);
    for (int cpu = 0; cpu < MAX(claimed_cpus, last + 1); cpu++)
        g_array_append_val(cpus, cpu);
}

static ebs_error *start(replay *self, const ebs_plan *plan, pid_t application, int fd)
{
    self->setup = ebs_describe_run(plan);
    claim_cpus(self->setup->cpus);
    claim_cpus(self->setup->online_cpus);
    self->target = (ebs_target){.kind = plan->target, .application = application};
    self->discovery = (ebs_discovery){.feed = &self->feed, .target = &self->target};
    self->recorder = ebs_recorder_new(&(ebs_recorder_options){
        .setup = self->setup,
        .machine = &ebs_this_machine,
        .notices = plan->notices,
        .observer = ebs_discovery_observer(&self->discovery),
    });
    EBS_TRY(ebs_rings_open(&self->real_rings, plan));
    ebs_counters_init(&self->counters, plan, &self->real_rings, self->recorder, SIZE_MAX);
    ebs_feed_init(&self->feed, &self->real_rings, &self->counters, application);
    EBS_TRY(ebs_counters_open_cpu_wide(&self->counters));
    EBS_TRY(ebs_discovery_hold(&self->discovery, true));
    EBS_TRY(ebs_recorder_start(self->recorder, fd, ebs_ring_now_ns()));
    ebs_recorder_set_sampling(self->recorder, true);
    return NULL;
}

static void add_cpus(replay *self)
{
    size_t size = MAX(ebs_ring_sizes_choose(self->feed.plan).bytes[EBS_SAMPLE_RING], EBS_MIB);
    self->rings.heap = g_new(ebs_cpu_ring *, claimed_cpus);
    self->rings.scratch = g_malloc(EBS_LARGEST_RECORD);
    for (int cpu = 0; cpu < claimed_cpus; cpu++) {
        ebs_cpu_ring ring = {.kind = EBS_SAMPLE_RING, .cpu = cpu};
        ring.ring = (ebs_ring){.control = g_new0(struct perf_event_mmap_page, 1),
                               .data = g_malloc(size),
                               .size = size};
        g_array_append_val(self->rings.all, ring);
        for (guint place = 0; place < self->pids->len; place++) {
            pid_t pid = copied_pid(self, cpu, place);
            pid_t parent = g_array_index(self->pids, pid_t, place);
            ebs_recorder_fork(self->recorder, &(ebs_sample_id){.pid = pid, .tid = pid, .cpu = cpu},
                              parent, parent);
        }
    }
}

/* Each CPU is at another point of the capture, so that neighbours in time have different stacks. */
static void write_sample(replay *self, ebs_cpu_ring *ring, uint64_t number, int64_t time_ns)
{
    guint count = self->samples->len;
    ebs_sample_record *sample =
        self->samples->pdata[(number + (uint64_t)ring->cpu * count / claimed_cpus) % count];
    ebs_record_origin captured = sample->origin;
    pid_t pid = copied_pid(self, ring->cpu, (guint)captured.pid);
    sample->origin = (ebs_record_origin){pid, pid, (uint64_t)time_ns};
    uint8_t *data = (uint8_t *)ring->ring.data;
    size_t at = ring->ring.control->data_head % ring->ring.size, size = sample->header.size,
           before_end = MIN(size, ring->ring.size - at);
    memcpy(data + at, sample, before_end);
    memcpy(data, (uint8_t *)sample + before_end, size - before_end);
    ring->ring.control->data_head += size;
    sample->origin = captured;
}

static void feed(replay *self)
{
    size_t ring_size = g_array_index(self->rings.all, ebs_cpu_ring, 0).ring.size;
    uint64_t round = MIN(ring_size / FULL_ONE_IN / self->largest, MOST_IN_A_ROUND),
             each = (uint64_t)(replayed_seconds * RATE);
    int64_t start_ns = self->feed.status->time_ns, period_ns = EBS_SECOND / RATE;
    g_autoptr(GRand) jitter = g_rand_new_with_seed(1);
    for (uint64_t first = 0; first < each; first += round) {
        EBS_EACH(ebs_cpu_ring, ring, self->rings.all) {
            for (uint64_t number = first; number < MIN(first + round, each); number++, self->fed++)
                write_sample(self, ring, number,
                             start_ns + (int64_t)number * period_ns +
                                 g_rand_int_range(jitter, 0, (gint32)period_ns));
        }
        self->reader_ns -= ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        ebs_rings_drain(&self->rings, INT64_MAX, ebs_feed_take, &self->feed);
        self->reader_ns += ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    }
}

static int64_t writer_cpu_ns(void)
{
    int64_t own_ns = ebs_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return ebs_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

/* One reader is the draining thread and its writer; their sum is what one CPU could serve. */
static ebs_error *print_figures(const replay *self, int fd, int64_t writer_ns)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(ebs_result) result = NULL;
    EBS_TRY(ebs_result_open(path, &result));
    ebs_result_verify(result);
    if (!result->complete || result->totals.samples != self->fed)
        return ebs_error_failed("%" PRIu64 " samples were fed, and the result holds %" PRIu64,
                                self->fed, result->totals.samples);
    double fed = (double)self->fed, reader = (double)self->reader_ns / fed,
           writer = (double)writer_ns / fed;
    printf("{\"claimed_cpus\": %d, \"stacks\": %s, \"captured\": %u, \"samples\": %" PRIu64
           ", \"complete_stacks\": %" PRIu64 ", \"record_bytes\": %zu, \"drain_ns_per_sample\": "
           "%.1f, \"write_ns_per_sample\": %.1f, \"cpus_served_at_1khz\": %.0f}\n",
           claimed_cpus, result->setup->has_stacks ? "true" : "false", self->samples->len,
           self->fed, result->totals.complete_stacks, self->largest, reader, writer,
           (double)EBS_SECOND / RATE / (reader + writer));
    return NULL;
}

static ebs_error *run(ebs_plan *plan)
{
    g_autoptr(ebs_signals) signals = NULL;
    g_autoptr(ebs_application) application = NULL;
    ebs_autoclose int fd = memfd_create("replay", MFD_CLOEXEC);
    g_auto(replay) self = {.samples = g_ptr_array_new_with_free_func(g_free),
                           .pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                           .rings.all = g_array_new(FALSE, FALSE, sizeof(ebs_cpu_ring))};
    EBS_TRY(ebs_signals_new(&signals));
    EBS_TRY(ebs_application_new(plan->activity, signals, STDERR_FILENO, &application));
    EBS_TRY(start(&self, plan, ebs_application_pid(application), fd));
    EBS_TRY(ebs_application_release(application));
    capture(&self, plan->duration_ns ? plan->duration_ns : 2 * EBS_SECOND);
    ebs_application_terminate(application);
    ebs_signals_restore(signals);

    number_processes(&self);
    if (!self.samples->len)
        return ebs_error_failed("no samples; give a busy command that outlasts --duration");
    add_cpus(&self);
    int64_t before_ns = writer_cpu_ns();
    feed(&self);
    ebs_recorder_stop(self.recorder, EBS_STOP_DURATION);
    EBS_TRY(ebs_recorder_finish(self.recorder));
    return print_figures(&self, fd, writer_cpu_ns() - before_ns);
}

static ebs_error *parse_and_run(int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"claim", 0, 0, G_OPTION_ARG_INT, &claimed_cpus, "CPUs to replay on (64)", "CPUS"},
        {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &replayed_seconds, "Time to replay (2)", "S"},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("-- COMMAND ARG...");
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_set_strict_posix(context, TRUE);
    g_autoptr(ebs_activity_options) options = ebs_activity_options_new(context);
    g_autoptr(GError) mistake = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &mistake))
        return ebs_error_usage("%s", mistake->message);
    char **command = argv + 1 + (argc > 1 && g_str_equal(argv[1], "--"));
    if (!*command || claimed_cpus < 1 || claimed_cpus > EBS_MAX_CPUS || replayed_seconds < 0.01)
        return ebs_error_usage("the command is missing or a number is out of range; see --help");
    g_autoptr(ebs_activity) activity = NULL;
    g_autoptr(ebs_plan) plan = NULL;
    EBS_TRY(ebs_activity_load(options, NULL, command, &activity));
    activity->terminate = true;
    EBS_TRY(ebs_plan_make(activity, &plan));
    return run(plan);
}

int main(int argc, char **argv)
{
    g_autoptr(ebs_error) error = parse_and_run(argc, argv);
    if (error)
        fprintf(stderr, "replay: %s\n", error->message);
    return error ? 1 : 0;
}
