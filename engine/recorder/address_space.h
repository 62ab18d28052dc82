/* A process's executable mappings. */
#pragma once

#include "engine/recorder/code_file.h"

typedef struct {
    ebs_code code; /* first, so that the unwinder's answers lead back here */
    ebs_code_file *file;
    uint64_t file_offset;
    bool prepared; /* `code` has its bias and rules */
} ebs_mapping;

typedef struct {
    ebs_code_files *files;
    pid_t pid;
    GArray *mappings; /* of ebs_mapping, by address */
    ebs_code_file *jit;
    guint last_found;
} ebs_address_space;

/* A copy of `parent`, or empty if that is NULL. */
void ebs_address_space_init(ebs_address_space *space, ebs_code_files *files, pid_t pid,
                            const ebs_address_space *parent);
void ebs_address_space_clear(ebs_address_space *space);
void ebs_address_space_empty(ebs_address_space *space); /* at an exec */

/* Replaces whatever it overlaps. `tid` is any thread of the process. */
void ebs_address_space_map(ebs_address_space *space, pid_t tid, const ebs_mapping_report *report);
void ebs_address_space_map_file(ebs_address_space *space, const ebs_mapping_report *report,
                                ebs_code_file *file);
void ebs_address_space_load(ebs_address_space *space, pid_t tid); /* from the machine */

/* An ebs_code_finder whose context is the space. */
const ebs_code *ebs_address_space_find(void *context, uint64_t pc);
