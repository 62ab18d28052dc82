#include "runtime/python/merge.h"

#include "base/units.h"

/* A reading that is later than this must show that it is of the sampled function. */
#define PROMPT_NS (2 * EBS_MS)

typedef struct {
    ebs_python_interpreter *python;
    const ebs_runtime_sample *sample;
    const ebs_python_reading *reading;
    int64_t late_ns;
    GArray *stack;
    uint32_t next; /* the first frame of the reading's next activation */
    size_t placed; /* activations */
    size_t missed;
    bool left_interpreter; /* the native frames so far include a library's */
} merging;

/* Where a native frame's part of the stack ends; 0 if that is not known. */
static uint64_t frame_end(const ebs_runtime_sample *sample, size_t index)
{
    return index + 1 < sample->depth ? sample->native[index + 1].sp : 0;
}

/* The compiler moves the loop's rare paths outside its symbol. They have the same frame, and few
 * other functions have one of that size. */
static bool is_eval(ebs_python_interpreter *python, const ebs_runtime_sample *sample, size_t index)
{
    const ebs_unwound_frame *frame = &sample->native[index];
    uint64_t size = frame_end(sample, index) ? frame_end(sample, index) - frame->sp : 0;
    if (frame->pc < python->build.eval_start || frame->pc >= python->build.eval_end)
        return size && size == python->eval_frame_size && ebs_python_holds(python, frame->pc);
    if (index && size)
        python->eval_frame_size = size;
    return true;
}

bool ebs_python_is_running(ebs_python_interpreter *python, const ebs_runtime_sample *sample)
{
    for (size_t i = 0; i < sample->depth; i++)
        if (is_eval(python, sample, i))
            return true;
    return false;
}

/* The outermost frame of the next activation. That of a reading that was cut has no anchor. */
static const ebs_python_frame *outermost(const merging *self)
{
    const ebs_python_frame *frame = &self->reading->frames[self->next];
    while (!frame->anchor && frame + 1 < self->reading->frames + self->reading->count)
        frame++;
    return frame;
}

static void pass_activation(merging *self)
{
    self->next = (uint32_t)(outermost(self) - self->reading->frames) + 1;
}

/* Whether the next activation is the one that this native frame runs. Activations further in began
 * after the sample, and are passed over. */
static bool find_activation(merging *self, size_t index)
{
    const ebs_runtime_sample *sample = self->sample;
    const ebs_python_frame_layout *layout = &self->python->build.layout.frame;
    while (self->next < self->reading->count && outermost(self)->anchor &&
           outermost(self)->anchor < sample->native[index].sp)
        pass_activation(self);
    if (self->next == self->reading->count)
        return false;
    const ebs_python_frame *frame = outermost(self);
    if (!frame->anchor)
        return self->reading->count == EBS_PYTHON_MOST_FRAMES &&
               is_eval(self->python, sample, index);
    uint64_t link = frame->anchor + (layout->cframe_previous ?: layout->frame_previous);
    return frame->anchor < frame_end(sample, index) &&
           ebs_copied_word(sample, link) == frame->link &&
           (!self->late_ns || is_eval(self->python, sample, index));
}

static unsigned count_pointers(const ebs_runtime_sample *sample, size_t index,
                               ebs_python_code_range code)
{
    unsigned count = 0;
    for (unsigned i = 0; i < EBS_MAX_REGISTERS; i++)
        count += ebs_register_known(&sample->registers, i) &&
                 sample->registers.values[i] - code.start < code.size;
    for (uint64_t at = sample->stack_start; at < frame_end(sample, index); at += sizeof at)
        count += ebs_copied_word(sample, at) - code.start < code.size;
    return count;
}

/* The loop keeps pointers to the code that it runs, in registers or on the stack. If the sample
 * holds none to this code, the thread had moved on by the time of the reading. One may also be left
 * over from an earlier call, and then another recent function has more. */
static bool was_running(const merging *self, size_t index, ebs_python_code_range code)
{
    unsigned pointers = count_pointers(self->sample, index, code);
    for (size_t i = 0; pointers && self->left_interpreter && i < EBS_PYTHON_RECENT_CODES; i++) {
        ebs_python_code_range other = self->python->recent[i];
        if (other.size && other.start != code.start &&
            count_pointers(self->sample, index, other) > pointers)
            return false;
    }
    return pointers;
}

static void remember_code(ebs_python_interpreter *python, ebs_python_code_range code)
{
    for (size_t i = 0; i < EBS_PYTHON_RECENT_CODES; i++)
        if (python->recent[i].start == code.start)
            return;
    python->recent[python->next_recent++ % EBS_PYTHON_RECENT_CODES] = code;
}

/* Adds the next activation's frames, or none if one of them does not check out. A reading that is
 * merely late is as good a sample of Python code as one in time. But it would put a library's
 * function under a caller that never calls it, so then it needs proof. */
static bool add_activation(merging *self, size_t index)
{
    ebs_python_interpreter *python = self->python;
    const ebs_python_frame *frame = &self->reading->frames[self->next], *last = outermost(self);
    bool is_late_leaf = self->late_ns && !self->placed && !self->missed;
    bool needs_proof = self->left_interpreter || self->late_ns > PROMPT_NS;
    guint before = self->stack->len;
    for (pass_activation(self); frame <= last && frame->code; frame++, is_late_leaf = false) {
        ebs_python_name name;
        bool named = ebs_python_name_frame(python->codes, &python->build, python->serial, frame,
                                           self->sample->time_ns, &name);
        if (name.was_new)
            python->new_code_ns = self->sample->time_ns;
        /* A pointer to the object's start is often left over from the making of a function or a
         * frame. One into the bytecode is where the loop is. Before 3.11 that lies elsewhere. */
        uint32_t bytecode = python->build.layout.code_bytecode;
        ebs_python_code_range code = {frame->code + bytecode, name.code_size - bytecode};
        if (named && is_late_leaf)
            remember_code(python, code);
        if (!named || (is_late_leaf && needs_proof && !was_running(self, index, code))) {
            g_array_set_size(self->stack, before);
            return false;
        }
        if (name.frame)
            ebs_add_mixed_frame(self->stack, NULL, name.frame);
    }
    self->placed += self->stack->len > before;
    return last->anchor;
}

/* Stands where frames are missing, so that their time is not given to their caller. */
static void add_gap(merging *self)
{
    ebs_runtime_names *names = self->python->context->names;
    const ebs_runtime_frame *gap = ebs_runtime_names_frame(
        names, ebs_runtime_names_function(names, "[unread Python frames]", "[python]", NULL), 0);
    GArray *stack = self->stack;
    if (gap &&
        !(stack->len && g_array_index(stack, ebs_mixed_frame, stack->len - 1).language == gap))
        ebs_add_mixed_frame(stack, NULL, gap);
    self->missed++;
}

/* With -X perf, each function is called through a piece of generated code of its own. */
static bool is_trampoline(const merging *self, size_t index)
{
    const ebs_unwound_frame *frame = &self->sample->native[index];
    return frame->code && !frame->code->rules && index + 1 < self->sample->depth &&
           ebs_python_holds(self->python, frame[1].pc) &&
           frame_end(self->sample, index) - frame->sp <= 2 * sizeof(uint64_t);
}

ebs_read_outcome ebs_python_merge(ebs_python_interpreter *python, const ebs_runtime_sample *sample,
                                  const ebs_python_reading *reading, int64_t late_ns, GArray *stack)
{
    merging self = {python, sample, reading, late_ns, .stack = g_array_set_size(stack, 0)};
    for (size_t i = 0; i < sample->depth; i++) {
        bool inside = ebs_python_holds(python, sample->native[i].pc);
        bool is_own = inside || is_trampoline(&self, i);
        bool is_entry_point = sample->whole && i + 1 == sample->depth;
        if (!is_own || is_entry_point || python->context->interpreter_frames)
            ebs_add_mixed_frame(stack, &sample->native[i], NULL);
        self.left_interpreter |= !is_own;
        if (!inside)
            continue;
        /* In a reading that is in time, a loop with no activation is just beginning or ending. */
        if (find_activation(&self, i) ? !add_activation(&self, i)
                                      : (late_ns || reading->count == EBS_PYTHON_MOST_FRAMES) &&
                                            is_eval(python, sample, i))
            add_gap(&self);
    }
    /* Where the copy of the stack ran out, the reading still has the outer Python frames. */
    while (!sample->whole && self.placed && self.next < reading->count)
        if (!add_activation(&self, sample->depth - 1))
            add_gap(&self);
    if (!self.placed)
        return late_ns || self.missed || reading->count > 2 ? EBS_READ_FAILED : EBS_READ_NOTHING;
    return self.missed ? EBS_READ_IN_PART : late_ns ? EBS_READ_LATE : EBS_READ_IN_TIME;
}
