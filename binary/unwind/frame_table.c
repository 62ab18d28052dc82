#include "binary/unwind/frame_table.h"

#include <dwarf.h>

#include "base/search.h"
#include "base/units.h"
#include "binary/elf/compression.h"
#include "binary/elf/debug_file.h"
#include "binary/ranges.h"

/* Only the linker's index is kept in memory. An entry is read from the file when it is needed,
 * since .eh_frame runs to megabytes of which most profiles need little. A file that is asked
 * about again and again is loaded whole, within a budget that all tables share. */

#define MAX_INDEX_SIZE (16 * EBS_MIB)
#define MAX_SECTION_SIZE (16 * EBS_MIB)
#define MAX_RECORD_SIZE (256 * EBS_KIB)

enum {
    USUAL_RECORD_SIZE = 256,
    /* Loading the entries of this many functions costs about as much as reading one alone. */
    ENTRIES_PER_READ = 100,
    FEWEST_READS = 16,
    LOADING_BUDGET = 8 << 20,
    RELATIVE_32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
};

typedef struct {
    int32_t code; /* both from the start of .eh_frame_hdr */
    int32_t entry;
} index_row;

typedef struct {
    uint8_t *bytes;
    size_t size; /* 0 if it holds none */
    uint64_t address;
} record;

struct ebs_frame_table {
    const ebs_elf *elf;
    bool eh_frame_read;
    bool debug_frame_read;

    index_row *index;
    size_t index_length;
    uint32_t *sizes; /* of the code of each row of `index`; 0 if not yet known */
    uint64_t index_address;
    ebs_ranges unindexed; /* of a file with no index; the values are offsets in .eh_frame */
    uint64_t eh_frame_address;
    size_t reads;
    uint8_t *loaded; /* .eh_frame */
    size_t loaded_size;
    record entry;
    record common_part;

    GBytes *debug_frame;
    ebs_ranges debug_entries;
};

static int loaded_bytes;

ebs_frame_table *ebs_frame_table_new(const ebs_elf *elf)
{
    ebs_frame_table *table = g_new0(ebs_frame_table, 1);
    table->elf = elf;
    return table;
}

void ebs_frame_table_free(ebs_frame_table *table)
{
    if (!table)
        return;
    g_atomic_int_add(&loaded_bytes, -(int)table->loaded_size);
    g_free(table->loaded);
    g_free(table->index);
    g_free(table->sizes);
    g_free(table->entry.bytes);
    g_free(table->common_part.bytes);
    ebs_ranges_clear(&table->unindexed);
    ebs_ranges_clear(&table->debug_entries);
    g_bytes_unref(table->debug_frame);
    g_free(table);
}

/* The size of the CIE or FDE at `offset`, or 0 if there is no whole one. */
static size_t record_size(const uint8_t *section, size_t size, size_t offset)
{
    if (offset > size || size - offset < 8)
        return 0;
    size_t length = (size_t)ebs_load32(section + offset) + 4;
    return length >= 8 && length <= MIN(size - offset, MAX_RECORD_SIZE) ? length : 0;
}

static void load_eh_frame(ebs_frame_table *table)
{
    const GElf_Shdr *section = ebs_elf_section(table->elf, ".eh_frame");
    int room = LOADING_BUDGET - g_atomic_int_get(&loaded_bytes);
    if (!section || room <= 0 ||
        !(table->loaded = ebs_elf_load(table->elf, section->sh_offset, section->sh_size, room)))
        return;
    table->loaded_size = section->sh_size;
    table->eh_frame_address = section->sh_addr;
    g_atomic_int_add(&loaded_bytes, (int)table->loaded_size);
}

static size_t read_bytes(ebs_frame_table *table, uint64_t address, uint8_t *buffer, size_t size)
{
    size_t entries = table->index_length + table->unindexed.count;
    if (++table->reads == FEWEST_READS + entries / ENTRIES_PER_READ)
        load_eh_frame(table);
    uint64_t offset = address - table->eh_frame_address;
    if (!table->loaded || offset >= table->loaded_size)
        return ebs_elf_read_at(table->elf, address, buffer, size);
    size = MIN(size, table->loaded_size - offset);
    memcpy(buffer, table->loaded + offset, size);
    return size;
}

static bool read_record(ebs_frame_table *table, uint64_t address, record *into)
{
    if (into->size && into->address == address)
        return true;
    into->address = address;
    into->bytes = g_realloc(into->bytes, USUAL_RECORD_SIZE);
    size_t length = read_bytes(table, address, into->bytes, USUAL_RECORD_SIZE);
    size_t whole = length >= 4 ? (size_t)ebs_load32(into->bytes) + 4 : 0;
    if (whole > length && whole <= MAX_RECORD_SIZE) {
        into->bytes = g_realloc(into->bytes, whole);
        length = read_bytes(table, address, into->bytes, whole);
    }
    into->size = record_size(into->bytes, length, 0);
    return into->size != 0;
}

static bool read_index(ebs_frame_table *table)
{
    static const uint8_t usual_form[] = {1, RELATIVE_32, DW_EH_PE_udata4,
                                         DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const GElf_Phdr *segment = ebs_elf_segment(table->elf, PT_GNU_EH_FRAME);
    uint8_t head[12];
    if (!segment || ebs_elf_read(table->elf, segment->p_offset, head, sizeof head) != sizeof head ||
        memcmp(head, usual_form, sizeof usual_form) != 0)
        return false;
    uint64_t length = ebs_load32(head + 8);
    table->index = ebs_elf_load(table->elf, segment->p_offset + sizeof head,
                                length * sizeof(index_row), MAX_INDEX_SIZE);
    table->index_length = table->index ? length : 0;
    table->index_address = segment->p_vaddr;
    return table->index != NULL;
}

/* Static programs have no index. Entries are taken to be in the form that every compiler uses;
 * libdw has the last word on whether one covers an address. */
static void index_eh_frame(ebs_frame_table *table)
{
    const GElf_Shdr *section = ebs_elf_section(table->elf, ".eh_frame");
    g_autoptr(GBytes) bytes =
        section ? ebs_elf_load_section(table->elf, section, MAX_SECTION_SIZE) : NULL;
    if (!bytes)
        return;
    table->eh_frame_address = section->sh_addr;
    size_t size;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    for (size_t at = 0, length; (length = record_size(data, size, at)); at += length) {
        if (length >= 16 && ebs_load32(data + at + 4) != 0)
            ebs_ranges_add(&table->unindexed,
                           section->sh_addr + at + 8 + (int32_t)ebs_load32(data + at + 8),
                           ebs_load32(data + at + 12), at);
    }
    ebs_ranges_sort(&table->unindexed);
}

static void index_debug_frame(ebs_frame_table *table)
{
    const ebs_elf *elf = table->elf;
    g_autoptr(ebs_elf) debug_file = NULL;
    if (!ebs_elf_section(elf, ".debug_frame"))
        elf = debug_file = ebs_debug_file_of(elf, NULL);
    const GElf_Shdr *section = elf ? ebs_elf_section(elf, ".debug_frame") : NULL;
    if (!section || !(table->debug_frame = ebs_elf_load_section(elf, section, MAX_SECTION_SIZE)))
        return;
    size_t size;
    const uint8_t *data = g_bytes_get_data(table->debug_frame, &size);
    size_t word = ebs_elf_word_size(elf);
    for (size_t at = 0, length; (length = record_size(data, size, at)); at += length) {
        /* The entry of a function that the linker dropped stays, with address 0. */
        if (length >= 8 + 2 * word && ebs_load32(data + at + 4) != DW_CIE_ID_32 &&
            ebs_load_word(data + at + 8, word))
            ebs_ranges_add(&table->debug_entries, ebs_load_word(data + at + 8, word),
                           ebs_load_word(data + at + 8 + word, word), at);
    }
    ebs_ranges_sort(&table->debug_entries);
}

/* How many rows start at or before `address`. */
static size_t rank_in_index(const ebs_frame_table *table, uint64_t address)
{
    int64_t wanted = (int64_t)(address - table->index_address);
    return EBS_COUNT_LEADING(i, table->index_length, table->index[i].code <= wanted);
}

static bool search_index(const ebs_frame_table *table, uint64_t address, ebs_unwind_entry *entry)
{
    size_t rank = rank_in_index(table, address);
    if (rank == 0)
        return false;
    entry->start = table->index_address + table->index[rank - 1].code;
    entry->address = table->index_address + table->index[rank - 1].entry;
    return true;
}

/* The start is known, so it tells whether this entry's fields take four bytes or eight. */
static uint64_t covered_size(const ebs_unwind_entry *entry)
{
    if (entry->size >= 24) {
        uint64_t wide = ebs_load64(entry->bytes + 8);
        if (wide == entry->start || wide + entry->address + 8 == entry->start)
            return ebs_load64(entry->bytes + 16);
    }
    return entry->size >= 16 ? ebs_load32(entry->bytes + 12) : 0;
}

static bool find_in_eh_frame(ebs_frame_table *table, uint64_t address, ebs_unwind_entry *entry)
{
    if (!table->eh_frame_read && !read_index(table))
        index_eh_frame(table);
    table->eh_frame_read = true;

    const ebs_range *range = ebs_ranges_next_at(&table->unindexed, address, NULL);
    if (range) {
        entry->start = range->start;
        entry->address = table->eh_frame_address + range->value;
    } else if (!search_index(table, address, entry)) {
        return false;
    }
    if (!read_record(table, entry->address, &table->entry))
        return false;
    entry->bytes = table->entry.bytes;
    entry->size = table->entry.size;
    entry->in_debug_frame = false;
    entry->end = entry->start + covered_size(entry);
    return address >= entry->start && address < entry->end;
}

static bool find_in_debug_frame(ebs_frame_table *table, uint64_t address, ebs_unwind_entry *entry)
{
    if (!table->debug_frame_read)
        index_debug_frame(table);
    table->debug_frame_read = true;

    const ebs_range *range = ebs_ranges_next_at(&table->debug_entries, address, NULL);
    if (!range)
        return false;
    size_t size;
    const uint8_t *data = g_bytes_get_data(table->debug_frame, &size);
    *entry = (ebs_unwind_entry){
        .start = range->start,
        .end = range->start + range->size,
        .bytes = data + range->value,
        .size = record_size(data, size, range->value),
        .in_debug_frame = true,
    };
    return true;
}

bool ebs_frame_table_find(ebs_frame_table *table, uint64_t address, ebs_unwind_entry *entry)
{
    return find_in_eh_frame(table, address, entry) || find_in_debug_frame(table, address, entry);
}

bool ebs_frame_table_extent(ebs_frame_table *table, uint64_t address, ebs_extent *extent)
{
    size_t rank = rank_in_index(table, address);
    if (rank > 0 && !table->sizes)
        table->sizes = g_new0(uint32_t, table->index_length);
    uint64_t start = rank > 0 ? table->index_address + table->index[rank - 1].code : 0;
    if (rank > 0 && address - start < table->sizes[rank - 1]) {
        *extent = (ebs_extent){start, start + table->sizes[rank - 1]};
        return true;
    }
    ebs_unwind_entry entry;
    if (!ebs_frame_table_find(table, address, &entry))
        return false;
    if (rank > 0 && entry.start == start)
        table->sizes[rank - 1] = MIN(entry.end - start, UINT32_MAX);
    *extent = (ebs_extent){entry.start, entry.end};
    return true;
}

const uint8_t *ebs_frame_table_common_part(ebs_frame_table *table, const ebs_unwind_entry *entry,
                                           size_t *size)
{
    uint32_t pointer = ebs_load32(entry->bytes + 4);
    if (entry->in_debug_frame) {
        size_t section_size;
        const uint8_t *data = g_bytes_get_data(table->debug_frame, &section_size);
        *size = record_size(data, section_size, pointer);
        return *size ? data + pointer : NULL;
    }
    if (!read_record(table, entry->address + 4 - pointer, &table->common_part))
        return NULL;
    *size = table->common_part.size;
    return table->common_part.bytes;
}
