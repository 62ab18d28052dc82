/* What is known of one address in a JVM's generated x86-64 code: the Java frames that it stands
 * for, and how far its frame is built. Each is worked out once, and kept while its code is there.
 */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

typedef struct {
    const ebs_blob *blob;
    bool follows_call;    /* for a return address */
    uint32_t return_slot; /* in a compiled method, the return address's offset from sp */
    bool fp_is_saved;     /* and whether its caller's frame pointer lies just below that */
    uint32_t depth;       /* 0 in the interpreter, whose frames say what they run */
    const ebs_runtime_frame *frames[]; /* the innermost first */
} ebs_jvm_site;

/* Its size has a cap. */
typedef struct ebs_jvm_sites ebs_jvm_sites;

ebs_jvm_sites *ebs_jvm_sites_new(const ebs_jvm *jvm, ebs_jvm_methods *methods);
void ebs_jvm_sites_free(ebs_jvm_sites *sites);

/* `address` is where a thread was interrupted, or else a return address. NULL if no code that can
 * be named is there. It is valid until the next call. */
const ebs_jvm_site *ebs_jvm_site_at(ebs_jvm_sites *sites, uint64_t address, bool interrupted,
                                    int64_t time_ns);
