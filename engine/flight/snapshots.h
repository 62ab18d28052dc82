/* Takes snapshots of a store without holding up the recording. Three threads have a share:
 *   the loop's    asks for one, and learns how it went
 *   the writer's  looks for triggers in each batch, and then opens the files of what is due
 *   a new one     copies those files
 * Times are the result's. */
#pragma once

#include "activity/activity.h"
#include "base/notices.h"
#include "engine/recorder/types.h"

typedef struct ebs_snapshots ebs_snapshots;

/* Borrows all three. `folder` is the recording's path, for the snapshots of triggers. */
ebs_snapshots *ebs_snapshots_new(const ebs_activity *activity, ebs_store *store,
                                 const char *folder);
void ebs_snapshots_free(
    ebs_snapshots *snapshots); /* after ebs_snapshots_finish, if any was asked for */

/* For the recorder. */
ebs_batch_observer ebs_snapshots_observer(ebs_snapshots *snapshots);

/* `error` is the callee's to free. */
typedef void (*ebs_snapshot_done)(void *context, ebs_error *error);

/* Each is taken after the first batch that reaches `now_ns`. The first borrows `fd` until `done`,
 * and the second takes over a connection from ebs_requests_accept. */
void ebs_snapshots_ask(ebs_snapshots *snapshots, int64_t now_ns, int fd, ebs_snapshot_done done,
                       void *context);
void ebs_snapshots_ask_for_peer(ebs_snapshots *snapshots, int64_t now_ns, int connection);

/* Readable when there is something to collect. */
int ebs_snapshots_fd(const ebs_snapshots *snapshots);

/* Calls `done` for those that are. Adds what triggers did to `news`, one line at a time. */
void ebs_snapshots_collect(ebs_snapshots *snapshots, GPtrArray *news);

/* The same once the writer has ended: waits for all copies, and fails what was never taken. */
void ebs_snapshots_finish(ebs_snapshots *snapshots, GPtrArray *news);
