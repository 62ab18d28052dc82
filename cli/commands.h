/* The commands, in the order of `ebs --help`. Each is defined in cli/commands/NAME.c. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define EBS_COMMANDS(X) \
    /* recording */ \
    X(run) \
    X(snapshot) \
    X(import) \
    X(stat) \
    X(top) \
    \
    /* activities */ \
    X(calibrate) \
    X(check) \
    X(cpus) \
    \
    /* the machine */ \
    X(events) \
    X(doctor) \
    \
    /* reports */ \
    X(info) \
    X(report) \
    X(diff) \
    X(sharing) \
    \
    /* threads */ \
    X(threads) \
    X(regions) \
    X(timeline) \
    X(switches) \
    X(waits) \
    \
    /* source */ \
    X(annotate) \
    \
    /* exports */ \
    X(export) \
    \
    /* the page */ \
    X(view)
/* clang-format on */

#define EBS_DECLARE_COMMAND(name) extern const ebs_command ebs_##name##_command;
EBS_COMMANDS(EBS_DECLARE_COMMAND)
