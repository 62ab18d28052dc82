/* Finds what holds an address in a JVM's code cache: a compiled method (an "nmethod"), the
 * interpreter, or a stub. */
#pragma once

#include "runtime/hotspot/structs.h"

typedef enum {
    EBS_BLOB_COMPILED,
    EBS_BLOB_INTERPRETER,
    EBS_BLOB_STUB,
} ebs_blob_kind;

typedef struct {
    uint64_t start; /* of its header */
    uint64_t end;
    ebs_blob_kind kind;
    char name[48];
    uint64_t code;
    uint64_t frame_size; /* in bytes, with the return address; 0 if it has none or it varies */

    /* The rest is for compiled methods. */
    uint32_t id; /* of the compilation */
    uint64_t method;
    uint64_t entry;          /* where its prologue begins */
    uint64_t frame_complete; /* and ends */
    uint64_t deopt_handler;  /* a return address that leads here stands for another, */
    uint64_t original_pc;    /* which is at this offset in the frame */
    uint64_t pcs;            /* its table of PcDesc: code offsets and their scopes */
    uint64_t pc_count;
    uint64_t scopes;
    uint64_t metadata;
} ebs_blob;

bool ebs_blob_find(const ebs_jvm *jvm, uint64_t pc, ebs_blob *blob);

/* Whether the same code is still there. True too once the JVM has exited. */
bool ebs_blob_is_current(const ebs_jvm *jvm, const ebs_blob *blob);

/* A method that is running at some address; all but the outermost are inlined. */
typedef struct {
    uint64_t method;
    int64_t index; /* in its bytecode */
} ebs_jvm_scope;

/* Fills `scopes`, the innermost first, and returns their number, at least 1. The compiler describes
 * only the ends of some instructions, calls among them, so these are of the next such place from
 * `address` on. `exact` says whether that is `address` itself. */
size_t ebs_blob_scopes(const ebs_jvm *jvm, const ebs_blob *blob, uint64_t address,
                       ebs_jvm_scope *scopes, size_t capacity, bool *exact);
