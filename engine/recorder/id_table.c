#include "engine/recorder/id_table.h"

#include <glib.h>
#include <string.h>

#include "base/pages.h"

enum {
    FEWEST_SLOTS = 1024
};

void ebs_id_table_clear(ebs_id_table *table)
{
    ebs_pages_free(g_steal_pointer(&table->slots), table->slot_count * sizeof *table->slots);
}

static uint32_t first_index(uint32_t first, uint64_t second)
{
    return (second + first * UINT64_C(0xc2b2ae3d27d4eb4f)) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

static ebs_id_slot *find_slot(const ebs_id_table *table, uint32_t first, uint64_t second)
{
    for (uint32_t index = first_index(first, second);; index++) {
        ebs_id_slot *slot = &table->slots[index & (table->slot_count - 1)];
        if (!slot->id_plus_one || (slot->first == first && slot->second == second))
            return slot;
    }
}

void ebs_id_table_restart(ebs_id_table *table, uint32_t next_id)
{
    if (table->slots)
        memset(table->slots, 0, table->slot_count * sizeof *table->slots);
    table->used = 0;
    table->next_id = next_id;
}

static void make_room(ebs_id_table *table)
{
    ebs_id_slot *old = table->slots;
    uint32_t old_count = table->slot_count;
    table->slot_count = old_count ? 2 * old_count : FEWEST_SLOTS;
    table->slots = ebs_pages_new(table->slot_count * sizeof *table->slots);
    for (uint32_t i = 0; i < old_count; i++)
        if (old[i].id_plus_one)
            *find_slot(table, old[i].first, old[i].second) = old[i];
    ebs_pages_free(old, old_count * sizeof *old);
}

bool ebs_id_table_intern(ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id)
{
    if (table->used >= table->slot_count / 4 * 3)
        make_room(table);
    ebs_id_slot *slot = find_slot(table, first, second);
    bool is_new = !slot->id_plus_one;
    if (is_new) {
        *slot = (ebs_id_slot){second, first, ++table->next_id};
        table->used++;
    }
    *id = slot->id_plus_one - 1;
    return is_new;
}

bool ebs_id_table_find(const ebs_id_table *table, uint32_t first, uint64_t second, uint32_t *id)
{
    uint32_t id_plus_one = table->slots ? find_slot(table, first, second)->id_plus_one : 0;
    if (id_plus_one)
        *id = id_plus_one - 1;
    return id_plus_one != 0;
}

void ebs_id_table_prefetch(const ebs_id_table *table, uint32_t first, uint64_t second)
{
    if (table->slots)
        __builtin_prefetch(&table->slots[first_index(first, second) & (table->slot_count - 1)]);
}
