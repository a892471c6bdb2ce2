#include "job/run.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "accuracy/choose.h"
#include "accuracy/verify.h"
#include "driver/placement.h"
#include "driver/view.h"
#include "job/answers.h"
#include "job/derivatives.h"
#include "job/file_loop.h"
#include "job/report.h"
#include "output/memory.h"
#include "output/remote.h"

// Called before the members are checked, to refuse at once, and again when all datasets are known.
static bool check_room(const struct file_run *run) {
    const struct plan *plan = &run->simulation->plan;
    return run->lock->is_part || !ranks_lead(plan->environment->ranks) ||
           lock_check_room(run->lock, result_bytes(&plan->datasets, &plan->config->model),
                           plan->arena->error);
}

// Plans the run. The file's config names the chosen method, so that a resumed run keeps it.
static bool prepare(const struct file_run *run, bool will_run, struct provenance *provenance) {
    struct plan *plan = &run->simulation->plan;
    struct state *state = &run->simulation->state;
    plan->checkpoint_path = run->lock->checkpoints;
    if (!plan_outline(plan, state) || !check_room(run) || !plan_complete(plan, state, will_run) ||
        !check_room(run))
        return false;
    if (run->handler) {
        struct datasets one_row = plan->datasets;
        one_row.rows = 1;
        placement_check_memory(plan, datasets_bytes(&one_row, sizeof(double)));
    }

    if (model_chooses_grid(&plan->config->model))
        choice_record(plan->config, run->document);
    document_resolve(run->document, run->document->unlabelled[SECTION_TIME], "method",
                     plan->stepping.method->name);
    if (!plan->saved && !method_uses_tolerance(plan->stepping.method, &plan->config->model))
        document_resolve(run->document, run->document->unlabelled[SECTION_TIME], "tolerance", NULL);
    const char *config = document_text(run->document);
    run->lock->overwrite |= plan->config->options.output.overwrite;
    *provenance = (struct provenance){
        .config = config,
        .first_config = plan->saved ? plan->saved->provenance.first_config : config,
        .method = plan->stepping.method->name,
        .device = DEVICE_NAMES[plan->device],
        .unit_step = plan->stepping.unit_step,
        .estimated_error = NAN,
        .replaces = run->lock->overwrite,
        .fit = plan->saved ? plan->saved->provenance.fit : run->fit};
    return !failed(plan->arena->error);
}

bool run_check(const struct file_run *run) {
    struct environment *environment = run->simulation->plan.environment;
    struct provenance provenance;
    if (!prepare(run, false, &provenance) || !ranks_agree(environment->ranks, &environment->error))
        return false;
    report_check(run->simulation, provenance.config, run->lock->final);
    return true;
}

static bool check_name_free(const struct file_run *run) {
    const struct plan *plan = &run->simulation->plan;
    bool overwrite = plan->config->options.output.overwrite;
    run->lock->overwrite |= overwrite;
    return !ranks_lead(plan->environment->ranks) ||
           lock_check_free(run->lock, run->lock->overwrite,
                           overwrite || (run->resumption && run->resumption->is_part),
                           plan->arena->error);
}

// Looks for an existing result before taking the lock, so that a refusal touches nothing, and again
// under the lock.
static bool start_and_lock(const struct file_run *run) {
    const struct plan *plan = &run->simulation->plan;
    return check_name_free(run) && simulation_start(run->simulation) &&
           (!ranks_lead(plan->environment->ranks) ||
            (lock_take(run->lock, plan->arena->error) && check_name_free(run)));
}

static bool complete_file(struct result *result, const struct provenance *provenance,
                          double solve_seconds, struct lock *lock, struct error *error) {
    bool whole = result_write_outcome(result, provenance, solve_seconds, error) &&
                 result_sync(result, error);
    result_close(result);
    if (!whole || !lock_rename_to_final(lock, error))
        return false;
    unlink(lock->checkpoints);
    return true;
}

// Rank 0 writes the file, and opens it only when no other rank can still be reading it.
static bool solve(const struct file_run *run, const struct provenance *provenance,
                  struct result *result) {
    struct simulation *simulation = run->simulation;
    const struct plan *plan = &simulation->plan;
    struct ranks *ranks = plan->environment->ranks;
    struct error *error = plan->arena->error;
    if (!ranks_agree(ranks, error) ||
        (ranks_lead(ranks) && !file_loop_open(run, provenance, result)) ||
        !ranks_agree(ranks, error))
        return false;

    struct remote_sink remote;
    remote_sink_open(&remote, &plan->datasets, ranks);
    struct callback_sink callback = {.next = ranks_lead(ranks) ? &result->sink : &remote.sink,
                                     .handler = run->handler,
                                     .context = run->handler_context};
    if (run->handler &&
        !callback_sink_open(&callback, &plan->config->model, &plan->first, plan->arena))
        return false;
    if (run->handler && plan->saved &&
        !saved_copy_dataset(plan->saved, result, &callback.row.sink, DATASET_POSITION, plan->arena))
        return false;
    report_start(simulation);
    return file_loop_run(run, provenance, result, run->handler ? &callback.sink : callback.next);
}

bool run_to_file(const struct file_run *run) {
    struct simulation *simulation = run->simulation;
    const struct plan *plan = &simulation->plan;
    struct error *error = plan->arena->error;
    struct provenance provenance;
    if (!prepare(run, true, &provenance) || !start_and_lock(run) || !simulation_open(simulation))
        return false;
    provenance.streamed =
        plan->device == DEVICE_GPU && gpu_plan_overflows(&plan->gpu_plan, &plan->workload);

    struct result result = {.file = 0};
    struct verification verification = {.estimate = run->expected, .wants_cause = true};
    const char *answers = NULL;
    if (solve(run, &provenance, &result) && ranks_lead(plan->environment->ranks) &&
        derivatives_store(simulation, &result.sink)) {
        if (plan->device != DEVICE_GPU && !plan->environment->ranks)
            simulation_close(simulation); // Comparison runs can then use its memory.
        verify_run(simulation, &result.sink, &verification);
        answers = answers_text(plan, &result.sink);
        provenance.estimated_error = verification.estimate.error;
        complete_file(&result, &provenance,
                      (plan->saved ? plan->saved->solve_seconds : 0) +
                          simulation->statistics.solve_seconds,
                      run->lock, error);
    }
    result_close(&result);
    if (failed(error)) {
        if (run->lock->is_part && ranks_lead(plan->environment->ranks))
            report_unfinished(simulation, run->lock->part, result.troubled);
        return false;
    }

    simulation_warn(simulation);
    if (!failed(error))
        report_summary(simulation, run->lock->final, verification.summary.text, answers);
    return simulation_check_members(simulation, run->lock->final);
}

bool run_finish(const struct saved *saved, const struct config *config, struct lock *lock,
                const struct messenger *messenger, struct arena *arena) {
    const struct provenance *provenance = &saved->provenance;
    struct error *error = arena->error;
    struct system first = {.arena.error = error, .threads = 1};
    struct datasets datasets;
    struct result result = {.file = 0};

    // Without --force, a .part file may replace only the finished result that it extends.
    lock->overwrite =
        config->options.output.overwrite ||
        (provenance->replaces && strcmp(provenance->config, provenance->first_config) != 0);
    bool described = view_describe(saved, config, &first, &datasets, arena);
    datasets.rows = saved->rows;
    datasets.checkpoint_words = span_size(saved->checkpoints) / (int64_t)sizeof(int64_t);
    if (described && lock_check_free(lock, lock->overwrite, true, error) &&
        lock_check_room(lock, result_bytes(&datasets, &config->model), error) &&
        saved_check_last_row(saved, &datasets, arena)) {
        if (result_create(&result, &datasets, &config->model, &first, provenance, lock, arena) &&
            saved_copy(saved, &result, arena))
            complete_file(&result, provenance, NAN, lock, error);
        result_close(&result);
    }
    arena_free(&first.arena);
    if (failed(error))
        return false;

    tell(messenger, DIFF1D_NEWS, "wrote %s: %lld snapshots, up to t = %g", lock->final,
         (long long)saved->rows, saved->times[saved->rows - 1]);
    return unlink(lock->part) == 0 ||
           fail(error, "cannot remove %s: %s", lock->part, strerror(errno));
}
