#include "output/inputs_checksum.h"

#include <string.h>

#include "base/cache.h"

// Files hold this sum, so its recipe may never change. A file lists its tables in another order
// than the config, so their sums are added.
struct phrase inputs_checksum(const struct provenance *provenance, const struct forest *tables,
                              const struct sweep *sweep) {
    uint64_t sum = cache_hash(0, provenance->config, strlen(provenance->config));
    sum = cache_hash(sum, provenance->first_config, strlen(provenance->first_config));
    sum = cache_hash(sum, &provenance->unit_step, sizeof(double));
    for (const struct table *table = tables->tables; table < tables->tables + tables->table_count;
         table++)
        sum += cache_hash(cache_hash(0, table->name, strlen(table->name)),
                          tables->table_data + table->lookup.offset,
                          2 * (size_t)table->lookup.rows * sizeof(double));
    for (int i = 0; i < sweep->count; i++)
        for (int64_t member = 0; member < sweep->members; member++)
            sum = cache_hash(sum, &(double){sweep_value(sweep, i, member)}, sizeof(double));
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%016llx", (unsigned long long)sum);
    return phrase;
}
