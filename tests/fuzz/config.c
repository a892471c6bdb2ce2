#include "fuzz/fuzz.h"

#include "solver/job.h"

static bool is_small(const struct problem *problem) {
    return (double)problem->body.points * (double)member_count(problem) < 2000;
}

// Small problems are also prepared. Keys that name files are dropped.
static bool read_text(char *text, struct arena *arena) {
    diff1d_job *job = diff1d_create();
    bool read = document_parse(&job->document, "config", text, &job->arena);
    for (struct section *section = job->document.sections; read && section; section = section->next)
        if (section_find(section, "file"))
            section_find(section, "file")->value = NULL;
    read = read && config_read(&job->document, NULL, NULL, &job->problem);
    job->problem.threads = 1;
    read = read && (!is_small(&job->problem) || job_settle(job));
    *arena->error = job->error;
    diff1d_destroy(job);
    return read;
}
