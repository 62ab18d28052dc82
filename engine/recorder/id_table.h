/* Numbers pairs of integers in the order in which they are first seen. Its size has a cap: once
 * full it forgets everything, and a pair that returns gets a new number. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t second;
    uint32_t first;
    uint32_t id_plus_one; /* 0 in a free slot */
} ebs_id_slot;

/* Set `most_slots`, a power of two, and `next_id`; the rest starts at zero. */
typedef struct {
    uint32_t most_slots;
    uint32_t next_id;
    ebs_id_slot *slots;
    uint32_t slot_count;
    uint32_t used;
} ebs_id_table;

void ebs_id_table_clear(ebs_id_table *table);

/* Returns true if the pair is new. */
bool ebs_id_table_intern(ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id);

/* Leaves `id` alone if the key has none. */
bool ebs_id_table_find(const ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id);

/* Starts to bring the key's slot into the processor's cache. */
void ebs_id_table_prefetch(const ebs_id_table *table, uint32_t first, uint64_t second);
