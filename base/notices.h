/* Things the user should know that are not errors: each is one sentence, said once. */
#pragma once

#include <glib.h>

typedef GPtrArray ebs_notices; /* of char * */

ebs_notices *ebs_notices_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_notices, g_ptr_array_unref)

/* Adds the text unless it is there already. */
void ebs_notice(ebs_notices *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);
