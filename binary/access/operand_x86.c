/* Capstone finds the operands. Whether each is read or written is decided here, since its own
 * tables are wrong or silent for many instructions. */
#include "binary/access/operand.h"
#include "binary/elf/capstone.h"

enum {
    AX,
    DX,
    CX,
};

#define R8_TO_R15(n)                                                                               \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }

/* By DWARF's number: the whole register, then its parts. */
static const x86_reg general[][5] = {
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    R8_TO_R15(8),
    R8_TO_R15(9),
    R8_TO_R15(10),
    R8_TO_R15(11),
    R8_TO_R15(12),
    R8_TO_R15(13),
    R8_TO_R15(14),
    R8_TO_R15(15),
};

static uint8_t number_of(x86_reg name, bool whole_only)
{
    for (size_t number = 0; name != X86_REG_INVALID && number < G_N_ELEMENTS(general); number++)
        for (size_t part = 0; part < (whole_only ? 1 : G_N_ELEMENTS(*general)); part++)
            if (general[number][part] == name)
                return (uint8_t)number;
    return EBS_NO_REGISTER;
}

static uint32_t bit_of(uint8_t number)
{
    return number == EBS_NO_REGISTER ? 0 : UINT32_C(1) << number;
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
    return memchr(decoded->detail->groups, group, decoded->detail->groups_count) != NULL;
}

/* Without its prefixes, such as "lock". */
static const char *bare_mnemonic(const cs_insn *decoded)
{
    const char *space = strrchr(decoded->mnemonic, ' ');
    return space ? space + 1 : decoded->mnemonic;
}

#define IS(name, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, name)
#define BEGINS(name, ...) begins_with_any(name, (const char *const[]){__VA_ARGS__, NULL})

static bool begins_with_any(const char *name, const char *const *starts)
{
    while (*starts && !g_str_has_prefix(name, *starts))
        starts++;
    return *starts != NULL;
}

/* A bit for each general register that it may write. */
static uint32_t written_registers(const cs_insn *decoded, const char *name)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    uint32_t written = 0;
    for (unsigned i = 0; i < decoded->detail->regs_write_count; i++)
        written |= bit_of(number_of(decoded->detail->regs_write[i], false));
    unsigned outputs = IS(name, "cmp", "test") ? 0 : IS(name, "xchg", "xadd", "mulx") ? 2 : 1;
    for (unsigned i = 0; i < MIN(outputs, x86->op_count); i++)
        if (x86->operands[i].type == X86_OP_REG)
            written |= bit_of(number_of(x86->operands[i].reg, false));
    if (BEGINS(name, "cmpxchg"))
        written |= bit_of(AX) | (IS(name, "cmpxchg") ? 0 : bit_of(DX));
    if (x86->op_count == 1 && IS(name, "mul", "imul", "div", "idiv"))
        written |= bit_of(AX) | bit_of(DX);
    return written | (g_str_has_suffix(name, "stri") ? bit_of(CX) : 0);
}

static void set_direction(const cs_insn *decoded, const char *name, bool is_first,
                          ebs_operand *operand)
{
    bool updates = IS(name, "xchg") ||
                   (is_first && (BEGINS(name, "cmpxchg") ||
                                 IS(name, "add", "adc", "sub", "sbb", "and", "or", "xor", "inc",
                                    "dec", "neg", "not", "xadd", "shl", "sal", "shr", "sar", "rol",
                                    "ror", "rcl", "rcr", "shld", "shrd", "bts", "btr", "btc")));
    bool is_output = decoded->detail->x86.op_count == 1
                         ? BEGINS(name, "set", "fst", "fist", "fnst", "fbstp", "stmx", "vstmx")
                         : is_first && !IS(name, "cmp", "test", "bt");
    operand->stores = updates || is_output;
    operand->loads = updates || !is_output;
    operand->atomic = IS(name, "xchg") || strstr(decoded->mnemonic, "lock ");
}

/* A string instruction moves its own registers on, in a direction that a flag gives. */
static bool is_string_instruction(const cs_x86 *x86)
{
    uint8_t opcode = x86->opcode[0];
    return x86->modrm == 0 && x86->opcode[1] == 0 && opcode >= 0xa4 && opcode <= 0xaf &&
           opcode != 0xa8 && opcode != 0xa9;
}

static bool touches_its_operand(const cs_insn *decoded, const char *name)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    /* A bit's number in a register can reach any distance from the operand. */
    bool is_far_bit = BEGINS(name, "bt") && x86->operands[1].type == X86_OP_REG;
    return !is_far_bit && !is_string_instruction(x86) && !IS(name, "lea", "nop", "push", "pop") &&
           !BEGINS(name, "prefetch", "clflush", "clwb", "xsave", "xrstor", "fxsave", "fxrstor");
}

/* Capstone 4 gives these a wider operand than they have. */
static uint8_t size_of(const cs_x86_op *operand, const char *name)
{
    if (IS(name, "comisd", "vcomisd"))
        return sizeof(double);
    if (IS(name, "comiss", "vcomiss"))
        return sizeof(float);
    return IS(name, "fnstsw") ? sizeof(uint16_t) : operand->size;
}

static ebs_operand operand_of(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *found = x86->operands;
    while (found < x86->operands + x86->op_count && found->type != X86_OP_MEM)
        found++;
    const char *name = bare_mnemonic(decoded);
    if (found == x86->operands + x86->op_count || !touches_its_operand(decoded, name))
        return (ebs_operand){0};
    const x86_op_mem *memory = &found->mem;
    bool in_file = memory->base == X86_REG_RIP;
    ebs_operand operand = {
        .displacement = memory->disp + (in_file ? (int64_t)(decoded->address + decoded->size) : 0),
        .base = number_of(memory->base, true),
        .index = number_of(memory->index, true),
        .shift = (uint8_t)__builtin_ctz((unsigned)MAX(memory->scale, 1)),
        .size = size_of(found, name),
        .in_file = in_file,
    };
    /* A sample has neither the base of thread-local storage nor the vector registers. */
    bool is_known = memory->segment != X86_REG_FS && memory->segment != X86_REG_GS &&
                    (in_file || !memory->base || operand.base != EBS_NO_REGISTER) &&
                    (!memory->index || operand.index != EBS_NO_REGISTER);
    if (!is_known ||
        written_registers(decoded, name) & (bit_of(operand.base) | bit_of(operand.index)))
        return (ebs_operand){0};
    set_direction(decoded, name, found == x86->operands, &operand);
    return operand;
}

/* A jump through memory with no index is a tail call. */
static void describe_jump(const cs_x86_op *target, ebs_decoded_instruction *into)
{
    if (target->type == X86_OP_IMM) {
        into->jump = EBS_JUMP_DIRECT;
        into->target = (uint64_t)target->imm;
    } else if (target->type == X86_OP_REG) {
        into->jump = EBS_JUMP_REGISTER;
        into->target = number_of(target->reg, false);
    } else if (target->mem.index) {
        into->jump = target->mem.base ? EBS_JUMP_ANYWHERE : EBS_JUMP_TABLE;
        into->target = (uint64_t)target->mem.disp;
    }
}

static ebs_decoded_instruction describe(const cs_insn *decoded)
{
    ebs_decoded_instruction instruction = {.address = decoded->address, .length = decoded->size};
    const cs_x86 *x86 = &decoded->detail->x86;
    if (is_in_group(decoded, X86_GRP_JUMP) || BEGINS(decoded->mnemonic, "loop"))
        describe_jump(&x86->operands[0], &instruction);
    else if (is_string_instruction(x86) && BEGINS(decoded->mnemonic, "rep"))
        instruction.jump = EBS_JUMP_REPEAT;
    else if (!is_in_group(decoded, X86_GRP_CALL))
        instruction.operand = operand_of(decoded);
    return instruction;
}

bool ebs_each_instruction_x86_64(const uint8_t *code, size_t size, uint64_t address,
                                 ebs_instruction_visitor visit, void *context)
{
    const ebs_capstone *capstone = ebs_capstone_load();
    csh handle;
    if (!capstone || capstone->open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return false;
    capstone->option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = capstone->malloc(handle);
    while (size && capstone->disasm_iter(handle, &code, &size, &address, decoded)) {
        ebs_decoded_instruction instruction = describe(decoded);
        visit(context, &instruction);
    }
    capstone->free(decoded, 1);
    capstone->close(&handle);
    return size == 0;
}
