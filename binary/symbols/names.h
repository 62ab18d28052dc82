/* From symbols' raw names to the ones that are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    /* In bytes. A longer name is cut there, and ends with a checksum that keeps it apart. */
    EBS_MAX_NAME = 64 * 1024
};

/* By the scheme of C++, Rust or D. */
static inline bool ebs_name_is_mangled(const char *symbol)
{
    return (symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' || symbol[1] == 'D')) ||
           g_str_has_prefix(symbol, "_GLOBAL_");
}

/* Sets `name` to `symbol` without its version, and demangled if it is mangled. */
void ebs_demangle(const char *symbol, GString *name);

/* Ada's symbols look like C's, so only the file that they come from can tell them apart. */
bool ebs_name_may_be_ada(const char *symbol);
void ebs_demangle_ada(const char *symbol, GString *name);

/* Of two names for one address, both exported or both not: whether a programmer would rather know
 * `name` than `other`. */
bool ebs_name_is_plainer(const char *name, const char *other);
