#include "binary/access/accesses.h"

#include "base/each.h"
#include "base/search.h"
#include "binary/access/operand.h"
#include "binary/unwind/frame_table.h"

enum {
    LARGEST_FUNCTION = 1 << 20, /* bytes; decoding a larger one would hold up the recording */
    MOST_OTHER_PARTS = 64,
    MOST_TABLE_ENTRIES = 1 << 16,
};

/* An instruction with an operand, after which only it can have run last. */
typedef struct {
    ebs_operand operand;
    uint32_t end; /* from the function's start */
    uint32_t length;
} site;

typedef struct {
    GArray *sites;           /* by address */
    uint32_t jump_registers; /* a bit for each that the function jumps through */
} function;

struct ebs_accesses {
    const ebs_elf *elf;
    ebs_frame_table *table;
    GHashTable *functions; /* by start */
};

/* A function while it is decoded. */
typedef struct {
    ebs_accesses *accesses;
    ebs_extent extent;
    function *found;
    bool *is_target; /* by offset */
    bool uncertain;  /* any of its instructions may be a jump's target */
    /* Where its jumps lead outside it: to other functions, or to rarely run parts of itself that
     * the compiler put elsewhere, and that jump back. */
    ebs_extent other_parts[MOST_OTHER_PARTS];
    size_t other_part_count;
} survey;

static void free_function(void *pointer)
{
    g_array_unref(((function *)pointer)->sites);
    g_free(pointer);
}

ebs_accesses *ebs_accesses_new(const ebs_elf *elf)
{
    ebs_accesses accesses = {elf, ebs_frame_table_new(elf),
                             g_hash_table_new_full(NULL, NULL, NULL, free_function)};
    return g_memdup2(&accesses, sizeof accesses);
}

void ebs_accesses_free(ebs_accesses *accesses)
{
    ebs_frame_table_free(accesses->table);
    g_hash_table_unref(accesses->functions);
    g_free(accesses);
}

static bool holds(const ebs_extent *extent, uint64_t address)
{
    return extent->start <= address && address < extent->end;
}

static bool each_instruction(const ebs_elf *elf, ebs_extent extent, ebs_instruction_visitor visit,
                             void *context)
{
    size_t size = extent.end - extent.start;
    if (size > LARGEST_FUNCTION || !ebs_elf_is_64_bit(elf))
        return false;
    g_autofree uint8_t *code = g_malloc(size);
    if (ebs_elf_read_at(elf, extent.start, code, size) != size)
        return false;
    if (elf->header.e_machine == EM_X86_64)
        return ebs_each_instruction_x86_64(code, size, extent.start, visit, context);
    return elf->header.e_machine == EM_AARCH64 &&
           ebs_each_instruction_arm64(code, size, extent.start, visit, context);
}

static void mark_target(survey *self, uint64_t address)
{
    if (holds(&self->extent, address))
        self->is_target[address - self->extent.start] = true;
}

/* The table's length is not known, so it is read for as long as its entries lead to code. */
static void mark_table(survey *self, uint64_t table)
{
    const ebs_elf *elf = self->accesses->elf;
    uint64_t entry;
    ebs_extent code;
    for (size_t i = 0; i < MOST_TABLE_ENTRIES; i++) {
        if (ebs_elf_read_at(elf, table + i * sizeof entry, &entry, sizeof entry) != sizeof entry ||
            !ebs_frame_table_extent(self->accesses->table, entry, &code))
            return;
        mark_target(self, entry);
    }
}

static void note_jump(void *context, const ebs_decoded_instruction *instruction)
{
    survey *self = context;
    if (instruction->jump == EBS_JUMP_DIRECT)
        mark_target(self, instruction->target);
    else if (instruction->jump == EBS_JUMP_REPEAT)
        mark_target(self, instruction->address);
}

static void note_other_part(survey *self, uint64_t address)
{
    for (size_t i = 0; i < self->other_part_count; i++)
        if (holds(&self->other_parts[i], address))
            return;
    if (self->other_part_count < MOST_OTHER_PARTS &&
        ebs_frame_table_extent(self->accesses->table, address,
                               &self->other_parts[self->other_part_count]))
        self->other_part_count++;
}

static void note_instruction(void *context, const ebs_decoded_instruction *instruction)
{
    survey *self = context;
    note_jump(self, instruction);
    if (instruction->jump == EBS_JUMP_DIRECT && !holds(&self->extent, instruction->target))
        note_other_part(self, instruction->target);
    if (instruction->jump == EBS_JUMP_TABLE)
        mark_table(self, instruction->target);
    if (instruction->jump == EBS_JUMP_REGISTER && instruction->target < EBS_MAX_REGISTERS)
        self->found->jump_registers |= UINT32_C(1) << instruction->target;
    self->uncertain |= instruction->jump == EBS_JUMP_ANYWHERE;
    site entry = {instruction->operand,
                  (uint32_t)(instruction->address + instruction->length - self->extent.start),
                  instruction->length};
    if (entry.operand.size)
        g_array_append_val(self->found->sites, entry);
}

static function *decode_function(ebs_accesses *accesses, ebs_extent extent)
{
    function *found = g_new0(function, 1);
    found->sites = g_array_new(FALSE, FALSE, sizeof(site));
    g_autofree bool *is_target = g_new0(bool, MIN(extent.end - extent.start, LARGEST_FUNCTION) + 1);
    survey self = {.accesses = accesses, .extent = extent, .found = found, .is_target = is_target};
    bool is_certain =
        each_instruction(accesses->elf, extent, note_instruction, &self) && !self.uncertain;
    for (size_t i = 0; is_certain && i < self.other_part_count; i++)
        each_instruction(accesses->elf, self.other_parts[i], note_jump, &self);
    guint kept = 0;
    EBS_EACH(const site, each, found->sites)
        if (is_certain && !is_target[each->end])
            g_array_index(found->sites, site, kept++) = *each;
    g_array_set_size(found->sites, kept);
    return found;
}

/* A register that was jumped through still holds the target. */
static bool may_have_jumped(const function *code, const ebs_registers *registers)
{
    for (uint32_t left = code->jump_registers; left; left &= left - 1) {
        int number = __builtin_ctz(left);
        if (!ebs_register_known(registers, number) || registers->values[number] == registers->pc)
            return true;
    }
    return false;
}

static bool work_out_address(const ebs_operand *operand, const ebs_registers *registers,
                             uint64_t bias, uint64_t *address)
{
    *address = (uint64_t)operand->displacement + (operand->in_file ? bias : 0);
    if (operand->base != EBS_NO_REGISTER) {
        if (!ebs_register_known(registers, operand->base))
            return false;
        *address += registers->values[operand->base];
    }
    if (operand->index == EBS_NO_REGISTER)
        return true;
    if (!ebs_register_known(registers, operand->index))
        return false;
    uint64_t index = registers->values[operand->index];
    if (operand->index_width != EBS_INDEX_WHOLE)
        index = operand->index_width == EBS_INDEX_SIGNED_32 ? (uint64_t)(int32_t)index
                                                            : (uint32_t)index;
    *address += index << operand->shift;
    return true;
}

bool ebs_accesses_last(ebs_accesses *accesses, const ebs_registers *registers, uint64_t bias,
                       ebs_access *access)
{
    uint64_t pc = registers->pc - bias;
    ebs_extent extent;
    if (!ebs_frame_table_extent(accesses->table, pc, &extent))
        return false;
    function *code = g_hash_table_lookup(accesses->functions, GSIZE_TO_POINTER(extent.start));
    if (!code) {
        code = decode_function(accesses, extent);
        g_hash_table_insert(accesses->functions, GSIZE_TO_POINTER(extent.start), code);
    }
    const site *sites = (const site *)code->sites->data;
    size_t at = EBS_COUNT_LEADING(i, code->sites->len, sites[i].end < pc - extent.start);
    if (at == code->sites->len || sites[at].end != pc - extent.start ||
        may_have_jumped(code, registers))
        return false;
    const ebs_operand *operand = &sites[at].operand;
    *access = (ebs_access){.pc = registers->pc - sites[at].length,
                           .size = operand->size,
                           .loads = operand->loads,
                           .stores = operand->stores,
                           .atomic = operand->atomic};
    return work_out_address(operand, registers, bias, &access->address);
}
