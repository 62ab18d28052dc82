/* Prints an annotation for people: source and disassembly, with shares in the margin. */
#pragma once

#include "analysis/annotate/annotate.h"
#include "analysis/source/sources.h"

typedef struct {
    ebs_sources *sources;
    const char *event;
    uint64_t event_total;
    bool lines;
    bool instructions;
    bool branches;   /* the event has branch records */
    bool everything; /* even long stretches with no sample */
} ebs_listing;

void ebs_listing_print(const ebs_listing *listing, const ebs_annotation *annotation);

static inline double ebs_listing_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
