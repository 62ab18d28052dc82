#include "runtime/hotspot/hotspot.h"

#include "base/units.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/threads.h"

#define PATIENCE_NS (20 * EBS_MS)
#define RETRY_NS (20 * EBS_MS)

typedef struct {
    ebs_jvm jvm;
    ebs_jvm_tables tables;
    char *path;
    bool unknown_version;
    int64_t retry_ns;
    ebs_jvm_code code;
} java_process;

static bool is_named(const char *file_name)
{
    return g_str_equal(file_name, "libjvm.so");
}

static void *begin(const ebs_language_context *context)
{
    return g_memdup2(context, sizeof *context);
}

static void *open_process(void *shared, const ebs_runtime_image *image)
{
    const ebs_language_context *context = shared;
    ebs_jvm_tables tables;
    bool is_hotspot = ebs_jvm_find_tables(image, &tables);
    if (!is_hotspot || ebs_abi_of_elf(image->elf) != &ebs_abi_x86_64) {
        ebs_notice(context->notices,
                   "%s has native frames only: ebs reads HotSpot on x86-64; "
                   "-XX:+PreserveFramePointer and a perf map give names",
                   image->path);
        return NULL;
    }
    java_process *process = g_new(java_process, 1);
    *process =
        (java_process){.jvm.context = context, .tables = tables, .path = g_strdup(image->path)};
    process->code.library_start = image->start;
    process->code.library_end = image->end;
    process->code.methods = ebs_jvm_methods_new(&process->jvm);
    process->code.sites = ebs_jvm_sites_new(&process->jvm, process->code.methods);
    return process;
}

/* A JVM forks only to run another program. */
static void *fork_process(void *parent G_GNUC_UNUSED)
{
    return NULL;
}

static void close_process(void *state)
{
    java_process *process = state;
    ebs_jvm_sites_free(process->code.sites);
    ebs_jvm_methods_free(process->code.methods);
    g_free(process->path);
    g_free(process);
}

/* The tables are filled only once the library has been loaded and the JVM has started. */
static bool is_ready(java_process *process, int64_t time_ns)
{
    ebs_jvm *jvm = &process->jvm;
    if (process->code.low || process->unknown_version || time_ns < process->retry_ns)
        return process->code.low;
    process->retry_ns = time_ns + RETRY_NS;
    uint32_t major = ebs_jvm_read_tables(&process->tables, jvm);
    if (!major || !jvm->at.pc_size || !ebs_jvm_word(jvm, jvm->at.call_stub_return))
        return false;
    if (!jvm->row) {
        g_autofree char *known = ebs_jvm_known_versions();
        ebs_notice(jvm->context->notices,
                   "%s is Java %u, so it has native frames only; ebs reads Java %s", process->path,
                   major, known);
        process->unknown_version = true;
    } else {
        process->code.low = ebs_jvm_word(jvm, jvm->at.code_low);
        process->code.high = ebs_jvm_word(jvm, jvm->at.code_high);
    }
    return process->code.low;
}

static bool step(void *state, const ebs_runtime_sample *sample, ebs_unwind_step *frame)
{
    java_process *process = state;
    return is_ready(process, sample->time_ns) && ebs_jvm_step(&process->code, sample, frame);
}

static ebs_read_outcome read_frames(void *state, const ebs_runtime_sample *sample, GArray *stack)
{
    java_process *process = state;
    return ebs_jvm_read_frames(&process->code, sample, stack);
}

static int64_t patience_ns(void *shared G_GNUC_UNUSED, int64_t now_ns G_GNUC_UNUSED)
{
    return PATIENCE_NS;
}

static void name_threads(void *state, ebs_thread_name_visitor visit, void *context)
{
    java_process *process = state;
    if (is_ready(process, ebs_clock_ns(CLOCK_MONOTONIC)))
        ebs_jvm_name_threads(&process->jvm, visit, context);
}

const ebs_language ebs_hotspot = {
    .name = "Java",
    .is_named = is_named,
    .begin = begin,
    .end = g_free,
    .open = open_process,
    .fork = fork_process,
    .close = close_process,
    .step = step,
    .read = read_frames,
    .patience_ns = patience_ns,
    .name_threads = name_threads,
};
