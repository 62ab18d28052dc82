/* The test program as its own subject: its executable mappings, opened as the collector would. */
#pragma once

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "binary/mapped_file.h"
#include "binary/symbols.h"
#include "binary/unwind.h"
#include "tests/unit/suite.h"

typedef struct {
    ebs_code code;
    int fd;
    ebs_elf *elf;
    uint64_t offset;
} own_mapping;

static inline void clear_own_mapping(void *pointer)
{
    own_mapping *mapping = pointer;
    ebs_frame_rules_free(mapping->code.rules);
    ebs_elf_free(mapping->elf);
    ebs_close(&mapping->fd);
}

static inline GArray *own_mappings(void)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(own_mapping));
    g_array_set_clear_func(mappings, clear_own_mapping);
    g_autoptr(FILE) maps = fopen("/proc/self/maps", "re");
    ck_assert_ptr_nonnull(maps);
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, maps)) {
        own_mapping mapping = {.fd = -1};
        char permissions[5];
        char path[PATH_MAX] = "";
        ebs_mapped_file file = {getpid(), .path = path, .mapped_at = ebs_clock_ns(CLOCK_REALTIME)};
        sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %4000[^\n]",
               &mapping.code.start, &mapping.code.end, permissions, &mapping.offset, &file.inode,
               path);
        file.start = mapping.code.start;
        file.length = mapping.code.end - mapping.code.start;
        if (g_str_equal(path, "[vdso]")) {
            assert_ok(ebs_elf_open_vdso(&mapping.elf));
        } else if (permissions[2] == 'x' && path[0] == '/') {
            mapping.fd = ebs_mapped_file_open(&file);
            assert_ok(ebs_elf_open(mapping.fd, path, &mapping.elf));
        } else {
            continue;
        }
        ck_assert(ebs_elf_load_bias(mapping.elf, file.start, file.length, mapping.offset,
                                    &mapping.code.bias));
        mapping.code.rules = ebs_frame_rules_new(mapping.elf);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

static inline own_mapping *own_mapping_at(GArray *mappings, uint64_t pc)
{
    for (unsigned i = 0; i < mappings->len; i++) {
        own_mapping *mapping = &g_array_index(mappings, own_mapping, i);
        if (pc >= mapping->code.start && pc < mapping->code.end)
            return mapping;
    }
    return NULL;
}

static inline const ebs_code *find_own_code(void *mappings, uint64_t pc)
{
    own_mapping *mapping = own_mapping_at(mappings, pc);
    return mapping ? &mapping->code : NULL;
}
