/* The program's own memory, pinned where it is. */
#include "stand_in.h"

enum { ALREADY_REGISTERED = 712, NOT_REGISTERED = 713, READ_ONLY = 8, HOST_PAGE = 4096 };

/* Whether the device may only read the page of `address`, since such memory lies in it. */
static bool is_in_read_only_page(uint64_t address) {
    EACH(other, MEMORY) {
        uint64_t first = other->address / HOST_PAGE, last = (other->address + other->bytes - 1) / HOST_PAGE;
        if (other->is_read_only && first <= address / HOST_PAGE && address / HOST_PAGE <= last) return true;
    }
    return false;
}

int cuMemHostRegister_v2(void *pointer, size_t bytes, unsigned flags) {
    CALL;
    CURRENT(context);
    TRY(check_capture_mode());
    REQUIRE(pointer && bytes && flags < 16, INVALID_VALUE);
    REQUIRE(limits(context)[D_REGISTER] && (!(flags & READ_ONLY) || limits(context)[D_REGISTER_READ_ONLY]), NOT_SUPPORTED);
    uint64_t start = ADDRESS(pointer);
    EACH(other, MEMORY) REQUIRE(start + bytes < other->address || other->address + other->bytes < start, ALREADY_REGISTERED);
    /* Driver 580 looks only at the first page. With the last one it accepts the call, and a write faults. */
    REQUIRE(flags & READ_ONLY || !is_in_read_only_page(start), INVALID_VALUE);
    bool is_read_only = flags & READ_ONLY || is_in_read_only_page(start + bytes - 1);
    REQUIRE(has_room(&pinned_budget, bytes), OUT_OF_MEMORY);
    Object *memory = create(MEMORY, context);
    memory->data = pointer, memory->address = start, memory->bytes = bytes, memory->budget = &pinned_budget;
    memory->is_pinned = memory->is_registered = true, memory->is_read_only = is_read_only;
    pinned_budget.allocated += bytes;
    add_memory(memory);
    return OK;
}

/* The header promises no wait, so there is none. */
int cuMemHostUnregister(void *pointer) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    TRY(check_capture_mode());
    Object *memory = find_allocation(ADDRESS(pointer), true);
    REQUIRE(memory && memory->is_registered, NOT_REGISTERED);
    if (is_in_use(memory)) violation("memory is unpinned while work may use it");
    destroy(memory);
    return OK;
}

int cuMemHostGetDevicePointer_v2(uint64_t *address, void *pointer, unsigned flags) {
    CALL;
    CURRENT(context);
    Object *memory = find_memory(ADDRESS(pointer));
    REQUIRE(memory && memory->is_pinned && !flags, INVALID_VALUE);
    bool is_same = !memory->is_registered || limits(context)[D_REGISTERED_AT_HOST_ADDRESS];
    *address = ADDRESS(pointer) + (is_same ? 0 : (uint64_t)1 << 50);
    return OK;
}
