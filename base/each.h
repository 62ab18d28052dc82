/* Loops over GLib's containers, which must not change meanwhile. */
#pragma once

#include <glib.h>

/* `item` points at each element of a GArray in turn. */
#define EBS_EACH(type, item, array)                                                                \
    for (type *item = (type *)(array)->data; item && item < (type *)(array)->data + (array)->len;  \
         item++)

/* `item` is each value of a GHashTable in turn. */
#define EBS_EACH_VALUE(type, item, table)                                                          \
    for (GHashTableIter item##_at,                                                                 \
         *item##_once = (g_hash_table_iter_init(&item##_at, table), &item##_at);                   \
         item##_once; item##_once = NULL)                                                          \
        for (type *item = NULL; g_hash_table_iter_next(&item##_at, NULL, (void **)&item);)
