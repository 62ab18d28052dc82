#include "runtime/hotspot/frames.h"

/* An interpreted frame, as offsets from its frame pointer. */
enum {
    WORD = 8,
    RETURN_ADDRESS = WORD,
    CALLER_SP = -WORD,
    METHOD = -3 * WORD,
    BYTECODE_POINTER = -8 * WORD,
    /* r13 has the bytecode pointer while the interpreter runs, and the caller's sp at its entry. */
    R13 = 13,
    MOST_ARGUMENT_BYTES = 4096,
    MOST_PUSHED_BYTES = 6 * WORD
};

static bool in_code_cache(const ebs_jvm_code *code, uint64_t address)
{
    return address >= code->low && address < code->high;
}

/* The JVM takes a frame out of code that has become invalid by changing its return address. */
static const ebs_jvm_site *site_of(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                                   const ebs_unwind_step *frame)
{
    if (!in_code_cache(code, frame->pc))
        return NULL;
    const ebs_jvm_site *site =
        ebs_jvm_site_at(code->sites, frame->pc, frame->interrupted, sample->time_ns);
    if (!site || frame->interrupted || frame->pc != site->blob->deopt_handler)
        return site;
    uint64_t original = ebs_copied_word(sample, frame->sp + site->blob->original_pc);
    return original > site->blob->code && original < site->blob->end
               ? ebs_jvm_site_at(code->sites, original, false, sample->time_ns)
               : site;
}

static bool returns_to_java(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                            uint64_t slot)
{
    uint64_t address = ebs_copied_word(sample, slot);
    const ebs_jvm_site *site = in_code_cache(code, address)
                                   ? ebs_jvm_site_at(code->sites, address, false, sample->time_ns)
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
static const ebs_runtime_frame *interpreted_frame(const ebs_jvm_code *code,
                                                  const ebs_runtime_sample *sample,
                                                  const ebs_unwind_step *frame)
{
    if (frame->fp + BYTECODE_POINTER < frame->sp ||
        (frame->interrupted && returns_to_java(code, sample, frame->sp)))
        return NULL;
    uint64_t method = ebs_copied_word(sample, frame->fp + METHOD), r13 = sampled_r13(sample, frame);
    /* The pointer in the frame is brought up to date only at a call. */
    const ebs_runtime_frame *running =
        r13 ? ebs_jvm_frame_at_pointer(code->methods, method, r13, sample->time_ns) : NULL;
    return running
               ?: ebs_jvm_frame_at_pointer(code->methods, method,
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
static bool try_return(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                       ebs_unwind_step *frame, uint64_t slot, bool fp_is_saved)
{
    if (slot < frame->sp || !returns_to_java(code, sample, slot))
        return false;
    return_from(sample, frame, slot, fp_is_saved);
    return true;
}

/* The interpreter moves a caller's arguments, so its caller's sp is not just above its frame. */
static bool step_interpreter(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                             ebs_unwind_step *frame)
{
    uint64_t r13 = sampled_r13(sample, frame),
             caller_sp = ebs_copied_word(sample, frame->fp + CALLER_SP);
    if (frame->interrupted && try_return(code, sample, frame, frame->sp, false))
        caller_sp = r13;
    else if (!try_return(code, sample, frame, frame->fp + RETURN_ADDRESS, true))
        return false;
    if (caller_sp - frame->sp < MOST_ARGUMENT_BYTES)
        frame->sp = caller_sp;
    return true;
}

static bool returns_to_jvm(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                           uint64_t slot)
{
    uint64_t address = ebs_copied_word(sample, slot);
    return address >= code->library_start && address < code->library_end;
}

/* A stub that the JVM's own C++ called has a frame pointer, or else it has pushed nothing, or only
 * a few registers with the frame pointer first. */
static bool step_to_jvm(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                        ebs_unwind_step *frame)
{
    uint64_t slot = frame->fp + RETURN_ADDRESS;
    bool has_pointer = frame->fp >= frame->sp && returns_to_jvm(code, sample, slot);
    uint64_t last = frame->sp + (has_pointer ? 0 : MOST_PUSHED_BYTES);
    for (uint64_t pushed = frame->sp; frame->interrupted && pushed <= last; pushed += WORD) {
        if (returns_to_jvm(code, sample, pushed)) {
            return_from(sample, frame, pushed, pushed > frame->sp);
            return true;
        }
    }
    if (frame->fp < frame->sp || in_code_cache(code, ebs_copied_word(sample, slot)))
        return false;
    return_from(sample, frame, slot, true);
    return true;
}

/* The stub that guards a compiled method's entry pushes -1 before its frame pointer. */
static bool step_entry_barrier(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                               ebs_unwind_step *frame)
{
    uint64_t fp = frame->fp;
    if (ebs_copied_word(sample, fp + WORD) != UINT64_MAX ||
        !try_return(code, sample, frame, fp + 2 * WORD, false))
        return false;
    frame->fp = ebs_copied_word(sample, fp);
    return true;
}

/* A stub has no frame, a frame of a fixed size, or a frame pointer. */
static bool step_stub(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                      ebs_unwind_step *frame, uint64_t size)
{
    return (frame->interrupted && try_return(code, sample, frame, frame->sp, false)) ||
           (size > WORD && try_return(code, sample, frame, frame->sp + size - WORD, true)) ||
           (frame->interrupted && try_return(code, sample, frame, frame->sp + WORD, true)) ||
           try_return(code, sample, frame, frame->fp + RETURN_ADDRESS, true) ||
           step_entry_barrier(code, sample, frame) || step_to_jvm(code, sample, frame);
}

bool ebs_jvm_step(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                  ebs_unwind_step *frame)
{
    if (!in_code_cache(code, frame->pc))
        return false;
    const ebs_jvm_site *site = site_of(code, sample, frame);
    uint64_t size = site ? site->blob->frame_size : 0; /* a step may free the site */
    bool stepped = false;
    if (site && site->blob->kind == EBS_BLOB_COMPILED)
        stepped =
            try_return(code, sample, frame, frame->sp + site->return_slot, site->fp_is_saved) ||
            (frame->interrupted && try_return(code, sample, frame, frame->sp, false));
    else if (site && site->blob->kind == EBS_BLOB_INTERPRETER)
        stepped = step_interpreter(code, sample, frame);
    else if (site)
        stepped = step_stub(code, sample, frame, size);
    /* Compiled code uses the frame pointer for other things, so following it would invent callers.
     * The walk ends, and tells where this frame would: the copy may be too short. */
    if (!stepped)
        *frame = (ebs_unwind_step){.sp = size ? frame->sp + size : frame->fp + 2 * WORD};
    return true;
}

ebs_read_outcome ebs_jvm_read_frames(const ebs_jvm_code *code, const ebs_runtime_sample *sample,
                                     GArray *stack)
{
    size_t named = 0, missed = 0;
    for (const ebs_unwound_frame *native = sample->native; native < sample->native + sample->depth;
         native++) {
        ebs_unwind_step frame = {native->pc + !native->interrupted, native->sp, native->fp,
                                 native->interrupted};
        const ebs_jvm_site *site = site_of(code, sample, &frame);
        guint before = stack->len;
        for (uint32_t i = 0; site && i < site->depth; i++)
            ebs_add_mixed_frame(stack, NULL, site->frames[i]);
        const ebs_runtime_frame *interpreted =
            site && !site->depth ? interpreted_frame(code, sample, &frame) : NULL;
        if (interpreted)
            ebs_add_mixed_frame(stack, NULL, interpreted);
        /* The cost of entering or leaving an interpreted method goes to its caller. */
        bool is_between_methods = site && frame.interrupted && sample->depth > 1;
        if (stack->len > before) {
            named++;
        } else if (!is_between_methods) {
            ebs_add_mixed_frame(stack, native, NULL);
            missed += in_code_cache(code, frame.pc);
        }
    }
    return !named   ? (missed ? EBS_READ_FAILED : EBS_READ_NOTHING)
           : missed ? EBS_READ_IN_PART
                    : EBS_READ_IN_TIME;
}
