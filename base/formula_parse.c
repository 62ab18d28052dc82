/* A recursive-descent parser. Each parse_ function leaves its term last in the formula. */
#include <math.h>
#include <string.h>

#include "base/formula_tree.h"

enum {
    DEEPEST_NESTING = 100
};

typedef struct {
    ebs_formula *formula;
    const char *at;
    unsigned depth;
} parser;

static size_t offset(const parser *self)
{
    return (size_t)(self->at - self->formula->text);
}

static unsigned last_term(const parser *self)
{
    return self->formula->terms->len - 1;
}

static void skip_spaces(parser *self)
{
    while (g_unichar_isspace(g_utf8_get_char(self->at)))
        self->at = g_utf8_next_char(self->at);
}

/* Takes the next character if it is one of `signs`. */
static bool take(parser *self, const char *signs)
{
    skip_spaces(self);
    if (!*self->at || !g_utf8_strchr(signs, -1, g_utf8_get_char(self->at)))
        return false;
    self->at = g_utf8_next_char(self->at);
    return true;
}

static ebs_error *expected(parser *self, const char *what)
{
    skip_spaces(self);
    if (!*self->at)
        return ebs_error_usage("the formula ends where %s should follow", what);
    return ebs_error_usage("expected %s, not '%.*s'", what,
                           (int)(g_utf8_next_char(self->at) - self->at), self->at);
}

static void add_argument(const parser *self, ebs_term *term)
{
    term->arguments[term->argument_count++] = last_term(self);
    term->uses |= ebs_formula_term(self->formula, last_term(self))->uses;
    term->end = ebs_formula_term(self->formula, last_term(self))->end;
}

static ebs_error *add_term(parser *self, const ebs_term *term)
{
    g_array_append_vals(self->formula->terms, term, 1);
    return NULL;
}

/* `end` is where the operand ends, with its braces. */
static ebs_error *add_operand(parser *self, const char *name, const char *end)
{
    GPtrArray *operands = self->formula->operands;
    unsigned index = 0;
    while (index < operands->len && g_ascii_strcasecmp(operands->pdata[index], name) != 0)
        index++;
    if (index == EBS_MOST_OPERANDS)
        return ebs_error_usage("a formula can use at most %d names; split it", EBS_MOST_OPERANDS);
    if (index == operands->len) {
        self->formula->offsets[index] = offset(self);
        g_ptr_array_add(operands, g_strdup(name));
    }
    ebs_term term = {EBS_TERM_OPERAND, offset(self), .operand = index, .uses = 1ULL << index};
    self->at = end;
    term.end = offset(self);
    return add_term(self, &term);
}

static ebs_error *parse_braces(parser *self)
{
    size_t length = strcspn(self->at + 1, "{}");
    if (self->at[1 + length] != '}')
        return ebs_error_usage("this brace is not closed; end the name with }");
    g_autofree char *name = g_strstrip(g_strndup(self->at + 1, length));
    if (!*name)
        return ebs_error_usage("the braces are empty; put an event's name in them");
    return add_operand(self, name, self->at + length + 2);
}

static ebs_error *parse_number(parser *self)
{
    char *end;
    ebs_term term = {EBS_TERM_NUMBER, offset(self), .number = g_ascii_strtod(self->at, &end)};
    if (end == self->at)
        return expected(self, "a number");
    if (!isfinite(term.number))
        return ebs_error_usage("this number is too large");
    self->at = end;
    term.end = offset(self);
    return add_term(self, &term);
}

static ebs_error *parse_sum(parser *self);

/* What follows an opening parenthesis. */
static ebs_error *parse_arguments(parser *self, ebs_term term, unsigned count)
{
    while (term.argument_count < count) {
        if (term.argument_count && !take(self, ","))
            return expected(self, "a comma and another argument");
        EBS_TRY(parse_sum(self));
        add_argument(self, &term);
    }
    if (!take(self, ")"))
        return expected(self, "an operator or a closing parenthesis");
    term.end = offset(self);
    return add_term(self, &term);
}

static ebs_error *parse_word(parser *self)
{
    static const struct {
        const char *name;
        ebs_term_kind kind;
        unsigned arguments;
    } functions[] = {{"min", EBS_TERM_MIN, 2}, {"max", EBS_TERM_MAX, 2}, {"if", EBS_TERM_IF, 3}};

    parser after = *self;
    while (g_ascii_isalnum(*after.at) || *after.at == '_' || *after.at == '.')
        after.at++;
    const char *end = after.at;
    g_autofree char *word = g_strndup(self->at, (size_t)(end - self->at));
    if (!take(&after, "("))
        return add_operand(self, word, end);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        if (g_ascii_strcasecmp(word, functions[i].name) != 0)
            continue;
        ebs_term term = {.kind = functions[i].kind, .start = offset(self)};
        self->at = after.at;
        return parse_arguments(self, term, functions[i].arguments);
    }
    return ebs_error_usage("unknown function '%.60s'; choose from min, max, if", word);
}

/* Formulas are often pasted from documents, which have their own signs. */
#define MINUS "-−–"
#define TIMES "*×·"
#define OVER "/÷"

static ebs_error *parse_factor(parser *self);

static ebs_error *parse_primary(parser *self)
{
    skip_spaces(self);
    ebs_term term = {.kind = EBS_TERM_PARENTHESES, .start = offset(self)};
    if (take(self, "("))
        return parse_arguments(self, term, 1);
    if (take(self, MINUS)) {
        EBS_TRY(parse_factor(self));
        term.kind = EBS_TERM_NEGATE;
        add_argument(self, &term);
        return add_term(self, &term);
    }
    if (*self->at == '{')
        return parse_braces(self);
    if (g_ascii_isdigit(*self->at) || *self->at == '.')
        return parse_number(self);
    if (g_ascii_isalpha(*self->at) || *self->at == '_')
        return parse_word(self);
    return expected(self, "a number, a name or an {event}");
}

static ebs_error *parse_factor(parser *self)
{
    if (++self->depth > DEEPEST_NESTING)
        return ebs_error_usage("the formula is nested more than %d deep; flatten it",
                               DEEPEST_NESTING);
    EBS_TRY(parse_primary(self));
    self->depth--;
    return NULL;
}

/* The left side is the last term; the operator has been taken. */
static ebs_error *parse_right_side(parser *self, ebs_term_kind kind, ebs_error *(*parse)(parser *))
{
    ebs_term term = {.kind = kind,
                     .start = ebs_formula_term(self->formula, last_term(self))->start};
    add_argument(self, &term);
    EBS_TRY(parse(self));
    add_argument(self, &term);
    return add_term(self, &term);
}

static ebs_error *parse_product(parser *self)
{
    EBS_TRY(parse_factor(self));
    for (bool times; (times = take(self, TIMES)) || take(self, OVER);)
        EBS_TRY(parse_right_side(self, times ? EBS_TERM_MULTIPLY : EBS_TERM_DIVIDE, parse_factor));
    return NULL;
}

static ebs_error *parse_sum(parser *self)
{
    EBS_TRY(parse_product(self));
    for (bool plus; (plus = take(self, "+")) || take(self, MINUS);)
        EBS_TRY(parse_right_side(self, plus ? EBS_TERM_ADD : EBS_TERM_SUBTRACT, parse_product));
    return NULL;
}

static ebs_error *parse_all(parser *self)
{
    if (strlen(self->at) > EBS_LONGEST_FORMULA)
        return ebs_error_usage("a formula has at most %d bytes; shorten it", EBS_LONGEST_FORMULA);
    if (!g_utf8_validate(self->at, -1, NULL))
        return ebs_error_usage("the formula is not UTF-8 text");
    EBS_TRY(parse_sum(self));
    return *self->at ? expected(self, "one of + - * /") : NULL;
}

ebs_error *ebs_formula_parse(const char *text, ebs_formula **formula, size_t *fault)
{
    g_autoptr(ebs_formula) parsed = g_new0(ebs_formula, 1);
    parsed->text = g_strdup(text);
    parsed->terms = g_array_new(FALSE, FALSE, sizeof(ebs_term));
    parsed->operands = g_ptr_array_new_with_free_func(g_free);
    parser self = {.formula = parsed, .at = parsed->text};
    ebs_error *error = parse_all(&self);
    if (error && fault)
        *fault = offset(&self);
    if (!error)
        *formula = g_steal_pointer(&parsed);
    return error;
}

void ebs_formula_free(ebs_formula *formula)
{
    if (!formula)
        return;
    g_free(formula->text);
    g_array_unref(formula->terms);
    g_ptr_array_unref(formula->operands);
    g_free(formula);
}
