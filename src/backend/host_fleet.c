#include <string.h>

#include "backend/carrier.h"
#include "backend/host.h"

struct host_carrier {
    struct carrier carrier;
    enum device device;
    void *workspace;
    struct passenger *passenger;
    struct host_backend *host; // In the passenger's arena.
};

static bool board(struct carrier *carrier, struct passenger *const *passengers, int count) {
    (void)count;
    struct host_carrier *own = (struct host_carrier *)carrier;
    own->passenger = *passengers;
    struct backend *backend =
        host_backend_create(&own->passenger->problem, own->device, own->workspace);
    if (!backend) {
        *carrier->error = *own->passenger->problem.arena->error;
        return false;
    }
    backend->pulse = carrier->pulse;
    backend->controller = own->passenger->controller;
    own->host = (struct host_backend *)backend;
    return true;
}

static bool advance(struct carrier *carrier, const struct leg *leg) {
    const struct host_carrier *own = (struct host_carrier *)carrier;
    struct backend *backend = &own->host->backend;
    return own->passenger->fault.kind != FAULT_NONE || backend->fault.kind != FAULT_NONE ||
           backend->operations->advance(backend, leg, false) || backend->fault.kind != FAULT_NONE;
}

static bool collect(struct carrier *carrier) {
    const struct host_carrier *own = (struct host_carrier *)carrier;
    struct passenger *passenger = own->passenger;
    struct host_backend *host = own->host;
    if (host->fields[FIELD_W] != passenger->problem.field)
        memcpy(passenger->problem.field, host->fields[FIELD_W],
               (size_t)field_bytes(&passenger->problem));
    memcpy(passenger->tallies, host->tallies, sizeof host->tallies);
    memset(host->tallies, 0, sizeof host->tallies);
    passenger->controller = host->backend.controller;
    if (passenger->fault.kind == FAULT_NONE)
        passenger->fault = host->backend.fault;
    return true;
}

struct fleet *host_fleet_create(const struct problem *first, enum device device, int count) {
    static const struct carrier_operations VERBS = {board, advance, collect};
    struct fleet *fleet = arena_array(first->arena, 1, sizeof *fleet);
    struct host_carrier *own = arena_array(first->arena, (size_t)count, sizeof *own);
    struct carrier **carriers = arena_array(first->arena, (size_t)count, sizeof(struct carrier *));
    if (!fleet || !own || !carriers)
        return NULL;
    for (int i = 0; i < count; i++) {
        own[i] = (struct host_carrier){
            {.operations = &VERBS}, device, .workspace = cpu_workspace(first, first->arena)};
        carriers[i] = &own[i].carrier;
    }
    *fleet = (struct fleet){count, 1, carriers, NULL};
    return failed(first->arena->error) ? NULL : fleet;
}
