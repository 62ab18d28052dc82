/* A function that can fail returns NULL or an error that carries its whole message. */
#pragma once

#include <glib.h>

typedef enum {
    EBS_ERROR_FAILED,         /* ebs or the machine could not do it */
    EBS_ERROR_USAGE,          /* the user's option, activity or filter is wrong */
    EBS_ERROR_CANNOT_EXECUTE, /* the application exists but cannot be run */
    EBS_ERROR_NO_COMMAND,     /* the application was not found */
} ebs_error_kind;

typedef struct {
    ebs_error_kind kind;
    int errnum;     /* errno, or 0 */
    char *position; /* "FILE:LINE" when the fault is in a file, else NULL */
    char *message;  /* the cause, then the remedy */
} ebs_error;

ebs_error *ebs_error_new(ebs_error_kind kind, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A failure whose message ends with ": " and the text of `errnum`. */
ebs_error *ebs_error_errno(int errnum, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These three change `error` and return it; NULL passes through. */
ebs_error *ebs_error_prefix(ebs_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);
ebs_error *ebs_error_append(ebs_error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);
ebs_error *ebs_error_at(ebs_error *error, const char *position); /* keeps a position already set */

void ebs_error_free(ebs_error *error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_error, ebs_error_free)

#define ebs_error_usage(...) ebs_error_new(EBS_ERROR_USAGE, __VA_ARGS__)
#define ebs_error_failed(...) ebs_error_new(EBS_ERROR_FAILED, __VA_ARGS__)

#define EBS_TRY(call)                                                                              \
    do {                                                                                           \
        ebs_error *try_error = (call);                                                             \
        if (try_error)                                                                             \
            return try_error;                                                                      \
    } while (0)
