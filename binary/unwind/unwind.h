/* From a sample's registers and copied stack to its user-space frames. */
#pragma once

#include <stddef.h>

#include "binary/elf/elf_file.h"

/* One ELF file's call-frame rules. Cheap to make: the file is read when a rule is first needed. */
typedef struct ebs_frame_rules ebs_frame_rules;

ebs_frame_rules *ebs_frame_rules_new(ebs_elf *elf); /* borrows `elf` */
void ebs_frame_rules_free(ebs_frame_rules *rules);

/* A processor and its calling convention. */
typedef struct ebs_abi ebs_abi;

/* `architecture` is as uname gives it, or NULL for this machine's. `is_32_bit` is for a sample with
 * PERF_SAMPLE_REGS_ABI_32. Never NULL: of a processor that ebs cannot unwind, only a chain that
 * comes without registers is followed. */
const ebs_abi *ebs_abi_find(const char *architecture, bool is_32_bit);

/* An executable mapping. */
typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t bias;          /* see ebs_elf_load_bias */
    ebs_frame_rules *rules; /* NULL for JIT code and for files that cannot be read */
} ebs_code;

/* The executable mapping that holds `pc`, or NULL. It stays valid until ebs_unwind returns. */
typedef const ebs_code *(*ebs_code_finder)(void *context, uint64_t pc);

/* One frame, as a runtime needs it to find the caller of its generated code. */
typedef struct {
    uint64_t pc; /* a return address, unless `interrupted` */
    uint64_t sp;
    uint64_t fp; /* 0 if not known */
    bool interrupted;
} ebs_unwind_step;

/* Changes `frame` to its caller, or returns false to leave that to the frame pointer. A `pc` of 0
 * ends the walk. */
typedef bool (*ebs_code_stepper)(void *context, ebs_unwind_step *frame);

typedef struct {
    /* A word for each bit of `register_mask`. NULL to follow `chain` alone. */
    const uint64_t *registers;
    const uint8_t *stack; /* copied upwards from the stack pointer */
    size_t stack_size;
    const uint64_t *chain; /* the kernel's walk of user frame pointers, the sampled PC first */
    size_t chain_length;
    ebs_code_finder find_code;
    void *context;
    const ebs_abi *abi;     /* NULL for this machine's own */
    uint64_t register_mask; /* the event's sample_regs_user; 0 for the one that ebs asks for */
    bool exact_chain;       /* it has every caller and nothing else, so it needs no checks */
    uint64_t pc;            /* in place of the one in `registers`, unless it is 0 */
    ebs_code_stepper step;  /* for code with no file; may be NULL */
    void *step_context;
} ebs_unwind_input;

typedef struct {
    uint64_t pc;          /* within the instruction: a caller's is its return address less 1 */
    const ebs_code *code; /* NULL only for a first frame in no known mapping */
    uint64_t sp;          /* these two are 0 if not known */
    uint64_t fp;
    bool interrupted; /* it stopped between two instructions, not at a call */
} ebs_unwound_frame;

typedef struct {
    size_t depth;
    bool whole;        /* reached the entry point of the program or thread */
    bool copy_ran_out; /* needed bytes past the end of the copy, and is not whole */
    size_t stack_used; /* how much of the copy was needed */
} ebs_unwind_outcome;

/* Holds the cache of rules by PC, whose size is fixed. */
typedef struct ebs_unwinder ebs_unwinder;

ebs_unwinder *ebs_unwinder_new(void);
void ebs_unwinder_free(ebs_unwinder *unwinder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_unwinder, ebs_unwinder_free)

/* For perf_event_attr.sample_regs_user; 0 on a processor that ebs cannot unwind. */
uint64_t ebs_unwind_register_mask(void);

/* Fills `frames`, the leaf first. Allocates and reads files only for a PC that is not cached. */
ebs_unwind_outcome ebs_unwind(ebs_unwinder *unwinder, const ebs_unwind_input *input,
                              ebs_unwound_frame *frames, size_t capacity);
