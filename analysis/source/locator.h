/* From a result's frames to source lines and inlined functions, by finding its binaries again. */
#pragma once

#include <sys/stat.h>

#include "binary/symbols/lines.h"
#include "result/reader.h"

/* Keeps each binary open across results. Safe to call from several threads at once. */
typedef struct ebs_locator ebs_locator;

/* `symbol_paths` (folders) and `source_maps` ("OLD=NEW") may be NULL. */
ebs_error *ebs_locator_new(const char *const *symbol_paths, const char *const *source_maps,
                           ebs_locator **locator);
void ebs_locator_free(ebs_locator *locator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_locator, ebs_locator_free)

typedef enum {
    EBS_LOCATE_FUNCTIONS, /* inlined functions only: skips the line tables, which is faster */
    EBS_LOCATE_LINES,
} ebs_locate_detail;

enum {
    EBS_MAX_INLINED = 64
};

/* The functions at one frame, innermost first: those inlined there, then the frame's own. Returns
 * at least 1. Every `function` is set; one that was recorded with no symbol gets its name if a
 * debug file has since been found. Texts live as long as the locator. */
size_t ebs_locator_expand(ebs_locator *locator, const ebs_result *result, uint32_t frame,
                          ebs_locate_detail detail, ebs_source_place places[EBS_MAX_INLINED]);

/* The variable at an address in a module's own tables, or NULL. `start` gets its address. */
const char *ebs_locator_variable(ebs_locator *locator, const ebs_module *module, uint64_t address,
                                 uint64_t *start);

/* As ebs_members_append (binary/dwarf/members.h). Without debug information it returns `offset`. */
uint64_t ebs_locator_append_member(ebs_locator *locator, const ebs_module *module, uint64_t start,
                                   uint64_t offset, bool with_indexes, GString *name);

/* Binaries that were needed and have changed or gone since the recording, with the remedy. */
const ebs_notices *ebs_locator_notices(const ebs_locator *locator);

/* The rest is for looking into a binary, and is for one thread at a time. */

typedef struct {
    const ebs_elf *elf; /* NULL if the binary has changed or gone */
    uint64_t end;       /* of the function; 0 if that is not known */
    bool has_lines;
} ebs_located_code;

ebs_located_code ebs_locator_code(ebs_locator *locator, const ebs_module *module,
                                  const ebs_function *function);

/* ebs_locator_expand for any address. The last place has no `function`. */
size_t ebs_locator_places(ebs_locator *locator, const ebs_module *module, uint64_t address,
                          ebs_source_place places[EBS_MAX_INLINED]);

/* Opens, as ebs_open_located does, a source file that `module`'s lines name. Root opens it with the
 * rights of the user whose binary names it, unless --source-map says where it is. */
int ebs_locator_open_source(ebs_locator *locator, const ebs_module *module, const char *path,
                            struct stat *status);

/* The function that holds `address`, valid until the next call, or NULL. `start` gets its start. */
const char *ebs_locator_symbol(ebs_locator *locator, const ebs_module *module, uint64_t address,
                               uint64_t *start);
