/* A process's mappings. An executable one goes into the result when it is first needed for a frame,
 * since most never are. */
#pragma once

#include "engine/recorder/data_map.h"
#include "engine/recorder/journal.h"

typedef struct {
    ebs_code code; /* first, so that the unwinder's answers lead back here */
    ebs_code_file *file;
    uint64_t file_offset;
    uint64_t serial; /* its space's count of mappings, when it was last known to be there */
    bool prepared;   /* `code` has its bias and rules */
    bool recorded;
} ebs_mapping;

enum {
    EBS_RECENT_MAPPINGS = 4
};

typedef struct {
    ebs_code_files *files;
    ebs_journal *journal; /* NULL if the result holds no mappings */
    pid_t pid;
    uint32_t process;  /* the ID of its first thread; EBS_NONE for the kernel */
    bool follows_data; /* needs `journal` */

    GTree *mappings; /* of ebs_mapping, by address */
    ebs_mapping *recent[EBS_RECENT_MAPPINGS];
    unsigned next_recent;
    ebs_code_file *jit;
    ebs_runtime *runtime; /* Python or Java, if it has mapped one */
    uint64_t serial;
    int prune_at; /* the number of mappings at which stale ones are looked for */
    bool any_recorded;
    ebs_data_map *data; /* with `follows_data` */
    int64_t next_data_reload_ns;
} ebs_address_space;

/* Set the first five fields before, and the rest to zero. Copies `parent`, unless that is NULL. */
void ebs_address_space_init(ebs_address_space *space, const ebs_address_space *parent);
void ebs_address_space_clear(ebs_address_space *space);
void ebs_address_space_empty(ebs_address_space *space); /* at an exec */

/* These replace whatever they overlap. `tid` is any thread of the process. */
void ebs_address_space_map(ebs_address_space *space, pid_t tid, const ebs_mapping_report *report);
void ebs_address_space_map_file(ebs_address_space *space, const ebs_mapping_report *report,
                                ebs_code_file *file);
void ebs_address_space_load(ebs_address_space *space, pid_t tid); /* from the machine */

/* An ebs_code_finder whose context is the space. */
const ebs_code *ebs_address_space_find(void *context, uint64_t pc);

/* The executable mappings next below and next above a data address; either may be NULL. */
void ebs_address_space_neighbours(ebs_address_space *space, uint64_t address,
                                  ebs_mapping *neighbours[2]);

/* Writes a change to the result, for this process and this moment. */
void ebs_address_space_record(ebs_address_space *space, ebs_recorded_mapping change);
