/* Whichever way a function takes to a return, it must take its frame down and restore its caller's
 * registers. So one such path shows where they lie now, and neither the function's start nor its
 * symbol is needed. Addresses on the path are kept as offsets from the stack pointer or the frame
 * pointer as they are at its beginning.
 *
 * The trap is a call that never returns, after which the path runs into the next function. Its
 * return then seems to be this function's, and gives itself away: it would leave the call with no
 * frame, or restore a return address that the call has overwritten. */
#include "binary/unwind/code_flow.h"

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_PENDING_PATHS = 256,
    MAX_STEPS_TO_EXIT = 4,
    MAX_FUNCTION_SIZE = 1 << 20,
};

typedef enum {
    UNKNOWN,
    FROM_SP,
    FROM_FP,
    IN_REGISTER, /* of a caller's value: still where it is now */
} origin;

typedef struct {
    origin from;
    int64_t offset;
} location;

typedef struct {
    location restored;  /* where the value that the register now has on the path came from */
    location stored_at; /* where the path first stored the register */
    location stored;    /* what `restored` was then */
} preserved_register;

typedef struct {
    uint64_t pc;
    location sp;
    location fp;
    int64_t highest_write[FROM_FP + 1]; /* a return address must lie above all of them */
    preserved_register registers[EBS_MAX_PRESERVED + 2]; /* in the order of ebs_rule_register */
} path;

static preserved_register *find_register(const ebs_abi *abi, path *state, int number)
{
    for (unsigned i = 0; i < abi->preserved_count + 2U; i++)
        if (ebs_rule_register(abi, i) == number)
            return &state->registers[i];
    return NULL;
}

static void note_write(path *state, location place)
{
    state->highest_write[place.from] = MAX(state->highest_write[place.from], place.offset);
}

static void apply(const ebs_abi *abi, path *state, const ebs_effect *effect)
{
    location place = effect->base == abi->sp   ? state->sp
                     : effect->base == abi->fp ? state->fp
                                               : (location){UNKNOWN, 0};
    place.offset += effect->offset;
    preserved_register *preserved = find_register(abi, state, effect->number);
    if (effect->kind == EBS_EFFECT_STORE) {
        /* A function may write to its arguments, which lie above its return address. */
        if (effect->base == abi->sp && effect->offset == 0)
            note_write(state, place);
        if (preserved && preserved->stored_at.from == UNKNOWN)
            *preserved = (preserved_register){preserved->restored, place, preserved->restored};
        return;
    }
    location value = effect->kind == EBS_EFFECT_ADDRESS ? place : (location){UNKNOWN, 0};
    if (effect->number == abi->sp)
        state->sp = value;
    if (effect->number == abi->fp)
        state->fp = value;
    if (!preserved)
        return;
    if (effect->kind != EBS_EFFECT_LOAD || place.from == UNKNOWN)
        preserved->restored.from = UNKNOWN;
    else if (place.from == preserved->stored_at.from && place.offset == preserved->stored_at.offset)
        preserved->restored = preserved->stored;
    else
        preserved->restored = place;
}

static void note_call(const ebs_abi *abi, path *state)
{
    if (abi->call_pushes)
        note_write(state, state->sp);
    else
        find_register(abi, state, abi->ra)->restored.from = UNKNOWN;
}

static bool rule_at_return(const ebs_abi *abi, path *state, ebs_rule *rule)
{
    location sp = state->sp;
    int64_t cfa = sp.offset + abi->call_pushes;
    if (sp.from == UNKNOWN || cfa != (int32_t)cfa || (sp.from == FROM_SP && sp.offset < 0))
        return false;
    if (abi->call_pushes && sp.offset <= state->highest_write[sp.from])
        return false;
    if (abi->call_pushes)
        find_register(abi, state, abi->ra)->restored = sp;
    *rule = (ebs_rule){.kind = EBS_RULE_INFERRED,
                       .cfa_register = sp.from == FROM_SP ? abi->sp : abi->fp,
                       .cfa_offset = (int32_t)cfa};
    for (unsigned i = 0; i < abi->preserved_count + 2U; i++) {
        location place = state->registers[i].restored;
        if (place.from != IN_REGISTER &&
            (place.from != sp.from || place.offset >= cfa ||
             !ebs_rule_save(rule, abi, ebs_rule_register(abi, i), place.offset - cfa)))
            return false;
    }
    return true;
}

static path first_path(const ebs_abi *abi, uint64_t pc, bool interrupted)
{
    path state = {pc, {FROM_SP, 0}, {FROM_FP, 0}, .highest_write = {0, INT64_MIN, INT64_MIN}};
    for (size_t i = 0; i < G_N_ELEMENTS(state.registers); i++)
        state.registers[i].restored.from = IN_REGISTER;
    if (!interrupted)
        note_call(abi, &state);
    return state;
}

/* Runs one instruction, and returns whether the path goes on. */
static bool advance(const ebs_abi *abi, path *state, const ebs_instruction *instruction,
                    GArray *pending)
{
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply(abi, state, &instruction->effects[i]);
    if (instruction->flow == EBS_FLOW_CALL)
        note_call(abi, state);
    if (instruction->flow == EBS_FLOW_BRANCH && pending->len < MAX_PENDING_PATHS) {
        path taken = *state;
        taken.pc = instruction->target;
        g_array_append_val(pending, taken);
    }
    state->pc =
        instruction->flow == EBS_FLOW_JUMP ? instruction->target : state->pc + instruction->length;
    return instruction->flow < EBS_FLOW_RETURN;
}

ebs_rule ebs_rule_from_code(const ebs_elf *elf, const ebs_abi *abi, uint64_t pc, bool interrupted)
{
    ebs_code_reader reader = {.elf = elf};
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(path));
    path state = first_path(abi, pc, interrupted);
    for (unsigned steps = 0; steps < MAX_INSTRUCTIONS; steps++) {
        ebs_instruction instruction;
        bool decoded = g_hash_table_add(visited, GSIZE_TO_POINTER(state.pc)) &&
                       abi->decode(&reader, state.pc, &instruction);
        if (decoded && advance(abi, &state, &instruction, pending))
            continue;
        ebs_rule rule;
        if (decoded && instruction.flow == EBS_FLOW_RETURN && rule_at_return(abi, &state, &rule))
            return rule;
        /* What calls a new thread's function ends the thread as soon as that returns. */
        if (decoded && instruction.flow == EBS_FLOW_EXIT && !interrupted &&
            steps < MAX_STEPS_TO_EXIT)
            return (ebs_rule){.kind = EBS_RULE_ENTRY};
        if (pending->len == 0)
            break;
        state = g_array_index(pending, path, pending->len - 1);
        g_array_set_size(pending, pending->len - 1);
    }
    return (ebs_rule){.kind = EBS_RULE_NONE};
}

uint64_t ebs_function_end_from_code(const ebs_elf *elf, uint64_t start, uint64_t limit)
{
    const ebs_abi *abi = ebs_abi_of_elf(elf);
    ebs_code_reader reader = {.elf = elf};
    uint64_t pc = start;
    uint64_t furthest_target = start;
    ebs_instruction instruction;
    while (abi && pc < limit && pc - start < MAX_FUNCTION_SIZE &&
           abi->decode(&reader, pc, &instruction)) {
        pc += instruction.length;
        /* A jump may be a tail call, to a function that has no symbol either. */
        if (instruction.flow == EBS_FLOW_BRANCH && instruction.target < limit)
            furthest_target = MAX(furthest_target, instruction.target);
        if (instruction.flow >= EBS_FLOW_JUMP && pc > furthest_target)
            break;
    }
    return MIN(pc, limit);
}
