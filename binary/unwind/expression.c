#include "binary/unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_VALUES = 32,
    MAX_STEPS = 1000,
};

typedef struct {
    uint64_t values[MAX_VALUES];
    size_t count;
    bool failed;
} operands;

static void push(operands *stack, uint64_t value)
{
    if (stack->count < MAX_VALUES)
        stack->values[stack->count++] = value;
    else
        stack->failed = true;
}

static uint64_t peek(operands *stack, uint64_t depth)
{
    stack->failed |= depth >= stack->count;
    return stack->failed ? 0 : stack->values[stack->count - 1 - depth];
}

static uint64_t pop(operands *stack)
{
    uint64_t value = peek(stack, 0);
    stack->count -= !stack->failed;
    return value;
}

static uint64_t combine(operands *stack, uint8_t atom)
{
    uint64_t right = pop(stack);
    uint64_t left = pop(stack);
    switch (atom) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (int64_t)left >> MIN(right, 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_mod:
        stack->failed |= right == 0;
        return right ? left % right : 0;
    case DW_OP_div:
        stack->failed |= right == 0 || (left == (uint64_t)INT64_MIN && right == UINT64_MAX);
        return stack->failed ? 0 : (int64_t)left / (int64_t)right;
    default:
        stack->failed = true;
        return 0;
    }
}

/* Moves the top value down under the next `depth`. */
static void sink(operands *stack, size_t depth)
{
    uint64_t top = peek(stack, 0);
    peek(stack, depth);
    if (stack->failed)
        return;
    uint64_t *place = &stack->values[stack->count - 1 - depth];
    memmove(place + 1, place, depth * sizeof *place);
    *place = top;
}

static uint64_t read_register(operands *stack, const ebs_registers *registers, uint64_t number)
{
    stack->failed |= !ebs_register_known(registers, number);
    return stack->failed ? 0 : registers->values[number];
}

static uint64_t read_memory(operands *stack, ebs_stack_copy *memory, uint64_t size)
{
    uint64_t address = pop(stack);
    uint64_t value = 0;
    stack->failed |= stack->failed || !ebs_stack_read(memory, address, &value);
    return size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value;
}

static uint64_t compute(operands *stack, const Dwarf_Op *operation, const ebs_registers *registers,
                        ebs_stack_copy *memory)
{
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return operation->number;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(stack, registers, operation->atom - DW_OP_breg0) + operation->number;
    case DW_OP_bregx:
        return read_register(stack, registers, operation->number) + operation->number2;
    case DW_OP_deref:
        return read_memory(stack, memory, 8);
    case DW_OP_deref_size:
        return read_memory(stack, memory, operation->number);
    case DW_OP_dup:
        return peek(stack, 0);
    case DW_OP_over:
        return peek(stack, 1);
    case DW_OP_pick:
        return peek(stack, operation->number);
    case DW_OP_plus_uconst:
        return pop(stack) + operation->number;
    case DW_OP_neg:
        return -pop(stack);
    case DW_OP_not:
        return ~pop(stack);
    case DW_OP_abs: {
        uint64_t value = pop(stack);
        return (int64_t)value < 0 ? -value : value;
    }
    default:
        return combine(stack, operation->atom);
    }
}

/* The index of the operation that a branch leads to; `count` for the end. */
static size_t branch_target(const Dwarf_Op *operations, size_t count, const Dwarf_Op *branch)
{
    uint64_t offset = branch->offset + 3 + (int16_t)branch->number;
    size_t index = 0;
    while (index < count &&
           (operations[index].offset != offset || operations[index].atom == DW_OP_call_frame_cfa))
        index++;
    return index;
}

bool ebs_evaluate(const Dwarf_Op *operations, size_t count, const ebs_registers *registers,
                  uint64_t cfa, ebs_stack_copy *stack, uint64_t *result)
{
    operands values = {0};
    for (size_t next = 0, steps = 0; next < count && !values.failed; steps++) {
        const Dwarf_Op *operation = &operations[next++];
        values.failed = steps > MAX_STEPS;
        switch (operation->atom) {
        case DW_OP_nop:
        case DW_OP_stack_value:
            break;
        case DW_OP_call_frame_cfa:
            push(&values, cfa);
            break;
        case DW_OP_drop:
            pop(&values);
            break;
        case DW_OP_swap:
        case DW_OP_rot:
            sink(&values, operation->atom == DW_OP_swap ? 1 : 2);
            break;
        case DW_OP_bra:
        case DW_OP_skip:
            if (operation->atom == DW_OP_skip || pop(&values))
                next = branch_target(operations, count, operation);
            break;
        default:
            push(&values, compute(&values, operation, registers, stack));
        }
    }
    *result = pop(&values);
    return !values.failed;
}
