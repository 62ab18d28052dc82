/* What an instruction does to the flow of control and to the stack, for code that has no call-frame
 * rules to say so. Registers have DWARF's numbers. */
#pragma once

#include "binary/elf/elf_parts.h"

#define EBS_NO_REGISTER 0xff

typedef enum {
    EBS_FLOW_NEXT,
    EBS_FLOW_CALL,
    EBS_FLOW_BRANCH, /* to `target`, or on to the next */
    EBS_FLOW_JUMP,   /* to `target` */
    EBS_FLOW_RETURN, /* or a tail call into another file, which comes to the same */
    EBS_FLOW_EXIT,   /* begins the system call that ends a thread */
    EBS_FLOW_LOST,   /* a trap, or a jump to a computed address */
} ebs_flow;

typedef enum {
    EBS_EFFECT_ADDRESS, /* number = base + offset */
    EBS_EFFECT_LOAD,    /* number = the word at base + offset */
    EBS_EFFECT_STORE,   /* the word at base + offset = number */
    EBS_EFFECT_CLOBBER, /* number = something else */
} ebs_effect_kind;

typedef struct {
    uint8_t kind;
    uint8_t number; /* EBS_NO_REGISTER for any but a general register, like `base` */
    uint8_t base;
    int32_t offset;
} ebs_effect;

typedef struct {
    unsigned length;
    ebs_flow flow;
    uint64_t target;
    unsigned effect_count;
    ebs_effect effects[3]; /* in order */
} ebs_instruction;

static inline void ebs_add_effect(ebs_instruction *instruction, ebs_effect_kind kind,
                                  unsigned number, unsigned base, int64_t offset)
{
    instruction->effects[instruction->effect_count++] =
        (ebs_effect){kind, number, base, (int32_t)offset};
}

/* Reads a file's code a window at a time. Set `elf`, and leave the rest zero. */
typedef struct {
    const ebs_elf *elf;
    uint64_t start;
    size_t size;
    uint8_t window[512];
} ebs_code_reader;

/* The bytes at `address`. `size` gets how many there are: enough for an instruction, unless the
 * code ends first. */
static inline const uint8_t *ebs_code_at(ebs_code_reader *reader, uint64_t address, size_t *size)
{
    const size_t longest = 16;
    if (reader->size < longest || address - reader->start > reader->size - longest) {
        reader->start = address;
        reader->size = ebs_elf_read_at(reader->elf, address, reader->window, sizeof reader->window);
    }
    *size = reader->size - (address - reader->start);
    return reader->window + (address - reader->start);
}

/* False for what is not known to be an instruction. The first needs capstone. */
bool ebs_decode_x86(ebs_code_reader *reader, uint64_t address, ebs_instruction *instruction);
bool ebs_decode_arm64(ebs_code_reader *reader, uint64_t address, ebs_instruction *instruction);
