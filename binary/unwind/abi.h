/* What the unwinder knows of each processor and its calling convention. Any of them can be unwound
 * on any host. Registers have DWARF's numbers. */
#pragma once

#include "binary/elf/elf_parts.h"
#include "binary/unwind/instruction.h"
#include "binary/unwind/unwind.h"

enum {
    EBS_MAX_REGISTERS = 32,
    EBS_MAX_PRESERVED = 10,
    EBS_PC_REGISTER = 0xfe, /* in the tables below, where the program counter has no number */
};

struct ebs_abi {
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t call_pushes; /* bytes; 0 where a call leaves its return address in a register */
    uint8_t fp;
    uint8_t sp;
    uint8_t ra;
    uint8_t register_count; /* 0 for a processor that ebs cannot unwind */
    /* What a callee keeps for its caller, besides the frame pointer. */
    uint8_t preserved_count;
    uint8_t preserved[EBS_MAX_PRESERVED];

    uint64_t sample_mask;   /* the registers that ebs asks perf for */
    const uint8_t *sampled; /* for each bit up to the mask's highest, the register */
    /* The registers in the kernel's signal frame. */
    unsigned signal_count;
    const uint8_t *signal_saved;

    /* These read the code of `elf`, at an address in its own tables. */
    /* At a signal trampoline: how far above the stack pointer the saved registers are. Else 0. */
    int (*signal_offset)(const ebs_elf *elf, uint64_t address);
    /* Whether a call ends at `address`. `callee` gets its target, or 0 if that is computed. */
    bool (*follows_call)(const ebs_elf *elf, uint64_t address, uint64_t *callee);
    /* If the instruction shows that its function has no frame at this point: how many words lie on
     * the stack above the return address. Otherwise -1. */
    int (*words_pushed)(const ebs_elf *elf, uint64_t address);
    bool (*decode)(ebs_code_reader *reader, uint64_t address, ebs_instruction *instruction);
};

extern const ebs_abi ebs_abi_x86_64, ebs_abi_i386, ebs_abi_arm64;

/* NULL if ebs cannot unwind the file's code. */
const ebs_abi *ebs_abi_of_elf(const ebs_elf *elf);

static inline bool ebs_abi_preserves(const ebs_abi *abi, int number)
{
    return number == abi->fp || number == abi->ra ||
           memchr(abi->preserved, number, abi->preserved_count) != NULL;
}

typedef struct {
    uint64_t pc;
    uint64_t values[EBS_MAX_REGISTERS];
    uint32_t known; /* a bit for each of `values` */
} ebs_registers;

static inline bool ebs_register_known(const ebs_registers *registers, uint64_t number)
{
    return number < EBS_MAX_REGISTERS && registers->known >> number & 1;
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
    size_t word_size;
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
    if (!ebs_stack_holds(stack, address, stack->word_size)) {
        stack->ran_out |= offset < reach;
        return false;
    }
    *value = ebs_load_word(stack->bytes + offset, stack->word_size);
    stack->used = MAX(stack->used, offset + stack->word_size);
    return true;
}

/* Without the signature that arm64 may keep in its upper bits. */
static inline uint64_t ebs_plain_address(const ebs_abi *abi, uint64_t address)
{
    if (abi->elf_machine != EM_AARCH64)
        return address;
#if defined(__aarch64__)
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, a no-op where nothing is signed */
    return link;
#else
    return address & ((UINT64_C(1) << 48) - 1);
#endif
}

/* `sampled` has a word for each bit of `mask`, which is an event's sample_regs_user. */
void ebs_registers_from_sample(const ebs_abi *abi, ebs_registers *registers,
                               const uint64_t *sampled, uint64_t mask);

/* From the registers at a signal trampoline to those of the code that was interrupted. */
bool ebs_registers_from_signal(const ebs_abi *abi, int offset, ebs_registers *registers,
                               ebs_stack_copy *stack);
