/* member: does what each line of standard input says, and then prints the TID that did it.
 *   fault N    takes N page faults in touch()
 *   worker N   has the thread "worker", which is there from the start, take them
 *   child N    has a new process take them
 *   load       loads zlib, and then has the worker take 100 faults in its code
 *   user UID   becomes that user */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static sem_t asked, answered;
static size_t worker_pages;
static pid_t worker_tid;
static unsigned long (*checksum)(unsigned long start, const void *bytes, size_t size);

static DISTINCT void touch(volatile char *page)
{
    *page = 1;
}

static DISTINCT void take_faults(size_t count)
{
    size_t page = (size_t)getpagesize(), size = (count + 1) * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++) {
        if (checksum)
            checksum(0, memory + i * page, 1);
        else
            touch(memory + i * page);
    }
    munmap(memory, size);
}

static void *work(void *unused)
{
    prctl(PR_SET_NAME, "worker");
    worker_tid = gettid();
    for (sem_post(&answered); sem_wait(&asked) == 0; sem_post(&answered))
        take_faults(worker_pages);
    return unused;
}

static pid_t ask_worker(size_t pages)
{
    worker_pages = pages;
    sem_post(&asked);
    sem_wait(&answered);
    return worker_tid;
}

static pid_t ask_child(size_t pages)
{
    pid_t child = fork();
    if (child == 0) {
        take_faults(pages);
        _exit(0);
    }
    return waitpid(child, NULL, 0);
}

static pid_t obey(const char *order, size_t number)
{
    if (strcmp(order, "worker") == 0)
        return ask_worker(number);
    if (strcmp(order, "child") == 0)
        return ask_child(number);
    if (strcmp(order, "load") == 0) {
        checksum = dlsym(dlopen("libz.so.1", RTLD_NOW), "crc32_z");
        return ask_worker(100);
    }
    if (strcmp(order, "fault") == 0)
        take_faults(number);
    else if (strcmp(order, "user") != 0 || setuid((uid_t)number) != 0)
        exit(2);
    return getpid();
}

int main(void)
{
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, work, NULL);
    sem_wait(&answered);
    for (char line[256]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        const char *order = strtok(line, " \n"), *number = strtok(NULL, "\n");
        printf("%d\n", obey(order ? order : "", number ? strtoul(number, NULL, 10) : 0));
    }
    return 0;
}
