#include "base/error.h"

#define FORMAT_ARGUMENTS(format)                                                                   \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = g_strdup_vprintf(format, arguments);                                     \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

ebs_error *ebs_error_new(ebs_error_kind kind, const char *format, ...)
{
    ebs_error *error = g_new0(ebs_error, 1);
    error->kind = kind;
    error->message = FORMAT_ARGUMENTS(format);
    return error;
}

ebs_error *ebs_error_errno(int errnum, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    ebs_error *error = ebs_error_failed("%s: %s", text, g_strerror(errnum));
    error->errnum = errnum;
    return error;
}

static ebs_error *surround(ebs_error *error, const char *before, const char *after)
{
    if (error) {
        g_autofree char *message = error->message;
        error->message = g_strconcat(before, message, after, NULL);
    }
    return error;
}

ebs_error *ebs_error_prefix(ebs_error *error, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    return surround(error, text, "");
}

ebs_error *ebs_error_append(ebs_error *error, const char *format, ...)
{
    g_autofree char *text = FORMAT_ARGUMENTS(format);
    return surround(error, "", text);
}

ebs_error *ebs_error_at(ebs_error *error, const char *position)
{
    if (error && !error->position)
        error->position = g_strdup(position);
    return error;
}

void ebs_error_free(ebs_error *error)
{
    if (!error)
        return;
    g_free(error->position);
    g_free(error->message);
    g_free(error);
}
