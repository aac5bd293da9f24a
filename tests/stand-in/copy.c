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
    *work = (Work){.type = FILL, .bytes = count * element, .value = value, .element = element};
    return device_place(&work->to, to, work->bytes);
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
    else note("fill to=" HEX " value=0x%x element=%u", work->to.address, work->value, work->element);
    note(" bytes=%zu stream=" HEX "\n", work->bytes, ADDRESS(stream));
    Step step = {.action = is_copy ? COPY_BYTES : FILL_BYTES, .bytes = work->bytes, .value = work->value, .element = work->element};
    step.to = locate(work->to, work->bytes, &step.to_memory);
    if (is_copy) step.from = locate(work->from, work->bytes, &step.from_memory);
    if (!work->bytes || !step.to || (is_copy && !step.from)) return;
    if (work->is_staged) step.from = step.staged = memcpy(malloc(work->bytes), step.from, work->bytes);
    Mark mark = enqueue(stream, &step);
    Object *context = work->crosses_contexts ? NULL : stream->context;
    if (step.to_memory.object) touch(work->to.address, false, context, mark);
    if (step.from_memory.object) touch(work->from.address, false, context, mark);
}

void perform(const Step *step) {
    /* The free was reported as a violation. */
    if (is_gone(step->to_memory) || is_gone(step->from_memory)) return;
    if (step->action == COPY_BYTES) memmove(step->to, step->from, step->bytes);
    else if (step->element == 1) memset(step->to, (int)step->value, step->bytes);
    else for (size_t at = 0; at < step->bytes; at += step->element) memcpy(step->to + at, &step->value, step->element);
}

static int begin_transfer(Object **stream) {
    TRY(resolve(stream));
    return accept_work(*stream);
}

/* Pageable memory is read before the call returns, or written, for which the call waits. */
static int copy_with_host(Work *work, Object *stream) {
    note("on " HEX " copy\n", ADDRESS(stream));
    work->is_staged = work->from.kind == PAGEABLE;
    if (stream->capture && (work->is_staged || work->to.kind == PAGEABLE)) return violation("host memory is captured"), OK;
    submit(stream, work);
    if (work->to.kind != PAGEABLE || !work->bytes) return OK;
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
