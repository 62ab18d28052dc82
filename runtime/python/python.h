/* CPython. Its frames are on the heap, so a sample's copy of the stack does not hold them. With
 * privilege a BPF program reads them at the sample; otherwise ebs does, as soon after as it can. */
#pragma once

#include "runtime/language.h"

extern const ebs_language ebs_python;
