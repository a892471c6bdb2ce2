// What [fit] and [data.NAME] ask for. The measurements themselves are read only by a fit.
#pragma once

#include "formula/parse.h"
#include "model/table_request.h"

enum { MAX_FITTED = 32, MAX_DATA_SETS = 64 };

struct fitted {
    const char *name;
    double guess;
    double low, high; // Infinite where there is no bound.
};

struct data_definition {
    const char *name;
    struct table_request table;
    int series; // The one that is measured; a series with no name. NO_NAME for a profile.
    struct quantity profile, time, blur; // With no time, the profile is that at the end.
};

struct fit_definition {
    struct fitted *parameters;
    int count;
    struct data_definition *sets;
    int set_count;
};
