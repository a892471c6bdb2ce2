#include "driver/start_coupled.h"

#include "backend/cpu/coupled.h"
#include "diagnostics/coupled.h"

bool start_coupled(const struct stepping *stepping, struct system *system,
                   const struct initial_source *sources, double *vector,
                   struct member_state *member) {
    const struct schedule *schedule = &stepping->schedule;
    struct step_control control = stepping->method->control(stepping);
    struct beginning beginning = {
        system, vector, &control,
        .time = {schedule->start,
                 control.fixed ? schedule->start : schedule_just_after_start(schedule)}};
    if (!coupling_start(system, sources, vector) || !coupled_begin(&beginning))
        return false;
    if (beginning.fault.kind != FAULT_NONE)
        return coupled_refuse_start(system, &beginning.fault, system->arena.error);
    double interval = schedule_time(schedule, 1) - schedule->start;
    *member = (struct member_state){.controller.next_step =
                                        fmin(1e-3 * interval, 0.1 * beginning.shortest_time),
                                    .stable_step = beginning.shortest_time};
    return true;
}
