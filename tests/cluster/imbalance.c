/* An MPI program whose ranks each spend 0.1 s of CPU time in `assemble` and 0.1 s in `solve`, but
 * for rank 2, which needs 0.4 s to solve. Rank 0 prints the truth. */
#include <mpi.h>

#include "../workloads/workload.h"

enum {
    SLOW_RANK = 2
};

static DISTINCT void assemble(void)
{
    BURN(0.1);
}

static DISTINCT void solve(int rank)
{
    BURN(rank == SLOW_RANK ? 0.4 : 0.1);
}

/* MPI's own wait spins, which on a small machine would starve the slow rank. */
static DISTINCT int add_up(int value)
{
    int sum = 0, done = 0;
    MPI_Request request;
    MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    while (MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        sleep_seconds(0.005);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return sum;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    assemble();
    solve(rank);
    int sum = add_up(rank);
    if (rank == 0)
        printf("{\"ranks\": %d, \"sum_of_ranks\": %d, \"slow_rank\": %d}\n", size, sum, SLOW_RANK);
    return MPI_Finalize();
}
