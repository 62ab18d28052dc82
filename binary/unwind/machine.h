/* What the unwinder knows of the processor that it runs on. Registers have DWARF's numbers. */
#pragma once

#include "binary/elf/elf_parts.h"

#if defined(__aarch64__)
enum {
    EBS_MACHINE = EM_AARCH64,
    EBS_FP = 29,
    EBS_RA = 30,
    EBS_SP = 31,
    EBS_REGISTERS = 32,
    EBS_PRESERVED = 12,
    EBS_CALL_PUSHES = 0, /* bytes */
};
/* The registers that a callee keeps for its caller; the frame pointer and return address last. */
static const uint8_t ebs_preserved[EBS_PRESERVED] = {19, 20, 21, 22, 23, 24,
                                                     25, 26, 27, 28, 29, 30};
#else
enum {
    EBS_MACHINE = EM_X86_64,
    EBS_FP = 6,
    EBS_SP = 7,
    EBS_RA = 16,
    EBS_REGISTERS = 17,
    EBS_PRESERVED = 7,
    EBS_CALL_PUSHES = 8,
};
static const uint8_t ebs_preserved[EBS_PRESERVED] = {3, 12, 13, 14, 15, 6, 16};
#endif

enum {
    EBS_PRESERVED_FP = EBS_PRESERVED - 2,
    EBS_PRESERVED_RA = EBS_PRESERVED - 1,
};

typedef struct {
    uint64_t pc;
    uint64_t values[EBS_REGISTERS];
    uint32_t known; /* a bit for each of `values` */
} ebs_registers;

static inline bool ebs_register_known(const ebs_registers *registers, uint64_t number)
{
    return number < EBS_REGISTERS && registers->known >> number & 1;
}

static inline void ebs_register_set(ebs_registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= UINT32_C(1) << number;
}

/* The part of a thread's stack that a sample holds. */
typedef struct {
    uint64_t start;
    const uint8_t *bytes;
    size_t size;
    size_t used;
    bool ran_out; /* something past its end was asked for */
} ebs_stack_copy;

static inline bool ebs_stack_holds(const ebs_stack_copy *stack, uint64_t address, size_t size)
{
    return stack->size >= size && address - stack->start <= stack->size - size;
}

static inline bool ebs_stack_read(ebs_stack_copy *stack, uint64_t address, uint64_t *value)
{
    /* What lies further off than any usual stack is deep is a wild pointer or another stack. */
    const uint64_t reach = 8 << 20;
    uint64_t offset = address - stack->start;
    if (!ebs_stack_holds(stack, address, sizeof *value)) {
        stack->ran_out |= offset < reach;
        return false;
    }
    *value = ebs_load64(stack->bytes + offset);
    stack->used = MAX(stack->used, offset + sizeof *value);
    return true;
}

/* Without the signature that arm64 may keep in its upper bits. */
static inline uint64_t ebs_plain_address(uint64_t address)
{
#if defined(__aarch64__)
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, a no-op where nothing is signed */
    return link;
#else
    return address;
#endif
}

void ebs_registers_from_sample(ebs_registers *registers, const uint64_t *sampled);

/* From the registers at a signal trampoline to those of the code that was interrupted. */
bool ebs_registers_from_signal(ebs_registers *registers, ebs_stack_copy *stack);

/* These read the code of `elf`, at an address in its own tables. */

bool ebs_code_is_signal_return(const ebs_elf *elf, uint64_t address);

/* Whether a call ends at `address`. `callee` gets its target, or 0 if that is computed. */
bool ebs_code_follows_call(const ebs_elf *elf, uint64_t address, uint64_t *callee);

/* If the instruction shows that its function has no frame at this point: how many words lie on the
 * stack above the return address. Otherwise -1. */
int ebs_code_words_pushed(const ebs_elf *elf, uint64_t address);
