// Whether this process is one of several that mpirun or srun started, and the way to the others.
#pragma once

#include "base/transport.h"

struct launch_site {
    int rank, count; // 0 and 1 for a plain run.
};

// From the environment alone, so it costs a plain run nothing.
struct launch_site launch_site(void);

// Starts MPI. Exits, with one message, if that cannot be done.
const struct transport *launch_connect(void);
