/* Names the data at a run-time address: for samples' data addresses, and for the locks that threads
 * wait on. The answers are those of the segment at hand, so ask from within a scan's visitor. */
#pragma once

#include "analysis/source/locator.h"

typedef enum {
    EBS_DATA_UNKNOWN,
    EBS_DATA_VARIABLE,
    EBS_DATA_STACK,
    EBS_DATA_HEAP, /* all private memory that has no file: malloc takes it from brk and from mmap */
    EBS_DATA_FILE, /* a mapped file, shared memory, or what has no symbol in a binary */
    EBS_DATA_KERNEL,
} ebs_data_kind;

/* Equal texts have one address, and live as long as the ebs_data_names. */
typedef struct {
    ebs_data_kind kind;
    /* "counters.hits", "table[].key", "[stack of 701.1]", "[heap]", "index.db". All elements of an
     * array have one name, and members need debug information. */
    const char *name;
    const char *object; /* the whole variable: "table". For other kinds, the same as `name`. */
    const char *module; /* a variable's binary; else NULL */
    uint64_t start;     /* of the variable or the mapping, at run time */
    bool shared;        /* other processes may map the same memory */
} ebs_data;

/* For one thread at a time. */
typedef struct ebs_data_names ebs_data_names;

/* Borrows both. Without `locator`, variables have their recorded names and no members. */
ebs_data_names *ebs_data_names_new(const ebs_result *result, ebs_locator *locator);
void ebs_data_names_free(ebs_data_names *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_data_names, ebs_data_names_free)

/* `thread` is the ID of any thread of the process. */
ebs_data ebs_data_at(ebs_data_names *names, uint32_t thread, int64_t time_ns, uint64_t address);

/* A name for that very byte, which the caller frees: "locks[3]", "counters.hits+4",
 * "index.db+0x2040", "[heap] 0x55d0c0a012a0". */
char *ebs_data_exact_name(ebs_data_names *names, uint32_t thread, int64_t time_ns,
                          uint64_t address);
