#include "base/text.h"

#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_WORD = 127,
    MOST_LISTED = 20
};

static bool changes_direction(gunichar c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *ebs_text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_sized_new(strlen(valid));
    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (g_unichar_iscntrl(c))
            g_string_append_printf(out, "\\x%02x", c);
        else if (changes_direction(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, FALSE);
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t changed = above[j - 1] + !same_letter(a[i - 1], b[j - 1]);
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

const char *ebs_text_nearest(const char *word, const char *const *candidates)
{
    size_t length = strnlen(word, LONGEST_WORD);
    size_t best_distance = MAX(length, 3) / 3 + 1;
    const char *best = NULL, *completion = NULL;
    for (; *candidates; candidates++) {
        size_t distance =
            edit_distance(word, length, *candidates, strnlen(*candidates, LONGEST_WORD));
        if (distance < best_distance) {
            best_distance = distance;
            best = *candidates;
        }
        if (!completion && length >= 3 && g_ascii_strncasecmp(word, *candidates, length) == 0)
            completion = *candidates;
    }
    return best ? best : completion;
}

char *ebs_text_suggest(const char *word, const char *const *candidates)
{
    const char *nearest = ebs_text_nearest(word, candidates);
    if (nearest)
        return g_strdup_printf("did you mean %s?", nearest);
    if (!candidates[0])
        return g_strdup("there is none to choose from");
    GString *list = g_string_new("choose from ");
    size_t i = 0;
    for (; candidates[i] && i < MOST_LISTED; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", candidates[i]);
    if (candidates[i])
        g_string_append(list, " and more");
    return g_string_free(list, FALSE);
}

char *ebs_text_shell_word(const char *word)
{
    size_t plain = strspn(word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=/.,:@%");
    return plain && !word[plain] ? g_strdup(word) : g_shell_quote(word);
}

void ebs_strv_add_all(GStrvBuilder *builder, char *const *words)
{
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
}

const char *ebs_path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    bool within = strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
    return within ? path + length : NULL;
}
