#include "binary/elf/capstone.h"
#include "binary/unwind/instruction.h"
#include "binary/unwind/startup_code.h"

typedef struct {
    csh handle;
    cs_insn *decoded;
} decoder;

typedef struct {
    int64_t word;
    unsigned sp;
    unsigned fp;
} mode;

/* Decoding is rare, so threads take turns at one decoder for each size of word. */
static GMutex lock;
static decoder decoders[2];

static const cs_insn *disassemble(bool wide, const uint8_t *code, size_t size, uint64_t address)
{
    const ebs_capstone *capstone = ebs_capstone_load();
    decoder *own = &decoders[wide];
    if (!own->decoded) {
        if (!capstone || capstone->open(CS_ARCH_X86, wide ? CS_MODE_64 : CS_MODE_32, &own->handle))
            return NULL;
        capstone->option(own->handle, CS_OPT_DETAIL, CS_OPT_ON);
        own->decoded = capstone->malloc(own->handle);
    }
    return capstone->disasm_iter(own->handle, &code, &size, &address, own->decoded) ? own->decoded
                                                                                    : NULL;
}

/* Only the registers that a function keeps for its caller matter here. */
static unsigned number_of(const mode *cpu, x86_reg name)
{
    static const struct {
        x86_reg wide, narrow;
        uint8_t wide_number, narrow_number;
    } registers[] = {
        {X86_REG_RSP, X86_REG_ESP, 7, 4},   {X86_REG_RBP, X86_REG_EBP, 6, 5},
        {X86_REG_RBX, X86_REG_EBX, 3, 3},   {X86_REG_RSI, X86_REG_ESI, 4, 6},
        {X86_REG_RDI, X86_REG_EDI, 5, 7},   {X86_REG_R12, X86_REG_R12D, 12, 0},
        {X86_REG_R13, X86_REG_R13D, 13, 0}, {X86_REG_R14, X86_REG_R14D, 14, 0},
        {X86_REG_R15, X86_REG_R15D, 15, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
        if (name == registers[i].wide || name == registers[i].narrow)
            return cpu->word == 8 ? registers[i].wide_number : registers[i].narrow_number;
    return EBS_NO_REGISTER;
}

static unsigned register_in(const mode *cpu, const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG ? number_of(cpu, operand->reg) : EBS_NO_REGISTER;
}

static unsigned base_in(const mode *cpu, const cs_x86_op *operand)
{
    bool plain = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                 operand->mem.segment == X86_REG_INVALID;
    return plain ? number_of(cpu, operand->mem.base) : EBS_NO_REGISTER;
}

static void add_push(const mode *cpu, unsigned number, ebs_instruction *into)
{
    ebs_add_effect(into, EBS_EFFECT_ADDRESS, cpu->sp, cpu->sp, -cpu->word);
    ebs_add_effect(into, EBS_EFFECT_STORE, number, cpu->sp, 0);
}

static bool describe_move(const mode *cpu, const cs_x86_op *to, const cs_x86_op *from,
                          ebs_instruction *into)
{
    if (to->size != cpu->word)
        return false;
    if (to->type == X86_OP_MEM)
        ebs_add_effect(into, EBS_EFFECT_STORE, register_in(cpu, from), base_in(cpu, to),
                       to->mem.disp);
    else if (from->type == X86_OP_MEM)
        ebs_add_effect(into, EBS_EFFECT_LOAD, register_in(cpu, to), base_in(cpu, from),
                       from->mem.disp);
    else
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, register_in(cpu, to), register_in(cpu, from), 0);
    return true;
}

static void describe_effects(const mode *cpu, const cs_insn *decoded, ebs_instruction *into)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    const cs_x86_op *second = &x86->operands[1];
    unsigned number = x86->op_count ? register_in(cpu, first) : EBS_NO_REGISTER;
    switch (decoded->id) {
    case X86_INS_PUSH:
    case X86_INS_PUSHFD:
    case X86_INS_PUSHFQ:
        add_push(cpu, number, into);
        return;
    case X86_INS_POP:
    case X86_INS_POPFD:
    case X86_INS_POPFQ:
        ebs_add_effect(into, EBS_EFFECT_LOAD, number, cpu->sp, 0);
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, cpu->sp, cpu->sp, cpu->word);
        return;
    case X86_INS_LEAVE:
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, cpu->sp, cpu->fp, cpu->word);
        ebs_add_effect(into, EBS_EFFECT_LOAD, cpu->fp, cpu->sp, -cpu->word);
        return;
    case X86_INS_ENTER:
    case X86_INS_PUSHAL:
    case X86_INS_POPAL:
        ebs_add_effect(into, EBS_EFFECT_CLOBBER, cpu->sp, EBS_NO_REGISTER, 0);
        return;
    case X86_INS_LEA:
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, number, base_in(cpu, second), second->mem.disp);
        return;
    case X86_INS_ADD:
    case X86_INS_SUB:
        if (second->type != X86_OP_IMM)
            break;
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, number, number,
                       (decoded->id == X86_INS_ADD ? 1 : -1) * (int64_t)(int32_t)second->imm);
        return;
    case X86_INS_MOV:
        if (describe_move(cpu, first, second, into))
            return;
        break;
    case X86_INS_CMP:
    case X86_INS_TEST: /* of which capstone 4 says that it writes */
        return;
    default:
        break;
    }
    if (number != EBS_NO_REGISTER && first->access & CS_AC_WRITE)
        ebs_add_effect(into, EBS_EFFECT_CLOBBER, number, EBS_NO_REGISTER, 0);
}

/* 32-bit code finds its own address by a call: to the next instruction, or to a function that only
 * loads its return address. Neither needs a frame. */
static void describe_call(const mode *cpu, const ebs_elf *elf, uint64_t next, ebs_instruction *into)
{
    uint8_t callee[4] = {0};
    if (cpu->word == 4 && into->target)
        ebs_elf_read_at(elf, into->target, callee, sizeof callee);
    if (into->target == next)
        add_push(cpu, EBS_NO_REGISTER, into);
    else if (callee[0] != 0x8b || callee[2] != 0x24 || callee[3] != 0xc3)
        into->flow = EBS_FLOW_CALL;
}

static bool is_jump(const cs_insn *decoded)
{
    return memchr(decoded->detail->groups, X86_GRP_JUMP, decoded->detail->groups_count) ||
           decoded->id == X86_INS_LOOP;
}

static void describe(const mode *cpu, const ebs_elf *elf, const cs_insn *decoded,
                     ebs_instruction *into)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    const cs_x86_op *first = &x86->operands[0];
    bool direct = x86->op_count == 1 && first->type == X86_OP_IMM;
    into->target = direct ? (uint64_t)first->imm : 0;
    if (decoded->id == X86_INS_RET)
        into->flow = EBS_FLOW_RETURN;
    else if (decoded->id == X86_INS_CALL)
        describe_call(cpu, elf, decoded->address + decoded->size, into);
    else if (is_jump(decoded) && direct)
        into->flow = decoded->id == X86_INS_JMP ? EBS_FLOW_JUMP : EBS_FLOW_BRANCH;
    else if (is_jump(decoded))
        into->flow = first->type == X86_OP_MEM && first->mem.base == X86_REG_RIP ? EBS_FLOW_RETURN
                                                                                 : EBS_FLOW_LOST;
    else if (decoded->id == X86_INS_HLT || decoded->id == X86_INS_UD2 ||
             decoded->id == X86_INS_INT3)
        into->flow = EBS_FLOW_LOST;
    else
        describe_effects(cpu, decoded, into);
}

/* mov $__NR_exit, %al or %eax; syscall */
static bool begins_exit(const uint8_t *code, size_t size)
{
    return size >= 7 && (memcmp(code, "\xb0\x3c\x0f\x05", 4) == 0 ||
                         memcmp(code, "\xb8\x3c\0\0\0\x0f\x05", 7) == 0);
}

bool ebs_decode_x86(ebs_code_reader *reader, uint64_t address, ebs_instruction *instruction)
{
    bool wide = reader->elf->header.e_machine == EM_X86_64;
    size_t size;
    const uint8_t *code = ebs_code_at(reader, address, &size);
    if (wide && !begins_exit(code, size) &&
        ebs_decode_startup_code(code, size, address, instruction))
        return true;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    const cs_insn *decoded = disassemble(wide, code, size, address);
    if (!decoded)
        return false;
    *instruction = (ebs_instruction){.length = decoded->size};
    if (wide && begins_exit(code, size))
        instruction->flow = EBS_FLOW_EXIT;
    else
        describe(wide ? &(mode){8, 7, 6} : &(mode){4, 4, 5}, reader->elf, decoded, instruction);
    return true;
}
