/* Writes made-up results of a given size, for benchmarks and for tests of the readers: a random
 * scheduler runs threads through a random call tree. The same options give the same file. */
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "result/fields.h"
#include "result/metric.h"
#include "result/writer.h"

enum {
    BATCH_ROWS = 1 << 16,
    CALL_SITES = 3, /* frames in each function */
    DEEPEST = 40,
    FIRST_TID = 4000,
    FAULT_WEIGHT = 101,
};

static struct {
    gint64 samples, switches, segment_rows;
    int new_nodes;
    int threads, processes, cpus, functions, stacks, rank, ranks, ranks_per_host, seed;
    double seconds, start;
    gboolean switch_stacks, faults, lost, details;
    char *host, *name, *output;
} options = {.samples = 10000,
             .switches = 10000,
             .threads = 8,
             .processes = 2,
             .cpus = 4,
             .functions = 500,
             .stacks = 5000,
             .rank = -1,
             .ranks_per_host = 4,
             .seed = 1};

#define NUMBER(name, kind, field, help)                                                            \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_##kind, &options.field, help, "N"                                 \
    }
#define FLAG(name, field, help)                                                                    \
    {                                                                                              \
        name, 0, 0, G_OPTION_ARG_NONE, &options.field, help, NULL                                  \
    }
static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "The file to write", "FILE"},
    NUMBER("samples", INT64, samples, "Exactly this many samples (10000)"),
    NUMBER("switches", INT64, switches, "Exactly this many switch-outs; 0 records none (10000)"),
    NUMBER("threads", INT, threads, "Threads in all (8)"),
    NUMBER("processes", INT, processes, "Processes that they belong to (2)"),
    NUMBER("cpus", INT, cpus, "CPUs (4)"),
    NUMBER("functions", INT, functions, "Distinct functions (500)"),
    NUMBER("stacks", INT, stacks, "Distinct stacks (5000)"),
    NUMBER("new-nodes", INT, new_nodes, "Stack nodes that each sample adds to one of those (0)"),
    NUMBER("segment-rows", INT64, segment_rows,
           "Begin a segment after this many samples and transitions (when one is full)"),
    NUMBER("seconds", DOUBLE, seconds, "The length (what 1 kHz on each CPU would take)"),
    NUMBER("start", DOUBLE, start, "Seconds after 2026-01-01 00:00:00 UTC (0)"),
    NUMBER("rank", INT, rank, "The MPI rank (none)"),
    NUMBER("ranks", INT, ranks, "Write this many results into the folder given by -o"),
    NUMBER("ranks-per-host", INT, ranks_per_host, "With --ranks (4)"),
    NUMBER("seed", INT, seed, "Of the schedule and the samples; the program is always one (1)"),
    {"host", 0, 0, G_OPTION_ARG_FILENAME, &options.host, "The host's name (node000)", "NAME"},
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &options.name,
     "The name of the first thread, of its outermost function and of the program", "TEXT"},
    FLAG("switch-stacks", switch_stacks, "Give each switch a stack"),
    FLAG("faults", faults, "Make a quarter of the samples page-faults, and add a ratio"),
    FLAG("details", details, "Give each sample fields, a mapping, a variable, a mark and a count"),
    FLAG("lost", lost, "Mark a twentieth of CPU 0's time as having lost samples"),
    {0},
};

typedef struct {
    int cpu; /* -1 while it is off the CPUs */
    bool waiting;
    int64_t since_ns;
} made_thread;

typedef struct {
    GRand *random;
    ebs_batch *batch;
    made_thread *threads;
    uint32_t *running; /* by CPU: a thread or EBS_IDLE */
    int busy_cpus;
    int64_t length_ns;
    uint64_t counted[2];
    /* Each segment starts with as many unused entries as this, so that the IDs of two differ. */
    uint32_t padding;
    uint32_t stack_count;
    int64_t segment_rows;
    uint64_t segment_offset;
} machine;

static int below(GRand *random, int limit)
{
    return (int)(((uint64_t)g_rand_int(random) * (uint64_t)limit) >> 32);
}

/* Low numbers are much the likeliest, as a program's hot spots are. */
static int skewed_below(GRand *random, int limit)
{
    double x = g_rand_double(random);
    return (int)(x * x * x * x * limit);
}

static int64_t whole_ticks(double ns)
{
    return (int64_t)(ns / EBS_TICK) * EBS_TICK;
}

static ebs_setup *make_setup(int rank, const char *host)
{
    ebs_setup *setup = ebs_setup_new();
    setup->ebs_version = g_strdup(EBS_VERSION);
    setup->activity = g_strdup("<activity version=\"1\" name=\"made-up\"/>\n");
    setup->target = g_utf8_make_valid(options.name ? options.name : "./solver --made-up", -1);
    setup->host = g_utf8_make_valid(host, -1);
    setup->kernel = g_strdup("6.1.0");
    setup->architecture = g_strdup("x86_64");
    setup->processor = g_strdup("made-up processor");
    setup->job = g_strdup(rank < 0 ? "" : "1");
    setup->rank = rank;
    setup->start_realtime_ns = 1767225600 * EBS_SECOND + whole_ticks(options.start * EBS_SECOND);
    for (int cpu = 0; cpu < options.cpus; cpu++) {
        g_array_append_val(setup->cpus, cpu);
        g_array_append_val(setup->online_cpus, cpu);
    }
    for (int i = 0; i < (options.faults ? 2 : 1); i++) {
        const char *name = i ? "page-faults" : "cpu-clock";
        ebs_recorded_event event = {g_strdup(name), g_strdup(name), g_strdup(name),
                                    .is_clock = !i, .user = true,   .kernel = true};
        g_array_append_val(setup->events, event);
    }
    if (options.faults)
        ebs_metrics_add_ratio(setup->metrics, "ns_per_fault", "cpu-clock", "page-faults");
    setup->rate = 1000;
    setup->has_stacks = setup->has_lifetimes = true;
    setup->has_switches = setup->has_next_threads = setup->has_wakers = options.switches > 0;
    setup->has_switch_stacks = options.switch_stacks && options.switches > 0;
    return setup;
}

static void add_functions(ebs_batch *batch, uint32_t padding)
{
    static const char *const verbs[] = {"solve", "read", "pack",  "update", "find", "merge",
                                        "hash",  "sort", "apply", "reduce", "split"};
    static const char *const nouns[] = {"cell", "row", "halo",   "mesh", "block", "index", "flux",
                                        "edge", "key", "matrix", "page", "queue", "tile"};
    const ebs_module modules[] = {
        {EBS_MODULE_JIT, .path = "solver", .build_id = ""},
        {EBS_MODULE_JIT, .path = "libmesh.so.2", .build_id = ""},
        {EBS_MODULE_KERNEL, .path = "[kernel]", .build_id = ""},
    }; /* none is an ELF file, so that readers look for no binary */
    g_array_append_vals(batch->modules, modules, G_N_ELEMENTS(modules));
    for (uint32_t i = 0; i < padding; i++) {
        g_array_append_val(batch->functions, ((ebs_function){.named = true, .name = "unused"}));
        g_array_append_val(batch->frames, ((ebs_frame){.function = i}));
        g_array_append_val(batch->stacks, ((ebs_stack_node){EBS_ROOT_TRUNCATED, i}));
    }
    for (int i = 0; i < options.functions; i++) {
        g_autofree char *name = g_strdup_printf("%s_%s_%d", verbs[i % G_N_ELEMENTS(verbs)],
                                                nouns[i % G_N_ELEMENTS(nouns)], i);
        const char *outermost = options.name ? options.name : "main";
        ebs_function function = {.module = i % 7 == 6 ? 2 : i % 3 == 2,
                                 .named = true,
                                 .name = ebs_batch_text(batch, i ? name : outermost),
                                 .start = 0x1000 + 0x100 * (uint64_t)i};
        g_array_append_val(batch->functions, function);
        for (int site = 0; site < CALL_SITES; site++) {
            ebs_frame frame = {padding + i, .address = function.start + 0x10 * (uint64_t)site};
            g_array_append_val(batch->frames, frame);
        }
    }
}

static void add_stacks(ebs_batch *batch, uint32_t padding)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    g_autofree int *depths = g_new0(int, options.stacks);
    ebs_stack_node node = {EBS_ROOT_WHOLE, padding};
    g_array_append_val(batch->stacks, node);
    for (int i = 1; i < options.stacks; i++) {
        int parent = below(random, 4) ? i - 1 - skewed_below(random, i) : below(random, i);
        while (depths[parent] >= DEEPEST)
            parent /= 2;
        depths[i] = depths[parent] + 1;
        node.parent = EBS_ROOT_COUNT + padding + parent;
        node.frame = padding + CALL_SITES + below(random, (options.functions - 1) * CALL_SITES);
        g_array_append_val(batch->stacks, node);
    }
}

static void add_code(machine *m)
{
    add_functions(m->batch, m->padding);
    add_stacks(m->batch, m->padding);
    m->stack_count = EBS_ROOT_COUNT + m->batch->stacks->len;
}

static uint32_t some_stack(machine *m)
{
    return EBS_ROOT_COUNT + m->padding + skewed_below(m->random, options.stacks);
}

static uint32_t extend_stack(machine *m, uint32_t stack)
{
    for (int i = 0; i < options.new_nodes; i++) {
        ebs_stack_node node = {stack,
                               m->padding + below(m->random, options.functions * CALL_SITES)};
        g_array_append_val(m->batch->stacks, node);
        stack = m->stack_count++;
    }
    return stack;
}

static void add_transition(machine *m, int64_t time_ns, uint32_t thread, ebs_transition_kind kind,
                           int cpu, uint32_t other)
{
    bool has_stack = options.switch_stacks && (kind == EBS_BLOCKED || kind == EBS_PREEMPTED);
    ebs_transition transition = {time_ns, thread,      other, has_stack ? some_stack(m) : EBS_NONE,
                                 cpu,     .kind = kind};
    if (options.switches)
        g_array_append_val(m->batch->transitions, transition);
    m->threads[thread].since_ns = time_ns;
}

static void add_threads(machine *m)
{
    int per_process = (options.threads + options.processes - 1) / options.processes;
    for (int cpu = 0; cpu < options.cpus; cpu++)
        m->running[cpu] = cpu < options.threads ? (uint32_t)cpu : EBS_IDLE;
    m->busy_cpus = MIN(options.cpus, options.threads);
    for (int i = 0; i < options.threads; i++) {
        int first = i - i % per_process;
        g_autofree char *name =
            i == first ? g_strdup("solver") : g_strdup_printf("worker-%d", i - first);
        ebs_thread thread = {.id = i,
                             .pid = FIRST_TID + first,
                             .tid = FIRST_TID + i,
                             .process = first,
                             .parent = i == first ? EBS_NONE : (uint32_t)first,
                             .name =
                                 ebs_batch_text(m->batch, !i && options.name ? options.name : name),
                             .start_ns = EBS_NO_TIME,
                             .end_ns = EBS_NO_TIME};
        g_array_append_val(m->batch->threads, thread);
        bool runs = i < options.cpus;
        m->threads[i] = (made_thread){.cpu = runs ? i : -1, .waiting = !runs};
        add_transition(m, 0, i, runs ? EBS_FOUND_RUNNING : EBS_FOUND_WAITING, m->threads[i].cpu,
                       EBS_NONE);
    }
}

static int some_busy_cpu(machine *m)
{
    int cpu = below(m->random, options.cpus);
    while (m->running[cpu] == EBS_IDLE)
        cpu = (cpu + 1) % options.cpus;
    return cpu;
}

/* A thread that is off the CPUs, or EBS_IDLE. */
static uint32_t some_other_thread(machine *m)
{
    if (m->busy_cpus == options.threads)
        return EBS_IDLE;
    int thread = skewed_below(m->random, options.threads);
    while (m->threads[thread].cpu >= 0)
        thread = (thread + 1) % options.threads;
    return thread;
}

static void switch_in(machine *m, int64_t time_ns, uint32_t id, int cpu, uint32_t waker)
{
    made_thread *thread = &m->threads[id];
    if (thread->waiting)
        add_transition(m, MAX(thread->since_ns, time_ns - EBS_TICK * (10 + below(m->random, 90))),
                       id, EBS_WOKEN, -1, waker);
    add_transition(m, time_ns, id, EBS_SWITCHED_IN, cpu, EBS_NONE);
    thread->cpu = cpu;
    m->running[cpu] = id;
    m->busy_cpus++;
}

/* One switch-out. The load rises and falls over the run, but some CPU always stays busy. */
static void add_switch(machine *m, int64_t time_ns)
{
    int phase = (int)(time_ns * 8 / m->length_ns);
    int wanted = MAX(1, options.cpus * (phase % 4 == 3 ? 1 : 3 + phase % 2) / 4);
    int cpu = some_busy_cpu(m);
    uint32_t leaving = m->running[cpu];
    uint32_t next = m->busy_cpus > wanted ? EBS_IDLE : some_other_thread(m);
    bool preempted = next != EBS_IDLE && below(m->random, 5) == 0;
    add_transition(m, time_ns, leaving, preempted ? EBS_PREEMPTED : EBS_BLOCKED, cpu, next);
    m->threads[leaving].cpu = -1;
    m->threads[leaving].waiting = !preempted;
    m->running[cpu] = EBS_IDLE;
    m->busy_cpus--;
    if (next != EBS_IDLE)
        switch_in(m, time_ns, next, cpu, leaving);
    while (m->busy_cpus < MIN(wanted, options.threads)) {
        cpu = below(m->random, options.cpus);
        if (m->running[cpu] == EBS_IDLE)
            switch_in(m, time_ns, some_other_thread(m), cpu, EBS_WOKEN_BY_INTERRUPT);
    }
}

static void add_details(machine *m, ebs_sample *sample)
{
    ebs_batch *batch = m->batch;
    int64_t now = sample->time_ns;
    uint32_t thread = sample->thread;
    ebs_sample_fields fields = {.present = EBS_FIELD_BIT(EBS_FIELD_COUNT) - 1,
                                .data_address = 0x1000 + below(m->random, 64),
                                .branch_count = 1,
                                .counter_count = 1,
                                .branches = &(ebs_branch){.to = 1},
                                .counters = &(ebs_counter_value){.value = 5}};
    sample->fields = ebs_batch_fields(batch, &fields);
    g_array_append_val(batch->mappings,
                       ((ebs_recorded_mapping){now, EBS_MAPPED, 0, EBS_NONE, .start = 0x1000,
                                               .size = 0x1000, .path = "solver"}));
    g_array_append_val(batch->variables,
                       ((ebs_variable){now, .start = 0x1000, .size = 32, .name = "table"}));
    g_array_append_val(batch->marks,
                       ((ebs_mark){now, thread, below(m->random, 3), .name = "step"}));
    g_array_append_val(batch->counts,
                       ((ebs_recorded_count){now, now, 0, thread, sample->cpu, .value = 1}));
}

static void add_sample(machine *m, int64_t time_ns)
{
    int cpu = some_busy_cpu(m);
    uint32_t event = options.faults && below(m->random, 4) == 0;
    ebs_sample sample = {
        time_ns, event ? FAULT_WEIGHT : EBS_MS, m->running[cpu], some_stack(m), event, .cpu = cpu};
    sample.stack = extend_stack(m, sample.stack);
    if (options.details)
        add_details(m, &sample);
    g_array_append_val(m->batch->samples, sample);
    m->counted[event] += sample.weight;
}

static ebs_error *write_batch(machine *m, ebs_writer *writer, int64_t time_ns)
{
    ebs_window window = {0, time_ns};
    g_array_append_val(m->batch->windows, window);
    m->batch->totals.time_ns = time_ns;
    for (int i = 0; i < (options.faults ? 2 : 1); i++)
        m->batch->totals.events[i] = (ebs_event_totals){.counted = m->counted[i],
                                                        .sample_after = i ? FAULT_WEIGHT : EBS_MS,
                                                        .running_fraction = 1};
    ebs_error *error = ebs_writer_write(writer, m->batch);
    m->segment_rows += m->batch->samples->len + m->batch->transitions->len;
    ebs_batch_free(m->batch);
    m->batch = ebs_batch_new();
    return error;
}

static void begin_segment_if_due(machine *m, const ebs_writer *writer)
{
    uint64_t size = ebs_writer_size(writer);
    if (options.segment_rows
            ? m->segment_rows < options.segment_rows
            : !ebs_segment_is_full(0, m->stack_count - options.stacks, size - m->segment_offset))
        return;
    m->batch->begins_segment = true;
    m->padding = (m->padding + 3) % 7;
    m->segment_rows = 0;
    m->segment_offset = size;
    add_code(m);
}

/* Somewhere in the `index`th of `count` equal parts of the run. */
static int64_t time_of(machine *m, int64_t index, int64_t count)
{
    if (index == count)
        return INT64_MAX;
    return whole_ticks(((double)index + g_rand_double(m->random)) * m->length_ns / count);
}

static ebs_error *simulate(machine *m, ebs_writer *writer)
{
    add_code(m);
    int64_t batch_rows = MIN(options.segment_rows ?: BATCH_ROWS, BATCH_ROWS);
    add_threads(m);
    int64_t samples = 0, switches = 0;
    int64_t sample_ns = time_of(m, 0, options.samples), switch_ns = time_of(m, 0, options.switches);
    while (MIN(sample_ns, switch_ns) < INT64_MAX) {
        if (m->batch->samples->len + m->batch->transitions->len >= batch_rows) {
            EBS_TRY(write_batch(m, writer, MIN(sample_ns, switch_ns)));
            begin_segment_if_due(m, writer);
        }
        if (sample_ns < switch_ns) {
            add_sample(m, sample_ns);
            sample_ns = time_of(m, ++samples, options.samples);
        } else {
            add_switch(m, switch_ns);
            switch_ns = time_of(m, ++switches, options.switches);
        }
    }
    for (int i = 0; i < options.threads; i++)
        add_transition(m, m->length_ns, i, EBS_LEFT_RECORD, m->threads[i].cpu, EBS_NONE);
    if (options.lost) {
        ebs_gap gap = {EBS_LOST_SAMPLES, 0, whole_ticks(m->length_ns * 0.5),
                       whole_ticks(m->length_ns * 0.55), 123};
        g_array_append_val(m->batch->gaps, gap);
        m->batch->totals.lost = m->batch->totals.lost_samples = gap.records;
    }
    m->batch->totals.stop_reason = EBS_STOP_DURATION;
    return write_batch(m, writer, m->length_ns);
}

static ebs_error *write_result(const char *path, int rank, const char *host)
{
    ebs_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0)
        return ebs_error_errno(errno, "cannot write %s", path);
    g_autoptr(ebs_setup) setup = make_setup(rank, host);
    g_autoptr(ebs_writer) writer = NULL;
    EBS_TRY(ebs_writer_new(fd, setup, &writer));

    g_autoptr(GRand) random = g_rand_new_with_seed(options.seed + MAX(rank, 0));
    g_autofree made_thread *threads = g_new0(made_thread, options.threads);
    g_autofree uint32_t *running = g_new0(uint32_t, options.cpus);
    double seconds = MAX(1, MAX(options.samples, options.switches / 10) / 750.0 / options.cpus);
    machine m = {random, ebs_batch_new(), threads, running,
                 .length_ns =
                     whole_ticks((options.seconds > 0 ? options.seconds : seconds) * EBS_SECOND)};
    ebs_error *error = simulate(&m, writer);
    ebs_batch_free(m.batch);
    return error;
}

static ebs_error *write_results(void)
{
    if (!options.output || options.samples < 0 || options.switches < 0 || options.threads < 1 ||
        options.processes < 1 || options.cpus < 1 || options.functions < 2 || options.stacks < 1 ||
        options.ranks_per_host < 1 || options.segment_rows < 0)
        return ebs_error_usage("-o is missing or a number is too small; see --help");
    if (!options.ranks)
        return write_result(options.output, options.rank, options.host ? options.host : "node000");
    if (g_mkdir_with_parents(options.output, 0755) < 0)
        return ebs_error_errno(errno, "cannot make %s", options.output);
    for (int rank = 0; rank < options.ranks; rank++) {
        g_autofree char *path = g_strdup_printf("%s/rank%04d.ebs", options.output, rank);
        g_autofree char *host = g_strdup_printf("node%03d", rank / options.ranks_per_host);
        EBS_TRY(write_result(path, rank, options.host ? options.host : host));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new("-o FILE");
    g_autoptr(GError) mistake = NULL;
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(ebs_error) error = g_option_context_parse(context, &argc, &argv, &mistake)
                                     ? write_results()
                                     : ebs_error_usage("%s", mistake->message);
    if (error)
        fprintf(stderr, "make_result: %s\n", error->message);
    return error ? 1 : 0;
}
