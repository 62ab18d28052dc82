#include "binary/elf/safe_open.h"

#include <fcntl.h>

#include "base/cleanup.h"

int ebs_open_located(int located, struct stat *status)
{
    ebs_autoclose int fd = located;
    if (fd < 0 || fstat(fd, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    /* Without O_NONBLOCK, a lease on the file would hold the open up. */
    return ebs_reopen(fd, O_RDONLY | O_NONBLOCK);
}
