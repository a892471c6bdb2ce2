#include "job/same_input.h"

#include <string.h>

#include "base/cache.h"

// Each rank may have its own device, and its own copy of a table.
static bool may_differ(const struct section *section, const struct entry *entry) {
    if (section->kind == SECTION_RUN)
        return strcmp(entry->name, "precision") != 0;
    bool names_table = section->kind == SECTION_TABLE || section->kind == SECTION_SWEEP ||
                       section->kind == SECTION_DATA;
    return names_table && strcmp(entry->name, "file") == 0;
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return cache_hash(hash, text, strlen(text) + 1);
}

// The order of the keys counts, since that of layers, probes and swept parameters does.
static uint64_t hash_keys(const struct document *document) {
    uint64_t hash = 0;
    for (const struct section *section = document->sections; section; section = section->next)
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            if (entry->value && !may_differ(section, entry))
                hash = hash_text(hash_text(hash_text(hash, section->title), entry->name),
                                 entry->value);
    return hash;
}

static uint64_t hash_data(const struct model *model, const struct resumption *resumption) {
    uint64_t hash = cache_hash(0, model->formulas.table_data,
                               (size_t)model->formulas.table_data_count * sizeof(double));
    for (const struct swept *swept = model->sweep.parameters;
         swept < model->sweep.parameters + model->sweep.count; swept++)
        if (swept->spread == SPREAD_LIST)
            hash = cache_hash(hash_text(hash, swept->name), swept->values,
                              (size_t)swept->count * sizeof(double));
    return resumption ? cache_hash(hash, &resumption->saved.rows, sizeof(int64_t)) : hash;
}

bool check_same_input(diff1d_job *job) {
    static const char *const PARTS[] = {"configs or overrides", "tables or data",
                                        "names for the result"};
    struct ranks *ranks = job->environment.ranks;
    struct error *error = &job->environment.error;
    if (!ranks)
        return true;
    uint64_t hashes[] = {hash_keys(&job->document), hash_data(&job->config->model, job->resumption),
                         hash_text(0, job->lock.final)};
    for (int i = 0; i < 3; i++)
        if (ranks_count_alike(ranks, hashes[i], error) < ranks_count(ranks))
            return refuse(error,
                          "the ranks were given different %s, but they share one run. Give all the "
                          "same, or set DIFF1D_ALONE=1 to run each as a job of its own",
                          PARTS[i]);
    return !failed(error);
}
