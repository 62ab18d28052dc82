/* obey: does what each line of standard input says, then prints its truth as a line of JSON.
 *   burn SECONDS | sleep SECONDS | pin CPU | name NAME
 *   exec PROGRAM   with the argument 0.2
 *   spin SECONDS   starts the thread "spinner", which never waits, until it has used that much
 *   idle           starts the thread "idler", which waits for ever */
#include <pthread.h>
#include <sched.h>
#include <string.h>

#include "thread_truth.h"

static double spin_s;

static DISTINCT void obeying(double seconds)
{
    BURN(seconds);
}

static DISTINCT void *spin(void *unused)
{
    prctl(PR_SET_NAME, "spinner");
    BURN(spin_s);
    return unused;
}

static void *idle(void *unused)
{
    prctl(PR_SET_NAME, "idler");
    pause();
    return unused;
}

static void pin(int cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        exit(1);
}

static void obey(const char *order, const char *argument)
{
    double number = strtod(argument, NULL);
    pthread_t thread;
    if (strcmp(order, "burn") == 0) {
        obeying(number);
    } else if (strcmp(order, "sleep") == 0) {
        sleep_seconds(number);
    } else if (strcmp(order, "pin") == 0) {
        pin((int)number);
    } else if (strcmp(order, "name") == 0) {
        prctl(PR_SET_NAME, argument);
    } else if (strcmp(order, "exec") == 0) {
        execl(argument, argument, "0.2", NULL);
    } else if (strcmp(order, "spin") == 0) {
        spin_s = number;
        pthread_create(&thread, NULL, spin, NULL);
    } else if (strcmp(order, "idle") == 0) {
        pthread_create(&thread, NULL, idle, NULL);
    } else {
        exit(2);
    }
}

int main(void)
{
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        const char *order = strtok(line, " \n"), *argument = strtok(NULL, "\n");
        obey(order ? order : "", argument ? argument : "");
        thread_truth truth = own_truth();
        print_truth("", &truth, "\n");
        fflush(stdout);
    }
    return 0;
}
