// Sees every member of a sweep before the first step: refuses the first that is invalid, and finds
// what all must share. They take one method, and one step or series, which the stiffest sets.
#include <string.h>

#include "backend/host.h"
#include "model/coverage.h"
#include "model/initial.h"
#include "model/laws.h"
#include "model/method.h"
#include "model/stability.h"
#include "model/tabulate.h"
#include "solver/job.h"

// Members that stand out, each by the lowest score of its kind.
enum trait {
    STIFFEST,  // By its stable step.
    HARDEST,   // The exponential method cannot take it.
    UNCOVERED, // It reads a table beyond its span.
    FLATTEST,  // By the range of u over its size, which single precision must resolve.
    TRAIT_COUNT
};

struct findings {
    double scores[TRAIT_COUNT], members[TRAIT_COUNT];
    bool moves_grid, keeps_state;
    unsigned columns;
    int constant_count;
};

static const struct findings NO_FINDINGS = {{INFINITY, INFINITY, INFINITY, INFINITY},
                                            .members = {INFINITY, INFINITY, INFINITY, INFINITY}};

struct inspector {
    const diff1d_job *job;
    struct span members;
    atomic_llong *first_invalid;
    struct findings findings;
    struct error error;
};

// Of two members with one score, the earlier stands out.
static void merge(struct findings *all, const struct findings *later) {
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        if (later->scores[trait] < all->scores[trait] || isinf(all->members[trait])) {
            all->scores[trait] = later->scores[trait];
            all->members[trait] = later->members[trait];
        }
    }
    all->moves_grid |= later->moves_grid;
    all->keeps_state |= later->keeps_state;
    all->columns |= later->columns;
    all->constant_count = (int)greatest(all->constant_count, later->constant_count);
}

static bool grids_differ(const struct body *a, const struct body *b) {
    for (int i = 0; i < a->layer_count; i++)
        if (a->layers[i].left != b->layers[i].left ||
            a->layers[i].thickness != b->layers[i].thickness ||
            a->layers[i].grading != b->layers[i].grading)
            return true;
    return false;
}

static struct findings describe(struct member *member, const struct problem *first) {
    struct problem *problem = &member->passenger.problem;
    double index = (double)member->index;
    double range = problem->highest - problem->lowest;
    struct findings findings = {
        {[STIFFEST] = problem->stable_step,
         [HARDEST] = laws_obstacle(problem) || problem->grows ? 0 : INFINITY,
         [UNCOVERED] = coverage_check(problem, false) ? 0 : INFINITY,
         [FLATTEST] = range > 0 ? range / fmax(-problem->lowest, problem->highest) : INFINITY},
        {index, index, index, index},
        grids_differ(&problem->body, &first->body),
        problem->sampling.row_size > problem->sampling.columns,
        .constant_count = laws_constants(problem, LAW_COUNT, NULL)};
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        findings.columns |= (unsigned)column_needed(problem->chain.form, column) << column;
    return findings;
}

static bool check_restored(struct member *member, const diff1d_job *job) {
    struct problem *problem = &member->passenger.problem;
    int64_t place = member->index - job->roster.own.first;
    if (!span_holds(job->roster.own, member->index) ||
        job->roster.standings[place].status != FAULT_NONE)
        return true;
    problem->field = roster_field(&job->roster, problem, member->index);
    return readings_match(problem, host_summarise(problem, problem->field),
                          job->roster.stored[place]) ||
           refuse_damaged(job, &member->error);
}

static bool survey(struct member *member, const diff1d_job *job, int64_t index) {
    struct problem *problem = &member->passenger.problem;
    return member_derive(member, &job->document, &job->problem, index, true) &&
           (job->resumes ? check_restored(member, job) : initial_fill(problem, NULL, NULL)) &&
           stability_survey(problem, job_first_time(job), !job->resumes);
}

static bool blame(struct member *member, struct error *error) {
    ensemble_blame(&member->passenger.problem.ensemble, member->index, &member->error);
    *error = member->error;
    return false;
}

static void inspect(void *context) {
    struct inspector *inspector = context;
    _Alignas(16) char room[32 << 10];
    struct member member = {.room = room, .room_bytes = sizeof room};
    for (int64_t index = inspector->members.first;
         index < least(inspector->members.end, *inspector->first_invalid); index++) {
        if (survey(&member, inspector->job, index)) {
            struct findings own = describe(&member, &inspector->job->problem);
            merge(&inspector->findings, &own);
        } else {
            blame(&member, &inspector->error);
            *inspector->first_invalid = index;
            inspector->members.end = index;
        }
        member_release(&member);
    }
}

static bool inspect_all(diff1d_job *job, struct findings *findings) {
    struct span own = job->roster.own;
    int count = (int)least(job->problem.threads, span_size(own));
    atomic_llong first_invalid = NO_POINT;
    struct inspector *inspectors = arena_array(&job->arena, (size_t)count, sizeof *inspectors);
    if (!inspectors)
        return false;
    for (int i = 0; i < count; i++)
        inspectors[i] =
            (struct inspector){job, span_piece(own, divide_up(span_size(own), count), i),
                               &first_invalid, .findings = NO_FINDINGS};
    threads_run(inspect, inspectors, sizeof *inspectors, count);
    for (int i = 0; i < count && !failed(&job->error); i++) {
        merge(findings, &inspectors[i].findings);
        job->error = inspectors[i].error;
    }
    return !failed(&job->error);
}

static bool combine_findings(diff1d_job *job, struct findings *findings) {
    double minima[TRAIT_COUNT + 2] = {[TRAIT_COUNT] = !findings->moves_grid,
                                      !findings->keeps_state};
    memcpy(minima, findings->scores, sizeof findings->scores);
    if (!ranks_combine(job->ranks, minima, TRAIT_COUNT + 2, 0, &job->error))
        return false;
    for (int trait = 0; trait < TRAIT_COUNT; trait++) {
        findings->members[trait] =
            findings->scores[trait] == minima[trait] ? findings->members[trait] : INFINITY;
        findings->scores[trait] = minima[trait];
    }
    findings->moves_grid = minima[TRAIT_COUNT] == 0;
    findings->keeps_state = minima[TRAIT_COUNT + 1] == 0;
    return ranks_combine(job->ranks, findings->members, TRAIT_COUNT, 0, &job->error);
}

// Members are derived in silence. The warnings of those that stand out are given here.
static void warn_for_members(diff1d_job *job, const struct findings *findings) {
    for (int trait = UNCOVERED; trait <= FLATTEST; trait++) {
        struct member member = {.room = NULL};
        struct problem *problem = &member.passenger.problem;
        if (isfinite(findings->scores[trait]) &&
            survey(&member, job, (int64_t)findings->members[trait])) {
            problem->messenger = &job->messenger;
            coverage_check(problem, true);
            job->problem.lowest = problem->lowest;
            job->problem.highest = problem->highest;
        }
        member_release(&member);
    }
}

// The member that is likeliest to rule a method or a step out speaks for all.
static bool settle_method(diff1d_job *job, const struct findings *findings) {
    struct problem *first = &job->problem;
    bool step_decides = first->schedule.fixed && first->method != METHOD_EXPONENTIAL;
    struct member member = {.room = NULL};
    struct problem *lead = &member.passenger.problem;
    double whole_step = 0;
    if (survey(
            &member, job,
            (int64_t)findings
                ->members[step_decides || isinf(findings->scores[HARDEST]) ? STIFFEST : HARDEST])) {
        lead->stable_step = findings->scores[STIFFEST];
        whole_step = method_settle(lead, job->resumes ? job->saved.whole_step : 0);
    }
    first->method = lead->method;
    first->schedule.dt = lead->schedule.dt;
    first->chain.form |= lead->chain.form & FORM_SERIES;
    first->stable_step = lead->stable_step;

    bool settled =
        (whole_step > 0 && tabulate_scale(lead, whole_step)) || blame(&member, &job->error);
    member_release(&member);
    return settled && tabulate(first) && tabulate_scale(first, whole_step);
}

bool vet_members(diff1d_job *job) {
    struct problem *first = &job->problem;
    struct findings findings = NO_FINDINGS;
    double began = clock_seconds();
    if (!inspect_all(job, &findings) || !combine_findings(job, &findings))
        return false;
    job->roster.vetting_seconds = clock_seconds() - began;
    job->roster.plan = (struct fleet_plan){span_size(job->roster.own), findings.columns,
                                           .constant_count = findings.constant_count};
    first->ensemble.moves_grid = findings.moves_grid;
    first->ensemble.keeps_state = findings.keeps_state;
    if (findings.keeps_state)
        sampling_keep_state(&first->sampling, &first->body);
    warn_for_members(job, &findings);
    bool settled = settle_method(job, &findings);
    arena_release(&job->arena, job->roster.stored);
    return settled;
}
