#include "base/notices.h"

ebs_notices *ebs_notices_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

void ebs_notice(ebs_notices *notices, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(notices, text, g_str_equal, NULL))
        g_ptr_array_add(notices, g_steal_pointer(&text));
}
