// The calls of include/diff1d.h that read what a solve has left in memory.
#include <string.h>

#include "job/job.h"

static diff1d_dataset describe(const struct memory_sink *memory, int id) {
    static const char *const AXES[] = {"",  "time",   "member",   "time member",
                                       "x", "time x", "member x", "time member x"};
    static const char *const TYPES[2][2] = {{"float32", "float64"}, {"int32", "int64"}};
    const struct dataset *dataset = &memory->datasets.list[id];
    const char *axes =
        AXES[dataset->per_row + 2 * dataset->per_member + 4 * (dataset->entries > 0)];
    if (dataset_is_by_cycle(&memory->datasets, id))
        axes = dataset->per_member ? "member cycles" : "cycles";
    return (diff1d_dataset){.name = dataset->name,
                            .unit = dataset->unit,
                            .axes = axes,
                            .type =
                                TYPES[dataset->is_integer][dataset->value_bytes == sizeof(double)],
                            .is_swept = id >= memory->datasets.first_parameter,
                            .array = memory_sink_array(memory, id)};
}

int diff1d_list(const diff1d_job *job, diff1d_dataset *datasets, int room) {
    const struct memory_sink *memory = &job->results;
    int count = 0;
    for (int id = 0; memory->arrays && id < memory->datasets.count; id++)
        if (memory->arrays[id] && count++ < room)
            datasets[count - 1] = describe(memory, id);
    for (int i = 0; i < job->fit_dataset_count; i++)
        if (count++ < room)
            datasets[count - 1] = job->fit_datasets[i].listed;
    return count;
}

static const struct fit_dataset *find_fit_dataset(const diff1d_job *job, const char *name) {
    for (int i = 0; name && i < job->fit_dataset_count; i++)
        if (strcmp(name, job->fit_datasets[i].listed.name) == 0)
            return &job->fit_datasets[i];
    return NULL;
}

diff1d_status diff1d_get(const diff1d_job *job, const char *name, diff1d_array *array) {
    if (job->results.arrays && name && strcmp(name, "estimated_error") == 0) {
        *array = (diff1d_array){&job->estimate.error, .size = 1};
        return DIFF1D_OK;
    }
    const struct fit_dataset *of_fit = find_fit_dataset(job, name);
    if (of_fit) {
        *array = of_fit->listed.array;
        return DIFF1D_OK;
    }
    return memory_sink_get(&job->results, name, array) ? DIFF1D_OK : DIFF1D_BAD_INPUT;
}

const char *diff1d_formula(const diff1d_job *job, const char *name) {
    const struct fit_dataset *of_fit = find_fit_dataset(job, name);
    return of_fit ? of_fit->formula : NULL;
}

const char *diff1d_input_file(const diff1d_job *job, int index) {
    for (const struct section *section = job->results.arrays ? job->document.sections : NULL;
         section; section = section->next) {
        const struct entry *file = section_input_file(section);
        if (file && file->used && index-- == 0)
            return file->value;
    }
    return NULL;
}
