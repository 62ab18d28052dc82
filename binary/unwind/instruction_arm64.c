/* Few of arm64's instructions can branch or move the stack pointer, so they are decoded here. */
#include "binary/unwind/instruction.h"

enum {
    SP = 31,                      /* as a base or a sum; as data it is the zero register */
    LOAD_EXIT_NUMBER = 0x52800ba8 /* mov w8, __NR_exit; with the top bit, x8 */
};

static int64_t signed_field(uint32_t code, unsigned lowest, unsigned width)
{
    return (int32_t)(code << (32 - lowest - width)) >> (32 - width);
}

static bool describe_flow(uint32_t code, uint64_t address, ebs_instruction *into)
{
    if ((code & 0x7c000000) == 0x14000000) { /* b, bl */
        into->flow = code >> 31 ? EBS_FLOW_CALL : EBS_FLOW_JUMP;
        into->target = address + 4 * signed_field(code, 0, 26);
    } else if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000) {
        into->flow = EBS_FLOW_BRANCH; /* b.cond, cbz, cbnz */
        into->target = address + 4 * signed_field(code, 5, 19);
    } else if ((code & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        into->flow = EBS_FLOW_BRANCH;
        into->target = address + 4 * signed_field(code, 5, 14);
    } else if ((code & 0xfefff000) == 0xd63f0000) { /* blr */
        into->flow = EBS_FLOW_CALL;
    } else if (code == 0xd65f03c0 || (code & 0xfffffbff) == 0xd65f0bff || code == 0xd61f0220) {
        into->flow = EBS_FLOW_RETURN; /* ret, retaa, retab; a PLT stub's br x17 */
    } else if ((code & 0xfe000000) == 0xd6000000 || (code & 0xffe00000) == 0xd4200000 ||
               code >> 16 == 0) {
        into->flow = EBS_FLOW_LOST; /* br, brk, udf */
    }
    return into->flow != EBS_FLOW_NEXT;
}

typedef struct {
    unsigned count; /* of registers: 1 or 2 */
    bool general;   /* they are whole general registers */
    int64_t offset;
    bool moves_base; /* adds `offset` to it */
    bool afterwards; /* does so after the access */
} transfer;

static void describe_transfer(uint32_t code, transfer access, ebs_instruction *into)
{
    unsigned base = code >> 5 & 31;
    unsigned numbers[] = {code & 31, code >> 10 & 31};
    for (unsigned i = 0; access.general && i < access.count; i++)
        ebs_add_effect(into, code >> 22 & 1 ? EBS_EFFECT_LOAD : EBS_EFFECT_STORE,
                       numbers[i] == SP ? EBS_NO_REGISTER : numbers[i], base,
                       (access.afterwards ? 0 : access.offset) + 8 * i);
    if (access.moves_base)
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, base, base, access.offset);
}

static void describe_effects(uint32_t code, ebs_instruction *into)
{
    bool is_vector = code >> 26 & 1;
    unsigned size = code >> 30;
    if ((code & 0x3a000000) == 0x28000000) { /* ldp, stp */
        unsigned form = code >> 23 & 3;
        int64_t scale = 4 << (is_vector ? size : size >> 1);
        describe_transfer(code,
                          (transfer){2, !is_vector && size == 2, scale * signed_field(code, 15, 7),
                                     form & 1, form == 1},
                          into);
    } else if ((code & 0x3b200000) == 0x38000000) { /* ldr, str, with a signed offset */
        unsigned form = code >> 10 & 3;
        describe_transfer(code,
                          (transfer){1, !is_vector && size == 3 && !(code >> 23 & 1),
                                     signed_field(code, 12, 9), form & 1, form == 1},
                          into);
    } else if ((code & 0xff800000) == 0xf9000000) { /* ldr, str, with a scaled offset */
        describe_transfer(code, (transfer){1, true, 8 * (code >> 10 & 0xfff), false, false}, into);
    } else if ((code & 0xbf800000) == 0x91000000) { /* add, sub, with a constant */
        int64_t amount = (int64_t)(code >> 10 & 0xfff) << (code >> 22 & 1 ? 12 : 0);
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, code & 31, code >> 5 & 31,
                       code >> 30 & 1 ? -amount : amount);
    } else if ((code & 0xbfe00000) == 0x8b200000 || (code & 0xff800000) == 0x92000000 ||
               (code & 0xffa0f800) == 0x04205000) { /* add or sub a register; and; addvl */
        ebs_add_effect(into, EBS_EFFECT_CLOBBER, code & 31, EBS_NO_REGISTER, 0);
    }
}

bool ebs_decode_arm64(ebs_code_reader *reader, uint64_t address, ebs_instruction *instruction)
{
    const uint32_t system_call = 0xd4000001;
    size_t size;
    const uint8_t *bytes = ebs_code_at(reader, address, &size);
    if (size < 4)
        return false;
    uint32_t code = ebs_load32(bytes);
    *instruction = (ebs_instruction){.length = 4};
    if ((code & INT32_MAX) == LOAD_EXIT_NUMBER && size >= 8 && ebs_load32(bytes + 4) == system_call)
        instruction->flow = EBS_FLOW_EXIT;
    else if (!describe_flow(code, address, instruction))
        describe_effects(code, instruction);
    return true;
}
