#include "output/checkpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/cache.h"

// Raise it whenever a vector or struct record changes its meaning.
enum { LAYOUT_VERSION = 2 };

enum { PIECE_BYTES = 4 << 20 };

// A checkpoint has one of these for each member, and then all their vectors.
struct record {
    int64_t rows;
    uint64_t checksum; // Of the record with 0 here, and of the vector.
    int64_t status, flags;
    double uptakes[2], boundary_w[2];
    double steps, roughness, lowest, highest, stable_step;
};

enum { HAS_SNAPSHOT = 1, STARTED_FLAT = 2, HAS_SOURCE_TERM = 4, LOST_FLUX = 8 };
enum { NONZERO_SHIFT = 16, NORMAL_SHIFT = 32, FIELD_BITS = 0xffff };

static struct record record_of(const struct member_state *member, int64_t rows) {
    return (struct record){
        rows,
        0,
        member->status,
        member->has_snapshot * HAS_SNAPSHOT | member->started_flat * STARTED_FLAT |
            member->has_source * HAS_SOURCE_TERM | member->lost_flux * LOST_FLUX |
            (int64_t)member->nonzero_fields << NONZERO_SHIFT |
            (int64_t)member->normal_fields << NORMAL_SHIFT,
        {member->uptakes[LEFT], member->uptakes[RIGHT]},
        {member->boundary_w[LEFT], member->boundary_w[RIGHT]},
        member->steps,
        member->roughness,
        member->lowest,
        member->highest,
        member->stable_step};
}

static struct member_state member_of(const struct record *record) {
    return (struct member_state){
        .uptakes = {record->uptakes[LEFT], record->uptakes[RIGHT]},
        .boundary_w = {record->boundary_w[LEFT], record->boundary_w[RIGHT]},
        .steps = record->steps,
        .roughness = record->roughness,
        .status = (enum fault_kind)record->status,
        .has_snapshot = record->flags & HAS_SNAPSHOT,
        .started_flat = record->flags & STARTED_FLAT,
        .has_source = record->flags & HAS_SOURCE_TERM,
        .lost_flux = record->flags & LOST_FLUX,
        .nonzero_fields = record->flags >> NONZERO_SHIFT & FIELD_BITS,
        .normal_fields = record->flags >> NORMAL_SHIFT & FIELD_BITS,
        .lowest = record->lowest,
        .highest = record->highest,
        .stable_step = record->stable_step};
}

static uint64_t checksum_of(uint64_t seed, struct record record, const struct state *state,
                            int64_t member) {
    record.checksum = 0;
    return cache_hash_words(cache_hash_words(seed + (uint64_t)member, &record, sizeof record),
                            member_field(state, member), state->field_bytes);
}

static uint64_t seed_of(const struct checkpoints *checkpoints) {
    return cache_hash(LAYOUT_VERSION, checkpoints->config, strlen(checkpoints->config));
}

int64_t checkpoints_words(int64_t members, size_t field_bytes) {
    return 2 * divide_up(members * (int64_t)(sizeof(struct record) + field_bytes), sizeof(int64_t));
}

// Where some members' records lie in the file, or else their vectors.
static struct span bytes_of(const struct checkpoints *checkpoints, int which, size_t field_bytes,
                            struct span members, bool of_vectors) {
    int64_t each = (int64_t)(of_vectors ? field_bytes : sizeof(struct record));
    int64_t first = checkpoints->offset +
                    which * checkpoints_words(checkpoints->members, field_bytes) / 2 *
                        (int64_t)sizeof(int64_t) +
                    of_vectors * checkpoints->members * (int64_t)sizeof(struct record);
    return (struct span){first + members.first * each, first + members.end * each};
}

// Writes or reads all of them.
static bool transfer(int descriptor, struct span bytes, char *memory, bool writes) {
    while (span_size(bytes) > 0) {
        size_t size = (size_t)span_size(bytes);
        ssize_t done = writes ? pwrite(descriptor, memory, size, bytes.first)
                              : pread(descriptor, memory, size, bytes.first);
        if (done <= 0)
            return false;
        bytes.first += done;
        memory += done;
    }
    return true;
}

struct span checkpoints_locate(hid_t file) {
    hid_t dataset = H5Dopen2(file, CHECKPOINTS_DATASET, H5P_DEFAULT);
    haddr_t offset = dataset > 0 ? H5Dget_offset(dataset) : HADDR_UNDEF;
    struct span bytes = {0, 0};
    if (offset != HADDR_UNDEF)
        bytes = (struct span){(int64_t)offset, (int64_t)(offset + H5Dget_storage_size(dataset))};
    h5_close(dataset);
    return bytes;
}

// Every rank has some bytes of the file in memory. The others send theirs to rank 0.
static bool gather(int descriptor, struct span bytes, char *memory, const struct ranks *ranks,
                   char *buffer) {
    if (!ranks_lead(ranks)) {
        ranks_send(ranks, 0, &bytes, sizeof bytes);
        for (int64_t i = 0; i * PIECE_BYTES < span_size(bytes); i++)
            ranks_send(ranks, 0, memory + i * PIECE_BYTES,
                       (size_t)span_size(span_piece(bytes, PIECE_BYTES, i)));
        return true;
    }
    bool written = transfer(descriptor, bytes, memory, true);
    for (int rank = 1; rank < ranks_count(ranks); rank++) {
        ranks_receive(ranks, rank, &bytes, sizeof bytes);
        for (int64_t i = 0; i * PIECE_BYTES < span_size(bytes); i++) {
            struct span piece = span_piece(bytes, PIECE_BYTES, i);
            ranks_receive(ranks, rank, buffer, (size_t)span_size(piece));
            written = written && transfer(descriptor, piece, buffer, true);
        }
    }
    return written;
}

bool checkpoints_write(const struct checkpoints *checkpoints, int which, const struct state *state,
                       bool durable, struct ranks *ranks, struct arena *arena) {
    struct span members = state->members;
    struct record *records = arena_array(arena, (size_t)span_size(members), sizeof *records);
    char *buffer = ranks ? arena_array(arena, PIECE_BYTES, 1) : NULL;
    if (!ranks_agree(ranks, arena->error))
        return false;
    uint64_t seed = seed_of(checkpoints);
    for (int64_t member = members.first; member < members.end; member++) {
        struct record *record = &records[member - members.first];
        *record = record_of(member_state(state, member), state->next_row);
        record->checksum = checksum_of(seed, *record, state, member);
    }
    int descriptor = ranks_lead(ranks) ? open(checkpoints->path,
                                              O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666)
                                       : -1;
    bool written =
        gather(descriptor, bytes_of(checkpoints, which, state->field_bytes, members, false),
               (char *)records, ranks, buffer);
    written &= gather(descriptor, bytes_of(checkpoints, which, state->field_bytes, members, true),
                      state->fields, ranks, buffer);
    if (descriptor >= 0) {
        written = written && (!durable || fdatasync(descriptor) == 0 || errno == EINVAL);
        close(descriptor);
    }
    arena_release(arena, buffer);
    arena_release(arena, records);
    return written;
}

int64_t checkpoints_rows(const struct checkpoints *checkpoints, int which, size_t field_bytes) {
    struct record record;
    int descriptor = open(checkpoints->path, O_RDONLY | O_CLOEXEC);
    bool read =
        transfer(descriptor, bytes_of(checkpoints, which, field_bytes, (struct span){0, 1}, false),
                 (char *)&record, false);
    if (descriptor >= 0)
        close(descriptor);
    return read && record.checksum != 0 ? record.rows : -1;
}

bool checkpoints_read(const struct checkpoints *checkpoints, int which, int64_t rows,
                      struct state *state, struct arena *arena) {
    struct span members = state->members;
    struct record *records = arena_array(arena, (size_t)span_size(members), sizeof *records);
    int descriptor = open(checkpoints->path, O_RDONLY | O_CLOEXEC);
    bool is_whole =
        records &&
        transfer(descriptor, bytes_of(checkpoints, which, state->field_bytes, members, false),
                 (char *)records, false) &&
        transfer(descriptor, bytes_of(checkpoints, which, state->field_bytes, members, true),
                 state->fields, false);
    uint64_t seed = seed_of(checkpoints);
    for (int64_t member = members.first; is_whole && member < members.end; member++) {
        const struct record *record = &records[member - members.first];
        is_whole =
            record->rows == rows && record->checksum == checksum_of(seed, *record, state, member);
        *member_state(state, member) = member_of(record);
    }
    if (descriptor >= 0)
        close(descriptor);
    arena_release(arena, records);
    return is_whole;
}
