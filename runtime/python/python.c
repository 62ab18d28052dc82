#define EBS_PYTHON_READ ebs_memory_read
#include "runtime/python/python.h"

#include <errno.h>

#include "base/each.h"
#include "base/units.h"
#include "runtime/python/merge.h"
#include "runtime/python/sampler.h"

#define PROMPT_PATIENCE_NS EBS_MS
#define SETTLED_PATIENCE_NS (25 * EBS_MS)
/* After a thread or a code object that is new, more are likely, and may be gone soon. */
#define SETTLING_NS (100 * EBS_MS)
#define SEARCH_EVERY_NS (10 * EBS_MS)
#define LARGEST_STACK (1024 * EBS_MIB)

enum {
    MOST_THREADS = 4096, /* of one process */
    TRIES = 2            /* the thread runs on, and may change its frames in mid-reading */
};

typedef struct {
    const ebs_language_context *context;
    ebs_python_codes *codes;
    ebs_python_sampler *sampler; /* NULL without BPF */
    bool tried_sampler;
    uint32_t next_serial;
    int64_t unsettled_ns;
    ebs_python_reading late_reading;
} python_state;

typedef struct {
    pid_t tid;
    ebs_python_thread python;
    bool followed; /* the BPF program has `python` */
    int64_t searched_ns;
    ebs_page_list pages; /* that its last reading needed */
} known_thread;

typedef struct {
    python_state *shared;
    ebs_python_interpreter interpreter;
    pid_t pid;
    GHashTable *threads; /* of known_thread, by TID */
} python_process;

static bool is_named(const char *file_name)
{
    return g_str_has_prefix(file_name, "python") || g_str_has_prefix(file_name, "libpython") ||
           g_str_has_prefix(file_name, "libpypy");
}

static void *begin(const ebs_language_context *context)
{
    python_state *shared = g_new0(python_state, 1);
    shared->context = context;
    shared->codes = ebs_python_codes_new(context);
    return shared;
}

static void end(void *state)
{
    python_state *shared = state;
    ebs_python_sampler_free(shared->sampler);
    ebs_python_codes_free(shared->codes);
    g_free(shared);
}

static python_process *new_process(python_state *shared, const ebs_python_build *build)
{
    python_process *process = g_new(python_process, 1);
    *process = (python_process){
        .shared = shared,
        .interpreter = {shared->context, shared->codes, *build, .serial = shared->next_serial++},
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    shared->unsettled_ns = ebs_clock_ns(CLOCK_MONOTONIC);
    return process;
}

static void *open_process(void *state, const ebs_runtime_image *image)
{
    python_state *shared = state;
    ebs_python_build build;
    return ebs_python_identify(image, shared->context->notices, &build)
               ? new_process(shared, &build)
               : NULL;
}

static void *fork_process(void *state)
{
    const python_process *parent = state;
    return new_process(parent->shared, &parent->interpreter.build);
}

static void forget_threads(python_process *process)
{
    if (process->shared->sampler) {
        EBS_EACH_VALUE(known_thread, thread, process->threads)
            ebs_python_sampler_follow(process->shared->sampler, process->pid, thread->tid, NULL);
    }
    g_hash_table_remove_all(process->threads);
}

static void close_process(void *state)
{
    python_process *process = state;
    forget_threads(process);
    g_hash_table_unref(process->threads);
    g_free(process);
}

/* A trampoline of -X perf on x86-64 has no call-frame rules, and no frame pointer before 3.14. It
 * moves the stack by one word and calls the interpreter's loop. */
static bool step(void *state, const ebs_runtime_sample *sample, ebs_unwind_step *frame)
{
    const python_process *process = state;
    if (frame->fp == frame->sp)
        return false;
    for (uint64_t words = !frame->interrupted; words < 2; words++) {
        uint64_t slot = frame->sp + words * sizeof slot, caller = ebs_copied_word(sample, slot);
        /* Where the copy ends too soon, the walk must learn how much more it needed. */
        if (ebs_python_holds(&process->interpreter, caller) ||
            slot - sample->stack_start >= sample->stack_size) {
            frame->pc = caller;
            frame->sp = slot + sizeof slot;
            return true;
        }
    }
    return false;
}

/* The PyThreadState of the thread whose stack pointer is `sp`. Python before 3.11 does not keep a
 * thread's TID, and in a container it has another. But the C library puts a thread's pthread_t just
 * above its stack. The main thread's stack is above them all, and its state is the oldest. */
static uint64_t find_thread_state(ebs_memory *memory, const ebs_python_build *build, uint64_t sp)
{
    const ebs_python_layout *layout = &build->layout;
    uint64_t oldest = 0, nearest = 0, least = LARGEST_STACK;
    unsigned steps = 0;
    for (uint64_t each = ebs_memory_word(memory, build->runtime + layout->runtime_interpreters);
         each && steps++ < MOST_THREADS;
         each = ebs_memory_word(memory, each + layout->interpreter_next)) {
        for (uint64_t thread = ebs_memory_word(memory, each + layout->interpreter_threads);
             thread && steps++ < MOST_THREADS;
             thread = ebs_memory_word(memory, thread + layout->thread_next)) {
            uint64_t above = ebs_memory_word(memory, thread + layout->thread_pthread) - sp;
            if (above < least) {
                least = above;
                nearest = thread;
            }
            oldest = thread;
        }
    }
    return nearest ?: oldest;
}

/* Returns whether it found another state than the thread had. */
static bool search_again(python_process *process, known_thread *thread,
                         const ebs_runtime_sample *sample)
{
    python_state *shared = process->shared;
    if (thread->python.state && sample->time_ns - thread->searched_ns < SEARCH_EVERY_NS)
        return false;
    thread->searched_ns = sample->time_ns;
    uint64_t state = find_thread_state(shared->context->memory, &process->interpreter.build,
                                       sample->stack_start);
    if (!state || state == thread->python.state)
        return false;
    thread->python = (ebs_python_thread){state, process->interpreter.build.layout.frame};
    thread->followed = false;
    return true;
}

static known_thread *thread_of(python_process *process, const ebs_runtime_sample *sample)
{
    known_thread *thread = g_hash_table_lookup(process->threads, GINT_TO_POINTER(sample->tid));
    if (thread)
        return thread;
    if (g_hash_table_size(process->threads) == MOST_THREADS)
        forget_threads(process);
    process->pid = sample->pid;
    thread = g_new0(known_thread, 1);
    thread->tid = sample->tid;
    g_hash_table_insert(process->threads, GINT_TO_POINTER(sample->tid), thread);
    search_again(process, thread, sample);
    return thread;
}

static ebs_read_outcome read_late(python_process *process, known_thread *thread,
                                  const ebs_runtime_sample *sample, GArray *stack)
{
    python_state *shared = process->shared;
    ebs_memory *memory = shared->context->memory;
    ebs_memory_refresh(memory, sample->pid);
    ebs_memory_prefetch(memory, &thread->pages);
    ebs_python_walk(memory, &thread->python, false, &shared->late_reading);
    ebs_memory_note_pages(memory, &thread->pages);
    int64_t late_ns = MAX(ebs_clock_ns(CLOCK_MONOTONIC) - sample->time_ns, 1);
    return ebs_python_merge(&process->interpreter, sample, &shared->late_reading, late_ns, stack);
}

static ebs_read_outcome read_frames(void *state, const ebs_runtime_sample *sample, GArray *stack)
{
    python_process *process = state;
    python_state *shared = process->shared;
    const ebs_python_reading *in_time =
        shared->sampler ? ebs_python_sampler_take(shared->sampler, sample->tid, sample->time_ns)
                        : NULL;
    if (!ebs_python_is_running(&process->interpreter, sample) && !(in_time && in_time->count))
        return EBS_READ_NOTHING;
    known_thread *thread = thread_of(process, sample);
    ebs_read_outcome outcome = EBS_READ_FAILED;
    if (in_time)
        outcome = ebs_python_merge(&process->interpreter, sample, in_time, 0, stack);
    for (int i = 0; !in_time && outcome >= EBS_READ_IN_PART && i < TRIES; i++)
        outcome = read_late(process, thread, sample, stack);
    /* A thread that C code made gets a new state each time that it calls into Python. */
    if ((outcome == EBS_READ_FAILED || outcome == EBS_READ_NOTHING) &&
        search_again(process, thread, sample))
        outcome = read_late(process, thread, sample, stack);
    if (shared->sampler && thread->python.state && !thread->followed) {
        ebs_python_sampler_follow(shared->sampler, sample->pid, sample->tid, &thread->python);
        thread->followed = true;
    }
    shared->unsettled_ns =
        MAX(shared->unsettled_ns, in_time ? process->interpreter.new_code_ns : sample->time_ns);
    return outcome;
}

static int64_t patience_ns(void *state, int64_t now_ns)
{
    const python_state *shared = state;
    return shared->sampler && now_ns - shared->unsettled_ns > SETTLING_NS ? SETTLED_PATIENCE_NS
                                                                          : PROMPT_PATIENCE_NS;
}

/* It is loaded here, since only a live run asks for it. */
static int bpf_program(void *state)
{
    python_state *shared = state;
    if (!shared->tried_sampler && shared->next_serial) {
        shared->tried_sampler = true;
        shared->sampler = ebs_python_sampler_new();
        if (!shared->sampler && errno != EPERM)
            ebs_notice(shared->context->notices,
                       "Python's frames are read after each sample, since this kernel does not "
                       "take the BPF program (%s); it needs Linux 5.8",
                       g_strerror(errno));
    }
    return shared->sampler ? ebs_python_sampler_program(shared->sampler) : -1;
}

const ebs_language ebs_python = {
    .name = "Python",
    .is_named = is_named,
    .begin = begin,
    .end = end,
    .open = open_process,
    .fork = fork_process,
    .close = close_process,
    .step = step,
    .read = read_frames,
    .patience_ns = patience_ns,
    .bpf_program = bpf_program,
};
