/* marked MODE [NUMBER]: marks regions with ebs.h, as each mode's function says. */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/ebs.h"
#include "workload.h"

static DISTINCT void parse(void)
{
    BURN(0.003);
}

static DISTINCT void stall(void)
{
    BURN(0.03);
    sleep_seconds(0.5);
}

/* Each request parses for 3 ms, and sleeps for 1 ms outside that. The seventh also stalls. */
static void requests(double count)
{
    double longest_s = 0;
    for (int i = 1; i <= count; i++) {
        double start_s = clock_seconds(CLOCK_MONOTONIC);
        ebs_region_begin("request");
        ebs_region_begin("parse");
        parse();
        ebs_region_end();
        sleep_seconds(0.001);
        if (i == 7)
            stall();
        ebs_region_end();
        double length_s = clock_seconds(CLOCK_MONOTONIC) - start_s;
        longest_s = length_s > longest_s ? length_s : longest_s;
    }
    printf("{\"longest_s\": %f}\n", longest_s);
}

static void *one_job(void *name)
{
    ebs_region_begin(name);
    ebs_region_end();
    return NULL;
}

/* That many short threads, and as many children that end a region which their parent began. */
static void family(double count)
{
    ebs_region_begin("main");
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, one_job, "thread") == 0)
            pthread_join(thread, NULL);
        if (fork() == 0) {
            one_job("child");
            ebs_region_end();
            _exit(0);
        }
        wait(NULL);
    }
    ebs_region_end();
}

static void flaws(double unused)
{
    (void)unused;
    one_job("twice");
    ebs_region_end();
    one_job("<b>=\x1b[31m\xff\",");
    one_job("0123456789012345678901234567890123456789012345678901234567890"
            "1\xc3\xa9 is cut");
    ebs_region_begin("never");
}

/* That many pairs as fast as it can, within one region. Prints what one cost. */
static void flood(double count)
{
    ebs_region_begin("all");
    double start_s = thread_cpu_seconds();
    for (long i = 0; i < (long)count; i++) {
        ebs_region_begin("drop");
        ebs_region_end();
    }
    printf("{\"pair_ns\": %f}\n", 1e9 * (thread_cpu_seconds() - start_s) / count);
    ebs_region_end();
}

/* The same in bursts that ebs can keep up with. */
static void bursts(double count)
{
    enum {
        BURST = 1000
    };
    double spent_s = 0;
    for (long done = 0; done < (long)count; done += BURST) {
        double start_s = thread_cpu_seconds();
        for (int i = 0; i < BURST; i++) {
            ebs_region_begin("drop");
            ebs_region_end();
        }
        spent_s += thread_cpu_seconds() - start_s;
        sleep_seconds(0.01);
    }
    printf("{\"pair_ns\": %f}\n", 1e9 * spent_s / count);
}

/* Within one region: a region for each line of input, and an answer once it has ended. */
static void serve(double unused)
{
    (void)unused;
    ebs_region_begin("serving");
    puts("ready");
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done"))
        one_job("line");
    ebs_region_end();
}

/* Writes random bytes over its own regions' memory, as a program with a stray pointer would. */
static void scribble(double rounds)
{
    one_job("sane");
    sleep_seconds(0.05);
    unsigned seed = 1;
    struct ebs_arena_slot *slot = ebs_thread_1_.slot;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < EBS_ARENA_RING_WORDS; i++)
            ebs_thread_1_.ring[i] = (uint64_t)rand_r(&seed) % (round % 2 ? 0x30400 : INT32_MAX);
        for (size_t i = 0; round % 3 == 0 && i < sizeof *slot; i++)
            ((unsigned char *)slot)[i] = (unsigned char)rand_r(&seed);
        slot->head = slot->tail + (uint64_t)rand_r(&seed) % (2 * EBS_ARENA_RING_WORDS);
        sleep_seconds(0.005);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(double number);
    } modes[] = {{"requests", requests}, {"family", family}, {"flaws", flaws},
                 {"flood", flood},       {"bursts", bursts}, {"serve", serve},
                 {"scribble", scribble}};
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run(number_argument(argc, argv, 2, 1));
            return 0;
        }
    return 2;
}
