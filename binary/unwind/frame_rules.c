#include "binary/unwind/frame_rules.h"

#include <dwarf.h>

#include "binary/symbols/plt.h"
#include "binary/unwind/cfi.h"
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
        .table = ebs_frame_table_new(elf),
        .id = g_atomic_int_add(&last_id, 1) + 1,
        .is_go = ebs_elf_section(elf, ".go.buildinfo") != NULL,
    };
    return rules;
}

void ebs_frame_rules_free(ebs_frame_rules *rules)
{
    if (!rules)
        return;
    ebs_frame_table_free(rules->table);
    g_free(rules->known_rows);
    g_free(rules);
}

static bool is_native(const ebs_elf *elf)
{
    return elf->header.e_machine == EBS_MACHINE && ebs_elf_is_64_bit(elf);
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
    Elf64_Dyn tags[64];
    size_t size = ebs_elf_read(elf, dynamic->p_offset, tags, MIN(sizeof tags, dynamic->p_filesz));
    for (size_t i = 0; i < size / sizeof *tags; i++)
        if (tags[i].d_tag == DT_NEEDED)
            return false;
    return !elf->memory;
}

static bool is_bare_entry_point(ebs_frame_rules *rules, uint64_t address)
{
    uint64_t entry = rules->elf->header.e_entry;
    return entry && address - entry < MAX_ENTRY_CODE && !rules->is_go && !has_rules(rules, entry) &&
           can_be_started(rules->elf);
}

static ebs_rule frameless_rule(unsigned words_pushed)
{
    ebs_rule rule = {
        .kind = EBS_RULE_OFFSETS,
        .cfa_register = EBS_SP,
        .cfa_offset = EBS_CALL_PUSHES + 8 * (int)words_pushed,
    };
    rule.saved[EBS_PRESERVED_RA] = -EBS_CALL_PUSHES / 8;
    return rule;
}

static bool starts_init_or_fini(const ebs_elf *elf, uint64_t address)
{
    const GElf_Shdr *section = ebs_elf_code_section_at(elf, address);
    const char *name = section ? ebs_elf_section_name(elf, section) : "";
    return (g_str_equal(name, ".init") || g_str_equal(name, ".fini")) && section &&
           section->sh_addr == address;
}

/* For code with no unwind entry, where the code itself leaves no doubt. */
static ebs_rule infer_rule(ebs_frame_rules *rules, uint64_t address, bool interrupted)
{
    if (ebs_code_is_signal_return(rules->elf, address + !interrupted))
        return (ebs_rule){.kind = EBS_RULE_SIGNAL};
    if (is_bare_entry_point(rules, address))
        return (ebs_rule){.kind = EBS_RULE_ENTRY};
    if (!interrupted)
        return (ebs_rule){.kind = EBS_RULE_NONE};
    ebs_plt_stub stub;
    if (ebs_plt_find_stub(rules->elf, address, &stub))
        return frameless_rule(stub.pushed);
    int pushed =
        starts_init_or_fini(rules->elf, address) ? 0 : ebs_code_words_pushed(rules->elf, address);
    return pushed >= 0 ? frameless_rule(pushed) : (ebs_rule){.kind = EBS_RULE_NONE};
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

static bool as_words_from_cfa(const register_rule *rule, int16_t *words)
{
    /* libdw calls some registers undefined that the ABI says are kept, so take them all as kept. */
    if (rule->count == 0)
        return true;
    if (rule->count != 2 || rule->operations[0].atom != DW_OP_call_frame_cfa ||
        rule->operations[1].atom != DW_OP_plus_uconst)
        return false;
    int64_t offset = (int64_t)rule->operations[1].number;
    *words = (int16_t)(offset / 8);
    return *words * INT64_C(8) == offset && offset != 0;
}

static bool stack_pointer_is_cfa(Dwarf_Frame *frame)
{
    register_rule rule;
    return read_register_rule(frame, EBS_SP, &rule) &&
           (rule.count == 0 ||
            (rule.count == 2 && rule.operations[0].atom == DW_OP_call_frame_cfa &&
             rule.operations[1].atom == DW_OP_stack_value));
}

static ebs_rule condense(Dwarf_Frame *frame)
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
    if (return_register != EBS_RA || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= EBS_REGISTERS || (int32_t)cfa->number2 != (int64_t)cfa->number2 ||
        !stack_pointer_is_cfa(frame))
        return general;

    ebs_rule rule = {
        .kind = EBS_RULE_OFFSETS,
        .cfa_register = cfa->number,
        .cfa_offset = (int32_t)cfa->number2,
    };
    for (size_t i = 0; i < EBS_PRESERVED; i++)
        if (!read_register_rule(frame, ebs_preserved[i], &place) ||
            !as_words_from_cfa(&place, &rule.saved[i]))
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
    *rule = condense(row->frame);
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
    if (!is_native(rules->elf))
        return (ebs_rule){.kind = EBS_RULE_NONE};
    ebs_unwind_entry entry;
    /* Go's own rules know nothing of its switches between stacks; its frame pointers do. */
    if (!ebs_frame_table_find(rules->table, address, &entry) ||
        (rules->is_go && entry.in_debug_frame && !interrupted))
        return infer_rule(rules, address, interrupted);
    if (entry.start == rules->elf->header.e_entry && can_be_started(rules->elf))
        return (ebs_rule){.kind = EBS_RULE_ENTRY};

    g_auto(ebs_cfi_row) row = {0};
    ebs_rule rule;
    if (!ebs_cfi_row_find(&row, rules->table, &entry, address) ||
        !evaluate(rules, &row, address, &rule))
        return infer_rule(rules, address, interrupted);
    if (rule.kind != EBS_RULE_SIGNAL && !rules->is_go)
        *extent = row.extent;
    if (rule.kind == EBS_RULE_SIGNAL &&
        !ebs_code_is_signal_return(rules->elf, address + !interrupted))
        rule.kind = EBS_RULE_GENERAL;
    return rule;
}

static bool is_preserved(int number)
{
    return memchr(ebs_preserved, number, EBS_PRESERVED) != NULL;
}

static bool recover_register(Dwarf_Frame *frame, int number, const ebs_registers *callee,
                             uint64_t cfa, ebs_stack_copy *stack, uint64_t *value)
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
        bool popped = *value < stack->start && number != EBS_RA && is_preserved(number);
        if (!popped)
            return ebs_stack_read(stack, *value, value);
    } else if (number == EBS_SP) {
        *value = cfa;
        return true;
    } else if (rule.operations && !is_preserved(number)) {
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
        !ebs_cfi_row_find(&row, rules->table, &entry, address) ||
        !ebs_cfi_row_evaluate(&row, address) ||
        dwarf_frame_cfa(row.frame, &operations, &count) != 0 ||
        !ebs_evaluate(operations, count, registers, 0, stack, &cfa))
        return false;

    ebs_registers caller = {0};
    int return_register = dwarf_frame_info(row.frame, NULL, NULL, interrupted);
    for (int number = 0; number < EBS_REGISTERS; number++) {
        uint64_t value;
        if ((*interrupted || number == EBS_SP || number == return_register ||
             is_preserved(number)) &&
            recover_register(row.frame, number, registers, cfa, stack, &value))
            ebs_register_set(&caller, number, value);
    }
    if (!ebs_register_known(&caller, return_register) || !ebs_register_known(&caller, EBS_SP))
        return false;
    caller.pc = caller.values[return_register];
    *registers = caller;
    return true;
}

ebs_return_kind ebs_frame_rules_check_return(ebs_frame_rules *rules, uint64_t address)
{
    /* Go always keeps frame pointers, and makes up return addresses of its own. */
    if (rules->is_go || !is_native(rules->elf))
        return EBS_RETURN_POSSIBLE;
    uint64_t callee;
    ebs_plt_stub stub;
    if (!ebs_code_follows_call(rules->elf, address, &callee))
        return ebs_code_is_signal_return(rules->elf, address) ? EBS_RETURN_POSSIBLE
                                                              : EBS_RETURN_IMPOSSIBLE;
    return callee && !ebs_plt_find_stub(rules->elf, callee, &stub) && has_rules(rules, callee)
               ? EBS_RETURN_FROM_RULES
               : EBS_RETURN_POSSIBLE;
}
