/* Tensor maps. Their arguments are recorded, and the map holds only the address. */
#include "stand_in.h"

int cuTensorMapEncodeTiled(uint64_t *map, int type, unsigned rank, uint64_t address,
                           const uint64_t *shape, const uint64_t *strides, const unsigned *tile,
                           const unsigned *steps, int interleave, int swizzle, int promotion, int fill) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    REQUIRE((uintptr_t)map % 64 == 0 && address % 16 == 0 && rank >= 1 && rank <= 5, INVALID_VALUE);
    note("tensor type=%d interleave=%d swizzle=%d promotion=%d fill=%d", type, interleave, swizzle, promotion, fill);
    for (unsigned axis = 0; axis < rank; axis++) {
        note(" [%" PRIu64 " %" PRIu64 " %u %u]", shape[axis], axis ? strides[axis - 1] : 0, tile[axis], steps[axis]);
    }
    note("\n");
    memset(map, 0x7a, 128);
    map[0] = address;
    return OK;
}
