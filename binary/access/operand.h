/* What one instruction does with memory, and where it may jump. Registers have DWARF's numbers. */
#pragma once

#include "binary/unwind/instruction.h"

typedef enum {
    EBS_INDEX_WHOLE,
    EBS_INDEX_UNSIGNED_32,
    EBS_INDEX_SIGNED_32,
} ebs_index_width;

/* Its address is base + (index << shift) + displacement, by the registers as the instruction leaves
 * them. */
typedef struct {
    int64_t displacement;
    uint8_t base; /* or EBS_NO_REGISTER, like `index` */
    uint8_t index;
    uint8_t shift;
    uint8_t index_width; /* an ebs_index_width */
    uint8_t size;        /* in bytes; 0 if there is no operand whose address can be worked out */
    bool in_file : 1;    /* `displacement` is an address in the file's own tables */
    bool loads : 1;
    bool stores : 1;
    bool atomic : 1;
} ebs_operand;

typedef enum {
    EBS_JUMP_NONE,     /* or to another function, as a call or return does */
    EBS_JUMP_DIRECT,   /* to the address `target` */
    EBS_JUMP_REGISTER, /* to what register `target` holds */
    EBS_JUMP_TABLE,    /* to one of the addresses in the table at `target` */
    EBS_JUMP_ANYWHERE,
    EBS_JUMP_REPEAT, /* to itself, as a string instruction does until it is done */
} ebs_jump;

typedef struct {
    uint64_t address;
    unsigned length;
    ebs_jump jump;
    uint64_t target;
    ebs_operand operand;
} ebs_decoded_instruction;

typedef void (*ebs_instruction_visitor)(void *context, const ebs_decoded_instruction *instruction);

/* These visit the instructions in `size` bytes of code at `address`. They return false at bytes
 * that they do not know, since what follows those is uncertain. The first needs capstone. */
bool ebs_each_instruction_x86_64(const uint8_t *code, size_t size, uint64_t address,
                                 ebs_instruction_visitor visit, void *context);
bool ebs_each_instruction_arm64(const uint8_t *code, size_t size, uint64_t address,
                                ebs_instruction_visitor visit, void *context);
