/* The bytes of a snapshot: parts that follow one another, and an ending that makes them a complete
 * result. It holds its files open, so they stay readable if they are removed. */
#pragma once

#include <stdint.h>

#include "base/notices.h"

typedef struct ebs_excerpt ebs_excerpt;

/* `reasons` say why it was taken, and join the result's notices. */
ebs_excerpt *ebs_excerpt_new(const ebs_notices *reasons);
void ebs_excerpt_free(ebs_excerpt *excerpt);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ebs_excerpt, ebs_excerpt_free)

/* Takes over `fd`, a part whose setup ends at `first_segment`, and a batch at `size`. */
void ebs_excerpt_prepend(ebs_excerpt *excerpt, int fd, uint64_t first_segment, uint64_t size);

uint64_t ebs_excerpt_size(const ebs_excerpt *excerpt);

/* Returns 0 or an errno. */
int ebs_excerpt_write(const ebs_excerpt *excerpt, int fd);
