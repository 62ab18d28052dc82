/* Says what would give names to a module that is hot and has none. */
#pragma once

#include "analysis/profile/profile.h"

/* Adds at most one notice, for the module with the most weight in functions that have no names. */
void ebs_note_nameless_module(const ebs_profile *profile, ebs_notices *notices);
