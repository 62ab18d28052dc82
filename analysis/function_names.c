#include "analysis/function_names.h"

#include <glib.h>
#include <string.h>

enum {
    LONGEST_WHOLE_NAME = 80,
    MOST_NEAREST = 3,
    LONGEST_COMPARED = 200
};

/* The length of what starts at `text` and holds brackets that are not brackets, or 0. */
static size_t literal_length(const char *text)
{
    if (*text != 'o' && *text != '(' && *text != '-')
        return 0;
    if (g_str_has_prefix(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    if (g_str_has_prefix(text, "(anonymous namespace)"))
        return strlen("(anonymous namespace)");
    return g_str_has_prefix(text, "->") ? 2 : 0;
}

/* NULL if the brackets do not pair up. */
static char *without_depth(const char *name, int hidden)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    int depth = 0;
    while (*name && depth >= 0) {
        size_t literal = literal_length(name), length = MAX(literal, 1);
        depth -= !literal && strchr(">)", *name);
        if (depth < hidden)
            g_string_append_len(brief, name, (gssize)length);
        if (!literal && strchr("<(", *name) && ++depth == hidden && name[1] != ')')
            g_string_append(brief, "...");
        name += length;
    }
    return depth ? NULL : g_strdup(brief->str);
}

char *ebs_brief_name(const char *name)
{
    char *brief = g_strdup(name);
    for (int hidden = 2; hidden > 0 && brief && strlen(brief) > LONGEST_WHOLE_NAME; hidden--) {
        /* Rust's <Type as Trait>::method says nothing without its first brackets. */
        char *briefer = hidden == 1 && *name == '<' ? NULL : without_depth(name, hidden);
        if (briefer) {
            g_free(brief);
            brief = briefer;
        }
    }
    return brief;
}

bool ebs_function_is_shown_as(const char *name, const char *text)
{
    g_autofree char *brief = strstr(text, "...") ? ebs_brief_name(name) : NULL;
    return g_str_equal(name, text) || g_strcmp0(brief, text) == 0;
}

bool ebs_function_is_called(const char *name, const char *wanted)
{
    int nesting = 0;
    for (const char *at = name; *at; at++) {
        if (nesting == 0 && (at == name || at[-1] == ':' || at[-1] == ' ') &&
            g_str_has_prefix(at, wanted)) {
            const char *rest = at + strlen(wanted);
            if (strchr("(<[.", *rest) || g_str_has_prefix(rest, " ["))
                return true;
        }
        nesting += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    }
    return false;
}

static bool starts_in_standard_scope(const char *name)
{
    static const char *const scopes[] = {"std::", "core::", "alloc::", "hashbrown::", "_", NULL};
    const char *const *scope = scopes;
    while (*scope && !g_str_has_prefix(name, *scope))
        scope++;
    return *scope != NULL;
}

/* What follows a C++ template's return type: "f<int>()" in "std::pair<int, int> f<int>()". */
static const char *without_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '(' || literal_length(at));) {
        size_t literal = literal_length(at);
        if (!depth && literal && *at == 'o')
            break;
        if (!literal)
            depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (!depth && *at == ' ' && at[1] != '[')
            start = at + 1;
        at += MAX(literal, 1);
    }
    return start;
}

const char *ebs_function_without_prefix(const char *name)
{
    const char *start = without_return_type(name);
    if (start != name)
        return start;
    int depth = 0;
    for (const char *at = name; *at && (depth || !g_str_has_prefix(at, "operator")); at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        /* Rust writes f::<T> and f::{closure#0}, which say nothing without the f. */
        if (!depth && g_str_has_prefix(at, "::") && at[2] && !strchr("<{", at[2]))
            return at + 2;
    }
    return NULL;
}

bool ebs_function_is_standard(const char *name)
{
    if (*name != '<')
        return starts_in_standard_scope(without_return_type(name));
    /* Rust's <Type as Trait>::method goes by its type, or for a built-in type by its trait. */
    const char *type = name + strspn(name, "<&*[(");
    type += g_str_has_prefix(type, "mut ") ? strlen("mut ") : 0;
    const char *trait = strstr(type, " as "), *scope = strstr(type, "::");
    if (trait && (!scope || trait < scope))
        return starts_in_standard_scope(trait + strlen(" as "));
    return (scope && scope[-1] == '>') || starts_in_standard_scope(type);
}

/* The fewest changes that make `word` appear somewhere in `name`, in any letter case. */
static size_t distance_to_part(const char *word, const char *name)
{
    size_t length = strlen(word), best = length, costs[LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= length; i++)
        costs[i] = i;
    for (size_t at = 0; name[at] && at < LONGEST_COMPARED; at++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + (g_ascii_tolower(name[at]) != word[i - 1]);
            diagonal = costs[i];
            costs[i] = MIN(changed, MIN(costs[i], costs[i - 1]) + 1);
        }
        best = MIN(best, costs[length]);
    }
    return best;
}

typedef struct {
    size_t distance;
    size_t length;
    const char *name;
} candidate;

static int nearer_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return (a->length > b->length) - (a->length < b->length) ?: strcmp(a->name, b->name);
}

char *ebs_nearest_functions(const char *text, const char *const *names)
{
    char word[LONGEST_COMPARED + 1] = {0};
    for (size_t length = 0; *text && length < LONGEST_COMPARED; text++)
        if (!strchr("^$\\", *text))
            word[length++] = g_ascii_tolower(*text);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(candidate));
    for (; *names; names++)
        g_array_append_val(candidates,
                           ((candidate){distance_to_part(word, *names), strlen(*names), *names}));
    g_array_sort(candidates, nearer_first);
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < MIN(candidates->len, MOST_NEAREST); i++) {
        g_autofree char *brief = ebs_brief_name(g_array_index(candidates, candidate, i).name);
        g_string_append_printf(list, "%s%s", i ? ", " : "", brief);
    }
    return g_string_free(list, FALSE);
}
