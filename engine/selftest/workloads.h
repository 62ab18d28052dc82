/* Short pieces of work whose events are known. Each takes the number of its rounds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void ebs_workload(uint64_t rounds);

/* A round is two instructions, one of them a taken branch. */
void ebs_count_down(uint64_t rounds);

/* Three quarters of the rounds in ebs_count_down, and the rest in a copy of it, in turns. */
void ebs_count_down_split(uint64_t rounds);
bool ebs_is_in_count_down(uint64_t address);
bool ebs_is_in_copy_of_count_down(uint64_t address);

/* A round has one branch that goes either way at random, or always the same way. */
void ebs_branch_at_random(uint64_t rounds);
void ebs_branch_predictably(uint64_t rounds);

/* A round is one load whose address comes from the load before: in a chain that is larger than the
 * caches, or in one that fits the first level. */
void ebs_chase_far(uint64_t rounds);
void ebs_chase_near(uint64_t rounds);
bool ebs_is_in_far_chain(uint64_t address);

/* A round touches one new page. */
void ebs_touch_pages(uint64_t rounds);

/* The rounds that take about this much CPU time here. */
uint64_t ebs_rounds_for(ebs_workload *work, int64_t ns);
