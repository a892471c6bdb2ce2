#include "driver/placement.h"

#include "backend/cost.h"
#include "backend/distributed.h"
#include "backend/gpu.h"
#include "base/text.h"
#include "driver/batches.h"

// A fast data-centre GPU: if even that would not finish first, CUDA need not be started.
static const struct gpu FAST_GPU = {
    .multiprocessors = 132, .single_rate = 3e13, .double_rate = 1.5e13, .bandwidth = 4e12};

// Buffers, libraries and CUDA itself.
static const double OVERHEAD_BYTES = 64 << 20;

// Asking the system takes longer than solving a small problem.
static bool fits_host(struct plan *plan, double bytes) {
    enum { SMALL_BYTES = 16 << 20 };
    if (bytes > SMALL_BYTES && isnan(plan->free_bytes))
        plan->free_bytes =
            machine_free_memory() / ranks_transport(plan->environment->ranks)->local_count;
    return !(bytes + OVERHEAD_BYTES > plan->free_bytes);
}

bool placement_check_memory(struct plan *plan, double more_bytes) {
    const struct model *model = &plan->config->model;
    long long points = mesh_size(&plan->first.mesh);
    plan->host_bytes += more_bytes;
    double bytes = plan->host_bytes + OVERHEAD_BYTES;
    if (fits_host(plan, plan->host_bytes))
        return true;
    if (model_is_sweep(model))
        return refuse(
            plan->arena->error,
            "%lld members of %lld points need %s of host memory, and %s is available. Use fewer "
            "members or points, or run.precision = single",
            (long long)span_size(ranks_share(plan->environment->ranks, model->sweep.members)),
            points, bytes_text(bytes).text, bytes_text(plan->free_bytes).text);
    return refuse(plan->arena->error,
                  "%lld points need %s of host memory (one field is %s), and %s is available. Use "
                  "fewer points, run.precision = single, or a larger output.stride",
                  points, bytes_text(bytes).text,
                  bytes_text((double)field_bytes(&plan->first)).text,
                  bytes_text(plan->free_bytes).text);
}

// The ranks of a machine take the GPUs that they can see in turn.
static bool probe_gpu(struct plan *plan, struct error *reason) {
    const struct transport *ranks = ranks_transport(plan->environment->ranks);
    return gpu_probe(ranks->local_rank % (int)max64(gpu_count(), 1), &plan->gpu, reason);
}

// With its compilation, unless the cache has the kernel.
static bool gpu_is_faster(const struct workload *workload, const struct gpu *gpu,
                          double cpu_seconds) {
    double saved = cpu_seconds - gpu_run_seconds(workload, gpu);
    return saved > gpu_compiling_seconds(workload->system) ||
           (saved > 0 && gpu_has_compiled(workload));
}

// Whether `auto` has reason to start CUDA.
static bool may_be_faster(const struct plan *plan, const struct workload *workload,
                          double cpu_seconds) {
    return plan_venue(plan).device == DEVICE_AUTO &&
           method_runs_on_gpu(&plan->stepping, plan_venue(plan)) &&
           gpu_is_faster(workload, &FAST_GPU, cpu_seconds);
}

static void start_gpu(void *context) {
    const struct head_start *start = context;
    struct plan *plan = start->plan;
    if (probe_gpu(plan, &(struct error){0}) && start->compiles &&
        (plan->config->options.device == DEVICE_GPU ||
         gpu_is_faster(&start->workload, &plan->gpu, cost_cpu_seconds(&start->workload))))
        gpu_compile_ahead(&start->workload, &plan->gpu);
}

bool placement_start_gpu(struct head_start *start) {
    const struct plan *plan = start->plan;
    bool is_likely = plan->config->options.device == DEVICE_GPU ||
                     (start->workload.system &&
                      may_be_faster(plan, &start->workload, cost_cpu_seconds(&start->workload)));
    return !is_likely || thread_start(&start->thread, start_gpu, start, plan->arena->error);
}

// `auto` never waits longer for a compilation than the CPU needs, so only the user can decide that
// later runs are worth it.
static void mention_compiling(const struct plan *plan) {
    static const double WORTH_MENTIONING = 2.5; // Times as fast.
    double seconds = gpu_run_seconds(&plan->workload, &FAST_GPU);
    if (plan_venue(plan).device == DEVICE_AUTO &&
        method_runs_on_gpu(&plan->stepping, plan_venue(plan)) &&
        plan->seconds > WORTH_MENTIONING * seconds && gpu_has_driver())
        tell(&plan->environment->messenger, DIFF1D_NEWS,
             "a GPU may be faster once its kernel is compiled, which takes about %.0f s. After one "
             "run with run.device = gpu, `auto` finds that kernel in the cache",
             gpu_compiling_seconds(plan->workload.system));
}

static bool wants_gpu(struct plan *plan, bool cpu_fits) {
    const struct workload *workload = &plan->workload;
    struct error reason = {0};
    if (plan_venue(plan).device == DEVICE_GPU)
        return probe_gpu(plan, &reason) ||
               refuse(plan->arena->error,
                      "run.device = gpu, but no GPU can be used: %s. Use run.device = cpu or auto",
                      reason.message);
    double cpu_seconds = cpu_fits ? plan->seconds : INFINITY;
    if (!may_be_faster(plan, workload, cpu_seconds)) {
        mention_compiling(plan);
        return false;
    }
    if (!gpu_seems_present() ||
        (probe_gpu(plan, &reason) && !gpu_is_faster(workload, &plan->gpu, cpu_seconds)))
        return false;
    if (!failed(&reason) && gpu_needs_compiler(workload->system))
        gpu_can_compile(&reason);
    if (failed(&reason))
        warn(&plan->environment->messenger,
             "this runs on the CPU, since the GPU cannot be used: %s", reason.message);
    return !failed(&reason);
}

// The budget is the user's cap, or what is free less a margin for CUDA's own needs.
static bool plan_gpu(struct plan *plan, struct error *error) {
    double free_bytes = plan->gpu.free_bytes;
    double budget =
        fmin(plan->config->options.gpu_memory, free_bytes - fmin(256 << 20, 0.25 * free_bytes));
    if (!gpu_plan(&plan->workload, &plan->gpu, budget, &plan->gpu_plan, error))
        return false;
    if (domain_ranks(plan) && plan->gpu_plan.streamed && (plan->workload.variant & IS_CHEBYSHEV) &&
        plan->subdomain.halo < plan->gpu_plan.depth)
        return refuse(error, "each rank's subdomain is too short to stream the exponential method. "
                             "Raise run.gpu_memory, or use fewer ranks or more snapshots");
    return true;
}

bool placement_choose(struct plan *plan) {
    const struct options *options = &plan->config->options;
    struct workload *workload = &plan->workload;
    struct error *error = plan->arena->error;
    plan->device = options->device == DEVICE_REFERENCE ? DEVICE_REFERENCE : DEVICE_CPU;
    if (plan->device == DEVICE_REFERENCE)
        workload->host_kernel = plan->stepping.method->reference;
    plan->seconds = cost_cpu_seconds(workload);
    double bytes = host_bytes(workload) + batches_bytes(workload, host_capacity(workload));

    // A GPU that others have filled is no reason to refuse a run that did not ask for it.
    struct error ignored = {0};
    bool asked = options->device == DEVICE_GPU || isfinite(options->gpu_memory);
    bool wanted = wants_gpu(plan, fits_host(plan, plan->host_bytes + bytes));

    // Only ranks on one card share its memory. A scheduler may give each a card of its own, and
    // call each of those GPU 0.
    plan->gpu.free_bytes /=
        ranks_count_alike(plan->environment->ranks, wanted ? plan->gpu.identity : 0, error);
    double all_on_gpu = wanted && !failed(error) && plan_gpu(plan, asked ? error : &ignored);
    if (!ranks_reduce(plan->environment->ranks, RANKS_MIN, &all_on_gpu, 1, error))
        return false;
    if (all_on_gpu != 0) {
        plan->device = DEVICE_GPU;
        plan->seconds = gpu_solve_seconds(workload, &plan->gpu);
        bytes = (double)gpu_staging_bytes(&plan->gpu_plan, workload) +
                batches_bytes(workload, plan->gpu_plan.members);
    }
    return placement_check_memory(plan, bytes);
}

struct backend *placement_create_backend(struct plan *plan, struct arena *arena) {
    const struct messenger *messenger = &plan->environment->messenger;
    struct backend *backend =
        plan->device == DEVICE_GPU
            ? gpu_create(&plan->workload, &plan->gpu, &plan->gpu_plan, arena, messenger)
            : host_create(&plan->workload, arena);
    if (!backend || !domain_ranks(plan))
        return backend;
    return distributed_create(&plan->first, &plan->subdomain, backend, domain_ranks(plan), arena);
}
