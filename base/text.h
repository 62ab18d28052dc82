/* Other people's text: showing it safely, and guessing what a misspelt word meant. */
#pragma once

#include <glib.h>

/* Valid UTF-8 in which control and direction characters are spelt out (\x1b, \u202e), so that
 * the text cannot drive a terminal or break a line. */
char *ebs_text_printable(const char *text);

/* The candidate that `word` most likely meant, ignoring case, or NULL if none is close.
 * `candidates` ends with NULL. */
const char *ebs_text_nearest(const char *word, const char *const *candidates);

/* For the end of an error: "did you mean X?", or else "choose from A, B, C". */
char *ebs_text_suggest(const char *word, const char *const *candidates);

/* `word` as a shell would read it back: quoted only if it has to be. */
char *ebs_text_shell_word(const char *word);

/* Adds a copy of each of `words`, which ends with NULL. */
void ebs_strv_add_all(GStrvBuilder *builder, char *const *words);

/* What follows `folder` in `path`, or NULL if `path` is not in it. */
const char *ebs_path_within(const char *path, const char *folder);
