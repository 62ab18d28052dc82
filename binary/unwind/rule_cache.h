/* A cache of fixed size for what ebs_frame_rules work out. */
#pragma once

#include "binary/unwind/frame_rules.h"

typedef struct ebs_rule_cache ebs_rule_cache;

ebs_rule_cache *ebs_rule_cache_new(void);
void ebs_rule_cache_free(ebs_rule_cache *cache);

/* As ebs_frame_rules_at and ebs_frame_rules_check_return. */
ebs_rule ebs_cached_rule(ebs_rule_cache *cache, ebs_frame_rules *rules, uint64_t address,
                         bool interrupted);
ebs_return_kind ebs_cached_return_check(ebs_rule_cache *cache, ebs_frame_rules *rules,
                                        uint64_t address);
