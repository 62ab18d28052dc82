/* An event's name taken apart: what to count, and the modifiers that ebs applies itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    char *pmu;   /* "cpu" in "cpu/event=1/u", else NULL */
    char *body;  /* the terms between the slashes, or the name with the parts left for libpfm4 */
    char *label; /* the whole name without its period, or the value of a name= term */
    GString *letters; /* perf's modifier letters, however they were spelt */
    uint64_t period;
    int precise; /* 0 to 3 or EBS_PRECISE_* */
} ebs_spelling;

/* Some of perf's capital modifiers are also unit masks (L2_LINES_IN:I): `capitals_are_masks`
 * leaves them in `body`. */
ebs_error *ebs_spelling_parse(const char *name, bool capitals_are_masks, ebs_spelling *spelling);
void ebs_spelling_clear(ebs_spelling *spelling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_spelling, ebs_spelling_clear)

/* "uprobe:..." or "usdt:...": it holds a path and a symbol, and is not taken apart here. */
bool ebs_name_is_probe(const char *name);

bool ebs_name_has_wildcard(const char *name);

bool ebs_spelling_has(const ebs_spelling *spelling, char letter);
