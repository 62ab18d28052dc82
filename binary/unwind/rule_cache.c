/* One rule holds for most of a function's body, so it is filed under a block of addresses and found
 * from any of them. The short-lived rules of prologues would crowd that block's slots, and are
 * filed under their own address. */
#include "binary/unwind/rule_cache.h"

#include "base/pages.h"

enum {
    SET_BITS = 13,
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

struct ebs_rule_cache {
    slot sets[1 << SET_BITS][WAYS];
};

ebs_rule_cache *ebs_rule_cache_new(void)
{
    return ebs_pages_new(sizeof(ebs_rule_cache));
}

void ebs_rule_cache_free(ebs_rule_cache *cache)
{
    ebs_pages_free(cache, sizeof *cache);
}

static slot *set_for(ebs_rule_cache *cache, const ebs_frame_rules *rules, uint64_t key)
{
    uint64_t hash = (key + ((uint64_t)rules->id << 40)) * UINT64_C(0x9e3779b97f4a7c15);
    return cache->sets[hash >> (64 - SET_BITS)];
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

static void keep(slot *set, const ebs_frame_rules *rules, uint64_t first, uint64_t last,
                 question about, ebs_rule rule)
{
    slot *at = set;
    while (at->rules_id && at < set + WAYS - 1)
        at++;
    *at =
        (slot){first >> BLOCK_BITS, first % BLOCK_SIZE, last % BLOCK_SIZE, about, rules->id, rule};
}

ebs_rule ebs_cached_rule(ebs_rule_cache *cache, ebs_frame_rules *rules, uint64_t address,
                         bool interrupted)
{
    question about = interrupted ? RULE_OF_INTERRUPTED : RULE_OF_CALLER;
    slot *by_block = set_for(cache, rules, ~(address >> BLOCK_BITS));
    slot *by_address = set_for(cache, rules, address);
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
        keep(by_block, rules, MAX(extent.start, address - address % BLOCK_SIZE),
             MIN(extent.end - 1, address | (BLOCK_SIZE - 1)), RULE_OF_ANY, rule);
    else
        keep(by_address, rules, address, address, about, rule);
    return rule;
}

ebs_return_kind ebs_cached_return_check(ebs_rule_cache *cache, ebs_frame_rules *rules,
                                        uint64_t address)
{
    slot *set = set_for(cache, rules, address);
    const ebs_rule *known = find(set, rules, address, RETURN_CHECK);
    if (known)
        return known->kind;
    ebs_return_kind kind = ebs_frame_rules_check_return(rules, address);
    keep(set, rules, address, address, RETURN_CHECK, (ebs_rule){.kind = kind});
    return kind;
}
