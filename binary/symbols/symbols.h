/* Names for addresses: in an ELF file, in the kernel, and in JIT code. */
#pragma once

#include <sys/types.h>

#include "binary/elf/elf_file.h"

typedef struct {
    uint64_t start;
    /* Demangled. NULL if only the function's unwind entry is known. Valid until the next call. */
    const char *name;
    const char *kernel_module; /* "ext4" for a loaded module's function, else NULL */
    uint64_t size;             /* in an ELF file; 0 if not known */
    /* The address's own source line, where a JIT runtime gives it. */
    const char *file; /* or NULL */
    uint32_t line;
} ebs_symbol;

typedef struct ebs_symbols ebs_symbols;

/* Reads the symbol tables of `elf`, which it borrows, and of its separate debug file. That is
 * looked for by build ID and debug link, in `search_paths` (may be NULL) and the usual places. */
ebs_symbols *ebs_symbols_of_elf(ebs_elf *elf, const char *const *search_paths);

/* The same with a debug file, or NULL, that the caller has found and keeps. */
ebs_symbols *ebs_symbols_of_pair(const ebs_elf *elf, const ebs_elf *debug_file);

/* Like those two, but for a file's variables. */
ebs_symbols *ebs_variables_of_elf(const ebs_elf *elf);
ebs_symbols *ebs_variables_of_pair(const ebs_elf *elf, const ebs_elf *debug_file);

/* Asks the kernel about each address where it may, and otherwise reads /proc/kallsyms. Nothing
 * happens before the first look-up. */
ebs_symbols *ebs_symbols_of_kernel(void);

/* From a file in the form of /proc/kallsyms, which is read only as far as look-ups need. */
ebs_symbols *ebs_symbols_of_kernel_list(const char *path);

/* Follows the perf-PID.map of a process as it grows; a later line wins. Call it while the process
 * lives, so that the map is found in the process's own namespaces. It may not exist yet. */
ebs_symbols *ebs_symbols_of_jit(pid_t pid);

/* For such symbols alone. The first two may run while another thread looks addresses up. */

/* Takes over `fd`, the process's jit-PID.dump, which then goes before its map. */
void ebs_jit_symbols_add_dump(ebs_symbols *jit, int fd);
/* For a forked child, before its first look-up: code that it does not name itself has the names
 * that its parent has given so far. */
void ebs_jit_symbols_inherit(ebs_symbols *jit, const ebs_symbols *parent);
/* The limit that may have cost some code its name, as a clause; NULL if none has. */
const char *ebs_jit_symbols_limit_met(const ebs_symbols *jit);

void ebs_symbols_free(ebs_symbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_symbols, ebs_symbols_free)

/* The function that holds `address`, never merely the nearest one. */
bool ebs_symbols_find(ebs_symbols *symbols, uint64_t address, ebs_symbol *symbol);

/* The `start` that ebs_symbols_find would give, if that can be told without reading a name. */
bool ebs_symbols_find_start(ebs_symbols *symbols, uint64_t address, uint64_t *start);

/* Whether /proc/kallsyms shows this user real addresses. */
bool ebs_kernel_symbols_visible(void);
