/* Each file of unit tests registers one Check suite:  EBS_SUITE(units, parses, refuses) */
#pragma once

#include <check.h>

#include "base/error.h"

void register_suite(const char *name, const TTest *const *tests);

#define EBS_SUITE(name, ...)                                                                       \
    static void __attribute__((constructor)) register_##name(void)                                 \
    {                                                                                              \
        register_suite(#name, (const TTest *const[]){__VA_ARGS__, NULL});                          \
    }

/* Says why the test cannot run, and counts it. */
void note_skip(const char *reason);

#define skip_unless(condition, reason)                                                             \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            note_skip(reason);                                                                     \
            return;                                                                                \
        }                                                                                          \
    } while (0)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        g_autoptr(ebs_error) unexpected = (call);                                                  \
        ck_assert_msg(!unexpected, "%s", unexpected ? unexpected->message : "");                   \
    } while (0)

/* The call must fail with a message that holds `words`. */
#define assert_fails(call, words)                                                                  \
    do {                                                                                           \
        g_autoptr(ebs_error) expected = (call);                                                    \
        ck_assert_msg(expected &&strstr(expected->message, words), "wanted '%s', got '%s'", words, \
                      expected ? expected->message : "success");                                   \
    } while (0)
