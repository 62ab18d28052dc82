/* The HotSpot JVM. Its frames are on the native stack, so they are unwound from a sample's copy:
 * a compiled method's by its size, and the interpreter's by its frame pointer. Only what describes
 * the code is read from the process. */
#pragma once

#include "runtime/language.h"

extern const ebs_language ebs_hotspot;
