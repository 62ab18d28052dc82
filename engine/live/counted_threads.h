/* The threads of a run that counts by thread, or whose target tasks can join: their births, names
 * and ends. */
#pragma once

#include "engine/live/target.h"

typedef struct ebs_counted_threads ebs_counted_threads;

/* Follows the target's threads and all that they make. */
ebs_error *ebs_counted_threads_new(const ebs_plan *plan, const ebs_target *target,
                                   ebs_counted_threads **out);
void ebs_counted_threads_free(ebs_counted_threads *threads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_counted_threads, ebs_counted_threads_free)

/* Follows a thread that has joined the target. `*id` is EBS_NONE if it is gone or not this user's.
 */
ebs_error *ebs_counted_threads_follow(ebs_counted_threads *threads, pid_t pid, pid_t tid,
                                      uint32_t *id);

/* Whether a thread of the target is neither followed nor about to be, by inheriting. If so, sets
 * `pid` to its process. */
bool ebs_counted_threads_is_newcomer(ebs_counted_threads *threads, pid_t tid, pid_t *pid);

/* Threads that have left the target are taken to have ended. Returns whether there were any. */
bool ebs_counted_threads_drop_leavers(ebs_counted_threads *threads, const ebs_target *target);

/* Whether the TID is that of a thread that is followed and has not ended. */
bool ebs_counted_threads_has(const ebs_counted_threads *threads, pid_t tid);

/* Catches up with the kernel's records. */
void ebs_counted_threads_update(ebs_counted_threads *threads);

/* Of ebs_thread, by ID. Their times are on the rings' clock. */
const GArray *ebs_counted_threads_table(const ebs_counted_threads *threads);

/* The ID of the latest thread with that TID, which is added if its birth was not seen. */
uint32_t ebs_counted_threads_id(ebs_counted_threads *threads, pid_t pid, pid_t tid);

/* The IDs of those that have not ended, in an array of uint32_t. */
GArray *ebs_counted_threads_alive(const ebs_counted_threads *threads);
