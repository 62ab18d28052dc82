#include "runtime/hotspot/hotspot.h"

#include "base/units.h"
#include "runtime/hotspot/sites.h"
#include "runtime/hotspot/threads.h"

#define PATIENCE_NS (20 * EBS_MS)
#define RETRY_NS (20 * EBS_MS)

/* An interpreted frame, as offsets from its frame pointer. */
enum {
    WORD = 8,
    RETURN_ADDRESS = WORD,
    CALLER_SP = -WORD,
    METHOD = -3 * WORD,
    BYTECODE_POINTER = -8 * WORD,
    /* r13 has the bytecode pointer while the interpreter runs, and the caller's sp at its entry. */
    R13 = 13,
    MOST_ARGUMENT_BYTES = 4096
};

typedef struct {
    ebs_jvm jvm;
    ebs_jvm_tables tables;
    char *path;
    bool unknown_version;
    int64_t retry_ns;
    uint64_t code_low; /* of the code cache; 0 until the JVM has made it */
    uint64_t code_high;
    ebs_jvm_methods *methods;
    ebs_jvm_sites *sites;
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
    process->methods = ebs_jvm_methods_new(&process->jvm);
    process->sites = ebs_jvm_sites_new(&process->jvm, process->methods);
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
    ebs_jvm_sites_free(process->sites);
    ebs_jvm_methods_free(process->methods);
    g_free(process->path);
    g_free(process);
}

/* The tables are filled only once the library has been loaded and the JVM has started. */
static bool is_ready(java_process *process, int64_t time_ns)
{
    ebs_jvm *jvm = &process->jvm;
    if (process->code_low || process->unknown_version || time_ns < process->retry_ns)
        return process->code_low;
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
        process->code_low = ebs_jvm_word(jvm, jvm->at.code_low);
        process->code_high = ebs_jvm_word(jvm, jvm->at.code_high);
    }
    return process->code_low;
}

static bool in_code_cache(const java_process *process, uint64_t address)
{
    return address >= process->code_low && address < process->code_high;
}

/* The JVM takes a frame out of code that has become invalid by changing its return address. */
static const ebs_jvm_site *site_of(java_process *process, const ebs_runtime_sample *sample,
                                   const ebs_unwind_step *frame)
{
    if (!in_code_cache(process, frame->pc))
        return NULL;
    const ebs_jvm_site *site =
        ebs_jvm_site_at(process->sites, frame->pc, frame->interrupted, sample->time_ns);
    if (!site || frame->interrupted || frame->pc != site->blob->deopt_handler)
        return site;
    uint64_t original = ebs_copied_word(sample, frame->sp + site->blob->original_pc);
    return original > site->blob->code && original < site->blob->end
               ? ebs_jvm_site_at(process->sites, original, false, sample->time_ns)
               : site;
}

static bool returns_to_java(java_process *process, const ebs_runtime_sample *sample, uint64_t slot)
{
    uint64_t address = ebs_copied_word(sample, slot);
    const ebs_jvm_site *site =
        in_code_cache(process, address)
            ? ebs_jvm_site_at(process->sites, address, false, sample->time_ns)
            : NULL;
    return site && site->follows_call;
}

/* 0 for any frame but the sampled one. */
static uint64_t sampled_r13(const ebs_runtime_sample *sample, const ebs_unwind_step *frame)
{
    return frame->sp == sample->stack_start && ebs_register_known(&sample->registers, R13)
               ? sample->registers.values[R13]
               : 0;
}

/* NULL while the interpreter is entering or leaving a method, and has no frame of its own. */
static const ebs_runtime_frame *interpreted_frame(java_process *process,
                                                  const ebs_runtime_sample *sample,
                                                  const ebs_unwind_step *frame)
{
    if (frame->fp + BYTECODE_POINTER < frame->sp ||
        (frame->interrupted && returns_to_java(process, sample, frame->sp)))
        return NULL;
    uint64_t method = ebs_copied_word(sample, frame->fp + METHOD), r13 = sampled_r13(sample, frame);
    /* The pointer in the frame is brought up to date only at a call. */
    const ebs_runtime_frame *running =
        r13 ? ebs_jvm_frame_at_pointer(process->methods, method, r13, sample->time_ns) : NULL;
    return running
               ?: ebs_jvm_frame_at_pointer(process->methods, method,
                                           ebs_copied_word(sample, frame->fp + BYTECODE_POINTER),
                                           sample->time_ns);
}

static void return_from(const ebs_runtime_sample *sample, ebs_unwind_step *frame, uint64_t slot,
                        bool fp_is_saved)
{
    frame->pc = ebs_copied_word(sample, slot);
    frame->sp = slot + WORD;
    if (fp_is_saved)
        frame->fp = ebs_copied_word(sample, slot - WORD);
}

/* Leaves the frame alone unless the slot holds an address that Java code returns to. */
static bool try_return(java_process *process, const ebs_runtime_sample *sample,
                       ebs_unwind_step *frame, uint64_t slot, bool fp_is_saved)
{
    if (slot < frame->sp || !returns_to_java(process, sample, slot))
        return false;
    return_from(sample, frame, slot, fp_is_saved);
    return true;
}

/* The interpreter moves a caller's arguments, so its caller's sp is not just above its frame. */
static bool step_interpreter(java_process *process, const ebs_runtime_sample *sample,
                             ebs_unwind_step *frame)
{
    uint64_t r13 = sampled_r13(sample, frame),
             caller_sp = ebs_copied_word(sample, frame->fp + CALLER_SP);
    if (frame->interrupted && try_return(process, sample, frame, frame->sp, false))
        caller_sp = r13;
    else if (!try_return(process, sample, frame, frame->fp + RETURN_ADDRESS, true))
        return false;
    if (caller_sp - frame->sp < MOST_ARGUMENT_BYTES)
        frame->sp = caller_sp;
    return true;
}

/* A stub has no frame, a frame of a fixed size, or a frame pointer. */
static bool step_stub(java_process *process, const ebs_runtime_sample *sample,
                      ebs_unwind_step *frame, uint64_t size)
{
    uint64_t by_pointer = frame->fp + RETURN_ADDRESS;
    if ((frame->interrupted && try_return(process, sample, frame, frame->sp, false)) ||
        (size > WORD && try_return(process, sample, frame, frame->sp + size - WORD, true)) ||
        (frame->interrupted && try_return(process, sample, frame, frame->sp + WORD, true)) ||
        try_return(process, sample, frame, by_pointer, true))
        return true;
    if (frame->fp < frame->sp || in_code_cache(process, ebs_copied_word(sample, by_pointer)))
        return false;
    return_from(sample, frame, by_pointer, true); /* the JVM's own C++ called it */
    return true;
}

static bool step(void *state, const ebs_runtime_sample *sample, ebs_unwind_step *frame)
{
    java_process *process = state;
    if (!is_ready(process, sample->time_ns) || !in_code_cache(process, frame->pc))
        return false;
    const ebs_jvm_site *site = site_of(process, sample, frame);
    uint64_t size = site ? site->blob->frame_size : 0; /* a step may free the site */
    bool stepped = false;
    if (site && site->blob->kind == EBS_BLOB_COMPILED)
        stepped =
            try_return(process, sample, frame, frame->sp + site->return_slot, site->fp_is_saved) ||
            (frame->interrupted && try_return(process, sample, frame, frame->sp, false));
    else if (site && site->blob->kind == EBS_BLOB_INTERPRETER)
        stepped = step_interpreter(process, sample, frame);
    else if (site)
        stepped = step_stub(process, sample, frame, size);
    /* Compiled code uses the frame pointer for other things, so following it would invent callers.
     * The walk ends, and tells where this frame would: the copy may be too short. */
    if (!stepped)
        *frame = (ebs_unwind_step){.sp = size ? frame->sp + size : frame->fp + 2 * WORD};
    return true;
}

static ebs_read_outcome read_frames(void *state, const ebs_runtime_sample *sample, GArray *stack)
{
    java_process *process = state;
    size_t named = 0, missed = 0;
    for (const ebs_unwound_frame *native = sample->native; native < sample->native + sample->depth;
         native++) {
        ebs_unwind_step frame = {native->pc + !native->interrupted, native->sp, native->fp,
                                 native->interrupted};
        const ebs_jvm_site *site = site_of(process, sample, &frame);
        guint before = stack->len;
        for (uint32_t i = 0; site && i < site->depth; i++)
            ebs_add_mixed_frame(stack, NULL, site->frames[i]);
        const ebs_runtime_frame *interpreted =
            site && !site->depth ? interpreted_frame(process, sample, &frame) : NULL;
        if (interpreted)
            ebs_add_mixed_frame(stack, NULL, interpreted);
        /* The cost of entering or leaving an interpreted method goes to its caller. */
        bool is_between_methods = site && frame.interrupted && sample->depth > 1;
        if (stack->len > before) {
            named++;
        } else if (!is_between_methods) {
            ebs_add_mixed_frame(stack, native, NULL);
            missed += in_code_cache(process, frame.pc);
        }
    }
    return !named   ? (missed ? EBS_READ_FAILED : EBS_READ_NOTHING)
           : missed ? EBS_READ_IN_PART
                    : EBS_READ_IN_TIME;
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
