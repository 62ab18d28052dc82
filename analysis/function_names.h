/* What can be told from a function's name, and how users may write one. */
#pragma once

#include <stdbool.h>

/* A long C++ or Rust name with the insides of its brackets left out, the deepest first. */
char *ebs_brief_name(const char *name);

/* What follows the name's return type, or else its outermost scope; NULL if it has neither. */
const char *ebs_function_without_prefix(const char *name);

/* Whether `text` is the name, or its brief form. */
bool ebs_function_is_shown_as(const char *name, const char *text);

/* Whether `name` is `wanted`, with or without a scope or return type before it, and parameters, a
 * compiler's suffix or its source file after it. */
bool ebs_function_is_called(const char *name, const char *wanted);

/* Whether it looks like part of the C, C++ or Rust standard library, or like an intrinsic. */
bool ebs_function_is_standard(const char *name);

/* The few of `names`, which ends with NULL, that are most like a name or pattern: "a, b, c". */
char *ebs_nearest_functions(const char *text, const char *const *names);
