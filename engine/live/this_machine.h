/* The recorder's questions, answered by the machine that ebs runs on. */
#pragma once

#include "engine/recorder/machine.h"

extern const ebs_machine ebs_this_machine;
