/* What a stack says about a wait: its kind, and which frames are the program's own. Both are told
 * from names alone. The same goes for the stack of a waker. */
#pragma once

#include "analysis/frames.h"

typedef enum {
    EBS_WAIT_LOCK,
    EBS_WAIT_IO,
    EBS_WAIT_SOCKET,
    EBS_WAIT_PIPE,
    EBS_WAIT_SLEEP,
    EBS_WAIT_CHILD, /* for a process or thread to end */
    EBS_WAIT_PREEMPTION,
    EBS_WAIT_OTHER, /* condition variables, barriers and poll among them */
} ebs_wait_kind;

/* By ebs_wait_kind, and then NULL. */
extern const char *const ebs_wait_kind_names[];

enum {
    EBS_MOST_OWN_FRAMES = 10
};

typedef struct {
    ebs_wait_kind kind;
    bool on_futex;    /* so the span's address is that of what it waited for */
    bool may_be_idle; /* a thread with nothing to do could wait like this */
    bool for_work;    /* as a pool's threads do: a condition variable, poll or accept */
    /* The program's own frames, the innermost first. If it has none, the one frame that says most.
     * There is always one, which may be a marker with no module. Texts live as long as the result.
     */
    size_t count;
    struct {
        const char *function;
        const char *module;
    } frames[EBS_MOST_OWN_FRAMES];
    bool has_own;
} ebs_wait_stack;

typedef struct ebs_wait_stacks ebs_wait_stacks;

/* `locator` and `filter` may be NULL. */
ebs_wait_stacks *ebs_wait_stacks_new(const ebs_result *result, ebs_locator *locator,
                                     ebs_stack_filter *filter);
void ebs_wait_stacks_free(ebs_wait_stacks *stacks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_wait_stacks, ebs_wait_stacks_free)

/* For a waiting or preempted span of the segment at hand. False if the filter leaves it out. */
bool ebs_wait_stacks_read(ebs_wait_stacks *stacks, const ebs_span *span, ebs_wait_stack *wait);

/* The same for whoever ended the wait, with no filter. Where that has no frame of its own, the one
 * marker is "[interrupt]" or "[thread NAME]". False if no waker is known. */
bool ebs_wait_stacks_read_waker(ebs_wait_stacks *stacks, const ebs_span *span,
                                ebs_wait_stack *waker);

/* The span's whole stack, from the outermost frame in, with `separator` between the names. */
char *ebs_wait_stacks_spell(ebs_wait_stacks *stacks, const ebs_span *span, const char *separator,
                            bool with_kernel);

/* Whether the name is like that of a program's own wrapper for waiting or waking. */
bool ebs_is_like_wait_wrapper(const char *function);
