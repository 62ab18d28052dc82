/* paced_faults [CPU_SECONDS] [RATE]: takes RATE page faults in each second of its CPU time. */
#include "fault_pacer.h"

int main(int argc, char **argv)
{
    double seconds = number_argument(argc, argv, 1, 1);
    double rate = number_argument(argc, argv, 2, 20000);
    fault_pacer pacer = new_pacer();
    take_faults(&pacer, rate, 0, seconds);
    printf("{\"faults\": %ld, \"cpu_s\": %f}\n", pacer.faults, thread_cpu_seconds());
    return 0;
}
