/* A parsed formula, shared by the parser and the evaluator. */
#pragma once

#include "base/formula.h"

typedef enum {
    EBS_TERM_NUMBER,
    EBS_TERM_OPERAND,
    EBS_TERM_PARENTHESES,
    EBS_TERM_NEGATE,
    EBS_TERM_ADD,
    EBS_TERM_SUBTRACT,
    EBS_TERM_MULTIPLY,
    EBS_TERM_DIVIDE,
    EBS_TERM_MIN,
    EBS_TERM_MAX,
    EBS_TERM_IF,
} ebs_term_kind;

typedef struct {
    ebs_term_kind kind;
    size_t start; /* in the text */
    size_t end;
    double number;
    unsigned operand;
    unsigned arguments[3];
    unsigned argument_count;
    uint64_t uses; /* a bit for each operand in it or below it */
} ebs_term;

struct ebs_formula {
    char *text;
    GArray *terms; /* of ebs_term; each comes after its arguments, so the last is the whole */
    GPtrArray *operands;
    size_t offsets[EBS_MOST_OPERANDS];
};

static inline const ebs_term *ebs_formula_term(const ebs_formula *formula, unsigned index)
{
    return &g_array_index(formula->terms, ebs_term, index);
}
