#include "engine/plan/rank.h"

#include <glib.h>

static int number_in(const char *variable)
{
    const char *text = g_getenv(variable);
    guint64 number;
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &number, NULL) ? (int)number
                                                                                    : -1;
}

ebs_rank ebs_rank_detect(void)
{
    /* MPI's come first: under mpirun in a Slurm job, Slurm's describe the launcher. A batch script
     * has SLURM_PROCID and SLURM_NTASKS too, so only a step's size shows that there are peers. */
    static const char *const launchers[][2] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMI_RANK", "PMI_SIZE"},
        {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},   {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    };
    static const char *const jobs[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PMIX_NAMESPACE"};
    ebs_rank found = {.rank = -1, .job = ""};
    for (size_t i = 0; i < G_N_ELEMENTS(launchers) && found.rank < 0; i++) {
        found.rank = number_in(launchers[i][0]);
        found.has_peers = found.rank > 0 || (found.rank == 0 && number_in(launchers[i][1]) > 1);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(jobs) && !found.job[0]; i++) {
        const char *job = g_getenv(jobs[i]);
        found.job = job ? job : "";
    }
    return found;
}
