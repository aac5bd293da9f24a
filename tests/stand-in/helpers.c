/* Imitates the three kernels that a batch adds to its work; helper_kernels.ptx has the real ones.
 *
 * They load only after the command `device runtime`. What they read decides what is enqueued after
 * them, so unlike all other work they run at once, and their stream's earlier work with them. */
#include "stand_in.h"

bool has_device_runtime;

typedef enum { UNSET, STOP, GO } Condition;

/* The value of each conditional handle, which is its index plus one. */
static LIST(Condition) conditions;

typedef struct { Object *node; uint32_t offset, bytes; } Row;

/* Null, with a violation, unless all of the range is allocated. */
static void *reach(uint64_t address, size_t bytes) {
    Place place;
    if (device_place(&place, address, bytes)) return NULL;
    Object *memory = find_memory(address);
    return memory->data + (address - memory->address);
}

static uint64_t take(const unsigned char **arguments, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, *arguments, bytes);
    *arguments += bytes;
    return value;
}

/* The executable that was made from the node's graph, or from the one that this is a body in. */
static Object *executable_of(Object *node) {
    while (node->owner->kind == BODY) node = node->owner->owner;
    EACH(executable, EXECUTABLE) if (executable->source_serial == node->owner->serial) return executable;
    return NULL;
}

static void apply_row(Row row, uint64_t value) {
    Work *work;
    if (!is_live(row.node, NODE)) return;
    Object *executable = executable_of(row.node);
    if (!executable || find_work(&work, executable, row.node, KERNEL)) return violation("a row names no kernel of a live graph");
    if (!executable->is_uploaded) return violation("the device patches a graph that is not uploaded");
    Launch *launch = work->launch;
    if (!launch->attributes.of[UPDATABLE].updatable.on) return violation("the device patches a node that is not updatable");
    if (!row.bytes) {
        if (cluster_of(launch) || launch->attributes.has[COOPERATIVE]) violation("the device patches the grid of a cluster or cooperative launch");
        launch->grid[0] = (uint32_t)value, launch->grid[1] = (uint16_t)(value >> 32), launch->grid[2] = (uint16_t)(value >> 48);
        return;
    }
    /* A launch keeps its arguments without the padding between them. */
    const Entry *entry = launch->function->entry;
    unsigned char *argument = launch->arguments;
    for (unsigned index = 0; index < entry->parameters; argument += entry->sizes[index++]) {
        unsigned start = entry->offsets[index];
        if (row.bytes > sizeof value || row.offset < start || row.offset + row.bytes > start + entry->sizes[index]) continue;
        memcpy(argument + (row.offset - start), &value, row.bytes);
        launch->was_pinned[index] = false;
        return;
    }
    violation("a row lies outside the kernel's parameters");
}

static void patch_rows(const Launch *launch, bool has_list_in_memory) {
    const unsigned char *arguments = launch->arguments;
    uint64_t address = take(&arguments, 8), rows = take(&arguments, 4), threads = launch->grid[0] * launch->block[0];
    if (!has_list_in_memory && rows * 8 > launch->argument_bytes - 12) return violation("the list is shorter than the table");
    const Row *table = reach(address, rows * sizeof(Row));
    const unsigned char *list = has_list_in_memory ? reach(take(&arguments, 8), rows * 8) : arguments;
    for (uint64_t row = 0; table && list && row < rows && row < threads; row++) apply_row(table[row], take(&list, 8));
}

static void test_flag(const Launch *launch) {
    const unsigned char *arguments = launch->arguments;
    uint64_t handle = take(&arguments, 8);
    const uint32_t *flag = reach(take(&arguments, 8), 4);
    uint32_t *done = reach(take(&arguments, 8), 4);
    uint64_t most = take(&arguments, 4), is_first = take(&arguments, 4);
    if (!flag || !done) return;
    if (handle - 1 >= conditions.count) return violation("there is no such conditional handle");
    *done = is_first ? 0 : *done + 1;
    conditions.items[handle - 1] = *flag && *done < most ? GO : STOP;
}

/* Runs the launch if it is of one of these kernels, and says whether it was. */
bool run_helper(const Launch *launch, Object *stream) {
    static const char prefix[] = "cuda_launch_";
    if (strncmp(launch->function->name, prefix, strlen(prefix))) return false;
    const char *name = launch->function->name + strlen(prefix);
    note("helper %s\n", name);
    if (!advance(enqueue(stream, NULL))) violation("a batch's own kernels cannot be imitated in a held stream");
    else if (!strcmp(name, "test_flag")) test_flag(launch);
    else if (!strcmp(name, "patch_from_memory")) patch_rows(launch, true);
    else if (!strcmp(name, "patch_from_argument")) patch_rows(launch, false);
    else violation("the kernel %s is not imitated", name);
    return true;
}

int cuGraphConditionalHandleCreate(uint64_t *handle, Object *graph, Object *context, unsigned initial, unsigned flags) {
    CALL;
    LIVE(graph, GRAPH);
    LIVE(context, CONTEXT);
    REQUIRE(!initial && !flags, INVALID_VALUE);
    PUSH(conditions, UNSET);
    *handle = conditions.count;
    return OK;
}

/* Whether a body runs. A handle has no default, so a kernel must set it before each such question. */
bool take_condition(uint64_t handle) {
    if (handle - 1 >= conditions.count || conditions.items[handle - 1] == UNSET) return violation("no kernel has set the condition"), false;
    bool goes = conditions.items[handle - 1] == GO;
    conditions.items[handle - 1] = UNSET;
    return goes;
}

void reset_helpers(void) {
    free(conditions.items);
    memset(&conditions, 0, sizeof conditions);
    has_device_runtime = false;
}
