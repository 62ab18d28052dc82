/* Which changes make `ebs diff` fail. */
#pragma once

#include "analysis/diff/diff.h"

typedef struct {
    double limit_pct;
    bool totals_only;
    GRegex *functions; /* only such functions; or NULL */
} ebs_gate;

/* `rows` is "any", "total" or a pattern; NULL is "any". */
ebs_error *ebs_gate_choose_rows(ebs_gate *gate, const char *rows);
void ebs_gate_clear(ebs_gate *gate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_gate, ebs_gate_clear)

/* A gate that watches no row would always pass, so that is a usage error. */
ebs_error *ebs_gate_check(const ebs_gate *gate, const ebs_diff *diff);

/* The row is watched, and grew significantly and past the limit; from nothing is past any. */
bool ebs_gate_fails(const ebs_gate *gate, const ebs_diff_row *row);
