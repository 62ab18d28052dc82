/* region CONTROL ACK: takes 3,000 page faults before, 2 x 1,000 within and 3,000 between and after
 * the regions that it marks through perf's control protocol. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

static int control, ack;
static volatile char *memory;

#define TAKE_FAULTS(count)                                                                         \
    for (int i = 0; i < (count); i++) {                                                            \
        *memory = 1;                                                                               \
        madvise((char *)memory, (size_t)getpagesize(), MADV_DONTNEED);                             \
    }

static DISTINCT void outside(void)
{
    TAKE_FAULTS(3000);
}

static DISTINCT void within(void)
{
    TAKE_FAULTS(1000);
}

static void tell(const char *command)
{
    char answer[5] = "";
    if (write(control, command, strlen(command)) < 0 || read(ack, answer, 4) != 4 ||
        strcmp(answer, "ack\n") != 0)
        exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    control = open(argv[1], O_WRONLY);
    ack = open(argv[2], O_RDONLY);
    memory = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                  -1, 0);
    for (int round = 0; round < 2; round++) {
        outside();
        tell("enable\n");
        within();
        tell("disable\n");
    }
    outside();
    return 0;
}
