#include "binary/unwind/startup_code.h"

enum {
    RBP = 6,
    RSP = 7,
    WORD = 8
};

typedef enum {
    PLAIN, /* it changes no register that a function keeps for its caller */
    PUSH_RBP,
    POP_RBP,
    SET_RBP,
    LOWER_RSP,
    RAISE_RSP,
    RELATIVE, /* its operand is the distance to its target */
} action;

static const struct {
    const char *opcode;
    uint8_t operand_size;
    ebs_flow flow;
    action action;
} forms[] = {
    {.opcode = "\xf3\x0f\x1e\xfa"},                /* endbr64 */
    {.opcode = "\x48\x8d\x05", .operand_size = 4}, /* lea x(%rip), %rax */
    {.opcode = "\x48\x8d\x35", .operand_size = 4}, /* the same for %rsi */
    {.opcode = "\x48\x8d\x3d", .operand_size = 4}, /* and %rdi */
    {.opcode = "\x48\x8b\x05", .operand_size = 4}, /* mov x(%rip), %rax */
    {.opcode = "\x48\x8b\x3d", .operand_size = 4}, /* the same for %rdi */
    {.opcode = "\xb8", .operand_size = 4},         /* mov $x, %eax */
    {.opcode = "\xbe", .operand_size = 4},         /* the same for %esi */
    {.opcode = "\xbf", .operand_size = 4},         /* and %edi */
    {.opcode = "\xc6\x05", .operand_size = 5},     /* movb $x, y(%rip) */
    {.opcode = "\x80\x3d", .operand_size = 5},     /* cmpb $x, y(%rip) */
    {.opcode = "\x48\x83\x3d", .operand_size = 5}, /* cmpq $x, y(%rip) */
    {.opcode = "\x48\x3d", .operand_size = 4},     /* cmp $x, %rax */
    {.opcode = "\x48\x39\xf8"},                    /* cmp %rdi, %rax */
    {.opcode = "\x48\x85\xc0"},                    /* test %rax, %rax */
    {.opcode = "\x48\x29\xfe"},                    /* sub %rdi, %rsi */
    {.opcode = "\x48\x81\xee", .operand_size = 4}, /* sub $x, %rsi */
    {.opcode = "\x48\x89\xf0"},                    /* mov %rsi, %rax */
    {.opcode = "\x48\xc1\xee", .operand_size = 1}, /* shr $x, %rsi */
    {.opcode = "\x48\xc1\xf8", .operand_size = 1}, /* sar $x, %rax */
    {.opcode = "\x48\x01\xc6"},                    /* add %rax, %rsi */
    {.opcode = "\x48\xd1\xfe"},                    /* sar %rsi */
    {.opcode = "\x48\xc7\xc0", .operand_size = 4}, /* mov $x, %rax */
    {.opcode = "\x0f\x05"},                        /* syscall */
    {.opcode = "\x0f\x1f\x80", .operand_size = 4}, /* nopl x(%rax) */
    {.opcode = "\x55", .action = PUSH_RBP},
    {.opcode = "\x5d", .action = POP_RBP},
    {.opcode = "\x48\x89\xe5", .action = SET_RBP},
    {.opcode = "\x48\x83\xec\x08", .action = LOWER_RSP},
    {.opcode = "\x48\x83\xc4\x08", .action = RAISE_RSP},
    {"\x74", 1, EBS_FLOW_BRANCH, RELATIVE},
    {"\x75", 1, EBS_FLOW_BRANCH, RELATIVE},
    {"\xeb", 1, EBS_FLOW_JUMP, RELATIVE},
    {"\xe9", 4, EBS_FLOW_JUMP, RELATIVE},
    {"\xe8", 4, EBS_FLOW_CALL, RELATIVE},
    {.opcode = "\xff\xd0", .flow = EBS_FLOW_CALL}, /* call *%rax */
    {.opcode = "\xff\xe0", .flow = EBS_FLOW_LOST}, /* jmp *%rax */
    {.opcode = "\xc3", .flow = EBS_FLOW_RETURN},
};

static void add_effects(action done, ebs_instruction *into)
{
    if (done == PUSH_RBP || done == LOWER_RSP)
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, RSP, RSP, -WORD);
    if (done == PUSH_RBP || done == POP_RBP)
        ebs_add_effect(into, done == PUSH_RBP ? EBS_EFFECT_STORE : EBS_EFFECT_LOAD, RBP, RSP, 0);
    if (done == POP_RBP || done == RAISE_RSP)
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, RSP, RSP, WORD);
    if (done == SET_RBP)
        ebs_add_effect(into, EBS_EFFECT_ADDRESS, RBP, RSP, 0);
}

bool ebs_decode_startup_code(const uint8_t *code, size_t size, uint64_t address,
                             ebs_instruction *instruction)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        size_t opcode_size = strlen(forms[i].opcode), length = opcode_size + forms[i].operand_size;
        if (length > size || memcmp(code, forms[i].opcode, opcode_size) != 0)
            continue;
        *instruction = (ebs_instruction){.length = length, .flow = forms[i].flow};
        add_effects(forms[i].action, instruction);
        if (forms[i].action != RELATIVE)
            return true;
        const uint8_t *operand = code + opcode_size;
        int64_t distance =
            forms[i].operand_size == 1 ? (int8_t)*operand : (int32_t)ebs_load32(operand);
        instruction->target = address + length + (uint64_t)distance;
        /* A call to the next instruction is a push. */
        return distance != 0;
    }
    return false;
}
