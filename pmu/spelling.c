#include "pmu/spelling.h"

#include <string.h>

#include "base/units.h"
#include "pmu/event.h"

#define SMALL_LETTERS "ukhp"
#define ALL_LETTERS SMALL_LETTERS "PGHID"

enum {
    LONGEST_NAME = 1024
};

static bool made_of(const char *word, const char *letters)
{
    return *word && !word[strspn(word, letters)];
}

static const char *value_of(const char *word, const char *key)
{
    size_t length = strlen(key);
    bool matches = g_ascii_strncasecmp(word, key, length) == 0 && word[length] == '=';
    return matches ? word + length + 1 : NULL;
}

static ebs_error *take_letters(const char *letters, ebs_spelling *spelling)
{
    for (; *letters; letters++) {
        if (*letters == 'P')
            spelling->precise = EBS_PRECISE_BEST;
        else if (*letters != 'p')
            g_string_append_c(spelling->letters, *letters);
        else if (spelling->precise >= 3)
            return ebs_error_usage("precision goes up to :ppp; :P asks for the best there is");
        else
            spelling->precise = MAX(spelling->precise, 0) + 1;
    }
    return NULL;
}

/* libpfm4's spellings of perf's letters. */
static const char *as_letters(const char *word)
{
    static const char *const synonyms[][2] = {
        {"u=1", "u"}, {"k=1", "k"},    {"h=1", "h"},      {"u=0", "k"},  {"k=0", "u"}, {"h=0", ""},
        {"mg", "G"},  {"mg=1", "G"},   {"mh", "H"},       {"mh=1", "H"}, {"mg=0", ""}, {"mh=0", ""},
        {"U", "u"},   {"pinned", "D"}, {"pinned=1", "D"}, {"K", "k"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(synonyms); i++)
        if (g_str_equal(word, synonyms[i][0]))
            return synonyms[i][1];
    return NULL;
}

static ebs_error *take_period(const char *text, ebs_spelling *spelling)
{
    guint64 period;
    if (g_str_has_prefix(text, "0x") &&
        g_ascii_string_to_unsigned(text + 2, 16, 1, INT64_MAX, &period, NULL)) {
        spelling->period = period;
        return NULL;
    }
    return ebs_error_prefix(ebs_parse_count(text, 1, INT64_MAX, &spelling->period), "period: ");
}

static ebs_error *refuse_frequency(void)
{
    return ebs_error_usage("an event has no frequency of its own; set the rate with --rate");
}

static void append_part(GString *text, char separator, const char *part)
{
    if (text->len)
        g_string_append_c(text, separator);
    g_string_append(text, part);
}

static ebs_error *take_part(const char *part, const char *letters, GString *body,
                            ebs_spelling *spelling)
{
    if (value_of(part, "freq"))
        return refuse_frequency();
    if (value_of(part, "precise")) {
        uint64_t level;
        ebs_error *error = ebs_parse_count(value_of(part, "precise"), 0, 3, &level);
        spelling->precise = error ? 0 : (int)level;
        return ebs_error_prefix(error, "precise: ");
    }
    if (as_letters(part))
        return take_letters(as_letters(part), spelling);
    if (made_of(part, letters))
        return take_letters(part, spelling);
    g_string_append_printf(body, ":%s", part);
    return NULL;
}

static ebs_error *parse_colons(const char *name, const char *letters, ebs_spelling *spelling)
{
    g_auto(GStrv) parts = g_strsplit(name, ":", -1);
    g_autoptr(GString) body = g_string_new(g_strstrip(parts[0]));
    g_autoptr(GString) label = g_string_new(parts[0]);
    for (char **part = parts + 1; *part; part++) {
        if (value_of(g_strstrip(*part), "period")) {
            EBS_TRY(take_period(value_of(*part, "period"), spelling));
            continue;
        }
        EBS_TRY(take_part(*part, letters, body, spelling));
        g_string_append_printf(label, ":%s", *part);
    }
    spelling->body = g_strdup(body->str);
    spelling->label = g_strdup(label->str);
    return NULL;
}

static ebs_error *parse_slashes(const char *name, ebs_spelling *spelling)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    if (g_strv_length(parts) != 3 || !*parts[0])
        return ebs_error_usage("a sysfs event is written pmu/event/ or pmu/term=value,.../");
    g_auto(GStrv) terms = g_strsplit(parts[1], ",", -1);
    g_autoptr(GString) body = g_string_new(NULL);
    const char *own_name = NULL;
    for (char **term = terms; *term; term++) {
        if (value_of(g_strstrip(*term), "freq"))
            return refuse_frequency();
        if (value_of(*term, "period"))
            EBS_TRY(take_period(value_of(*term, "period"), spelling));
        else if (value_of(*term, "name"))
            own_name = value_of(*term, "name");
        else
            append_part(body, ',', *term);
    }
    g_autofree char *suffix =
        g_strconcat(*parts[2] && *parts[2] != ':' ? "/:" : "/", parts[2], NULL);
    EBS_TRY(parse_colons(suffix, ALL_LETTERS, spelling));
    g_autofree char *unknown = g_steal_pointer(&spelling->body);
    g_autofree char *modifiers = g_steal_pointer(&spelling->label);
    if (unknown[1])
        return ebs_error_usage("unknown modifier '%s'; choose from u, k, h, p, P, G, H, I, D",
                               unknown + 2);
    spelling->pmu = g_strdup(parts[0]);
    spelling->body = g_strdup(body->str);
    const char *tail = modifiers[1] ? modifiers + 2 : "";
    if (own_name && *own_name)
        spelling->label = g_strdup(own_name);
    else if (body->len)
        spelling->label = g_strdup_printf("%s/%s/%s", parts[0], body->str, tail);
    else
        spelling->label = g_strconcat(parts[0], *tail ? ":" : "", tail, NULL);
    return NULL;
}

ebs_error *ebs_spelling_parse(const char *name, bool capitals_are_masks, ebs_spelling *spelling)
{
    *spelling = (ebs_spelling){.letters = g_string_new(NULL), .precise = EBS_PRECISE_UNSET};
    if (strlen(name) > LONGEST_NAME)
        return ebs_error_usage("a name has at most %d characters", LONGEST_NAME);
    g_autofree char *trimmed = g_strstrip(g_strdup(name));
    if (!*trimmed)
        return ebs_error_usage("the name is empty; `ebs events` lists the names");
    if (strpbrk(trimmed, "{}"))
        return ebs_error_usage("list events without braces; those of a <ratio> are grouped");
    if (!strchr(trimmed, '/'))
        return parse_colons(trimmed, capitals_are_masks ? SMALL_LETTERS : ALL_LETTERS, spelling);
    EBS_TRY(parse_slashes(trimmed, spelling));
    if (g_strcmp0(spelling->body, "") == 0) { /* perf's "cycles/period=1000/" */
        g_free(spelling->body);
        spelling->body = g_steal_pointer(&spelling->pmu);
    }
    return NULL;
}

void ebs_spelling_clear(ebs_spelling *spelling)
{
    g_free(spelling->pmu);
    g_free(spelling->body);
    g_free(spelling->label);
    if (spelling->letters)
        g_string_free(spelling->letters, TRUE);
    *spelling = (ebs_spelling){0};
}

bool ebs_spelling_has(const ebs_spelling *spelling, char letter)
{
    return strchr(spelling->letters->str, letter) != NULL;
}

bool ebs_name_is_probe(const char *name)
{
    return g_str_has_prefix(name, "uprobe:") || g_str_has_prefix(name, "usdt:");
}

bool ebs_name_has_wildcard(const char *name)
{
    return strpbrk(name, "*?") != NULL;
}

/* A PMU's terms stand between slashes, and a C++ function's types between brackets. */
GStrv ebs_event_split_list(const char *list)
{
    GPtrArray *names = g_ptr_array_new();
    int depth = 0;
    for (const char *start = list, *at = list;; at++) {
        if (!ebs_name_is_probe(start + strspn(start, " ")))
            depth ^= *at == '/';
        else if (*at == '(' || *at == '<')
            depth++;
        else if (*at == ')' || *at == '>')
            depth = MAX(depth - 1, 0);
        if (*at && (*at != ',' || depth))
            continue;
        char *name = g_strstrip(g_strndup(start, at - start));
        if (*name)
            g_ptr_array_add(names, name);
        else
            g_free(name);
        if (!*at)
            break;
        start = at + 1;
    }
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}
