// A sweep's members on the GPU. Each carrier has a stream and a thread of its own, and sleeps while
// its kernels run, so one's copies and measuring overlap with the others' kernels.
#include <string.h>

#include "backend/cuda/launcher.h"
#include "backend/gpu.h"
#include "base/text.h"
#include "model/laws.h"

_Static_assert(sizeof(struct ledger) <= LEDGER_BYTES, "the plan leaves too little for a ledger");

// A carrier waits, and looks for a stop, after so many launches or so much work.
enum { LAUNCHES_AHEAD = 64 };
static const double SECONDS_AHEAD = 0.1;

// An array on the device, and its twin in pinned memory.
struct twin {
    void *device, *host;
};

struct gpu_fleet {
    struct fleet fleet;
    struct launcher launcher;
    char *device, *pinned;
    double *tables;
};

struct gpu_carrier {
    struct carrier carrier;
    struct gpu_fleet *fleet;
    struct lane lane;
    cudaEvent_t done;
    struct twin field, columns[COLUMN_CAPACITY], scales, constants, ledgers, weights;

    struct passenger *const *passengers;
    int count;
    const struct problem *first; // Of those on board.
    struct layout layout;
    struct launch job;
    bool moved; // The device is ahead of the passengers.
};

static bool upload(struct gpu_carrier *own, struct twin twin, size_t bytes) {
    return bytes == 0 ||
           CUDA(own->carrier.error, cudaMemcpyAsync(twin.device, twin.host, bytes,
                                                    cudaMemcpyHostToDevice, own->lane.stream));
}

static bool download(struct gpu_carrier *own, struct twin twin, size_t bytes) {
    return CUDA(own->carrier.error, cudaMemcpyAsync(twin.host, twin.device, bytes,
                                                    cudaMemcpyDeviceToHost, own->lane.stream));
}

static bool wait_for_stream(struct gpu_carrier *own) {
    struct carrier *carrier = &own->carrier;
    return CUDA(carrier->error, cudaEventRecord(own->done, own->lane.stream)) &&
           CUDA(carrier->error, cudaEventSynchronize(own->done)) &&
           carrier->pulse.beat(carrier->pulse.context, 0);
}

// Of one member's part of a column; COLUMN_RATE stands for the field too.
static size_t array_bytes(const struct problem *problem, enum column column) {
    return (size_t)problem->chain.points * (size_t)fleet_value_bytes(problem, column);
}

static void *part_of(struct twin twin, size_t bytes, int member) {
    return (char *)twin.host + (size_t)member * bytes;
}

static bool is_widened(const struct problem *problem) {
    return fleet_value_bytes(problem, COLUMN_RATE) != problem->real_bytes;
}

static void stage_member(struct gpu_carrier *own, int member) {
    const struct problem *problem = &own->passengers[member]->problem;
    size_t bytes = array_bytes(problem, COLUMN_RATE);
    void *field = part_of(own->field, bytes, member);
    for (int64_t point = 0; is_widened(problem) && point < problem->chain.points; point++)
        ((double *)field)[point] = field_value(problem, problem->field, point);
    if (!is_widened(problem))
        memcpy(field, problem->field, bytes);
    for (enum column column = 0; column < COLUMN_CAPACITY; column++)
        if (problem->columns[column])
            memcpy(part_of(own->columns[column], array_bytes(problem, column), member),
                   is_widened(problem) ? problem->columns[column] : problem->packed_columns[column],
                   array_bytes(problem, column));
    if (own->job.scales)
        sampling_scales(&problem->sampling, part_of(own->scales, bytes, member));
    laws_constants(
        problem, LAW_COUNT,
        part_of(own->constants, (size_t)own->job.constant_count * sizeof(double), member));
}

static bool board(struct carrier *carrier, struct passenger *const *passengers, int count) {
    struct gpu_carrier *own = (struct gpu_carrier *)carrier;
    const struct gpu_fleet *fleet = own->fleet;
    const struct problem *first = own->first = &passengers[0]->problem;
    struct span all = {0, first->chain.points};
    own->passengers = passengers;
    own->count = count;
    own->moved = false;
    own->lane.window = all;
    own->lane.current = 0;
    own->layout = choose_layout(first, &fleet->launcher.gpu, all.end,
                                (int64_t)fleet->fleet.count * fleet->fleet.capacity);
    own->job =
        (struct launch){.wraps = first->chain.periodic,
                        .produce = all,
                        .own = all,
                        .data = {fleet->tables, own->constants.device},
                        .constant_count = laws_constants(first, LAW_COUNT, NULL),
                        .ledger = own->ledgers.device,
                        .rules = laws_implicit_rules(first),
                        .scales = (first->chain.form & FORM_TABLES) ? own->scales.device : NULL,
                        .attempts = own->layout.depth,
                        .rounds = is_widened(first)};
    // The last batch may never have been waited for.
    if (!CUDA(carrier->error, cudaSetDevice(fleet->launcher.gpu.index)) || !wait_for_stream(own))
        return false;
    for (int member = 0; member < count; member++)
        stage_member(own, member);
    size_t bytes = (size_t)count * array_bytes(first, COLUMN_RATE);
    bool going = upload(own, own->field, bytes) &&
                 upload(own, own->scales, own->job.scales ? bytes : 0) &&
                 upload(own, own->constants,
                        (size_t)count * (size_t)own->job.constant_count * sizeof(double));
    for (enum column column = 0; going && column < COLUMN_CAPACITY; column++)
        going = !first->columns[column] ||
                upload(own, own->columns[column], (size_t)count * array_bytes(first, column));
    return going;
}

static size_t ledger_bytes(const struct gpu_carrier *own) {
    return (size_t)own->count * sizeof(struct ledger);
}

static bool open_ledgers(struct gpu_carrier *own) {
    struct ledger *ledgers = own->ledgers.host;
    for (int i = 0; i < own->count; i++)
        ledgers[i] =
            (struct ledger){own->passengers[i]->problem.chain, .fault = own->passengers[i]->fault,
                            .course.controller = own->passengers[i]->controller};
    own->moved = true;
    return upload(own, own->ledgers, ledger_bytes(own));
}

static bool launch(struct gpu_carrier *own) {
    return launcher_run(&own->fleet->launcher, own->first, own->layout, &own->lane, own->count,
                        &own->job, own->carrier.error);
}

static bool all_arrived(const struct gpu_carrier *own) {
    const struct ledger *ledgers = own->ledgers.host;
    for (int i = 0; i < own->count; i++)
        if (ledgers[i].fault.kind == FAULT_NONE && ledgers[i].course.sweep < own->job.leg.sweeps)
            return false;
    return true;
}

static bool march(struct gpu_carrier *own, const struct leg *leg) {
    own->job.leg = *leg;
    for (own->job.continues = false; !own->job.continues || !all_arrived(own);
         own->job.continues = true)
        if (!launch(own) || !download(own, own->ledgers, ledger_bytes(own)) ||
            !wait_for_stream(own))
            return false;
    return true;
}

static bool sweep(struct gpu_carrier *own, struct leg leg) {
    const struct gpu_fleet *fleet = own->fleet;
    int64_t points = own->first->chain.points * fleet->fleet.count * fleet->fleet.capacity;
    double launch_seconds = (double)least(own->layout.depth, leg.sweeps) *
                            gpu_sweep_seconds(own->first, &fleet->launcher.gpu, points);
    int64_t ahead = 1 + (int64_t)fmin(LAUNCHES_AHEAD, SECONDS_AHEAD / launch_seconds);
    if (leg.weights) { // Every leg ends in a wait, so the last one's have gone up.
        memcpy(own->weights.host, leg.weights, (size_t)leg.sweeps * sizeof(double));
        leg.weights = own->weights.device;
    }
    bool going = upload(own, own->weights, leg.weights ? (size_t)leg.sweeps * sizeof(double) : 0);
    for (int64_t done = 0, launches = 1; going && done < leg.sweeps; launches++) {
        own->job.leg = leg_part(&leg, done, own->layout.depth);
        done += own->job.leg.sweeps;
        going =
            launch(own) && ((launches % ahead != 0 && done < leg.sweeps) || wait_for_stream(own));
    }
    return going;
}

static bool advance(struct carrier *carrier, const struct leg *leg) {
    struct gpu_carrier *own = (struct gpu_carrier *)carrier;
    return (own->moved || open_ledgers(own)) &&
           (own->first->method == METHOD_IMPLICIT ? march(own, leg) : sweep(own, *leg));
}

static void unstage_member(const struct gpu_carrier *own, int member) {
    struct passenger *passenger = own->passengers[member];
    const struct problem *problem = &passenger->problem;
    const struct ledger *ledger = (const struct ledger *)own->ledgers.host + member;
    const void *field = part_of(own->field, array_bytes(problem, COLUMN_RATE), member);
    for (int64_t point = 0; is_widened(problem) && point < problem->chain.points; point++)
        field_store(problem, problem->field, point, ((const double *)field)[point]);
    if (!is_widened(problem))
        memcpy(problem->field, field, array_bytes(problem, COLUMN_RATE));
    memcpy(passenger->tallies, ledger->tallies, sizeof ledger->tallies);
    passenger->controller = ledger->course.controller;
    passenger->fault = ledger->fault;
}

static bool collect(struct carrier *carrier) {
    struct gpu_carrier *own = (struct gpu_carrier *)carrier;
    struct twin field = {own->lane.fields[own->lane.current][FIELD_W], own->field.host};
    own->moved = false;
    if (!download(own, field, (size_t)own->count * array_bytes(own->first, COLUMN_RATE)) ||
        !download(own, own->ledgers, ledger_bytes(own)) || !wait_for_stream(own))
        return false;
    for (int member = 0; member < own->count; member++)
        unstage_member(own, member);
    return true;
}

static void destroy(struct fleet *fleet) {
    struct gpu_fleet *own = (struct gpu_fleet *)fleet;
    for (int i = 0; i < fleet->count; i++) {
        struct gpu_carrier *carrier = (struct gpu_carrier *)fleet->carriers[i];
        cuda_stream_destroy(carrier->lane.stream);
        cuda_event_destroy(carrier->done);
    }
    launcher_close(&own->launcher);
    cudaFree(own->device);
    cudaFreeHost(own->pinned);
}

// Deals out the two allocations. Without them it only counts.
struct dealer {
    const struct gpu_fleet *fleet;
    size_t on_device, pinned;
};

static struct twin deal(struct dealer *dealer, size_t bytes, bool has_twin) {
    const struct gpu_fleet *fleet = dealer->fleet;
    struct twin twin = {NULL, NULL};
    if (fleet->pinned && bytes > 0)
        twin = (struct twin){fleet->device + dealer->on_device, fleet->pinned + dealer->pinned};
    bytes = (size_t)divide_up((int64_t)bytes, GPU_ALIGNMENT) * GPU_ALIGNMENT;
    dealer->on_device += bytes;
    dealer->pinned += has_twin ? bytes : 0;
    return twin;
}

// The implicit kernel works in place, and has its scales where tiles have their second field.
static void deal_carrier(struct dealer *dealer, struct gpu_carrier *own,
                         const struct problem *first, const struct fleet_plan *plan) {
    size_t capacity = (size_t)plan->capacity;
    size_t bytes = capacity * array_bytes(first, COLUMN_RATE);
    bool implicit = first->method == METHOD_IMPLICIT;
    own->field = deal(dealer, bytes, true);
    own->scales = deal(dealer, implicit ? bytes : 0, true);
    for (int set = 0; set < (implicit ? 1 : 2); set++)
        for (int field = 0; field < field_count(first->chain.form); field++)
            own->lane.fields[set][field] =
                set + field == 0 ? own->field.device : deal(dealer, bytes, false).device;
    for (enum column column = 0; column < COLUMN_CAPACITY; column++) {
        own->columns[column] = deal(
            dealer, (plan->columns >> column & 1) * capacity * array_bytes(first, column), true);
        own->lane.columns[column] = own->columns[column].device;
    }
    own->constants = deal(dealer, capacity * (size_t)plan->constant_count * sizeof(double), true);
    own->ledgers = deal(dealer, capacity * sizeof(struct ledger), true);
    own->weights = deal(dealer, fleet_weight_bytes(first), true);
}

static struct dealer deal_all(struct gpu_fleet *own, struct gpu_carrier *carriers,
                              const struct problem *first, const struct fleet_plan *plan) {
    struct dealer dealer = {own, 0, 0};
    own->tables =
        deal(&dealer, (size_t)first->forest.table_data_count * sizeof(double), false).device;
    for (int i = 0; i < plan->carriers; i++)
        deal_carrier(&dealer, &carriers[i], first, plan);
    return dealer;
}

static bool allocate(struct gpu_fleet *own, struct gpu_carrier *carriers,
                     const struct problem *first, struct fleet_plan *plan) {
    struct error *error = first->arena->error;
    for (;;) {
        struct dealer needs = deal_all(own, carriers, first, plan);
        cudaError_t status = cudaMalloc((void **)&own->device, needs.on_device);
        if (status != cudaErrorMemoryAllocation)
            return cuda_succeeded(status, "cudaMalloc", error) &&
                   CUDA(error, cudaMallocHost((void **)&own->pinned, needs.pinned));
        cudaGetLastError();
        warn(first->messenger, "the GPU could not give %s; planning for less",
             bytes_text(plan->gpu_bytes).text);
        if (!fleet_plan_gpu(first, 0.6 * plan->gpu_bytes, plan, error))
            return false;
    }
}

static bool equip(struct gpu_fleet *own, struct gpu_carrier *carriers, const struct problem *first,
                  struct fleet_plan *plan) {
    static const struct carrier_operations VERBS = {board, advance, collect};
    struct error *error = first->arena->error;
    const struct gpu *gpu = &own->launcher.gpu;
    if (!CUDA(error, cudaSetDevice(gpu->index)) || !allocate(own, carriers, first, plan))
        return false;
    deal_all(own, carriers, first, plan);
    own->fleet.count = plan->carriers;
    own->fleet.capacity = plan->capacity;
    for (int i = 0; i < plan->carriers; i++) {
        carriers[i].carrier.operations = &VERBS;
        carriers[i].fleet = own;
        own->fleet.carriers[i] = &carriers[i].carrier;
        cuda_stream_create(&carriers[i].lane.stream, error);
        cuda_event_create(&carriers[i].done, false, error);
    }
    struct layout layout =
        choose_layout(first, gpu, first->chain.points, (int64_t)plan->carriers * plan->capacity);
    return !failed(error) && launcher_prepare(&own->launcher, first, layout.shape, error) &&
           upload(carriers, (struct twin){own->tables, first->forest.table_data},
                  (size_t)first->forest.table_data_count * sizeof(double)) &&
           CUDA(error, cudaStreamSynchronize(carriers->lane.stream));
}

struct fleet *gpu_fleet_create(const struct problem *first, const struct gpu *gpu,
                               struct fleet_plan *plan) {
    struct gpu_fleet *own = arena_array(first->arena, 1, sizeof *own);
    struct gpu_carrier *carriers =
        arena_array(first->arena, (size_t)plan->carriers, sizeof *carriers);
    struct carrier **list =
        arena_array(first->arena, (size_t)plan->carriers, sizeof(struct carrier *));
    if (!own || !carriers || !list)
        return NULL;
    own->fleet = (struct fleet){.carriers = list, .destroy = destroy};
    carriers->carrier.error = first->arena->error;
    launcher_open(&own->launcher, gpu);
    if (equip(own, carriers, first, plan))
        return &own->fleet;
    destroy(&own->fleet);
    return NULL;
}
