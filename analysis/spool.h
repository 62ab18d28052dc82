/* Bytes that are written once and read back in any order: the first in memory, and the rest in a
 * temporary file with no name. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct ebs_spool ebs_spool;

ebs_spool *ebs_spool_new(size_t most_in_memory);
void ebs_spool_free(ebs_spool *spool);

uint64_t ebs_spool_size(const ebs_spool *spool);
ebs_error *ebs_spool_append(ebs_spool *spool, const void *bytes, size_t size);
ebs_error *ebs_spool_read(ebs_spool *spool, uint64_t offset, void *bytes, size_t size);
