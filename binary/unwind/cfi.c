/* Given a whole file, libdw reads all of .eh_frame, inflates every debug section to reach
 * .debug_frame, and keeps each entry that it has seen. So it is given a file made up in memory,
 * whose .eh_frame holds just the one entry and its CIE. */
#include "binary/unwind/cfi.h"

#include <dwarf.h>

#define SECTION_NAMES "\0.eh_frame"

enum {
    MAX_REGISTER = 255,
    MAX_REMEMBERED = 64,
};

typedef struct {
    union {
        struct {
            Elf64_Ehdr header;
            Elf64_Shdr sections[3];
        } wide;
        struct {
            Elf32_Ehdr header;
            Elf32_Shdr sections[3];
        } narrow;
    };
    char names[16];
    uint8_t eh_frame[];
} image;

/* The file's class decides the size of the addresses in its entries. */
#define FILL_HEADERS(file, form, class, machine, address, size)                                    \
    (file)->form = (__typeof__((file)->form))                                                      \
    {                                                                                              \
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, class, ELFDATA2LSB,             \
                               EV_CURRENT},                                                        \
                   .e_type = ET_DYN,                                                               \
                   .e_machine = (machine),                                                         \
                   .e_version = EV_CURRENT,                                                        \
                   .e_shoff = sizeof(file)->form.header,                                           \
                   .e_ehsize = sizeof(file)->form.header,                                          \
                   .e_shentsize = sizeof(file)->form.sections[0],                                  \
                   .e_shnum = 3,                                                                   \
                   .e_shstrndx = 2},                                                               \
        .sections = {[1] = {.sh_name = 1,                                                          \
                            .sh_type = SHT_PROGBITS,                                               \
                            .sh_addr = (address),                                                  \
                            .sh_offset = offsetof(image, eh_frame),                                \
                            .sh_size = (size)},                                                    \
                     [2] = {.sh_type = SHT_STRTAB,                                                 \
                            .sh_offset = offsetof(image, names),                                   \
                            .sh_size = sizeof SECTION_NAMES}},                                     \
    }

static uint64_t read_uleb(const uint8_t **at, const uint8_t *end)
{
    uint64_t value = 0;
    for (unsigned shift = 0; *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        /* No operand needs ten bytes, and libdw would stop reading there. */
        if (shift > 56) {
            *at = end + 1;
            break;
        }
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Each instruction's operands: a register, a number, a block, or so many bytes. */
static const char *operands_of(uint8_t opcode)
{
    static const char *const operands[0x30] = {
        [DW_CFA_nop] = "",
        [DW_CFA_advance_loc1] = "1",
        [DW_CFA_advance_loc2] = "2",
        [DW_CFA_advance_loc4] = "4",
        [DW_CFA_offset_extended] = "rn",
        [DW_CFA_restore_extended] = "r",
        [DW_CFA_undefined] = "r",
        [DW_CFA_same_value] = "r",
        [DW_CFA_register] = "rr",
        [DW_CFA_remember_state] = "",
        [DW_CFA_restore_state] = "",
        [DW_CFA_def_cfa] = "rn",
        [DW_CFA_def_cfa_register] = "r",
        [DW_CFA_def_cfa_offset] = "n",
        [DW_CFA_def_cfa_expression] = "b",
        [DW_CFA_expression] = "rb",
        [DW_CFA_offset_extended_sf] = "rn",
        [DW_CFA_def_cfa_sf] = "rn",
        [DW_CFA_def_cfa_offset_sf] = "n",
        [DW_CFA_val_offset] = "rn",
        [DW_CFA_val_offset_sf] = "rn",
        [DW_CFA_val_expression] = "rb",
        [DW_CFA_AARCH64_negate_ra_state] = "",
        [DW_CFA_GNU_args_size] = "n",
        [DW_CFA_GNU_negative_offset_extended] = "rn",
    };
    if (opcode >= DW_CFA_advance_loc)
        return (opcode & 0xc0) == DW_CFA_offset ? "n" : "";
    return opcode < G_N_ELEMENTS(operands) ? operands[opcode] : NULL;
}

typedef struct {
    uint64_t address; /* that is asked about */
    uint64_t entry_address;
    size_t word_size;
    uint64_t step; /* the unit of an advance */
    ebs_extent row;
    int remembered;
    uint64_t fingerprint;
    uint64_t remembered_prints[MAX_REMEMBERED];
} survey;

static uint64_t fingerprint_with(uint64_t fingerprint, const uint8_t *at, const uint8_t *end)
{
    for (; at < end; at++) {
        fingerprint = (fingerprint ^ *at) * UINT64_C(0x9e3779b97f4a7c15);
        fingerprint ^= fingerprint >> 32;
    }
    return fingerprint;
}

/* False if too many states are remembered, or one that never was is restored. */
static bool note_effect(survey *state, const uint8_t *instruction, const uint8_t *end)
{
    if (*instruction == DW_CFA_remember_state) {
        if (state->remembered == MAX_REMEMBERED)
            return false;
        state->remembered_prints[state->remembered++] = state->fingerprint;
    } else if (*instruction == DW_CFA_restore_state) {
        if (!state->remembered)
            return false;
        state->fingerprint = state->remembered_prints[--state->remembered];
    } else if (*instruction != DW_CFA_nop && *instruction != DW_CFA_GNU_args_size) {
        state->fingerprint = fingerprint_with(state->fingerprint, instruction, end);
    }
    return true;
}

static uint64_t advance_of(const uint8_t *instruction)
{
    uint32_t distance = 0;
    if ((*instruction & 0xc0) == DW_CFA_advance_loc)
        distance = *instruction & 0x3f;
    else if (*instruction >= DW_CFA_advance_loc1 && *instruction <= DW_CFA_advance_loc4)
        memcpy(&distance, instruction + 1, 1 << (*instruction - DW_CFA_advance_loc1));
    return distance;
}

static bool skip_operands(const char *operands, const uint8_t **at, const uint8_t *end)
{
    for (const char *operand = operands; *operand; operand++) {
        bool fixed = *operand <= '9';
        uint64_t value = fixed ? (uint64_t)(*operand - '0') : read_uleb(at, end);
        uint64_t skipped = fixed || *operand == 'b' ? value : 0;
        if (*at > end || skipped > (uint64_t)(end - *at) ||
            (*operand == 'r' && value > MAX_REGISTER))
            return false;
        *at += skipped;
    }
    return true;
}

/* Goes through the instructions that libdw is about to run, for two reasons. It allocates for the
 * highest register that is named, and again for each remembered state, so a few damaged bytes
 * could take gigabytes. And where it says that a row starts is wrong after a state is restored. */
static bool look_ahead(survey *state, const uint8_t *at, const uint8_t *end)
{
    while (at < end) {
        const uint8_t *instruction = at++;
        const char *operands = operands_of(*instruction);
        if (!operands || !skip_operands(operands, &at, end))
            return false;
        uint64_t advance = advance_of(instruction), next = state->row.start + advance * state->step;
        if (!advance && !note_effect(state, instruction, at))
            return false;
        if (next > state->address) {
            state->row.end = MIN(state->row.end, next);
            break;
        }
        state->row.start = next;
    }
    return true;
}

/* The size of an FDE's addresses; 0 for a form that no compiler uses. */
static size_t address_size(const Dwarf_CIE *common, size_t word_size)
{
    const char *letters = common->augmentation;
    if (!*letters)
        return word_size;
    /* 'R' is the last of the letters that have data. */
    const char *encoding = strchr(letters, 'R');
    if (letters[0] != 'z' || !encoding || encoding[1 + strspn(encoding + 1, "SBG")] ||
        common->augmentation_data_size == 0)
        return 0;
    uint8_t form = common->augmentation_data[common->augmentation_data_size - 1] & 7;
    return form == DW_EH_PE_absptr   ? word_size
           : form == DW_EH_PE_udata4 ? 4
           : form == DW_EH_PE_udata8 ? 8
                                     : 0;
}

static bool is_relative(const Dwarf_CIE *common)
{
    return *common->augmentation &&
           (common->augmentation_data[common->augmentation_data_size - 1] & 0x70) == DW_EH_PE_pcrel;
}

static bool survey_entry(survey *state, const image *file, size_t common_size, size_t size)
{
    Elf_Data data = {.d_buf = (void *)file->eh_frame, .d_size = common_size};
    Dwarf_Off next;
    Dwarf_CFI_Entry common;
    if (dwarf_next_cfi(file->wide.header.e_ident, &data, true, 0, &next, &common) != 0 ||
        !dwarf_cfi_cie_p(&common) || !address_size(&common.cie, state->word_size) ||
        common.cie.code_alignment_factor > UINT16_MAX ||
        !look_ahead(state, common.cie.initial_instructions, common.cie.initial_instructions_end))
        return false;
    size_t fields = address_size(&common.cie, state->word_size);
    size_t head = common_size + 8 + 2 * fields;
    if (head > size)
        return false;
    /* libdw must see the same start, or it would run on past what is looked at here. */
    const uint8_t *field = file->eh_frame + common_size + 8;
    uint64_t start = fields == 8 ? ebs_load64(field) : (uint64_t)(int32_t)ebs_load32(field);
    if (is_relative(&common.cie))
        start += state->entry_address + 8;
    if (state->word_size == 4)
        start = (uint32_t)start;
    const uint8_t *at = file->eh_frame + head;
    const uint8_t *end = file->eh_frame + size;
    uint64_t skipped = *common.cie.augmentation ? read_uleb(&at, end) : 0;
    state->step = common.cie.code_alignment_factor;
    state->fingerprint = fingerprint_with(1, file->eh_frame, file->eh_frame + common_size);
    return start == state->row.start && at <= end && skipped <= (uint64_t)(end - at) &&
           look_ahead(state, at + skipped, end);
}

bool ebs_cfi_row_find(ebs_cfi_row *row, const ebs_abi *abi, ebs_frame_table *table,
                      const ebs_unwind_entry *entry, uint64_t address)
{
    size_t common_size;
    const uint8_t *common = ebs_frame_table_common_part(table, entry, &common_size);
    if (!common)
        return false;
    size_t size = common_size + entry->size;
    const size_t spare = 16; /* libdw reads a few fields before it checks where they end */
    image *file = row->image = g_malloc0(sizeof *file + size + spare);
    if (abi->word_size == 8)
        FILL_HEADERS(file, wide, ELFCLASS64, abi->elf_machine, entry->address - common_size, size);
    else
        FILL_HEADERS(file, narrow, ELFCLASS32, abi->elf_machine, entry->address - common_size,
                     size);
    memcpy(file->names, SECTION_NAMES, sizeof SECTION_NAMES);
    memcpy(file->eh_frame, common, common_size);
    memcpy(file->eh_frame + common_size, entry->bytes, entry->size);
    /* These two fields are also all that sets .debug_frame apart. */
    uint32_t back_to_common = common_size + 4;
    memset(file->eh_frame + 4, 0, 4);
    memcpy(file->eh_frame + common_size + 4, &back_to_common, 4);

    survey state = {.address = address,
                    .entry_address = entry->address,
                    .word_size = abi->word_size,
                    .row = {entry->start, entry->end}};
    if (!survey_entry(&state, file, common_size, size))
        return false;
    row->extent = state.row;
    row->fingerprint = state.fingerprint;
    row->image_size = sizeof *file + size;
    return true;
}

bool ebs_cfi_row_evaluate(ebs_cfi_row *row, uint64_t address)
{
    return (row->elf = elf_memory(row->image, row->image_size)) &&
           (row->cfi = dwarf_getcfi_elf(row->elf)) &&
           dwarf_cfi_addrframe(row->cfi, address, &row->frame) == 0;
}

void ebs_cfi_row_clear(ebs_cfi_row *row)
{
    free(row->frame);
    dwarf_cfi_end(row->cfi);
    elf_end(row->elf);
    g_free(row->image);
    *row = (ebs_cfi_row){0};
}
