/* Numbers pairs of integers in the order in which they are first seen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t second;
    uint32_t first;
    uint32_t id_plus_one; /* 0 in a free slot */
} ebs_id_slot;

/* Set `next_id`; the rest starts at zero. */
typedef struct {
    uint32_t next_id;
    ebs_id_slot *slots;
    uint32_t slot_count;
    uint32_t used;
} ebs_id_table;

void ebs_id_table_clear(ebs_id_table *table);

/* Forgets every pair, and numbers on from `next_id`. */
void ebs_id_table_restart(ebs_id_table *table, uint32_t next_id);

/* Returns true if the pair is new. */
bool ebs_id_table_intern(ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id);

/* Leaves `id` alone if the key has none. */
bool ebs_id_table_find(const ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id);

/* Starts to bring the key's slot into the processor's cache. */
void ebs_id_table_prefetch(const ebs_id_table *table, uint32_t first, uint64_t second);
