#include "cli/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/plugin.h"
#include "diff1d.h"

struct launch_site launch_site(void) {
    // Open MPI's mpirun; MPICH's, or srun --mpi=pmi2; srun --mpi=pmix.
    static const char *const NAMES[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}};
    const char *alone = getenv("DIFF1D_ALONE");
    if (alone && *alone && strcmp(alone, "0") != 0)
        return (struct launch_site){0, 1};
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        const char *rank = getenv(NAMES[i][0]);
        const char *count = getenv(NAMES[i][1]);
        if (count && (rank || i == 0))
            return (struct launch_site){rank ? (int)strtol(rank, NULL, 10) : 0,
                                        (int)strtol(count, NULL, 10)};
    }
    return (struct launch_site){0, 1};
}

// The launcher ends all ranks as soon as one has failed, so the first gets time to say why.
static _Noreturn void give_up(const char *reason) {
    if (launch_site().rank == 0)
        fprintf(stderr,
                "diff1d: cannot run on %d MPI ranks: %s. Run it without mpirun, or install Open "
                "MPI and build diff1d again\n",
                launch_site().count, reason);
    else
        sleep(1);
    exit(DIFF1D_BAD_INPUT);
}

const struct transport *launch_connect(void) {
    const char *reason = NULL;
    __typeof__(&diff1d_transport_open) open_transport =
        plugin_function("MPI", "diff1d_transport_open", &reason);
    const struct transport *transport = open_transport ? open_transport(&reason) : NULL;
    if (!transport)
        give_up(reason);
    if (transport->count != launch_site().count)
        give_up(
            "the launcher belongs to another MPI library than the one that diff1d was built with");
    return transport;
}
