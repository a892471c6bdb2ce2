// MPI and cairo are optional, and take longer to load than a small problem takes to solve. So each
// is reached through a plug-in, diff1d-NAME.so, beside the program or in ../lib/diff1d.
#pragma once

// NULL, with a reason, if there is no such plug-in or it will not load.
void *plugin_function(const char *name, const char *function, const char **reason);
