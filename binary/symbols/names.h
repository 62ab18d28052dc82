/* From symbols' raw names to the ones that are shown. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    EBS_MAX_NAME = 4096 /* bytes; a longer name is cut or left mangled */
};

static inline bool ebs_name_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

/* Sets `name` to `symbol` without its version, demangled if it is C++ or Rust. */
void ebs_demangle(const char *symbol, GString *name);

/* Of two names for one address, both exported or both not: whether a programmer would rather know
 * `name` than `other`. */
bool ebs_name_is_plainer(const char *name, const char *other);
