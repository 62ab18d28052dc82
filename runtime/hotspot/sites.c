#include "runtime/hotspot/sites.h"

#include "base/units.h"

#define MOST_BYTES (16 * EBS_MIB)
/* The JVM frees code only after it has seen that no stack has it, which takes a collection. */
#define TRUST_NS (50 * EBS_MS)

enum {
    MOST_INLINED = 64,
    LONGEST_PROLOGUE = 128,
    WORD = 8,
    RECENT_BLOBS = 4096,
    RECENT_STEP = 64 /* bytes of code */
};

typedef struct {
    ebs_blob blob;
    int64_t checked_ns;
    GHashTable *sites; /* by twice the address, plus 1 if interrupted */
} known_blob;

struct ebs_jvm_sites {
    const ebs_jvm *jvm;
    ebs_jvm_methods *methods;
    GTree *blobs; /* of known_blob, which do not overlap */
    size_t bytes;
    known_blob *recent[RECENT_BLOBS]; /* by address, to spare most searches of the tree */
};

/* Ranges that overlap are equal, so a search finds the blob at an address, or one in the way. */
static int compare_ranges(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const ebs_blob *a = left, *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static void free_blob(void *known)
{
    g_hash_table_unref(((known_blob *)known)->sites);
    g_free(known);
}

static GTree *new_tree(void)
{
    return g_tree_new_full(compare_ranges, NULL, NULL, free_blob);
}

ebs_jvm_sites *ebs_jvm_sites_new(const ebs_jvm *jvm, ebs_jvm_methods *methods)
{
    return g_memdup2(&(ebs_jvm_sites){jvm, methods, .blobs = new_tree()}, sizeof(ebs_jvm_sites));
}

void ebs_jvm_sites_free(ebs_jvm_sites *sites)
{
    g_tree_unref(sites->blobs);
    g_free(sites);
}

static known_blob *blob_at(ebs_jvm_sites *sites, uint64_t address, int64_t time_ns)
{
    ebs_blob blob;
    blob.start = address;
    blob.end = address + 1;
    known_blob **recent = &sites->recent[address / RECENT_STEP % RECENT_BLOBS];
    if (!*recent || compare_ranges(&(*recent)->blob, &blob, NULL) != 0)
        *recent = g_tree_lookup(sites->blobs, &blob);
    known_blob *known = *recent;
    if (known && time_ns - known->checked_ns < TRUST_NS)
        return known;
    if (known && ebs_blob_is_current(sites->jvm, &known->blob)) {
        known->checked_ns = time_ns;
        return known;
    }
    if (!ebs_blob_find(sites->jvm, address, &blob))
        return NULL;
    while (g_tree_remove(sites->blobs, &blob))
        memset(sites->recent, 0, sizeof sites->recent);
    known = g_new(known_blob, 1);
    *known = (known_blob){blob, time_ns, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_tree_insert(sites->blobs, known, known);
    sites->bytes += 2 * sizeof *known;
    return known;
}

static bool follows_call(const ebs_jvm *jvm, uint64_t address)
{
    uint8_t code[5];
    return ebs_memory_read(jvm->context->memory, address - sizeof code, code, sizeof code) &&
           (code[0] == 0xe8 || (code[3] == 0xff && (code[4] & 0xf8) == 0xd0));
}

static bool begins_with(const uint8_t *code, const char *bytes)
{
    return memcmp(code, bytes, strlen(bytes)) == 0;
}

/* A prologue is "push rbp; sub rsp, N" or "sub rsp, N; mov [rsp+N-8], rbp", with checks around it
 * that leave the stack alone. */
static void find_frame_in_prologue(const ebs_jvm *jvm, uint64_t address, ebs_jvm_site *site)
{
    uint8_t code[LONGEST_PROLOGUE];
    size_t size = address > site->blob->entry ? MIN(address - site->blob->entry, sizeof code) : 0;
    if (!ebs_memory_read(jvm->context->memory, site->blob->entry, code, size))
        return;
    site->fp_is_saved = memmem(code, size, "\x55\x48", 2) || (size && code[size - 1] == 0x55);
    if (!memmem(code, size, "\x48\x83\xec", 3) && !memmem(code, size, "\x48\x81\xec", 3))
        site->return_slot = site->fp_is_saved ? WORD : 0;
}

/* An epilogue is "add rsp, N; pop rbp; cmp rsp, [r15+N]; ja SAFEPOINT; ret". */
static void find_frame_in_epilogue(const ebs_jvm *jvm, uint64_t address, ebs_jvm_site *site)
{
    uint8_t code[7] = {0};
    ebs_memory_read(jvm->context->memory, address, code, sizeof code);
    if (code[0] == 0x5d) {
        site->return_slot = WORD;
    } else if (code[0] == 0xc3 || begins_with(code, "\x49\x3b\xa7") ||
               begins_with(code, "\x49\x3b\x67") ||
               (begins_with(code, "\x0f\x87") && code[6] == 0xc3)) {
        site->return_slot = 0;
        site->fp_is_saved = false;
    }
}

static ebs_jvm_site *new_site(const ebs_blob *blob, size_t depth)
{
    ebs_jvm_site *site = g_malloc0(sizeof *site + depth * sizeof *site->frames);
    site->blob = blob;
    site->depth = (uint32_t)depth;
    return site;
}

static ebs_jvm_site *compiled_site(ebs_jvm_sites *sites, const ebs_blob *blob, uint64_t address,
                                   bool interrupted, int64_t time_ns)
{
    ebs_jvm_scope scopes[MOST_INLINED];
    bool exact;
    /* An interrupted instruction is described at its end, not at its start. */
    size_t depth =
        ebs_blob_scopes(sites->jvm, blob, address + interrupted, scopes, MOST_INLINED, &exact);
    g_autofree ebs_jvm_site *site = new_site(blob, depth);
    for (size_t i = 0; i < depth; i++)
        if (!(site->frames[i] = ebs_jvm_frame_at_index(sites->methods, scopes[i].method,
                                                       scopes[i].index, time_ns)))
            return NULL;
    site->fp_is_saved = blob->frame_size > WORD;
    site->return_slot = site->fp_is_saved ? (uint32_t)blob->frame_size - WORD : 0;
    if (!interrupted)
        site->follows_call =
            exact || address == blob->deopt_handler || follows_call(sites->jvm, address);
    else if (address < blob->frame_complete)
        find_frame_in_prologue(sites->jvm, address, site);
    else
        find_frame_in_epilogue(sites->jvm, address, site);
    return g_steal_pointer(&site);
}

static ebs_jvm_site *stub_site(const ebs_jvm *jvm, const ebs_blob *blob, uint64_t address)
{
    ebs_runtime_names *names = jvm->context->names;
    bool calls_java = address == ebs_jvm_word(jvm, jvm->at.call_stub_return);
    const ebs_runtime_frame *frame = ebs_runtime_names_frame(
        names,
        ebs_runtime_names_function(names, calls_java ? "call_stub" : blob->name, "[jvm stubs]",
                                   NULL),
        0);
    if (!frame)
        return NULL;
    ebs_jvm_site *site = new_site(blob, 1);
    site->frames[0] = frame;
    site->follows_call = calls_java || follows_call(jvm, address);
    return site;
}

const ebs_jvm_site *ebs_jvm_site_at(ebs_jvm_sites *sites, uint64_t address, bool interrupted,
                                    int64_t time_ns)
{
    if (sites->bytes > MOST_BYTES) {
        g_tree_unref(sites->blobs);
        *sites = (ebs_jvm_sites){sites->jvm, sites->methods, .blobs = new_tree()};
    }
    known_blob *known = blob_at(sites, address, time_ns);
    if (!known)
        return NULL;
    const ebs_blob *blob = &known->blob;
    void *key =
        GSIZE_TO_POINTER(blob->kind == EBS_BLOB_INTERPRETER ? 0 : 2 * address + interrupted);
    ebs_jvm_site *site = g_hash_table_lookup(known->sites, key);
    if (site)
        return site;
    if (blob->kind == EBS_BLOB_INTERPRETER)
        (site = new_site(blob, 0))->follows_call = true; /* it pushes return addresses itself */
    else
        site = blob->kind == EBS_BLOB_COMPILED
                   ? compiled_site(sites, blob, address, interrupted, time_ns)
                   : stub_site(sites->jvm, blob, address);
    if (site) {
        g_hash_table_insert(known->sites, key, site);
        sites->bytes += 3 * sizeof *site + site->depth * sizeof *site->frames;
    }
    return site;
}
