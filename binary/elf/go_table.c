/* The table's parts are found through the runtime's `moduledata`, as the runtime finds them: the
 * section .gopclntab has other names or none in programs that a C linker made, and lacks some
 * addresses. The layouts are those of runtime/symtab.go and runtime/runtime2.go. Only the index of
 * functions is kept in memory. */
#include "binary/elf/go_table.h"

#include "base/search.h"
#include "base/units.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_SEARCHED (64 * EBS_MIB)
#define MAX_INDEX_SIZE (32 * EBS_MIB)
#define MAX_VALUE_TABLE EBS_MIB

/* The words of `moduledata`. A slice takes three: its address, its length and its capacity. */
enum {
    MODULE_HEADER = 0,
    MODULE_NAMES = 1,
    MODULE_UNITS = 4,
    MODULE_FILES = 7,
    MODULE_VALUES = 10,
    MODULE_RECORDS = 13,
    MODULE_INDEX = 16,
    MODULE_TEXT = 22,
    MODULE_FUNCTION_DATA_1_18 = 38,
    MODULE_FUNCTION_DATA_1_20 = 40,
    MODULE_WORDS = 41,
};

/* The 32-bit fields of a function's record. After them come a byte each of flags and counts, the
 * offsets of its other tables of values, and those of its data. */
enum {
    RECORD_NAME = 1,
    RECORD_FRAME_SIZES = 4,
    RECORD_FILES = 5,
    RECORD_LINES = 6,
    RECORD_TABLE_COUNT = 7,
    RECORD_UNIT = 8,
    INLINED_INDEX_TABLE = 2,
    INLINED_CALLS_DATA = 3,
};

typedef struct {
    uint32_t magic;
    unsigned function_data; /* in moduledata */
    unsigned counts;        /* the field of a record whose last byte counts its data */
    unsigned call_fields;   /* of an inlined call; then which hold its name and its caller's PC */
    unsigned call_name;
    unsigned call_pc;
} layout;

static const layout layouts[] = {
    {MAGIC_1_18, MODULE_FUNCTION_DATA_1_18, 9, 5, 3, 4},
    {MAGIC_1_20, MODULE_FUNCTION_DATA_1_20, 10, 4, 1, 2},
};

typedef struct {
    uint32_t start; /* from the start of the text */
    uint32_t record;
} index_row;

struct ebs_go_table {
    const ebs_elf *elf;
    bool opened;
    const layout *layout;
    unsigned pc_step;
    uint64_t module[MODULE_WORDS];
    index_row *index; /* its last row only ends the last function */
    size_t index_length;
    char text[4096];
};

ebs_go_table *ebs_go_table_new(const ebs_elf *elf)
{
    if (!ebs_elf_section(elf, ".go.buildinfo"))
        return NULL;
    ebs_go_table *table = g_new0(ebs_go_table, 1);
    table->elf = elf;
    return table;
}

void ebs_go_table_free(ebs_go_table *table)
{
    if (table)
        g_free(table->index);
    g_free(table);
}

/* lld leaves the addresses in a position-independent file's data to its relocations. */
static void relocate(const ebs_elf *elf, const GElf_Shdr *section, uint8_t *bytes)
{
    const GElf_Shdr *table = ebs_elf_is_64_bit(elf) ? ebs_elf_section(elf, ".rela.dyn") : NULL;
    Elf64_Rela block[1024];
    for (uint64_t at = 0, size; table && at < MIN(table->sh_size, elf->size); at += sizeof block) {
        size =
            ebs_elf_read(elf, table->sh_offset + at, block, MIN(sizeof block, table->sh_size - at));
        for (const Elf64_Rela *entry = block; entry < block + size / sizeof *block; entry++)
            if (!ELF64_R_SYM(entry->r_info) &&
                entry->r_offset - section->sh_addr <= section->sh_size - sizeof entry->r_addend)
                memcpy(bytes + (entry->r_offset - section->sh_addr), &entry->r_addend,
                       sizeof entry->r_addend);
    }
}

/* `moduledata` begins with the address of the table's header, which the names follow closely. */
static bool adopt_module(ebs_go_table *table, const uint8_t *bytes, size_t word)
{
    uint64_t header_address = ebs_load_word(bytes, word);
    uint64_t gap = ebs_load_word(bytes + word * MODULE_NAMES, word) - header_address;
    uint8_t header[8];
    if (gap < 8 + 8 * word || gap > 256 ||
        ebs_load_word(bytes + 2 * word, word) != ebs_load_word(bytes + 3 * word, word) ||
        ebs_elf_read_at(table->elf, header_address, header, sizeof header) != sizeof header ||
        header[7] != word)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].magic == ebs_load32(header))
            table->layout = &layouts[i];
    table->pc_step = header[6];
    for (size_t i = 0; i < MODULE_WORDS; i++)
        table->module[i] = ebs_load_word(bytes + word * i, word);
    return table->layout != NULL;
}

static bool find_module(ebs_go_table *table)
{
    const ebs_elf *elf = table->elf;
    const GElf_Shdr *section =
        ebs_elf_section(elf, ".go.module") ?: ebs_elf_section(elf, ".noptrdata");
    size_t word = ebs_elf_word_size(elf);
    g_autofree uint8_t *bytes =
        section && section->sh_size >= word * MODULE_WORDS
            ? ebs_elf_load(elf, section->sh_offset, section->sh_size, MAX_SEARCHED)
            : NULL;
    if (!bytes)
        return false;
    relocate(elf, section, bytes);
    for (size_t at = 0; at + word * MODULE_WORDS <= section->sh_size; at += word)
        if (adopt_module(table, bytes + at, word))
            return true;
    return false;
}

static void open_table(ebs_go_table *table)
{
    table->opened = true;
    uint64_t length = find_module(table) ? table->module[MODULE_INDEX + 1] : 0;
    if (!length || length > MIN(MAX_INDEX_SIZE, table->elf->size) / sizeof(index_row))
        return;
    table->index = g_new(index_row, length);
    table->index_length = ebs_elf_read_at(table->elf, table->module[MODULE_INDEX], table->index,
                                          length * sizeof(index_row)) /
                          sizeof(index_row);
}

/* UINT32_MAX, as for a part that is absent, if it cannot be read. */
static uint32_t field(const ebs_go_table *table, uint64_t address, uint64_t index)
{
    uint32_t value = UINT32_MAX;
    ebs_elf_read_at(table->elf, address + sizeof value * index, &value, sizeof value);
    return value;
}

bool ebs_go_find_function(ebs_go_table *table, uint64_t address, ebs_go_function *function)
{
    if (!table->opened)
        open_table(table);
    uint64_t text = table->module[MODULE_TEXT];
    size_t rank =
        EBS_COUNT_LEADING(i, table->index_length, table->index[i].start <= address - text);
    if (rank == 0 || rank == table->index_length)
        return false;
    uint64_t record = table->module[MODULE_RECORDS] + table->index[rank - 1].record;
    *function =
        (ebs_go_function){text + table->index[rank - 1].start, text + table->index[rank].start,
                          field(table, record, RECORD_NAME), record};
    return true;
}

static const char *text_in(ebs_go_table *table, unsigned slice, uint32_t offset)
{
    if (offset >= table->module[slice + 1])
        return NULL;
    size_t length = ebs_elf_read_at(table->elf, table->module[slice] + offset, table->text,
                                    sizeof table->text - 1);
    table->text[length] = '\0';
    return *table->text ? table->text : NULL;
}

const char *ebs_go_name(ebs_go_table *table, uint32_t name)
{
    return text_in(table, MODULE_NAMES, name);
}

static uint32_t read_varint(const uint8_t **at, const uint8_t *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; *at < end && shift < 32; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* A table of values is pairs of varints: a zigzagged change to the value, which starts at -1, and
 * for how many steps of the PC it then holds. */
static int32_t value_at(const ebs_go_table *table, const ebs_go_function *function, uint32_t offset,
                        uint64_t address)
{
    const ptrdiff_t longest_pair = 10;
    uint8_t block[512];
    uint32_t value = UINT32_MAX;
    uint64_t pc = function->start;
    for (uint64_t done = 0; offset && done < MAX_VALUE_TABLE;) {
        size_t size = ebs_elf_read_at(table->elf, table->module[MODULE_VALUES] + offset + done,
                                      block, sizeof block);
        const uint8_t *at = block;
        const uint8_t *end = block + size;
        while (size < sizeof block || end - at >= longest_pair) {
            uint32_t change = read_varint(&at, end);
            if (at == end || (!change && pc > function->start))
                return -1;
            value += change >> 1 ^ -(change & 1);
            pc += (uint64_t)read_varint(&at, end) * table->pc_step;
            if (address < pc)
                return (int32_t)value;
        }
        done += at - block;
    }
    return -1;
}

static int32_t value_of(const ebs_go_table *table, const ebs_go_function *function, unsigned index,
                        uint64_t address)
{
    return value_at(table, function, field(table, function->record, index), address);
}

int32_t ebs_go_frame_size(ebs_go_table *table, const ebs_go_function *function, uint64_t address)
{
    return value_of(table, function, RECORD_FRAME_SIZES, address);
}

const char *ebs_go_file_and_line(ebs_go_table *table, const ebs_go_function *function,
                                 uint64_t address, unsigned *line)
{
    int32_t file = value_of(table, function, RECORD_FILES, address);
    int32_t number = value_of(table, function, RECORD_LINES, address);
    *line = MAX(number, 0);
    uint64_t index = (uint64_t)field(table, function->record, RECORD_UNIT) + file;
    if (file < 0 || index >= table->module[MODULE_UNITS + 1])
        return NULL;
    return text_in(table, MODULE_FILES, field(table, table->module[MODULE_UNITS], index));
}

bool ebs_go_find_inlined(ebs_go_table *table, const ebs_go_function *function, uint64_t address,
                         uint32_t *name, uint64_t *call_address)
{
    const layout *form = table->layout;
    uint64_t table_count = field(table, function->record, RECORD_TABLE_COUNT);
    unsigned data_count = field(table, function->record, form->counts) >> 24;
    if (table_count <= INLINED_INDEX_TABLE || data_count <= INLINED_CALLS_DATA)
        return false;
    int32_t index = value_of(table, function, form->counts + 1 + INLINED_INDEX_TABLE, address);
    uint32_t calls =
        field(table, function->record, form->counts + 1 + table_count + INLINED_CALLS_DATA);
    if (index < 0 || calls == UINT32_MAX)
        return false;
    uint64_t call =
        table->module[form->function_data] + calls + sizeof calls * form->call_fields * index;
    *name = field(table, call, form->call_name);
    *call_address = function->start + field(table, call, form->call_pc);
    return *call_address < function->end;
}
