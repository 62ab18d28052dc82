/* ebs's side of the memory that a program shares with it for regions; include/ebs.h has the layout
 * and its rules. The program can write anything there at any time, so every value is copied once
 * and then checked, and none is used as a pointer or a size. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "result/model.h"

typedef struct ebs_arena_reader ebs_arena_reader;

typedef enum {
    EBS_ARENA_OPENED,
    EBS_ARENA_INVALID, /* not an arena, or one of another version of the header */
    EBS_ARENA_TAKEN,   /* another ebs reads it */
    EBS_ARENA_FAILED,  /* see errno */
} ebs_arena_outcome;

/* Borrows `fd`, which may be an O_PATH descriptor. */
ebs_arena_outcome ebs_arena_open(int fd, ebs_arena_reader **out);
void ebs_arena_close(ebs_arena_reader *arena);

/* Whether any process still has the arena. */
bool ebs_arena_is_in_use(const ebs_arena_reader *arena);

typedef struct {
    void *context;
    /* The thread ID for a slot's owner, as the program numbers it; EBS_NONE to drop its marks. */
    uint32_t (*identify)(void *context, pid_t pid, pid_t tid);
    /* The time is on the rings' clock, and the name lasts for the call. */
    void (*mark)(void *context, const ebs_mark *mark);
} ebs_arena_sink;

/* Has the program write its marks, and gives the regions that are open already. With `as_is`, a
 * program that has begun to write by itself is read from its first mark instead. */
void ebs_arena_start(ebs_arena_reader *arena, bool as_is, int64_t now_ns,
                     const ebs_arena_sink *sink);

/* Gives the marks up to `until_ns`, each thread's in order. Returns the regions that were lost. */
uint64_t ebs_arena_drain(ebs_arena_reader *arena, int64_t until_ns, const ebs_arena_sink *sink);

/* Has the program stop writing. With `sink`, open regions get an end that is marked as unseen. */
void ebs_arena_stop(ebs_arena_reader *arena, int64_t now_ns, const ebs_arena_sink *sink);
