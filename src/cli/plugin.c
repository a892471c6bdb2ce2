#include "cli/plugin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/files.h"

void *plugin_function(const char *name, const char *function, const char **reason) {
    static const char *const PLACES[] = {".", "../lib/diff1d"};
    static char absence[64];
    struct path program;
    snprintf(absence, sizeof absence, "this diff1d was built without %s", name);
    *reason = absence;
    for (int i = 0; i < 2 && realpath("/proc/self/exe", program.text); i++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s/%s/diff1d-%s.so", path_folder(program.text).text, PLACES[i],
                 name);
        if (!path_exists(path))
            continue;
        void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL); // Open MPI's own plug-ins need that.
        void *address = plugin ? dlsym(plugin, function) : NULL;
        *reason = dlerror();
        return address;
    }
    return NULL;
}
