/* Finds the allocation at an address, in a sorted array. A freed one leaves a gap, and the gaps are
 * closed once they are the majority, so that neither a lookup nor a free scans everything. */
#include "stand_in.h"

typedef struct { uint64_t address; Object *memory; } Slot;

static LIST(Slot) slots;
static size_t gaps;

/* How many slots begin at or before `address`. */
static size_t rank(uint64_t address) {
    size_t low = 0, high = slots.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (slots.items[middle].address <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

void add_memory(Object *memory) {
    /* The host gives addresses out again, so there may be gaps within the new allocation. */
    size_t first = rank(memory->address - 1), end = rank(memory->address + memory->bytes), after = slots.count - end;
    PUSH(slots, (Slot){0});
    memmove(&slots.items[first + 1], &slots.items[end], after * sizeof(Slot));
    slots.items[first] = (Slot){memory->address, memory};
    slots.count = first + 1 + after, gaps -= end - first;
}

void remove_memory(Object *memory) {
    slots.items[rank(memory->address) - 1].memory = NULL;
    if (2 * ++gaps <= slots.count) return;
    size_t kept = 0;
    for (size_t index = 0; index < slots.count; index++) if (slots.items[index].memory) slots.items[kept++] = slots.items[index];
    slots.count = kept, gaps = 0;
}

/* The address just past an allocation counts as part of it, since an empty slice may have it. */
Object *find_memory(uint64_t address) {
    size_t count = rank(address);
    Object *memory = count ? slots.items[count - 1].memory : NULL;
    return memory && address - memory->address <= memory->bytes ? memory : NULL;
}
