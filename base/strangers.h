/* Keeps root from being steered by what another user has put in its way. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

#define EBS_DESCRIPTOR_FOLDER "/proc/self/fd/"

typedef struct {
    uid_t uid;
    gid_t gid; /* -1 if it is not known */
} ebs_user;

/* The user who called sudo, if ebs runs as root; otherwise its `uid` is 0. */
ebs_user ebs_sudo_caller(void);

/* Whether ebs runs as root, and `owner` is neither root nor the user who called sudo. */
bool ebs_is_stranger(uid_t owner);

/* An O_PATH descriptor for `path` under the folder `root` (AT_FDCWD for this process's own view),
 * or -1 and errno. Follows only the symbolic links of root, of this user and of sudo's caller. */
int ebs_locate_safely(int root, const char *path);

/* The same for root. Any other user has no rights to lend, and follows every link. */
int ebs_locate(const char *path);

/* Whether the errno of one of those two means a link that was not followed. */
bool ebs_is_strange_link(int errnum);

/* g_strerror, for their errno. */
const char *ebs_locate_strerror(int errnum);

/* A name for the very file behind a descriptor, whatever has become of its path. */
char *ebs_descriptor_path(int fd);

/* Opens that file anew, close-on-exec. */
int ebs_reopen(int fd, int flags);

typedef struct {
    gid_t *groups; /* to restore; NULL if nothing was changed */
    int group_count;
} ebs_rights;

/* If `file` is a stranger's, the calling thread opens files with that user's rights alone until
 * ebs_rights_restore. It is for paths that are written in such a file. */
ebs_rights ebs_rights_of_owner(const struct stat *file);
void ebs_rights_restore(ebs_rights *rights);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ebs_rights, ebs_rights_restore)
