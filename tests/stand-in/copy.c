/* Copies and fills. Each leaves a line in the record when it is enqueued, and moves its bytes when
 * its queue gets that far. */
#include "stand_in.h"

static Object *find_range(uint64_t address, size_t bytes) {
    Object *memory = find_memory(address);
    if (memory && bytes <= memory->bytes - (address - memory->address)) return memory;
    violation("%zu bytes at " HEX " are not allocated", bytes, address);
    return NULL;
}

/* Device memory or pinned memory. */
int device_place(Place *place, uint64_t address, size_t bytes) {
    Object *memory = find_range(address, bytes);
    REQUIRE(memory, INVALID_VALUE);
    *place = memory->is_pinned ? (Place){address, PINNED, 0, refer(memory)} : (Place){address, ON_DEVICE, memory->device, refer(memory)};
    return OK;
}

/* Pinned memory or pageable memory. */
int host_place(Place *place, const void *pointer, size_t bytes) {
    REQUIRE(pointer || !bytes, INVALID_VALUE);
    *place = (Place){ADDRESS(pointer), PAGEABLE, 0, {0}};
    if (find_memory(place->address)) TRY(device_place(place, place->address, bytes));
    if (place->kind != ON_DEVICE) return OK;
    violation("device memory is given as the host's");
    return INVALID_VALUE;
}

int make_fill(Work *work, uint64_t to, unsigned value, unsigned element, size_t count) {
    REQUIRE((element == 1 || element == 2 || element == 4) && to % element == 0 && count <= SIZE_MAX / element, INVALID_VALUE);
    *work = (Work){.type = FILL, .bytes = count * element, .pattern = {value}, .element = element};
    return device_place(&work->to, to, work->bytes);
}

/* The bytes from the start of the first row to the end of the last. */
static size_t extent(const Work *work, size_t pitch) { return work->bytes + (work->rows > 1 ? (work->rows - 1) * pitch : 0); }

/* Device memory or pinned memory, for all of the work's rows. */
int place_rows(Place *place, uint64_t address, size_t pitch, const Work *work) {
    REQUIRE(work->rows <= 1 || pitch >= work->bytes, INVALID_VALUE);
    return device_place(place, address, extent(work, pitch));
}

int make_fill_of_rows(Work *work, const FillParameters *fill) {
    REQUIRE(fill->width && fill->height, INVALID_VALUE);
    TRY(make_fill(work, fill->to, fill->value, fill->element, fill->width));
    REQUIRE(fill->height == 1 || fill->pitch % fill->element == 0, INVALID_VALUE);
    work->rows = fill->height, work->to_pitch = fill->pitch;
    return place_rows(&work->to, fill->to, fill->pitch, work);
}

static int place_side(Place *place, const CopySide *side, const Work *work) {
    REQUIRE(!side->z && !side->level && !side->reserved, INVALID_VALUE);
    REQUIRE((work->rows == 1 && !side->y) || side->x + work->bytes <= side->pitch, INVALID_VALUE);
    REQUIRE(side->memory_type == HOST_MEMORY || side->memory_type == DEVICE_MEMORY || side->memory_type == UNIFIED_MEMORY, INVALID_VALUE);
    uint64_t start = side->memory_type == HOST_MEMORY ? ADDRESS(side->host) : side->device;
    uint64_t address = start + side->y * side->pitch + side->x;
    bool is_on_host = side->memory_type == HOST_MEMORY || (side->memory_type == UNIFIED_MEMORY && !is_device_address(address) && !find_memory(address));
    return is_on_host ? host_place(place, (void *)(uintptr_t)address, extent(work, side->pitch)) : place_rows(place, address, side->pitch, work);
}

/* Copies of three dimensions are not imitated. */
int make_copy_of_rows(Work *work, const CopyParameters *copy) {
    REQUIRE(copy->width && copy->height && copy->depth == 1, INVALID_VALUE);
    *work = (Work){.type = COPY, .bytes = copy->width, .rows = copy->height, .described = *copy};
    work->to_pitch = copy->to.pitch, work->from_pitch = copy->from.pitch;
    TRY(place_side(&work->to, &copy->to, work));
    return place_side(&work->from, &copy->from, work);
}

static bool is_gone(Reference memory) { return memory.object && !follow(memory); }

/* Null, with a violation, if a graph's memory has been freed since the graph was made. New memory at
 * the same address does not help. */
static char *locate(Place place, size_t bytes, Reference *owner) {
    if (place.kind == PAGEABLE) return (char *)(uintptr_t)place.address;
    Object *memory = find_range(place.address, bytes);
    if (memory && is_gone(place.memory)) violation("a node's memory was freed and made again");
    *owner = refer(memory);
    return memory ? memory->data + (place.address - memory->address) : NULL;
}

void enqueue_transfer(const Work *work, Object *stream) {
    bool is_copy = work->type == COPY;
    if (is_copy) note("copy to=" HEX " from=" HEX, work->to.address, work->from.address);
    else note("fill to=" HEX " value=" HEX " element=%u", work->to.address, work->pattern[0], work->element);
    if (work->rows > 1) note(" rows=%zu", work->rows);
    note(" bytes=%zu stream=" HEX "\n", work->bytes, ADDRESS(stream));
    Step step = {.action = is_copy ? COPY_BYTES : FILL_BYTES, .bytes = work->bytes, .element = work->element};
    memcpy(step.pattern, work->pattern, sizeof step.pattern);
    char *to = locate(work->to, extent(work, work->to_pitch), &step.to_memory);
    char *from = is_copy ? locate(work->from, extent(work, work->from_pitch), &step.from_memory) : NULL;
    if (step.to_memory.object && step.to_memory.object->is_read_only) return violation("read-only memory is written");
    if (!work->bytes || !to || (is_copy && !from)) return;
    Mark mark;
    size_t row = 0;
    do {
        step.to = to + row * work->to_pitch;
        if (is_copy) step.from = from + row * work->from_pitch;
        if (work->is_staged) step.from = step.staged = memcpy(malloc(work->bytes), step.from, work->bytes);
        mark = enqueue(stream, &step);
        check_for_race(&step, mark);
    } while (++row < work->rows);
    Object *context = work->crosses_contexts ? NULL : stream->context;
    if (step.to_memory.object) touch(work->to.address, false, context, mark);
    if (step.from_memory.object) touch(work->from.address, false, context, mark);
}

void perform(const Step *step) {
    /* The free was reported as a violation. */
    if (is_gone(step->to_memory) || is_gone(step->from_memory)) return;
    if (step->action == COPY_BYTES) memmove(step->to, step->from, step->bytes);
    else if (step->element == 1) memset(step->to, (unsigned char)step->pattern[0], step->bytes);
    else for (size_t at = 0; at < step->bytes; at += step->element) memcpy(step->to + at, step->pattern, step->element);
}

static int begin_transfer(Object **stream) {
    TRY(resolve(stream));
    return accept_work(*stream);
}

/* Pageable memory is read before the call returns, or written, for which the call waits. A capture
 * keeps only its address. */
static int copy_with_host(Work *work, Object *stream) {
    note("on " HEX " copy\n", ADDRESS(stream));
    work->is_staged = work->from.kind == PAGEABLE && !stream->capture;
    submit(stream, work);
    if (stream->capture || work->to.kind != PAGEABLE || !work->bytes) return OK;
    Mark copied = end_of(stream);
    int code = wait_for(copied);
    /* The caller may free its memory once the call has failed. */
    if (code) cancel(copied);
    return code;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, Object *stream) {
    CALL;
    Work work = {.type = COPY, .bytes = bytes};
    TRY(begin_transfer(&stream));
    TRY(spoil(stream, device_place(&work.to, to, bytes)));
    TRY(spoil(stream, host_place(&work.from, from, bytes)));
    return copy_with_host(&work, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, Object *stream) {
    CALL;
    Work work = {.type = COPY, .bytes = bytes};
    TRY(begin_transfer(&stream));
    TRY(spoil(stream, host_place(&work.to, to, bytes)));
    TRY(spoil(stream, device_place(&work.from, from, bytes)));
    return copy_with_host(&work, stream);
}

static CopySide with_depth(FlatCopySide side) {
    return (CopySide){.x = side.x, .y = side.y, .memory_type = side.memory_type, .host = side.host, .device = side.device, .pitch = side.pitch};
}

int cuMemcpy2DAsync_v2(const FlatCopyParameters *copy, Object *stream) {
    CALL;
    Work work;
    TRY(begin_transfer(&stream));
    if (!copy->width || !copy->height) return OK;
    REQUIRE(copy->from.pitch <= INT32_MAX && copy->to.pitch <= INT32_MAX, spoil(stream, INVALID_VALUE));
    CopyParameters full = {with_depth(copy->from), with_depth(copy->to), copy->width, copy->height, 1};
    TRY(spoil(stream, make_copy_of_rows(&work, &full)));
    return copy_with_host(&work, stream);
}

static int copy_on_device(uint64_t to, uint64_t from, size_t bytes, Object *stream, bool crosses_contexts) {
    Work work = {.type = COPY, .bytes = bytes, .crosses_contexts = crosses_contexts};
    TRY(begin_transfer(&stream));
    TRY(spoil(stream, device_place(&work.to, to, bytes)));
    TRY(spoil(stream, device_place(&work.from, from, bytes)));
    submit(stream, &work);
    return OK;
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Object *stream) {
    CALL;
    return copy_on_device(to, from, bytes, stream, false);
}

static int check_owner(uint64_t address, Object *context) {
    REQUIRE(is_live(context, CONTEXT), INVALID_CONTEXT);
    Object *memory = find_memory(address);
    if (memory && !memory->is_pinned && memory->context && home(memory->context) != home(context)) {
        violation("the memory at " HEX " is not of the context given", address);
    }
    return OK;
}

int cuMemcpyPeerAsync(uint64_t to, Object *to_context, uint64_t from, Object *from_context, size_t bytes, Object *stream) {
    CALL;
    TRY(check_owner(to, to_context));
    TRY(check_owner(from, from_context));
    return copy_on_device(to, from, bytes, stream, true);
}

static int fill(uint64_t to, unsigned value, unsigned element, size_t count, Object *stream) {
    Work work;
    TRY(begin_transfer(&stream));
    TRY(spoil(stream, make_fill(&work, to, value, element, count)));
    submit(stream, &work);
    return OK;
}

int cuMemsetD8Async(uint64_t to, unsigned char value, size_t count, Object *stream) {
    CALL;
    return fill(to, value, 1, count, stream);
}

int cuMemsetD16Async(uint64_t to, unsigned short value, size_t count, Object *stream) {
    CALL;
    return fill(to, value, 2, count, stream);
}

int cuMemsetD32Async(uint64_t to, unsigned value, size_t count, Object *stream) {
    CALL;
    return fill(to, value, 4, count, stream);
}

static int fill_rows(FillParameters fill, Object *stream) {
    Work work;
    TRY(begin_transfer(&stream));
    if (!fill.width || !fill.height) return OK;
    TRY(spoil(stream, make_fill_of_rows(&work, &fill)));
    submit(stream, &work);
    return OK;
}

int cuMemsetD2D8Async(uint64_t to, size_t pitch, unsigned char value, size_t width, size_t height, Object *stream) {
    CALL;
    return fill_rows((FillParameters){to, pitch, value, 1, width, height}, stream);
}

int cuMemsetD2D16Async(uint64_t to, size_t pitch, unsigned short value, size_t width, size_t height, Object *stream) {
    CALL;
    return fill_rows((FillParameters){to, pitch, value, 2, width, height}, stream);
}

int cuMemsetD2D32Async(uint64_t to, size_t pitch, unsigned value, size_t width, size_t height, Object *stream) {
    CALL;
    return fill_rows((FillParameters){to, pitch, value, 4, width, height}, stream);
}
