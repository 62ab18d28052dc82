/* Finds a result's binaries and their debug files again. */
#pragma once

#include "binary/elf/elf_file.h"
#include "result/model.h"

typedef struct ebs_finder ebs_finder;

/* Borrows `symbol_paths`, which may be NULL. */
ebs_finder *ebs_finder_new(const char *const *symbol_paths);
void ebs_finder_free(ebs_finder *finder);

/* The module's code, just as it was recorded, or NULL. */
ebs_elf *ebs_finder_binary(ebs_finder *finder, const ebs_module *module);

/* Another file, with DWARF or else symbols for the module, or NULL. `binary` may be NULL. */
ebs_elf *ebs_finder_debug_file(ebs_finder *finder, const ebs_module *module, const ebs_elf *binary);
