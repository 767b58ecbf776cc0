/* One small question by one mpirun. It uses no GPU, so a real program would take longer. */
#include "timing.h"

#include <mpi.h>

enum {
    POINTS = 256
};

int main(int argc, char **argv)
{
    int rank, size;
    if (MPI_Init(&argc, &argv) != MPI_SUCCESS ||
        MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS ||
        MPI_Comm_size(MPI_COMM_WORLD, &size) != MPI_SUCCESS)
        fail("MPI", "cannot start");
    double share = 0, sum;
    for (int i = rank; i < POINTS; i += size) {
        double x = (i + 0.5) / POINTS;
        share += 4 / (1 + x * x) / POINTS;
    }
    if (MPI_Allreduce(&share, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD) != MPI_SUCCESS)
        fail("MPI", "cannot reduce");
    if (rank == 0)
        printf("{\"value\": %.17g}\n", sum);
    return MPI_Finalize() != MPI_SUCCESS;
}
