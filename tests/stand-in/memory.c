/* Device memory, backed by the host's. An address is never given out twice, so a stale one shows. */
#include "stand_in.h"

static const uint64_t FIRST = 0x7e5700000000, CAPACITY = (uint64_t)16 << 30;
static uint64_t next = FIRST;

Object *allocate(Object *context, size_t bytes) {
    char *contents = bytes <= CAPACITY ? calloc(bytes, 1) : NULL;
    if (!contents) return NULL;
    /* Fresh memory is not zero. Only its start is marked, so that large blocks stay unmapped. */
    memset(contents, 0xa5, bytes < 4096 ? bytes : 4096);
    Object *memory = create(MEMORY, context);
    memory->contents = contents, memory->bytes = bytes, memory->address = next;
    next += (bytes / 512 + 2) * 512;
    return memory;
}

static Object *find(uint64_t address) {
    EACH(memory, MEMORY) if (address >= memory->address && address - memory->address <= memory->bytes) return memory;
    return NULL;
}

/* Work in `context` is given a number that may be an address. */
void touch(uint64_t address, Object *context) {
    if (address < FIRST || address >= next) return;
    Object *memory = find(address);
    if (!memory) return violation("use of freed memory");
    if (home(memory->context) != home(context) && !(home(context)->peers & 1u << memory->device)) {
        violation("use of another context's memory");
    }
    (memory->module ? memory->module : memory)->pending |= 1u << context->device;
}

static int locate(char **host, uint64_t address, size_t bytes, Object *stream) {
    TRY(resolve(&stream));
    Object *memory = find(address);
    if (!memory || address - memory->address + bytes > memory->bytes) {
        violation("%zu bytes at %#lx are not allocated", bytes, (unsigned long)address);
        return INVALID_VALUE;
    }
    touch(address, stream->context);
    *host = memory->contents + (address - memory->address);
    return OK;
}

static void forbid_capture(Object *stream) {
    note("on %p copy\n", (void *)stream);
    if (!resolve(&stream) && stream->capture) violation("host memory is captured");
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes) {
    CALL;
    CURRENT(context);
    REQUIRE(bytes, INVALID_VALUE);
    Object *memory = allocate(context, bytes);
    REQUIRE(memory, OUT_OF_MEMORY);
    *address = memory->address;
    return OK;
}

int cuMemFree_v2(uint64_t address) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    Object *memory = find(address);
    LIVE(memory && memory->address == address && !memory->module ? memory : NULL, MEMORY);
    if (memory->pending) violation("memory is freed while work may use it");
    destroy(memory);
    return OK;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, Object *stream) {
    CALL;
    char *target;
    TRY(locate(&target, to, bytes, stream));
    forbid_capture(stream);
    memcpy(target, from, bytes);
    return OK;
}

int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes, Object *stream) {
    CALL;
    char *source;
    TRY(locate(&source, from, bytes, stream));
    forbid_capture(stream);
    memcpy(to, source, bytes);
    return OK;
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Object *stream) {
    CALL;
    char *target, *source;
    TRY(locate(&target, to, bytes, stream));
    TRY(locate(&source, from, bytes, stream));
    memmove(target, source, bytes);
    return OK;
}

int cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, Object *stream) {
    CALL;
    char *target;
    TRY(locate(&target, to, bytes, stream));
    memset(target, value, bytes);
    return OK;
}

int cuPointerGetAttribute(void *out, int id, uint64_t address) {
    CALL;
    Object *memory = find(address);
    REQUIRE(memory, INVALID_VALUE);
    switch (id) {
    case 1: *(Object **)out = memory->context; return OK;
    case 2: *(unsigned *)out = 2; return OK; /* device memory */
    case 8: *(unsigned *)out = 0; return OK; /* not managed */
    case 9: *(int *)out = memory->device; return OK;
    default: return INVALID_VALUE;
    }
}

int cuTensorMapEncodeTiled(uint64_t *map, int type, unsigned rank, uint64_t address,
                           const uint64_t *shape, const uint64_t *strides, const unsigned *tile,
                           const unsigned *steps, int interleave, int swizzle, int promotion, int fill) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    REQUIRE((uintptr_t)map % 64 == 0 && address % 16 == 0 && rank >= 1 && rank <= 5, INVALID_VALUE);
    note("tensor type=%d interleave=%d swizzle=%d promotion=%d fill=%d", type, interleave, swizzle, promotion, fill);
    for (unsigned axis = 0; axis < rank; axis++) {
        note(" [%lu %lu %u %u]", shape[axis], axis ? strides[axis - 1] : 0, tile[axis], steps[axis]);
    }
    note("\n");
    memset(map, 0x5a, 128);
    map[0] = address;
    return OK;
}
