/* All of a process's mappings, as far as they tell what its data is. The kernel reports a new
 * mapping together with its like neighbours, and reports no unmapping. */
#pragma once

#include "engine/recorder/machine.h"
#include "result/model.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    char *path; /* a GRefString; EBS_ANONYMOUS_PATH for the heap and other private memory */
    uint32_t protection;
    bool shared;
    bool is_segment; /* of an ELF file, .bss included; it then has a `bias` */
    uint64_t bias;
    uint32_t stack_of; /* a thread's ID, or EBS_NONE */
    bool recorded;
} ebs_data_range;

#define EBS_ANONYMOUS_PATH "//anon"
#define EBS_MAIN_STACK_PATH "[stack]"

typedef struct ebs_data_map ebs_data_map;

/* A copy of `parent`, or empty if that is NULL. */
ebs_data_map *ebs_data_map_new(const ebs_data_map *parent);
void ebs_data_map_free(ebs_data_map *map);

void ebs_data_map_add(ebs_data_map *map, const ebs_mapping_report *report);

/* Puts a copy of `range`, whose path is any text, in place of whatever it overlaps. */
ebs_data_range *ebs_data_map_put(ebs_data_map *map, const ebs_data_range *range);

/* NULL if there is none. Valid until the map changes. */
ebs_data_range *ebs_data_map_find(const ebs_data_map *map, uint64_t address);

/* The thread with that ID has this stack pointer. False if that is in no stack of its own. */
bool ebs_data_map_claim_stack(ebs_data_map *map, uint32_t thread, uint64_t stack_pointer);
void ebs_data_map_release_stack(ebs_data_map *map, uint32_t thread, uint64_t stack_pointer);
