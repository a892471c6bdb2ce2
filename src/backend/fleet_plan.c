#include "backend/fleet_plan.h"

#include "base/text.h"
#include "model/passage.h"
#include "model/tabulate.h"

// So many members fill a GPU several times over. A few carriers keep it busy while the others
// prepare, copy and measure, even on one core.
enum { MOST_UNDER_WAY = 16384, FEWEST_GPU_CARRIERS = 4, MOST_GPU_CARRIERS = 16 };
static const double UNDER_WAY_BYTES = 128 << 20;

// A member's problem, without its arrays.
static const double DESCRIPTION_BYTES = 6 << 10, LARGEST_ROOM = 256 << 10;

int fleet_value_bytes(const struct problem *first, enum column column) {
    return first->method == METHOD_IMPLICIT ? (int)sizeof(double)
                                            : column_value_bytes(first, column);
}

size_t fleet_weight_bytes(const struct problem *first) {
    return (first->chain.form & FORM_SERIES) ? (size_t)passage_depth(first) * sizeof(double) : 0;
}

// Small members would spend much of their time getting and freeing memory.
static size_t room_for(double bytes) {
    return (size_t)fmin(bytes, LARGEST_ROOM) / 64 * 64;
}

static double host_member_bytes(const struct problem *first) {
    return DESCRIPTION_BYTES + tabulate_bytes(first);
}

// Few long members take turns on all the threads.
void fleet_plan_host(const struct problem *first, struct fleet_plan *plan) {
    bool in_turn = first->method != METHOD_IMPLICIT && plan->members < first->threads &&
                   loop_threads(first, first->chain.points) > plan->members;
    plan->carriers = in_turn ? 1 : (int)least(first->threads, greatest(plan->members, 1));
    plan->capacity = 1;
    plan->member_threads = in_turn ? first->threads : 1;
    plan->host_bytes = plan->carriers * (host_member_bytes(first) + host_backend_bytes(first));
    plan->room_bytes = room_for(LARGEST_ROOM);
    plan->gpu_bytes = 0;
    plan->streamed = false;
}

static double gpu_member_bytes(const struct problem *first, const struct fleet_plan *plan) {
    int bytes = 2 * field_count(first->chain.form) * fleet_value_bytes(first, COLUMN_RATE);
    for (enum column column = 0; column < COLUMN_CAPACITY; column++)
        bytes += (plan->columns >> column & 1) ? fleet_value_bytes(first, column) : 0;
    return (double)first->chain.points * bytes + plan->constant_count * (double)sizeof(double) +
           LEDGER_BYTES;
}

bool fleet_plan_gpu(const struct problem *first, double budget, struct fleet_plan *plan,
                    struct error *error) {
    double member = gpu_member_bytes(first, plan);
    double carrier =
        (double)fleet_weight_bytes(first) + (2 * FIELD_COUNT + COLUMN_COUNT + 4) * GPU_ALIGNMENT;
    double tables = (double)first->forest.table_data_count * sizeof(double) + GPU_ALIGNMENT;
    double fitting = floor((budget - tables) / (carrier + member));
    if (fitting < 1)
        return refuse(error,
                      "%s of GPU memory is too little: one member of this sweep needs %s. Raise "
                      "run.gpu_memory, free the GPU, or use run.device = cpu",
                      bytes_text(budget).text, bytes_text(1.01 * (tables + carrier + member)).text);
    double members = fmax(1, (double)plan->members);
    double under_way = fmax(2, fmin(MOST_UNDER_WAY, UNDER_WAY_BYTES / member));
    double carriers = fmin(fmax(first->threads, FEWEST_GPU_CARRIERS), MOST_GPU_CARRIERS);
    carriers = floor(fmin(fmin(carriers, fitting), fmin(members, under_way)));
    plan->carriers = (int)carriers;
    plan->capacity = (int)fmin(fmin(ceil(members / carriers), under_way / carriers),
                               ((budget - tables) / carriers - carrier) / member);
    plan->capacity = (int)greatest(plan->capacity, 1);
    plan->member_threads = (int)greatest(1, first->threads / plan->carriers);
    plan->host_bytes = carriers * plan->capacity * (host_member_bytes(first) + member);
    plan->room_bytes = room_for(host_member_bytes(first));
    plan->gpu_bytes = tables + carriers * (carrier + plan->capacity * member);
    plan->streamed = tables + carriers * carrier + members * member > budget;
    return true;
}
