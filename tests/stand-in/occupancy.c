/* Occupancy: as recorded where a script covers the question, and else from a simple model. */
#include "stand_in.h"

static int least(int a, int b) { return a < b ? a : b; }
static uint64_t volume(const unsigned *shape) { return (uint64_t)shape[0] * shape[1] * shape[2]; }

static bool is_scripted(uint64_t threads, size_t shared) {
    return script.on && threads == (uint64_t)script.threads && shared == (size_t)script.shared;
}

/* A negative answer is an error code. */
static int deliver(int *out, int answer) {
    if (answer >= 0) *out = answer;
    return answer < 0 ? -answer : OK;
}

int blocks_per_multiprocessor(const Object *function, int threads, size_t shared) {
    const int *device = limits(function->context), *own = function->entry->attributes;
    if (threads <= 0) return -INVALID_VALUE;
    if (threads > own[F_THREADS] || shared > (size_t)own[F_DYNAMIC]) return 0;
    if (is_scripted((uint64_t)threads, shared)) return script.blocks;
    int rounded = (threads + 31) / 32 * 32, bytes = ((int)shared + own[F_STATIC] + device[D_RESERVED] + 127) / 128 * 128;
    int blocks = least(least(device[D_SM_BLOCKS], device[D_SM_THREADS] / rounded), 65536 / own[F_REGISTERS] / rounded);
    return bytes ? least(blocks, device[D_SM_SHARED] / bytes) : blocks;
}

const unsigned *cluster_of(const Launch *launch) {
    const unsigned *own = (const unsigned *)&launch->function->entry->attributes[F_CLUSTER];
    return launch->attributes.has[CLUSTER] ? launch->attributes.of[CLUSTER].shape : own[0] ? own : NULL;
}

static int largest_cluster(const Object *function, const Object *context) {
    bool is_green = context->context != NULL;
    return function->entry->attributes[F_NON_PORTABLE] && !is_green ? 16 : 8;
}

/* Clusters cannot straddle groups of 16 multiprocessors. */
int active_clusters(const Object *function, const Object *context, const Launch *launch) {
    const Entry *entry = function->entry;
    const unsigned *shape = cluster_of(launch), *own = (const unsigned *)&entry->attributes[F_CLUSTER];
    if (!shape) return entry->attributes[F_EXPLICIT] ? -INVALID_CLUSTER : 0;
    for (int axis = 0; axis < 3; axis++) {
        if (!shape[axis] || (own[0] && shape[axis] != own[axis])) return -INVALID_CLUSTER;
        if (!entry->blocks_are_clusters && launch->grid[axis] % shape[axis]) return -INVALID_CLUSTER;
    }
    uint64_t size = volume(shape);
    if (size > 8 && !entry->attributes[F_NON_PORTABLE]) return -INVALID_CLUSTER;
    int blocks = blocks_per_multiprocessor(function, (int)volume(launch->block), launch->shared);
    if (blocks <= 0) return blocks;
    if (is_scripted(volume(launch->block), launch->shared) && !memcmp(shape, script.cluster, sizeof script.cluster)) {
        return script.clusters;
    }
    if (size > entry->largest_cluster || size > (uint64_t)largest_cluster(function, context)) return -INVALID_CLUSTER;
    return context->multiprocessors / 16 * (16 * least(blocks, 8) / (int)size);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, Object *function, int threads, size_t shared) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    LIVE(function, FUNCTION);
    return deliver(blocks, blocks_per_multiprocessor(function, threads, shared));
}

static int begin_query(Launch *launch, Object *function, const Config *config) {
    CURRENT(context);
    LIVE(function, FUNCTION);
    REQUIRE(home(function->context) == home(context), INVALID_HANDLE);
    REQUIRE(limits(context)[D_CLUSTERS], NOT_SUPPORTED);
    return read_config(launch, config, function);
}

int cuOccupancyMaxActiveClusters(int *clusters, Object *function, const Config *config) {
    CALL;
    Launch launch;
    TRY(begin_query(&launch, function, config));
    return deliver(clusters, active_clusters(function, current(), &launch));
}

int cuOccupancyMaxPotentialClusterSize(int *size, Object *function, const Config *config) {
    CALL;
    Launch launch;
    TRY(begin_query(&launch, function, config));
    if (is_scripted(volume(launch.block), launch.shared)) return deliver(size, script.largest);
    REQUIRE(cluster_of(&launch) || !function->entry->attributes[F_EXPLICIT], INVALID_CLUSTER);
    return deliver(size, largest_cluster(function, current()));
}
