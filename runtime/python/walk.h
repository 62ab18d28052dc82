/* Follows one thread's list of Python frames, and copies a few words of each. The same code is
 * compiled into ebs and into the BPF program, so it uses no library. Whoever includes it defines
 * EBS_PYTHON_READ(memory, address, buffer, size) first, to get ebs_python_walk.
 *
 * One call of the interpreter's C function, _PyEval_EvalFrameDefault, runs a stretch of Python
 * frames: an "activation". Each activation keeps a small structure in that call's C frame, whose
 * address is its "anchor". Anchors tell where in the native stack the Python frames belong. */
#pragma once

#include <stdint.h>

enum {
    EBS_PYTHON_MOST_FRAMES = 256,
    EBS_PYTHON_FRAME_BYTES = 128 /* a power of two, above every offset within a frame */
};

/* Offsets in bytes. Up to 3.12 a thread has a list of "cframes", one for each activation. From 3.12
 * an activation begins with an entry frame on the C stack, which has no code. */
typedef struct {
    uint32_t thread_frame; /* 0 if the current frame is in the thread's cframe */
    uint32_t thread_cframe;
    uint32_t cframe_frame;
    uint32_t cframe_previous; /* 0 where entry frames are the anchors */
    uint32_t frame_size;
    uint32_t frame_previous;
    uint32_t frame_code;
    uint32_t frame_instruction;
    uint32_t frame_kind;      /* of a byte */
    uint32_t outermost_kind;  /* this kind, or a higher one, is the outermost of its activation */
    uint32_t code_line_table; /* the names and the file come just before it */
} ebs_python_frame_layout;

typedef struct {
    uint64_t address;
    uint64_t code; /* 0 for an entry frame */
    uint64_t instruction;
    uint64_t code_identity; /* tells apart code objects that had one address; 0 if not read */
    uint64_t anchor;        /* for the outermost frame of an activation; else 0 */
    uint64_t link;          /* the pointer at the anchor to the next activation */
} ebs_python_frame;

/* A reading of one thread. Only `count` frames are passed on. */
typedef struct {
    uint64_t time_ns;
    uint32_t tid;
    uint32_t count;
    ebs_python_frame frames[EBS_PYTHON_MOST_FRAMES]; /* the leaf first */
    /* The BPF verifier allows varying offsets only in a map, with room for the largest. */
    uint8_t scratch[EBS_PYTHON_FRAME_BYTES + sizeof(uint64_t)];
} ebs_python_reading;

/* What the BPF program must know of a thread. */
typedef struct {
    uint64_t state; /* the address of its PyThreadState */
    ebs_python_frame_layout layout;
} ebs_python_thread;

#ifdef EBS_PYTHON_READ
#define EBS_WALK_INLINE static inline __attribute__((always_inline))

EBS_WALK_INLINE uint64_t ebs_python_word(void *memory, uint64_t address)
{
    uint64_t word = 0;
    return EBS_PYTHON_READ(memory, address, &word, sizeof word) ? word : 0;
}

EBS_WALK_INLINE uint64_t ebs_python_field(const ebs_python_reading *reading, uint32_t offset)
{
    return *(const uint64_t *)(reading->scratch + (offset & (EBS_PYTHON_FRAME_BYTES - 8)));
}

/* Never 0. */
EBS_WALK_INLINE uint64_t ebs_python_code_identity(void *memory,
                                                  const ebs_python_frame_layout *layout,
                                                  uint64_t code)
{
    uint64_t names[4] = {0};
    (void)EBS_PYTHON_READ(memory, code + layout->code_line_table - 3 * sizeof *names, names,
                          sizeof names);
    return (((names[0] * 1021 + names[1]) * 1021 + names[2]) * 1021 + names[3]) | 1;
}

/* Sets the reading's frames. A frame that cannot be read leaves none. */
EBS_WALK_INLINE void ebs_python_walk(void *memory, const ebs_python_thread *thread,
                                     int with_identities, ebs_python_reading *reading)
{
    const ebs_python_frame_layout *layout = &thread->layout;
    uint64_t cframe =
        layout->thread_cframe ? ebs_python_word(memory, thread->state + layout->thread_cframe) : 0;
    uint64_t address =
        ebs_python_word(memory, layout->thread_frame ? thread->state + layout->thread_frame
                                                     : cframe + layout->cframe_frame);
    reading->count = 0;
    for (uint32_t i = 0; i < EBS_PYTHON_MOST_FRAMES && address; i++) {
        if (!EBS_PYTHON_READ(memory, address, reading->scratch,
                             layout->frame_size & (EBS_PYTHON_FRAME_BYTES - 1))) {
            reading->count = 0;
            return;
        }
        ebs_python_frame *frame = &reading->frames[i];
        uint64_t previous = ebs_python_field(reading, layout->frame_previous);
        /* From 3.14 the low bits of a reference are flags. */
        *frame =
            (ebs_python_frame){.address = address,
                               .code = ebs_python_field(reading, layout->frame_code) & ~(uint64_t)7,
                               .instruction = ebs_python_field(reading, layout->frame_instruction)};
        uint8_t kind = reading->scratch[layout->frame_kind & (EBS_PYTHON_FRAME_BYTES - 1)];
        if (kind >= layout->outermost_kind && layout->cframe_previous) {
            frame->anchor = cframe;
            frame->link = cframe = ebs_python_word(memory, cframe + layout->cframe_previous);
        } else if (kind >= layout->outermost_kind) {
            *frame = (ebs_python_frame){.anchor = address, .link = previous};
        }
        if (with_identities && frame->code)
            frame->code_identity = ebs_python_code_identity(memory, layout, frame->code);
        address = previous;
        reading->count = i + 1;
    }
}
#endif
