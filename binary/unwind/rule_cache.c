/* One rule holds for most of a function's body, so it is filed under a block of addresses and found
 * from any of them. The short-lived rules of prologues would crowd that block's slots, and are
 * filed under their own address. */
#include "binary/unwind/rule_cache.h"

#include "base/pages.h"

enum {
    FEWEST_SET_BITS = 9,
    MOST_SET_BITS = 14,
    WAYS = 4,
    BLOCK_BITS = 9,
    BLOCK_SIZE = 1 << BLOCK_BITS,
    BLOCK_NUMBER_BITS = 62 - 2 * BLOCK_BITS,
    SHORT_RULE = 12, /* bytes of code */
};

typedef enum {
    RULE_OF_ANY,
    RULE_OF_CALLER,
    RULE_OF_INTERRUPTED,
    RETURN_CHECK, /* the answer is in the rule's `kind` */
} question;

typedef struct {
    uint64_t block : BLOCK_NUMBER_BITS;
    uint64_t first : BLOCK_BITS;
    uint64_t last : BLOCK_BITS;
    uint64_t about : 2;
    uint32_t rules_id; /* 0 in an empty slot */
    ebs_rule rule;
} slot;

/* It starts small, which is all that most programs need, and grows as it fills. */
struct ebs_rule_cache {
    slot *slots;
    unsigned set_bits;
    size_t kept;
};

static size_t slot_count(const ebs_rule_cache *cache)
{
    return (size_t)WAYS << cache->set_bits;
}

static void allocate(ebs_rule_cache *cache, unsigned set_bits)
{
    *cache = (ebs_rule_cache){.set_bits = set_bits};
    cache->slots = ebs_pages_new(slot_count(cache) * sizeof(slot));
}

ebs_rule_cache *ebs_rule_cache_new(void)
{
    ebs_rule_cache *cache = g_new(ebs_rule_cache, 1);
    allocate(cache, FEWEST_SET_BITS);
    return cache;
}

void ebs_rule_cache_free(ebs_rule_cache *cache)
{
    ebs_pages_free(cache->slots, slot_count(cache) * sizeof(slot));
    g_free(cache);
}

static slot *set_for(const ebs_rule_cache *cache, uint32_t rules_id, uint64_t address,
                     question about)
{
    uint64_t key = about == RULE_OF_ANY ? ~(address >> BLOCK_BITS) : address;
    uint64_t hash = (key + ((uint64_t)rules_id << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    return &cache->slots[WAYS * (hash >> (64 - cache->set_bits))];
}

static const ebs_rule *find(slot *set, const ebs_frame_rules *rules, uint64_t address,
                            question about)
{
    unsigned offset = address % BLOCK_SIZE;
    for (slot *at = set; at < set + WAYS; at++) {
        if (at->block != address >> BLOCK_BITS || at->rules_id != rules->id || offset < at->first ||
            offset > at->last || at->about != about)
            continue;
        /* Newcomers take the last slot, and move up by being needed. */
        if (at > set) {
            slot found = *at;
            *at = at[-1];
            *--at = found;
        }
        return &at->rule;
    }
    return NULL;
}

static void put(ebs_rule_cache *cache, const slot *added)
{
    uint64_t address = (uint64_t)added->block << BLOCK_BITS | added->first;
    slot *set = set_for(cache, added->rules_id, address, added->about), *at = set;
    while (at->rules_id && at < set + WAYS - 1)
        at++;
    *at = *added;
    cache->kept++;
}

static void grow(ebs_rule_cache *cache)
{
    ebs_rule_cache old = *cache;
    allocate(cache, old.set_bits + 1);
    for (const slot *each = old.slots; each < old.slots + slot_count(&old); each++)
        if (each->rules_id)
            put(cache, each);
    ebs_pages_free(old.slots, slot_count(&old) * sizeof(slot));
}

static void keep(ebs_rule_cache *cache, const ebs_frame_rules *rules, uint64_t first, uint64_t last,
                 question about, ebs_rule rule)
{
    if (cache->kept > slot_count(cache) / 2 && cache->set_bits < MOST_SET_BITS)
        grow(cache);
    put(cache, &(slot){first >> BLOCK_BITS, first % BLOCK_SIZE, last % BLOCK_SIZE, about, rules->id,
                       rule});
}

ebs_rule ebs_cached_rule(ebs_rule_cache *cache, ebs_frame_rules *rules, uint64_t address,
                         bool interrupted)
{
    question about = interrupted ? RULE_OF_INTERRUPTED : RULE_OF_CALLER;
    slot *by_block = set_for(cache, rules->id, address, RULE_OF_ANY);
    slot *by_address = set_for(cache, rules->id, address, about);
    /* Where the first slot has to come from memory, the others come with it. */
    __builtin_prefetch(&by_block[WAYS / 2]);
    __builtin_prefetch(by_address);
    const ebs_rule *known =
        find(by_block, rules, address, RULE_OF_ANY) ?: find(by_address, rules, address, about);
    if (known)
        return *known;

    ebs_extent extent;
    ebs_rule rule = ebs_frame_rules_at(rules, address, interrupted, &extent);
    if (extent.end - extent.start > SHORT_RULE)
        keep(cache, rules, MAX(extent.start, address - address % BLOCK_SIZE),
             MIN(extent.end - 1, address | (BLOCK_SIZE - 1)), RULE_OF_ANY, rule);
    else
        keep(cache, rules, address, address, about, rule);
    return rule;
}

ebs_return_kind ebs_cached_return_check(ebs_rule_cache *cache, ebs_frame_rules *rules,
                                        uint64_t address)
{
    slot *set = set_for(cache, rules->id, address, RETURN_CHECK);
    const ebs_rule *known = find(set, rules, address, RETURN_CHECK);
    if (known)
        return known->kind;
    ebs_return_kind kind = ebs_frame_rules_check_return(rules, address);
    keep(cache, rules, address, address, RETURN_CHECK, (ebs_rule){.kind = kind});
    return kind;
}
