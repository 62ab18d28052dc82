/* Memory for a large table that is read at random. Taking its pages at once costs far less
 * than a fault at the first read of each and another at the first write. */
#pragma once

#include <stddef.h>

/* Zeroed, and aligned to a page. Like GLib, it aborts when memory runs out. */
void *ebs_pages_new(size_t size);
void ebs_pages_free(void *pages, size_t size);
