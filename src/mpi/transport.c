// base/transport.h by MPI. This is the only file that knows of it.
#include "base/transport.h"

#include <mpi.h>
#include <sched.h>
#include <time.h>

// MPI counts in an int.
static const size_t LARGEST_MESSAGE = (size_t)1 << 30;

// MPI's own waits spin, on a core that a writer or another rank may need.
static void doze_until_done(MPI_Request request) {
    static const double YIELDING_SECONDS = 1e-3;
    double began = MPI_Wtime();
    int done = 0;
    while (MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (MPI_Wtime() < began + YIELDING_SECONDS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

static int part_size(struct transfer transfer, size_t done) {
    size_t left = transfer.size > done ? transfer.size - done : 0;
    return (int)(left < LARGEST_MESSAGE ? left : LARGEST_MESSAGE);
}

static void *part_bytes(struct transfer transfer, size_t done) {
    return transfer.size > done ? (char *)transfer.bytes + done : NULL;
}

static int part_rank(struct transfer transfer, size_t done) {
    return transfer.rank != NO_RANK && transfer.size > done ? transfer.rank : MPI_PROC_NULL;
}

static void swap(enum channel channel, struct transfer out, struct transfer in) {
    for (size_t done = 0; done < out.size || done < in.size; done += LARGEST_MESSAGE) {
        MPI_Request requests[2];
        MPI_Irecv(part_bytes(in, done), part_size(in, done), MPI_BYTE, part_rank(in, done),
                  (int)channel, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(part_bytes(out, done), part_size(out, done), MPI_BYTE, part_rank(out, done),
                  (int)channel, MPI_COMM_WORLD, &requests[1]);
        doze_until_done(requests[0]);
        doze_until_done(requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

static void gather_all(const void *own, void *all, size_t size) {
    MPI_Request request;
    MPI_Iallgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD, &request);
    doze_until_done(request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int count_core_sharers(MPI_Comm local, int count) {
    cpu_set_t own;
    int sharers = 0;
    CPU_ZERO(&own);
    sched_getaffinity(0, sizeof own, &own);
    for (int rank = 0; rank < count; rank++) {
        cpu_set_t other = own;
        MPI_Bcast(&other, sizeof other, MPI_BYTE, rank, local);
        CPU_AND(&other, &other, &own);
        sharers += CPU_COUNT(&other) > 0;
    }
    return sharers;
}

static void close_transport(void) {
    MPI_Finalize();
}

__attribute__((visibility("default"))) const struct transport *
diff1d_transport_open(const char **reason) {
    static struct transport transport = {
        .swap = swap, .gather_all = gather_all, .close = close_transport};
    int threading = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
    if (threading < MPI_THREAD_MULTIPLE) {
        *reason = "this MPI library lacks MPI_THREAD_MULTIPLE, which the writer needs";
        MPI_Finalize();
        return NULL;
    }
    MPI_Comm local;
    MPI_Comm_rank(MPI_COMM_WORLD, &transport.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &transport.count);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, transport.rank, MPI_INFO_NULL,
                        &local);
    MPI_Comm_rank(local, &transport.local_rank);
    MPI_Comm_size(local, &transport.local_count);
    transport.core_sharers = count_core_sharers(local, transport.local_count);
    MPI_Comm_free(&local);
    return &transport;
}
