#include "binary/dwarf/line_table.h"

#include <dwarf.h>

#include "base/search.h"
#include "binary/ranges.h"

typedef struct {
    uint64_t address;
    uint32_t file;
    uint32_t line;
} row;

struct ebs_line_table {
    GArray *rows;
    GArray *first_rows;   /* of guint: each sequence's, and then the number of rows */
    ebs_ranges sequences; /* the values lead to `first_rows` */
};

/* Past its end it gives zeros. */
typedef struct {
    const uint8_t *at;
    const uint8_t *end;
} cursor;

static cursor take(cursor *from, uint64_t size)
{
    cursor part = {from->at, from->at + MIN(size, (uint64_t)(from->end - from->at))};
    from->at = part.end;
    return part;
}

static uint64_t read_fixed(cursor *from, size_t size)
{
    uint64_t value = 0;
    cursor part = take(from, MIN(size, sizeof value));
    memcpy(&value, part.at, part.end - part.at);
    return value;
}

static uint64_t read_leb(cursor *from, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; from->at < from->end && shift < 64; shift += 7) {
        uint8_t byte = *from->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7)
                                                          : value;
    }
    return value;
}

typedef struct {
    const ebs_elf *elf;
    ebs_line_table *table;
    cursor code;
    uint64_t address_step;
    int line_base;
    unsigned line_range;
    unsigned first_special;
    cursor operand_counts;
    row current;
} machine;

static bool read_header(machine *state, cursor all)
{
    size_t offset_size = 4;
    uint64_t length = read_fixed(&all, offset_size);
    if (length == UINT32_MAX)
        length = read_fixed(&all, offset_size = 8);
    state->code = take(&all, length);
    unsigned version = read_fixed(&state->code, 2);
    take(&state->code, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    cursor header = take(&state->code, read_fixed(&state->code, offset_size));
    state->address_step = read_fixed(&header, 1);
    take(&header,
         version >= 4 ? 2 : 1); /* operations per instruction; whether rows are statements */
    unsigned line_base = read_fixed(&header, 1);
    state->line_base = (int)line_base - (line_base > INT8_MAX ? 256 : 0);
    state->line_range = read_fixed(&header, 1);
    state->first_special = read_fixed(&header, 1);
    state->operand_counts = header;
    return version >= 2 && version <= 5 && state->line_range > 0;
}

static void add_row(machine *state)
{
    g_array_append_val(state->table->rows, state->current);
}

static void end_sequence(machine *state)
{
    ebs_line_table *table = state->table;
    guint index = table->first_rows->len - 1;
    guint first = g_array_index(table->first_rows, guint, index);
    uint64_t start = first < table->rows->len ? g_array_index(table->rows, row, first).address : 0;
    /* Linkers give dropped code the address 0, 1 or -1. */
    if (start > 1 && start < state->current.address && ebs_elf_code_section_at(state->elf, start)) {
        ebs_ranges_add(&table->sequences, start, state->current.address - start, index);
        g_array_append_val(table->first_rows, table->rows->len);
    } else {
        g_array_set_size(table->rows, first);
    }
    state->current = (row){0, 1, 1};
}

static void run_extended(machine *state)
{
    cursor operation = take(&state->code, read_leb(&state->code, false));
    unsigned opcode = read_fixed(&operation, 1);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(state);
    else if (opcode == DW_LNE_set_address)
        state->current.address = read_fixed(&operation, sizeof state->current.address);
}

static void run_standard(machine *state, unsigned opcode)
{
    row *current = &state->current;
    cursor counts = state->operand_counts;
    switch (opcode) {
    case DW_LNS_copy:
        add_row(state);
        break;
    case DW_LNS_advance_pc:
        current->address += state->address_step * read_leb(&state->code, false);
        break;
    case DW_LNS_advance_line:
        current->line += read_leb(&state->code, true);
        break;
    case DW_LNS_set_file:
        current->file = read_leb(&state->code, false);
        break;
    case DW_LNS_const_add_pc:
        current->address +=
            state->address_step * ((255 - state->first_special) / state->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        current->address += read_fixed(&state->code, 2);
        break;
    default:
        take(&counts, opcode - 1);
        for (uint64_t left = read_fixed(&counts, 1); left > 0; left--)
            read_leb(&state->code, false);
    }
}

static void run_program(machine *state)
{
    while (state->code.at < state->code.end) {
        unsigned opcode = *state->code.at++;
        if (opcode >= state->first_special) {
            unsigned step = opcode - state->first_special;
            state->current.address += state->address_step * (step / state->line_range);
            state->current.line += state->line_base + (int)(step % state->line_range);
            add_row(state);
        } else if (opcode == 0) {
            run_extended(state);
        } else {
            run_standard(state, opcode);
        }
    }
}

ebs_line_table *ebs_line_table_new(const ebs_elf *elf, const uint8_t *program, size_t size)
{
    ebs_line_table *table = g_new(ebs_line_table, 1);
    *table = (ebs_line_table){.rows = g_array_new(FALSE, FALSE, sizeof(row)),
                              .first_rows = g_array_new(FALSE, TRUE, sizeof(guint))};
    g_array_set_size(table->first_rows, 1);
    machine state = {.elf = elf, .table = table, .current = {0, 1, 1}};
    if (size && read_header(&state, (cursor){program, program + size}))
        run_program(&state);
    ebs_ranges_sort(&table->sequences);
    return table;
}

void ebs_line_table_free(ebs_line_table *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    g_array_unref(table->first_rows);
    ebs_ranges_clear(&table->sequences);
    g_free(table);
}

bool ebs_line_table_find(const ebs_line_table *table, uint64_t address, uint32_t *file,
                         uint32_t *line)
{
    const ebs_range *sequence = ebs_ranges_next_at(&table->sequences, address, NULL);
    if (!sequence)
        return false;
    const guint *bounds = &g_array_index(table->first_rows, guint, sequence->value);
    const row *rows = &g_array_index(table->rows, row, bounds[0]);
    size_t rank = EBS_COUNT_LEADING(i, bounds[1] - bounds[0], rows[i].address <= address);
    if (rank == 0)
        return false;
    *file = rows[rank - 1].file;
    *line = rows[rank - 1].line;
    return true;
}
