/* The texts, binaries and code locations of an export, each numbered once however many results
 * have it. */
#pragma once

#include "analysis/frames.h"
#include "analysis/measures.h"
#include "export/export.h"

typedef struct {
    uint32_t id; /* from 1 */
    ebs_module_kind kind;
    uint32_t path; /* text IDs */
    uint32_t name;
    uint32_t build_id;
    uint64_t highest_address;
} ebs_catalog_module;

typedef struct {
    uint32_t function; /* text IDs */
    uint32_t file;
    uint32_t line;
} ebs_catalog_line;

typedef struct {
    uint64_t address;
    const ebs_catalog_module *module;
    uint32_t id;         /* from 1 */
    uint32_t first_line; /* lines too are numbered from 1, across all locations */
    uint16_t line_count;
    bool named;
    ebs_catalog_line lines[]; /* the innermost inlined function first */
} ebs_location;

typedef struct {
    GPtrArray *texts;     /* of valid UTF-8, by ID; text 0 is empty */
    GPtrArray *modules;   /* of ebs_catalog_module, by ID less 1 */
    GPtrArray *locations; /* of ebs_location, by ID less 1 */
    struct ebs_catalog_index *index;
} ebs_catalog;

ebs_catalog *ebs_catalog_new(const ebs_export_request *request, ebs_locate_detail detail);
void ebs_catalog_free(ebs_catalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_catalog, ebs_catalog_free)

/* NULL is the empty text. */
uint32_t ebs_catalog_intern(ebs_catalog *catalog, const char *text);

static inline char *ebs_catalog_text(const ebs_catalog *catalog, uint32_t id)
{
    return catalog->texts->pdata[id];
}

/* Chooses the result whose stacks are unfolded from here on. */
void ebs_catalog_use(ebs_catalog *catalog, const ebs_result *result);

/* False for a stack that the request's filter leaves out, and that then has no locations. */
bool ebs_catalog_keeps(ebs_catalog *catalog, uint32_t stack, ebs_span_kind state);

typedef struct {
    size_t depth;
    uint32_t root;                                    /* one of EBS_ROOT_* */
    const ebs_location *locations[EBS_MAX_DEPTH + 1]; /* the leaf first */
} ebs_call_chain;

/* `stack` may be EBS_NONE, which has no locations. */
void ebs_catalog_unfold(ebs_catalog *catalog, uint32_t stack, ebs_call_chain *chain);

/* For formats that have no other way to say so, a stack that was cut short or not taken gets an
 * outermost frame with that news as its name. */
void ebs_catalog_unfold_marked(ebs_catalog *catalog, const ebs_weight *weight,
                               ebs_call_chain *chain);
