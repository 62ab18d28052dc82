/* A file in which a runtime names its generated code, and which grows while it is read. Only the
 * code's ranges are kept in memory; a name is read again from its entry. */
#pragma once

#include "binary/ranges.h"
#include "binary/symbols/symbols.h"

enum {
    EBS_MAX_JIT_ENTRIES = 1 << 20 /* past this, the older half is forgotten */
};

typedef struct {
    int fd;            /* -1 until there is a file */
    uint64_t end;      /* what lies past this is not the process's */
    uint64_t parsed;   /* up to the end of the last whole entry */
    uint64_t seen;     /* the file's size when it was last read */
    ebs_ranges ranges; /* the values are the entries' offsets */
    bool forgot;       /* it had too many entries */
    bool too_long;
    char *text;        /* what the last symbol points into */
    GHashTable *moved; /* for jitdump: from a move's offset to that of the code's entry */
} ebs_jit_log;

#define EBS_NO_JIT_LOG ((ebs_jit_log){.fd = -1, .end = UINT64_MAX})

void ebs_jit_log_clear(ebs_jit_log *log);

/* Forgets all that it has read. */
void ebs_jit_log_start_over(ebs_jit_log *log);

/* Has `parse` read what is new of the file's first `limit` bytes: from `parsed` up to `size`. */
void ebs_jit_log_catch_up(ebs_jit_log *log, uint64_t limit,
                          void (*parse)(ebs_jit_log *log, uint64_t size));

void ebs_jit_log_add(ebs_jit_log *log, uint64_t start, uint64_t size, uint64_t offset);

/* The last entry that holds `address`, or NULL. */
const ebs_range *ebs_jit_log_latest(const ebs_jit_log *log, uint64_t address);

/* The two kinds of file. */
bool ebs_perf_map_find(ebs_jit_log *log, uint64_t address, ebs_symbol *symbol);
bool ebs_jitdump_find(ebs_jit_log *log, uint64_t address, ebs_symbol *symbol);
