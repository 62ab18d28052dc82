/* The classes of load and store in the A64 encoding. Capstone 4 lacks the atomic ones. */
#include "binary/access/operand.h"

enum {
    ZERO_REGISTER = 31, /* but as a base, that number is the stack pointer */
    POST_INDEX = 1,     /* in the two bits that tell how a base is updated */
    PRE_INDEX = 3,
};

static unsigned bits(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, lowest, count) ^ sign) - sign;
}

static bool is_vector(uint32_t word)
{
    return bits(word, 26, 1);
}

static uint32_t bit_of(unsigned number)
{
    return number == ZERO_REGISTER ? 0 : UINT32_C(1) << number;
}

/* The register whose number stands at `lowest` in the word. */
static uint32_t register_at(uint32_t word, unsigned lowest)
{
    return bit_of(bits(word, lowest, 5));
}

static void set_direction(ebs_operand *operand, bool loads)
{
    operand->loads = loads;
    operand->stores = !loads;
}

/* An instruction that updates its base has already added the offset to it. */
static int64_t offset_from_base(unsigned update, int64_t offset)
{
    return update == POST_INDEX ? -offset : update == PRE_INDEX ? 0 : offset;
}

/* Each of these fills in `operand`, and returns the registers that are loaded. */

static uint32_t decode_single(uint32_t word, ebs_operand *operand)
{
    unsigned size = bits(word, 30, 2), opcode = bits(word, 22, 2);
    if (!is_vector(word) && size == 3 && opcode >= 2) /* a prefetch */
        return 0;
    unsigned scale = is_vector(word) && opcode >= 2 ? 4 : size;
    operand->size = 1 << scale;
    set_direction(operand, is_vector(word) ? opcode & 1 : opcode != 0);
    if (bits(word, 24, 1)) {
        operand->displacement = bits(word, 10, 12) << scale;
    } else if (!bits(word, 21, 1)) {
        operand->displacement = offset_from_base(bits(word, 10, 2), signed_bits(word, 12, 9));
    } else if (register_at(word, 16)) {
        operand->index = bits(word, 16, 5);
        operand->shift = bits(word, 12, 1) * scale;
        operand->index_width = bits(word, 13, 1)   ? EBS_INDEX_WHOLE
                               : bits(word, 15, 1) ? EBS_INDEX_SIGNED_32
                                                   : EBS_INDEX_UNSIGNED_32;
    }
    return operand->loads && !is_vector(word) ? register_at(word, 0) : 0;
}

static uint32_t decode_pair(uint32_t word, ebs_operand *operand)
{
    unsigned opcode = bits(word, 30, 2);
    set_direction(operand, bits(word, 22, 1));
    if (opcode == 3 || (opcode == 1 && !is_vector(word) && operand->stores)) /* a memory tag */
        return 0;
    int64_t each = 4 << (is_vector(word) ? opcode : opcode / 2);
    operand->size = (uint8_t)(2 * each);
    operand->displacement = offset_from_base(bits(word, 23, 2), signed_bits(word, 15, 7) * each);
    return operand->loads && !is_vector(word) ? register_at(word, 0) | register_at(word, 10) : 0;
}

/* LDADD and its kin, SWP and LDAPR. */
static uint32_t decode_atomic(uint32_t word, ebs_operand *operand)
{
    operand->size = 1 << bits(word, 30, 2);
    operand->loads = true;
    operand->stores = operand->atomic = bits(word, 12, 4) != 0xc;
    return register_at(word, 0);
}

/* LDXR, STXR and their pairs; LDAR and STLR; CAS and CASP. */
static uint32_t decode_exclusive(uint32_t word, ebs_operand *operand)
{
    unsigned size = bits(word, 30, 2);
    bool ordered = bits(word, 23, 1), second = bits(word, 21, 1);
    bool is_pair = second && !ordered;
    operand->size = is_pair ? 8 << (size & 1) : 1 << size;
    operand->atomic = second || !ordered;
    if (second && (ordered || size < 2)) {
        operand->loads = operand->stores = true;
        return register_at(word, 16) | (is_pair ? bit_of(bits(word, 16, 5) | 1) : 0);
    }
    set_direction(operand, bits(word, 22, 1));
    if (operand->stores)
        return ordered ? 0 : register_at(word, 16);
    return register_at(word, 0) | (is_pair ? register_at(word, 10) : 0);
}

/* LD1 to LD4 and ST1 to ST4, of whole vector registers. */
static uint32_t decode_structures(uint32_t word, ebs_operand *operand)
{
    static const uint8_t counts[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, 1, 2, [10] = 2};
    bool updates = bits(word, 23, 1);
    if (updates && register_at(word, 16))
        return 0;
    operand->size = counts[bits(word, 12, 4)] * (8 << bits(word, 30, 1));
    operand->displacement = updates ? -operand->size : 0;
    set_direction(operand, bits(word, 22, 1));
    return 0;
}

static ebs_operand operand_of(uint32_t word)
{
    static const struct {
        uint32_t mask, value;
        uint32_t (*decode)(uint32_t word, ebs_operand *operand);
    } classes[] = {
        {0x3b000000, 0x39000000, decode_single}, /* with a scaled offset */
        {0x3b200000, 0x38000000, decode_single}, /* with an offset in bytes */
        {0x3b200c00, 0x38200800, decode_single}, /* with an index */
        {0x3a000000, 0x28000000, decode_pair},      {0x3f200c00, 0x38200000, decode_atomic},
        {0x3f000000, 0x08000000, decode_exclusive}, {0xbf200000, 0x0c000000, decode_structures},
    };
    ebs_operand operand = {.base = bits(word, 5, 5), .index = EBS_NO_REGISTER};
    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++) {
        if ((word & classes[i].mask) != classes[i].value)
            continue;
        uint32_t loaded = classes[i].decode(word, &operand);
        uint32_t used =
            bit_of(operand.base) | (operand.index == EBS_NO_REGISTER ? 0 : bit_of(operand.index));
        return loaded & used ? (ebs_operand){0} : operand;
    }
    return (ebs_operand){0};
}

static void describe_jump(uint32_t word, ebs_decoded_instruction *into)
{
    int64_t words;
    if ((word & 0xfefff000) == 0xd61f0000) { /* BR, with or without a key */
        into->jump = bits(word, 11, 1) ? EBS_JUMP_ANYWHERE : EBS_JUMP_REGISTER;
        into->target = bits(word, 5, 5);
        return;
    }
    if (word >> 26 == 0x05) /* B */
        words = signed_bits(word, 0, 26);
    else if (word >> 24 == 0x54 || bits(word, 25, 6) == 0x1a) /* B.cond, CBZ and CBNZ */
        words = signed_bits(word, 5, 19);
    else if (bits(word, 25, 6) == 0x1b) /* TBZ and TBNZ */
        words = signed_bits(word, 5, 14);
    else
        return;
    into->jump = EBS_JUMP_DIRECT;
    into->target = into->address + (uint64_t)(4 * words);
}

bool ebs_each_instruction_arm64(const uint8_t *code, size_t size, uint64_t address,
                                ebs_instruction_visitor visit, void *context)
{
    for (size_t at = 0; at + 4 <= size; at += 4) {
        uint32_t word = ebs_load32(code + at);
        ebs_decoded_instruction instruction = {
            .address = address + at, .length = 4, .operand = operand_of(word)};
        describe_jump(word, &instruction);
        visit(context, &instruction);
    }
    return true;
}
