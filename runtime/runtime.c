#include "runtime/runtime.h"

#include <inttypes.h>

#include "base/units.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/namespace.h"
#include "runtime/python/python.h"

#define IDLE_AFTER_NS (250 * EBS_MS)
#define IDLE_PATIENCE_NS (10 * EBS_MS)
#define RING_DELAY_NS (20 * EBS_US) /* from a sample's time until its record can be read */

static const ebs_language *const languages[] = {&ebs_python, &ebs_hotspot};

enum {
    LANGUAGES = G_N_ELEMENTS(languages)
};

typedef struct {
    const ebs_language *language;
    void *shared; /* NULL until a process has it */
    unsigned processes;
    int64_t last_sample_ns;
    uint64_t samples[EBS_READ_OUTCOMES];
    bool denied;
} language_state;

struct ebs_runtimes {
    ebs_language_context context;
    ebs_memory_reader reader;
    language_state states[LANGUAGES];
    ebs_runtime_sample sample; /* the one at hand */
    GArray *stack;
    GPtrArray *renamed; /* of ebs_runtime */
};

struct ebs_runtime {
    ebs_runtimes *runtimes;
    language_state *state;
    void *process;
    pid_t pid;
    bool renamed;
};

ebs_runtimes *ebs_runtimes_new(ebs_memory_reader reader, bool interpreter_frames,
                               ebs_notices *notices)
{
    ebs_runtimes *runtimes = g_new(ebs_runtimes, 1);
    *runtimes = (ebs_runtimes){
        .context = {.names = ebs_runtime_names_new(),
                    .notices = notices,
                    .interpreter_frames = interpreter_frames},
        .reader = reader,
        .stack = g_array_new(FALSE, FALSE, sizeof(ebs_mixed_frame)),
        .renamed = g_ptr_array_new(),
    };
    for (size_t i = 0; i < LANGUAGES; i++)
        runtimes->states[i].language = languages[i];
    return runtimes;
}

void ebs_runtimes_free(ebs_runtimes *runtimes)
{
    if (!runtimes)
        return;
    for (language_state *state = runtimes->states; state < runtimes->states + LANGUAGES; state++)
        if (state->shared)
            state->language->end(state->shared);
    ebs_memory_free(runtimes->context.memory);
    ebs_runtime_names_free(runtimes->context.names);
    g_array_unref(runtimes->stack);
    g_ptr_array_unref(runtimes->renamed);
    g_free(runtimes);
}

int64_t ebs_runtimes_next_read_ns(const ebs_runtimes *runtimes, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    for (size_t i = 0; i < LANGUAGES; i++) {
        const language_state *state = &runtimes->states[i];
        if (!state->processes)
            continue;
        int64_t patience_ns = state->language->patience_ns(state->shared, now_ns);
        int64_t since_ns = MAX(now_ns - state->last_sample_ns, 0);
        if (since_ns > IDLE_AFTER_NS)
            patience_ns = MAX(patience_ns, IDLE_PATIENCE_NS);
        /* A running thread's samples come at even steps, so this wakes just after the next one. */
        next_ns = MIN(next_ns, now_ns - since_ns % patience_ns + patience_ns + RING_DELAY_NS);
    }
    return next_ns;
}

int ebs_runtimes_bpf_program(const ebs_runtimes *runtimes)
{
    for (size_t i = 0; i < LANGUAGES; i++)
        if (runtimes->states[i].shared && languages[i]->bpf_program)
            return languages[i]->bpf_program(runtimes->states[i].shared);
    return -1;
}

static void add_count(GPtrArray *parts, uint64_t count, const char *what)
{
    if (count)
        g_ptr_array_add(parts, g_strdup_printf("%" PRIu64 " %s", count, what));
}

static void add_notice(const ebs_runtimes *runtimes, const language_state *state)
{
    const char *name = state->language->name;
    const uint64_t *samples = state->samples;
    if (state->denied) {
        ebs_notice(runtimes->context.notices,
                   "a %s process has native frames only, since this user may not read its memory; "
                   "run ebs as root, or launch the program with ebs",
                   name);
    }
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    add_count(parts, samples[EBS_READ_LATE], "read a moment late");
    add_count(parts, samples[EBS_READ_IN_PART], "without some frames");
    add_count(parts, samples[EBS_READ_FAILED], "with native frames only");
    if (!parts->len)
        return;
    g_ptr_array_add(parts, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)parts->pdata);
    uint64_t total = 0;
    for (ebs_read_outcome each = EBS_READ_IN_TIME; each < EBS_READ_OUTCOMES; each++)
        total += samples[each];
    ebs_notice(runtimes->context.notices, "%s stacks: %" PRIu64 " in all, %s", name, total, list);
}

void ebs_runtimes_add_notices(const ebs_runtimes *runtimes)
{
    for (size_t i = 0; i < LANGUAGES; i++)
        add_notice(runtimes, &runtimes->states[i]);
    if (ebs_runtime_names_are_full(runtimes->context.names))
        ebs_notice(runtimes->context.notices,
                   "the names of Python and Java functions passed 32 MiB, and later ones were left "
                   "out; record for a shorter time");
}

/* An index into `languages`, or LANGUAGES. */
static size_t language_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    size_t i = 0;
    while (i < LANGUAGES && !languages[i]->is_named(slash ? slash + 1 : path))
        i++;
    return i;
}

bool ebs_runtime_may_be_in(const char *path)
{
    return language_of(path) < LANGUAGES;
}

void ebs_runtime_note_renaming(ebs_runtime *runtime)
{
    if (runtime->renamed || !runtime->state->language->name_threads)
        return;
    runtime->renamed = true;
    g_ptr_array_add(runtime->runtimes->renamed, runtime);
}

typedef struct {
    pid_t pid;
    GHashTable *tids; /* or NULL */
    ebs_runtime_name_visitor visit;
    void *context;
} translating;

static void translate_name(void *context, pid_t tid, const char *name)
{
    const translating *self = context;
    if (self->tids)
        tid = GPOINTER_TO_INT(g_hash_table_lookup(self->tids, GINT_TO_POINTER(tid)));
    self->visit(self->context, self->pid, tid, name);
}

void ebs_runtimes_name_threads(ebs_runtimes *runtimes, ebs_runtime_name_visitor visit,
                               void *context)
{
    for (guint i = 0; i < runtimes->renamed->len; i++) {
        ebs_runtime *runtime = runtimes->renamed->pdata[i];
        g_autoptr(GHashTable) tids = ebs_namespace_tids(runtime->pid);
        ebs_memory_refresh(runtimes->context.memory, runtime->pid);
        runtime->state->language->name_threads(runtime->process, translate_name,
                                               &(translating){runtime->pid, tids, visit, context});
        runtime->renamed = false;
    }
    g_ptr_array_set_size(runtimes->renamed, 0);
}

static ebs_runtime *wrap(ebs_runtimes *runtimes, language_state *state, pid_t pid, void *process)
{
    if (!process)
        return NULL;
    state->processes++;
    ebs_runtime *runtime = g_new(ebs_runtime, 1);
    *runtime = (ebs_runtime){runtimes, state, process, .pid = pid};
    ebs_runtime_note_renaming(runtime);
    return runtime;
}

ebs_runtime *ebs_runtime_open(ebs_runtimes *runtimes, pid_t pid, const ebs_runtime_image *image)
{
    size_t index = language_of(image->path);
    if (index == LANGUAGES)
        return NULL;
    language_state *state = &runtimes->states[index];
    if (!runtimes->context.memory)
        runtimes->context.memory = ebs_memory_new(runtimes->reader);
    if (!state->shared)
        state->shared = state->language->begin(&runtimes->context);
    return wrap(runtimes, state, pid, state->language->open(state->shared, image));
}

ebs_runtime *ebs_runtime_fork(const ebs_runtime *parent, pid_t pid)
{
    return wrap(parent->runtimes, parent->state, pid,
                parent->state->language->fork(parent->process));
}

void ebs_runtime_free(ebs_runtime *runtime)
{
    if (!runtime)
        return;
    g_ptr_array_remove_fast(runtime->runtimes->renamed, runtime);
    runtime->state->processes--;
    runtime->state->language->close(runtime->process);
    g_free(runtime);
}

static bool step_generated_code(void *context, ebs_unwind_step *step)
{
    const ebs_runtime *runtime = context;
    return runtime->state->language->step(runtime->process, &runtime->runtimes->sample, step);
}

void ebs_runtime_begin_sample(ebs_runtime *runtime, pid_t tid, int64_t time_ns,
                              ebs_unwind_input *input, uint64_t sp)
{
    ebs_runtime_sample *sample = &runtime->runtimes->sample;
    *sample = (ebs_runtime_sample){runtime->pid, tid, time_ns, .stack = input->stack,
                                   .stack_size = input->stack_size};
    if (input->registers)
        ebs_registers_from_sample(input->abi, &sample->registers, input->registers,
                                  input->register_mask ?: input->abi->sample_mask);
    sample->stack_start = sp ?: sample->registers.values[input->abi->sp];
    ebs_memory_refresh_for(runtime->runtimes->context.memory, runtime->pid, time_ns);
    input->step = step_generated_code;
    input->step_context = runtime;
}

const GArray *ebs_runtime_mix(ebs_runtime *runtime, const ebs_unwound_frame *frames,
                              const ebs_unwind_outcome *outcome)
{
    ebs_runtimes *runtimes = runtime->runtimes;
    language_state *state = runtime->state;
    ebs_runtime_sample *sample = &runtimes->sample;
    sample->native = frames;
    sample->depth = outcome->depth;
    sample->whole = outcome->whole;
    GArray *stack = g_array_set_size(runtimes->stack, 0);
    ebs_read_outcome read = state->language->read(runtime->process, sample, stack);
    bool denied = ebs_memory_was_denied(runtimes->context.memory);
    state->samples[read] += !denied;
    state->last_sample_ns = sample->time_ns;
    state->denied |= denied;
    return read == EBS_READ_NOTHING || read == EBS_READ_FAILED ? NULL : stack;
}
