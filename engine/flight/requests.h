/* Both ends of `ebs snapshot`. The recording ebs listens on a Unix socket in the abstract
 * namespace, which leaves no file behind. To connect is to ask. It answers with one line, "ok SIZE"
 * or "no REASON", and after the first with the snapshot's bytes. So it reads nothing from anyone,
 * and never writes to a place that someone else has named. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "result/excerpt.h"

/* Returns 0 or an errno. The socket does not block. */
int ebs_requests_listen(int *listener);

/* The next connection of this ebs's owner, or -1. It refuses the others. */
int ebs_requests_accept(int listener);

void ebs_request_refuse(int connection, const char *reason);

/* Gives up on an asker that stops reading. */
void ebs_request_answer(int connection, const ebs_excerpt *excerpt);

/* Asks the ebs with that PID, and writes the snapshot to `fd`. */
ebs_error *ebs_request_snapshot(pid_t pid, int fd);
