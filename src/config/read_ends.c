// [left], [right] and [probes].
#include "config/config.h"

// A negative h drives u away from the ambient value. It is nearly always a slip of sign.
static bool check_exchange(struct reader *reader, const struct entry *entry, formula h) {
    enum { SAMPLES = 1000 };
    const struct schedule *schedule = &reader->problem->schedule;
    struct program program;
    if (!program_compile(&reader->problem->forest, h, &program))
        return false;
    for (int i = 0; i <= (program.variables ? SAMPLES : 0); i++) {
        double t = schedule->start + (schedule->end - schedule->start) * i / SAMPLES;
        if (program_value(&program, 0, 0, t) < 0)
            return refuse_entry(reader, entry,
                                "this is negative at t = %g. Give 0 or more, at either end", t);
    }
    return true;
}

static bool read_boundary(struct reader *reader, enum side side) {
    const struct body *body = &reader->problem->body;
    struct section *section = plain(reader, side == LEFT ? SECTION_LEFT : SECTION_RIGHT);
    struct entry *value = section_find(section, "value");
    struct entry *flux = section_find(section, "flux");
    struct entry *h = section_find(section, "h");
    struct entry *ambient = section_find(section, "ambient");
    struct entry *open = flux ? flux : h;
    struct entry *any = value ? value : open;
    if (!h != !ambient)
        return refuse_entry(reader, h ? h : ambient, "h and ambient go together. Add the other");
    if (any && body->periodic)
        return refuse_entry(reader, any,
                            "a periodic grid has no ends. Remove this, or grid.periodic");
    if (any && body_area(body, body_end(body, side)) == 0)
        return refuse_entry(reader, any,
                            "the centre has no surface, and is always closed. Remove this, or give "
                            "grid.origin an inner radius");
    struct boundary *boundary = &reader->problem->boundaries[side];
    *boundary = (struct boundary){entry_quantity(reader, value), entry_quantity(reader, flux),
                                  entry_quantity(reader, h), entry_quantity(reader, ambient)};
    return exclude(reader, open, value) && !reader_failed(reader) &&
           (!h || (reader->rereads && !reader->vets) ||
            check_exchange(reader, h, boundary->h.formula));
}

static bool read_probes(struct reader *reader) {
    struct problem *problem = reader->problem;
    double left = body_end(&problem->body, LEFT);
    double right = body_end(&problem->body, RIGHT);
    double slack = 1e-12 * (fabs(left) + fabs(right));
    for (struct entry *entry = plain(reader, SECTION_PROBES)->entries; entry; entry = entry->next) {
        if (!entry->value)
            continue;
        double x = entry_number(reader, entry);
        if (!(x >= left - slack && x <= right + slack))
            return refuse_entry(reader, entry,
                                "this lies outside the body. Give an x from %.12g to %.12g", left,
                                right);
        problem->probes = arena_grow(problem->arena, problem->probes, (size_t)problem->probe_count,
                                     sizeof *problem->probes);
        if (!problem->probes)
            return false;
        problem->probes[problem->probe_count++] =
            (struct probe){.name = entry->name, .x = fmin(fmax(x, left), right)};
    }
    return true;
}

bool read_ends(struct reader *reader) {
    return read_boundary(reader, LEFT) && read_boundary(reader, RIGHT) && read_probes(reader);
}
