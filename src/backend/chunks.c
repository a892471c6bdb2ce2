#include "backend/chunks.h"

struct chunk chunk_at(const struct stencil *stencil, int64_t kept, int64_t halo, int64_t index) {
    int64_t points = stencil->points;
    struct chunk chunk = {.index = index,
                          .keep = span_piece((struct span){0, points}, kept, index)};
    chunk.last = chunk.keep.end == points;
    chunk.window = span_widen(stencil, chunk.keep, halo);
    chunk.seam = stencil->periodic && index == 0 ? halo : 0;
    for (int64_t turn = -1; turn <= 1; turn++) {
        struct span part =
            span_overlap(chunk.window, (struct span){turn * points, (turn + 1) * points});
        if (span_size(part) > 0)
            chunk.copies[chunk.copy_count++] =
                (struct chunk_copy){turn == 1, part.first - turn * points,
                                    part.first - chunk.window.first, span_size(part)};
    }
    return chunk;
}

bool chunks_pass(const struct stencil *stencil, int64_t kept, int64_t halo,
                 const struct chunk_steps *steps, void *context) {
    struct chunk previous = {.last = false};
    for (int64_t index = 0; !previous.last; index++) {
        struct chunk chunk = chunk_at(stencil, kept, halo, index);
        if (!steps->upload(context, &chunk) ||
            (index > 0 && !steps->download(context, &previous)) || !steps->compute(context, &chunk))
            return false;
        previous = chunk;
    }
    return steps->download(context, &previous);
}
