/* Finds the binaries of a recording again, and their debug files: at their own paths, in the user's
 * symbol paths, in perf's build-ID cache and through debuginfod. */
#pragma once

#include "binary/elf/elf_file.h"

/* What tells a recorded binary from every other. */
typedef struct {
    const char *path;     /* or "[vdso]" */
    const char *build_id; /* hexadecimal, or empty */
    uint64_t size;        /* with `mtime_ns`, for a file with no build ID */
    int64_t mtime_ns;
} ebs_binary_identity;

typedef struct ebs_finder ebs_finder;

/* Borrows `symbol_paths`, which may be NULL. */
ebs_finder *ebs_finder_new(const char *const *symbol_paths);
void ebs_finder_free(ebs_finder *finder);

/* The binary's code, just as it was recorded, or NULL. */
ebs_elf *ebs_finder_binary(ebs_finder *finder, const ebs_binary_identity *wanted);

/* Another file, with DWARF or else symbols for it, or NULL. `binary` may be NULL. */
ebs_elf *ebs_finder_debug_file(ebs_finder *finder, const ebs_binary_identity *wanted,
                               const ebs_elf *binary);

/* Where perf keeps a copy of what it recorded under a build ID, whether it is there or not. `kind`
 * is "elf", "debug", "vdso" or "kallsyms". NULL if the ID is not valid. */
char *ebs_perf_cache_path(const char *build_id, const char *kind);
