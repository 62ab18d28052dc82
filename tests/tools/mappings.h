/* A live process's executable mappings, opened as the collector would, and its registers. */
#pragma once

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/elf/mapped_file.h"
#include "binary/symbols/symbols.h"
#include "binary/unwind/unwind.h"

/* Places among a sample's registers. */
#if defined(__aarch64__)
enum {
    REGISTERS = 33,
    FP = 29,
    SP = 31,
    PC = 32
};
#else
enum {
    REGISTERS = 17,
    FP = 6,
    SP = 7,
    PC = 8
};
#endif

typedef struct {
    ebs_code code;
    int fd;
    ebs_elf *elf;
} mapping;

static inline void clear_mapping(void *pointer)
{
    mapping *cleared = pointer;
    ebs_frame_rules_free(cleared->code.rules);
    ebs_elf_free(cleared->elf);
    ebs_close(&cleared->fd);
}

static inline void add_mapping(GArray *mappings, pid_t pid, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    char *end;
    ebs_mapped_file file = {
        .pid = pid,
        .start = strtoull(fields[0], &end, 16),
        .path = g_strstrip(fields[5]),
        .inode = strtoull(fields[4], NULL, 10),
        .mapped_at = ebs_clock_ns(CLOCK_REALTIME),
    };
    file.length = strtoull(end + 1, NULL, 16) - file.start;
    bool is_vdso = g_str_equal(file.path, "[vdso]");
    if (fields[1][2] != 'x' || (!is_vdso && file.path[0] != '/'))
        return;
    mapping added = {{file.start, file.start + file.length, 0, NULL},
                     is_vdso ? -1 : ebs_mapped_file_open(&file),
                     NULL};
    ebs_error *error =
        is_vdso ? ebs_elf_open_vdso(&added.elf) : ebs_elf_open(added.fd, file.path, &added.elf);
    if (error || !ebs_elf_load_bias(added.elf, file.start, file.length,
                                    strtoull(fields[2], NULL, 16), &added.code.bias))
        g_error("cannot read %s", file.path);
    added.code.rules = ebs_frame_rules_new(added.elf);
    g_array_append_val(mappings, added);
}

static inline GArray *read_mappings(pid_t pid)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autoptr(FILE) maps = fopen(path, "re");
    char line[PATH_MAX + 128];
    while (maps && fgets(line, sizeof line, maps))
        add_mapping(mappings, pid, line);
    return mappings;
}

static inline mapping *mapping_at(GArray *mappings, uint64_t pc)
{
    for (unsigned i = 0; i < mappings->len; i++) {
        mapping *candidate = &g_array_index(mappings, mapping, i);
        if (pc >= candidate->code.start && pc < candidate->code.end)
            return candidate;
    }
    return NULL;
}

static inline const ebs_code *find_mapped_code(void *mappings, uint64_t pc)
{
    mapping *found = mapping_at(mappings, pc);
    return found ? &found->code : NULL;
}
