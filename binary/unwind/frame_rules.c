#include "binary/unwind/frame_rules.h"

#include <dwarf.h>

#include "binary/elf/dynamic.h"
#include "binary/elf/plt.h"
#include "binary/unwind/cfi.h"
#include "binary/unwind/code_flow.h"
#include "binary/unwind/expression.h"

enum {
    MAX_ENTRY_CODE = 128, /* bytes of an entry point that has no rules to give its size */
    KNOWN_ROWS = 2048,
    EVALUATIONS_BEFORE_KEEPING = 64,
};

struct ebs_known_row {
    uint64_t fingerprint;
    ebs_rule rule;
};

ebs_frame_rules *ebs_frame_rules_new(ebs_elf *elf)
{
    static int last_id;
    ebs_frame_rules *rules = g_new(ebs_frame_rules, 1);
    *rules = (ebs_frame_rules){
        .elf = elf,
        .abi = ebs_abi_of_elf(elf),
        .table = ebs_frame_table_new(elf),
        .id = g_atomic_int_add(&last_id, 1) + 1,
        .go = ebs_go_table_new(elf),
    };
    return rules;
}

void ebs_frame_rules_free(ebs_frame_rules *rules)
{
    if (!rules)
        return;
    ebs_frame_table_free(rules->table);
    ebs_go_table_free(rules->go);
    g_free(rules->known_rows);
    g_free(rules);
}

static bool has_rules(ebs_frame_rules *rules, uint64_t address)
{
    ebs_unwind_entry entry;
    return ebs_frame_table_find(rules->table, address, &entry);
}

/* Libraries often have an entry address too, which is merely the start of their code. */
static bool can_be_started(const ebs_elf *elf)
{
    const GElf_Phdr *dynamic = ebs_elf_segment(elf, PT_DYNAMIC);
    if (!dynamic || ebs_elf_segment(elf, PT_INTERP))
        return true;
    /* What is left is the loader or a static PIE, if it needs no library but relocates itself. */
    GElf_Dyn tags[EBS_MAX_DYNAMIC_TAGS];
    for (size_t i = ebs_elf_dynamic_tags(elf, tags); i-- > 0;)
        if (tags[i].d_tag == DT_NEEDED)
            return false;
    return !ebs_elf_is_vdso(elf);
}

static bool is_bare_entry_point(ebs_frame_rules *rules, uint64_t address)
{
    uint64_t entry = rules->elf->header.e_entry;
    return entry && address - entry < MAX_ENTRY_CODE && !rules->go && !has_rules(rules, entry) &&
           can_be_started(rules->elf);
}

static ebs_rule frameless_rule(const ebs_abi *abi, unsigned words_pushed)
{
    return (ebs_rule){
        .kind = EBS_RULE_OFFSETS,
        .cfa_register = abi->sp,
        .cfa_offset = abi->call_pushes + abi->word_size * (int)words_pushed,
        .saved_ra = abi->call_pushes ? -1 : 0,
    };
}

/* Go's table gives the size of the frame, which serves until a function has set its frame pointer.
 * It knows nothing of Go's switches between stacks, so callers go by frame pointers alone. */
static ebs_rule go_rule(const ebs_abi *abi, int32_t frame_size, bool interrupted)
{
    if (!interrupted || frame_size < 0)
        return (ebs_rule){.kind = EBS_RULE_NONE};
    ebs_rule rule = frameless_rule(abi, frame_size / abi->word_size);
    if (!abi->call_pushes && frame_size && !ebs_rule_save(&rule, abi, abi->ra, -frame_size))
        rule.kind = EBS_RULE_NONE;
    return rule;
}

static bool starts_init_or_fini(const ebs_elf *elf, uint64_t address)
{
    const GElf_Shdr *section = ebs_elf_code_section_at(elf, address);
    const char *name = section ? ebs_elf_section_name(elf, section) : "";
    return (g_str_equal(name, ".init") || g_str_equal(name, ".fini")) && section &&
           section->sh_addr == address;
}

/* For code with no unwind entry. */
static ebs_rule infer_rule(ebs_frame_rules *rules, uint64_t address, bool interrupted)
{
    const ebs_abi *abi = rules->abi;
    int saved = abi->signal_offset(rules->elf, address + !interrupted);
    if (saved)
        return (ebs_rule){.kind = EBS_RULE_SIGNAL, .cfa_offset = saved};
    ebs_go_function function;
    if (rules->go && ebs_go_find_function(rules->go, address, &function))
        return go_rule(abi, ebs_go_frame_size(rules->go, &function, address), interrupted);
    ebs_plt_stub stub;
    if (interrupted && ebs_plt_find_stub(rules->elf, address, &stub))
        return frameless_rule(abi, stub.pushed);
    if (is_bare_entry_point(rules, address))
        return (ebs_rule){.kind = EBS_RULE_ENTRY};
    int pushed = !interrupted ? -1
                 : starts_init_or_fini(rules->elf, address)
                     ? 0
                     : abi->words_pushed(rules->elf, address);
    return pushed >= 0 ? frameless_rule(abi, pushed)
                       : ebs_rule_from_code(rules->elf, abi, address + !interrupted, interrupted);
}

typedef struct {
    Dwarf_Op storage[3];
    Dwarf_Op *operations; /* with `count` 0: NULL if unchanged, else undefined */
    size_t count;
} register_rule;

static bool read_register_rule(Dwarf_Frame *frame, int number, register_rule *rule)
{
    return dwarf_frame_register(frame, number, rule->storage, &rule->operations, &rule->count) == 0;
}

static bool condense_register(const ebs_abi *abi, Dwarf_Frame *frame, int number, ebs_rule *into)
{
    register_rule rule;
    if (!read_register_rule(frame, number, &rule))
        return false;
    /* libdw calls some registers undefined that the ABI says are kept, so take them all as kept. */
    return rule.count == 0 ||
           (rule.count == 2 && rule.operations[0].atom == DW_OP_call_frame_cfa &&
            rule.operations[1].atom == DW_OP_plus_uconst &&
            ebs_rule_save(into, abi, number, (int64_t)rule.operations[1].number));
}

static bool stack_pointer_is_cfa(const ebs_abi *abi, Dwarf_Frame *frame)
{
    register_rule rule;
    return read_register_rule(frame, abi->sp, &rule) &&
           (rule.count == 0 ||
            (rule.count == 2 && rule.operations[0].atom == DW_OP_call_frame_cfa &&
             rule.operations[1].atom == DW_OP_stack_value));
}

static ebs_rule condense(const ebs_abi *abi, Dwarf_Frame *frame)
{
    const ebs_rule general = {.kind = EBS_RULE_GENERAL};
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    register_rule place;
    Dwarf_Op *cfa;
    size_t count;
    if (return_register < 0 || !read_register_rule(frame, return_register, &place) ||
        dwarf_frame_cfa(frame, &cfa, &count) != 0 || count == 0)
        return (ebs_rule){.kind = EBS_RULE_NONE};
    if (place.count == 0 && place.operations)
        return (ebs_rule){.kind = EBS_RULE_ENTRY};
    if (is_signal)
        return (ebs_rule){.kind = EBS_RULE_SIGNAL};
    if (return_register != abi->ra || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= abi->register_count || (int32_t)cfa->number2 != (int64_t)cfa->number2 ||
        !stack_pointer_is_cfa(abi, frame))
        return general;

    ebs_rule rule = {
        .kind = EBS_RULE_OFFSETS,
        .cfa_register = cfa->number,
        .cfa_offset = (int32_t)cfa->number2,
    };
    for (unsigned i = 0; i < abi->preserved_count + 2U; i++)
        if (!condense_register(abi, frame, ebs_rule_register(abi, i), &rule))
            return general;
    return rule;
}

/* A compiler has few ways to begin a function, so most rows have been through libdw before. */
static bool evaluate(ebs_frame_rules *rules, ebs_cfi_row *row, uint64_t address, ebs_rule *rule)
{
    struct ebs_known_row *known =
        rules->known_rows ? &rules->known_rows[row->fingerprint % KNOWN_ROWS] : NULL;
    if (known && known->fingerprint == row->fingerprint) {
        *rule = known->rule;
        return true;
    }
    if (!ebs_cfi_row_evaluate(row, address))
        return false;
    *rule = condense(rules->abi, row->frame);
    if (known)
        *known = (struct ebs_known_row){row->fingerprint, *rule};
    else if (++rules->evaluations == EVALUATIONS_BEFORE_KEEPING)
        rules->known_rows = g_new0(struct ebs_known_row, KNOWN_ROWS);
    return true;
}

ebs_rule ebs_frame_rules_at(ebs_frame_rules *rules, uint64_t address, bool interrupted,
                            ebs_extent *extent)
{
    *extent = (ebs_extent){0};
    if (!rules->abi)
        return (ebs_rule){.kind = EBS_RULE_NONE};
    ebs_unwind_entry entry;
    if (!ebs_frame_table_find(rules->table, address, &entry) || (rules->go && entry.in_debug_frame))
        return infer_rule(rules, address, interrupted);
    if (entry.start == rules->elf->header.e_entry && can_be_started(rules->elf))
        return (ebs_rule){.kind = EBS_RULE_ENTRY};

    g_auto(ebs_cfi_row) row = {0};
    ebs_rule rule;
    if (!ebs_cfi_row_find(&row, rules->abi, rules->table, &entry, address) ||
        !evaluate(rules, &row, address, &rule))
        return infer_rule(rules, address, interrupted);
    /* The linker gives the PLT an expression, which libdw would have to run for every sample. */
    ebs_plt_stub stub;
    if (rule.kind == EBS_RULE_GENERAL && interrupted &&
        ebs_plt_find_stub(rules->elf, address, &stub))
        return frameless_rule(rules->abi, stub.pushed);
    if (rule.kind != EBS_RULE_SIGNAL && !rules->go)
        *extent = row.extent;
    if (rule.kind == EBS_RULE_SIGNAL &&
        !(rule.cfa_offset = rules->abi->signal_offset(rules->elf, address + !interrupted)))
        rule.kind = EBS_RULE_GENERAL;
    return rule;
}

static bool recover_register(const ebs_abi *abi, Dwarf_Frame *frame, int number,
                             const ebs_registers *callee, uint64_t cfa, ebs_stack_copy *stack,
                             uint64_t *value)
{
    register_rule rule;
    if (!read_register_rule(frame, number, &rule))
        return false;
    uint64_t source = number;
    if (rule.count == 1 && rule.operations[0].atom == DW_OP_regx) {
        source = rule.operations[0].number;
    } else if (rule.count > 0) {
        if (!ebs_evaluate(rule.operations, rule.count, callee, cfa, stack, value))
            return false;
        if (rule.operations[rule.count - 1].atom == DW_OP_stack_value)
            return true;
        bool popped = *value < stack->start && number != abi->ra && ebs_abi_preserves(abi, number);
        if (!popped)
            return ebs_stack_read(stack, *value, value);
    } else if (number == abi->sp) {
        *value = cfa;
        return true;
    } else if (rule.operations && !ebs_abi_preserves(abi, number)) {
        return false;
    }
    if (!ebs_register_known(callee, source))
        return false;
    *value = callee->values[source];
    return true;
}

bool ebs_frame_rules_step(ebs_frame_rules *rules, uint64_t address, ebs_registers *registers,
                          ebs_stack_copy *stack, bool *interrupted)
{
    ebs_unwind_entry entry;
    g_auto(ebs_cfi_row) row = {0};
    Dwarf_Op *operations;
    size_t count;
    uint64_t cfa;
    if (!ebs_frame_table_find(rules->table, address, &entry) ||
        !ebs_cfi_row_find(&row, rules->abi, rules->table, &entry, address) ||
        !ebs_cfi_row_evaluate(&row, address) ||
        dwarf_frame_cfa(row.frame, &operations, &count) != 0 ||
        !ebs_evaluate(operations, count, registers, 0, stack, &cfa))
        return false;

    const ebs_abi *abi = rules->abi;
    ebs_registers caller = {0};
    int return_register = dwarf_frame_info(row.frame, NULL, NULL, interrupted);
    for (int number = 0; number < abi->register_count; number++) {
        uint64_t value;
        if ((*interrupted || number == abi->sp || number == return_register ||
             ebs_abi_preserves(abi, number)) &&
            recover_register(abi, row.frame, number, registers, cfa, stack, &value))
            ebs_register_set(&caller, number, value);
    }
    if (!ebs_register_known(&caller, return_register) || !ebs_register_known(&caller, abi->sp))
        return false;
    caller.pc = caller.values[return_register];
    *registers = caller;
    return true;
}

ebs_return_kind ebs_frame_rules_check_return(ebs_frame_rules *rules, uint64_t address)
{
    /* Go always keeps frame pointers, and makes up return addresses of its own. */
    if (rules->go || !rules->abi)
        return EBS_RETURN_POSSIBLE;
    uint64_t callee;
    ebs_plt_stub stub;
    if (!rules->abi->follows_call(rules->elf, address, &callee))
        return rules->abi->signal_offset(rules->elf, address) ? EBS_RETURN_POSSIBLE
                                                              : EBS_RETURN_IMPOSSIBLE;
    return callee && !ebs_plt_find_stub(rules->elf, callee, &stub) && has_rules(rules, callee)
               ? EBS_RETURN_FROM_RULES
               : EBS_RETURN_POSSIBLE;
}
