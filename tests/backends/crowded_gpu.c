// Another program takes the GPU's memory between planning and allocating. The run must fall back to
// streaming, and give the same bits.
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "job/job.h"

static const char CONFIG[] =
    "[grid]\npoints = 2^25\ndx = 1\n[material]\ndiffusivity = 1\n[initial]\nu = sin(x)\n"
    "[time]\ndt = 0.2\nsteps = 9\n[output]\nsnapshots = 1\nstride = 101\n[run]\ndevice = gpu\n";

static bool crowd(void) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    void *taken = NULL;
    return cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess &&
           cudaMalloc(&taken, free_bytes - ((size_t)300 << 20)) == cudaSuccess;
}

int main(void) {
    diff1d_job *jobs[2];
    diff1d_array u[2];
    bool right = true;
    for (int i = 0; i < 2; i++) {
        jobs[i] = diff1d_create();
        diff1d_load_text(jobs[i], CONFIG);
        right = right && job_plan(jobs[i]) && !jobs[i]->simulation->plan.gpu_plan.streamed &&
                (i == 0 || crowd());
        right = right && diff1d_advance_to(jobs[i], 1.8) == DIFF1D_OK &&
                diff1d_get(jobs[i], "u", &u[i]) == DIFF1D_OK &&
                jobs[i]->simulation->plan.gpu_plan.streamed == (i == 1);
        if (right)
            simulation_close(jobs[i]->simulation);
        fputs(diff1d_error(jobs[i]), stdout);
    }
    for (int64_t i = 0; right && i < u[0].size; i++)
        right = u[0].values[i] == u[1].values[i];
    diff1d_destroy(jobs[0]);
    diff1d_destroy(jobs[1]);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
