/* The memory of a batch of calls: laid out, poisoned and guarded before, checked after.
 *
 * Packed batches are the timed ones, with guard bytes between buffers. A fenced batch is one call
 * whose buffers each end, or start, at memory that faults on any access: that catches reads too.
 * A sealed batch is one timed call whose large inputs are read-only, which spares copying and
 * comparing them for every call. */
#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "kernelgate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define GUARD 64
#define FENCE ((uint64_t)1 << 20)
#define WARM_BYTES 65536
#define NO_SEED UINT64_MAX

typedef struct {
    unsigned char *start; /* of the usable memory; a fence lies on either side */
    uint64_t size;
} region;

/* One argument's buffers: one a call for outputs, one a seed for inputs, one in all for scratch. */
typedef struct {
    unsigned char *first;
    uint64_t stride, copies;
    region own;
    unsigned char pattern[GUARD + 4];
} column;

struct kg_batch {
    const kg_case *c;
    enum kg_placement placement;
    region shared;
    uint64_t used;
    column columns[KG_MAX_ARGS];
    kg_frame *frames;
    uint64_t *frame_seed; /* the seed that each frame, and each input lane, is set up for */
    uint64_t *lane_seed, lanes;
    uint64_t sealed_calls, turn; /* which seed is in which lane moves on by turns */
    volatile bool sealed;
    bool scratch_ready;
    /* Per seed and buffer, the last output that passed: most kernels repeat it bit for bit. */
    unsigned char **accepted;
};

static uint64_t round_up(uint64_t n, uint64_t step) { return (n + step - 1) / step * step; }

static void *allocate(uint64_t count, uint64_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) kg_fail(KG_ERROR, "out of memory. Use a smaller case");
    return memory;
}

static region fenced_region(uint64_t bytes) {
    uint64_t size = round_up(bytes + 1, (uint64_t)sysconf(_SC_PAGESIZE));
    unsigned char *all = mmap(NULL, size + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (all == MAP_FAILED || mprotect(all + FENCE, size, PROT_READ | PROT_WRITE))
        kg_fail(KG_ERROR, "out of memory. Use a smaller case");
    return (region){all + FENCE, size};
}

static void release(region r) {
    if (r.start) munmap(r.start - FENCE, r.size + 2 * FENCE);
}

static uint64_t largest(const kg_case *c, uint64_t index) {
    uint64_t most = 0;
    for (uint64_t seed = 0; seed < c->seeds; seed++) {
        const kg_buffer *b = kg_buffers(c, seed) + index;
        if (b->bytes + b->overread > most) most = b->bytes + b->overread;
    }
    return most;
}

static bool is_fenced(const kg_batch *batch) {
    return batch->placement == KG_FENCE_AFTER || batch->placement == KG_FENCE_BEFORE;
}

static bool is_sealable(const kg_batch *batch, uint64_t role) {
    return batch->placement == KG_SEALED && role == KG_INPUT;
}

bool kg_scratch_is_fixed(const kg_case *c) {
    const kg_buffer *b = kg_buffers(c, 0);
    for (uint64_t i = 0; i < c->buffers; i++)
        for (uint64_t seed = 1; b[i].role == KG_SCRATCH && seed < c->seeds; seed++)
            if (kg_buffers(c, seed)[i].bytes != b[i].bytes) return false;
    return true;
}

kg_batch *kg_batch_new(const kg_case *c, uint64_t capacity, enum kg_placement placement) {
    kg_batch *batch = allocate(1, sizeof *batch);
    uint64_t lanes = capacity < c->seeds ? capacity : c->seeds;
    uint64_t step = c->align > GUARD ? c->align : GUARD, offsets[KG_MAX_ARGS], total = step;
    *batch = (kg_batch){.c = c, .placement = placement, .lanes = lanes};
    batch->frames = allocate(capacity, sizeof(kg_frame));
    batch->frame_seed = memset(allocate(capacity, 8), 0xff, capacity * 8);
    batch->lane_seed = memset(allocate(lanes, 8), 0xff, lanes * 8);
    batch->accepted = allocate(c->seeds * c->buffers, sizeof(void *));
    for (uint64_t i = 0; i < c->buffers; i++) {
        column *col = &batch->columns[i];
        uint64_t role = kg_buffers(c, 0)[i].role;
        /* A signalling NaN, which arithmetic changes, and another for each argument, so that
         * copying one buffer's guard over another's shows. */
        unsigned char mark = (unsigned char)(0xa5 + 7 * i);
        unsigned char word[4] = {mark, mark, (unsigned char)(0x81 + i), i % 2 ? 0xff : 0x7f};
        for (uint64_t at = 0; at < sizeof col->pattern; at++) col->pattern[at] = word[at % 4];
        col->copies = role == KG_INPUT ? lanes : role == KG_SCRATCH ? 1 : capacity;
        col->stride = role == KG_RETURN ? 0 : round_up(largest(c, i) + GUARD, step);
        if (is_sealable(batch, role)) {
            col->copies = c->seeds;
            col->own = fenced_region(step + col->copies * col->stride);
            col->first = col->own.start + step;
        } else if (is_fenced(batch) && role != KG_RETURN) {
            col->own = fenced_region(col->stride);
        } else {
            offsets[i] = total;
            total += col->copies * col->stride + step;
        }
    }
    batch->shared = fenced_region(batch->used = total);
    for (uint64_t i = 0; i < c->buffers; i++)
        if (!batch->columns[i].own.start) batch->columns[i].first = batch->shared.start + offsets[i];
    return batch;
}

void kg_batch_free(kg_batch *batch) {
    release(batch->shared);
    for (uint64_t i = 0; i < batch->c->buffers; i++) release(batch->columns[i].own);
    for (uint64_t i = 0; i < batch->c->seeds * batch->c->buffers; i++) free(batch->accepted[i]);
    free(batch->accepted), free(batch->lane_seed), free(batch->frame_seed), free(batch->frames);
    free(batch);
}

/* A buffer and the guard bytes around it. */
typedef struct {
    unsigned char *low, *data, *end, *high;
} extent;

static extent extent_of(const kg_batch *batch, const kg_buffer *b, uint64_t index, uint64_t slot) {
    const column *col = &batch->columns[index];
    if (!is_fenced(batch)) {
        if (is_sealable(batch, b->role))
            slot = (uint64_t)(b - kg_buffers(batch->c, 0)) / batch->c->buffers + batch->turn;
        unsigned char *data = col->first + (slot < col->copies ? slot : slot % col->copies) * col->stride;
        return (extent){data - GUARD, data, data + b->bytes, data + b->bytes + GUARD};
    }
    unsigned char *data = col->own.start, *high = data + col->own.size;
    if (batch->placement == KG_FENCE_AFTER)
        data = high - round_up(b->bytes + b->overread, batch->c->align);
    return (extent){col->own.start, data, data + b->bytes, high};
}

static void write_guard(const column *col, unsigned char *from, const unsigned char *to) {
    const unsigned char *pattern = col->pattern + (uintptr_t)from % 4;
    for (; to - from >= GUARD; from += GUARD) memcpy(from, pattern, GUARD);
    if (from < to) memcpy(from, pattern, (size_t)(to - from));
}

static const unsigned char *broken_guard(const column *col, const unsigned char *from,
                                         const unsigned char *to) {
    if (to - from == GUARD && !memcmp(from, col->pattern + (uintptr_t)from % 4, GUARD)) return NULL;
    for (; from < to; from++)
        if (*from != col->pattern[(uintptr_t)from % 4]) return from;
    return NULL;
}

static void fill(kg_batch *batch, const kg_buffer *b, uint64_t index, uint64_t slot) {
    extent e = extent_of(batch, b, index, slot);
    write_guard(&batch->columns[index], e.low, e.data);
    write_guard(&batch->columns[index], e.end, e.high);
    if (b->before_at)
        memcpy(e.data, KG_AT(batch->c, b->before_at), b->bytes);
    else
        memset(e.data, 0xff, b->bytes);
}

static void set_up_frame(kg_batch *batch, uint64_t slot, uint64_t seed) {
    const kg_case *c = batch->c;
    kg_frame *frame = &batch->frames[slot];
    memcpy(frame, KG_AT(c, c->frames_at) + seed * sizeof *frame,
           offsetof(kg_frame, stack) + 8 * c->stack_words);
    for (uint64_t i = 0; i < c->buffers; i++) {
        const kg_buffer *b = kg_buffers(c, seed) + i;
        if (b->role == KG_RETURN) continue;
        unsigned char *data = extent_of(batch, b, i, slot).data;
        memcpy((char *)frame + b->frame_offset, &data, sizeof data);
    }
    batch->frame_seed[slot] = seed;
}

static void protect(const kg_batch *batch, int access) {
    for (uint64_t i = 0; i < batch->c->buffers; i++) {
        region r = batch->columns[i].own;
        if (r.start) mprotect(r.start, r.size, access);
    }
}

/* After 0, 1, 2, 4... rounds of the seeds, each moves to another's address. */
static void seal_inputs(kg_batch *batch) {
    const kg_case *c = batch->c;
    uint64_t calls = batch->sealed_calls++, rounds = calls / c->seeds;
    if (calls % c->seeds || rounds & (rounds - 1)) return;
    protect(batch, PROT_READ | PROT_WRITE);
    batch->turn++, batch->frame_seed[0] = NO_SEED;
    for (uint64_t i = 0; i < c->seeds * c->buffers; i++)
        if (kg_buffers(c, 0)[i].role == KG_INPUT) fill(batch, kg_buffers(c, 0) + i, i % c->buffers, 0);
    protect(batch, PROT_READ);
    batch->sealed = true;
}

/* Copying pulls its source into the cache too. Reading the buffers once more puts them last. */
static void warm(const kg_batch *batch) {
    if (batch->placement != KG_PACKED || batch->shared.size > WARM_BYTES) return;
    for (uint64_t at = 0; at < batch->used; at += 64) (void)((volatile char *)batch->shared.start)[at];
}

/* Seeds go round with the calls, so the same addresses keep getting other inputs. */
kg_frame *kg_batch_prepare(kg_batch *batch, uint64_t first_call, uint64_t count) {
    const kg_case *c = batch->c;
    if (batch->placement == KG_SEALED) seal_inputs(batch);
    for (uint64_t slot = 0; slot < count; slot++) {
        uint64_t seed = (first_call + slot) % c->seeds;
        bool new_inputs = slot < c->seeds && batch->lane_seed[slot] != seed;
        if (batch->frame_seed[slot] != seed) set_up_frame(batch, slot, seed);
        for (uint64_t i = 0; i < c->buffers; i++) {
            const kg_buffer *b = kg_buffers(c, seed) + i;
            bool due = b->role == KG_INPUT     ? new_inputs && batch->placement != KG_SEALED
                       : b->role == KG_SCRATCH ? slot == 0 && !batch->scratch_ready
                                               : b->role != KG_RETURN;
            if (due) fill(batch, b, i, slot);
        }
        if (new_inputs) batch->lane_seed[slot] = seed;
    }
    /* Scratch memory is poisoned for each fenced call; timed calls find what the last one left. */
    batch->scratch_ready = !is_fenced(batch) && kg_scratch_is_fixed(c);
    warm(batch);
    return batch->frames;
}

void kg_batch_forget_inputs(kg_batch *batch) {
    for (uint64_t lane = 0; lane < batch->lanes; lane++) batch->lane_seed[lane] = NO_SEED;
}

static _Noreturn void out_of_bounds(const kg_batch *batch, const kg_buffer *b, extent e,
                                    const unsigned char *at, uint64_t call, const char *did) {
    bool before = at < e.data;
    kg_fail_call(batch->c, KG_WRONG, call,
                 "argument %" PRIu64 ": %s %s its %" PRIu64 " bytes, at byte offset %td%s",
                 b->position, did, before ? "before the start of" : "past the end of", b->bytes,
                 at - e.data,
                 !before && (b->role == KG_INPUT || b->role == KG_INOUT) ? " (overread= allows reading there)" : "");
}

static const void *returned(const kg_batch *batch, uint64_t slot) {
    const kg_frame *frame = &batch->frames[slot];
    return batch->c->returns_float ? &frame->returned_float : &frame->returned_int;
}

static void check_values(kg_batch *batch, const kg_buffer *b, const void *actual, uint64_t call) {
    const kg_case *c = batch->c;
    unsigned char **accepted = &batch->accepted[b - kg_buffers(c, 0)];
    kg_mismatch found;
    if (!b->expected_at || (*accepted && memcmp(actual, *accepted, b->bytes) == 0)) return;
    if (!kg_values_match(c, b, actual, &found)) {
        if (b->role == KG_RETURN) kg_fail_call(c, KG_WRONG, call, "return value, %s", found.text);
        kg_fail_call(c, KG_WRONG, call, "argument %" PRIu64 ", %s", b->position, found.text);
    }
    if (!*accepted) *accepted = allocate(b->bytes, 1);
    memcpy(*accepted, actual, b->bytes);
}

static void check_buffer(kg_batch *batch, const kg_buffer *b, uint64_t index, uint64_t slot,
                         uint64_t call) {
    const column *col = &batch->columns[index];
    if (b->role == KG_RETURN) {
        check_values(batch, b, returned(batch, slot), call);
        return;
    }
    if (slot >= col->copies) return; /* shared with an earlier call of the batch */
    if (is_sealable(batch, b->role) && batch->sealed) return;
    extent e = extent_of(batch, b, index, slot);
    kg_mismatch found;
    if (b->role == KG_OUTPUT || b->role == KG_INOUT) check_values(batch, b, e.data, call);
    if (b->role == KG_INPUT && !kg_input_intact(batch->c, b, e.data, &found))
        kg_fail_call(batch->c, KG_WRONG, call, "argument %" PRIu64 ", %s", b->position, found.text);
    const unsigned char *at = broken_guard(col, e.end, e.high);
    if (at || (at = broken_guard(col, e.low, e.data))) out_of_bounds(batch, b, e, at, call, "wrote");
}

void kg_batch_validate(kg_batch *batch, uint64_t first_call, uint64_t count) {
    const kg_case *c = batch->c;
    for (uint64_t slot = 0; slot < count; slot++) {
        const kg_buffer *buffers = kg_buffers(c, (first_call + slot) % c->seeds);
        for (uint64_t i = 0; i < c->buffers; i++)
            check_buffer(batch, buffers + i, i, slot, first_call + slot);
        kg_state->validated[kg_state->side]++;
    }
}

/* Take a fenced call's buffers away for a moment: a thread that is still at work faults. */
void kg_batch_expect_quiet(kg_batch *batch) {
    protect(batch, PROT_NONE);
    usleep(500);
    protect(batch, PROT_READ | PROT_WRITE);
}

/* Fails the call if a faulting address lies in or beside one of its buffers. A write to a sealed
 * input may go ahead, which returns true: the inputs are then compared after each call. */
bool kg_batch_handle_fault(kg_batch *batch, const void *address, uint64_t call) {
    const unsigned char *at = address;
    for (uint64_t i = 0; i < batch->c->buffers; i++) {
        const kg_buffer *b = kg_buffers(batch->c, call % batch->c->seeds) + i;
        region r = batch->columns[i].own;
        if (!r.start || at < r.start - FENCE || at >= r.start + r.size + FENCE) continue;
        bool inside = at >= r.start && at < r.start + r.size;
        if (inside && batch->placement == KG_SEALED) {
            protect(batch, PROT_READ | PROT_WRITE);
            batch->sealed = false;
            return true;
        }
        if (inside)
            kg_fail_call(batch->c, KG_WRONG, call,
                         "argument %" PRIu64 ": still in use by another thread after the return",
                         b->position);
        out_of_bounds(batch, b, extent_of(batch, b, i, 0), at, call, "read or wrote");
    }
    return false;
}

const void *kg_batch_output(const kg_batch *batch, const kg_buffer *b, uint64_t index) {
    return b->role == KG_RETURN ? returned(batch, 0) : extent_of(batch, b, index, 0).data;
}
