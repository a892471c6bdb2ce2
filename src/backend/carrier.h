// What a back end is to a single run, a carrier is to the members of a sweep: it takes some on
// board, advances them, and shows where they have got to. Each belongs to one thread.
#pragma once

#include "backend/backend.h"

struct passenger {
    struct problem problem;
    // These and the problem's field are read on boarding, and brought up to date by collect():
    struct tally tallies[2]; // The caller clears them after that.
    struct controller controller;
    struct fault fault; // From a fault on, the field means nothing. The caller may set one too.
};

struct carrier;

// Each returns false on a failure of the carrier itself, or with no error if the pulse stopped it.
struct carrier_operations {
    // Up to `capacity` members of one laws_signature(), in place of any before.
    bool (*board)(struct carrier *carrier, struct passenger *const *passengers, int count);
    bool (*advance)(struct carrier *carrier, const struct leg *leg);
    bool (*collect)(struct carrier *carrier); // After at least one leg.
};

struct carrier {
    const struct carrier_operations *operations;
    struct error *error;
    struct pulse pulse;
};

// The carriers of one run, which work side by side.
struct fleet {
    int count;
    int capacity; // Of each.
    struct carrier **carriers;
    void (*destroy)(struct fleet *fleet); // May be NULL.
};

// Each carries one member at a time, on a back end of the host. `first` is the sweep's first
// member, in whose arena the fleet lives.
struct fleet *host_fleet_create(const struct problem *first, enum device device, int count);
