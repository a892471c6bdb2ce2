// All that diff1d needs of MPI. src/mpi implements it, as a plug-in that a plain run never loads.
#pragma once

#include <stddef.h>

enum { NO_RANK = -1 };

// Each belongs to one thread, and keeps its messages in order.
enum channel { CHANNEL_SOLVER, CHANNEL_WRITER };

struct transfer {
    int rank; // NO_RANK for none.
    void *bytes;
    size_t size; // Both sides give the same.
};

struct transport {
    int rank, count;
    int local_rank, local_count; // Among those on this machine.
    int core_sharers; // Those of them that may run on one of this rank's cores, itself included.

    // Both wait asleep. A failure of the network itself ends all ranks.
    void (*swap)(enum channel channel, struct transfer out, struct transfer in);
    void (*gather_all)(const void *own, void *all, size_t size);

    void (*close)(void);
};

// The plug-in's one export. NULL, with a reason, if MPI cannot serve.
const struct transport *diff1d_transport_open(const char **reason);
