/* Graphs that are chains of kernels. Running one records its kernels as plain launches would. */
#include "stand_in.h"

typedef struct { Object *function; unsigned grid[3], block[3], shared; void **arguments, **extra; } Parameters;
typedef struct { unsigned char from_port, to_port, type, reserved[5]; } Edge;

Launch *add_node(Object *graph, const Launch *launch) {
    Launch *node = malloc(sizeof *node);
    *node = *launch;
    node->index = graph->count++;
    graph->nodes = realloc(graph->nodes, graph->count * sizeof *graph->nodes);
    return graph->nodes[node->index] = node;
}

static void fill(Launch *launch, const Parameters *parameters) {
    launch->function = parameters->function, launch->function_serial = parameters->function->serial;
    memcpy(launch->grid, parameters->grid, sizeof launch->grid);
    memcpy(launch->block, parameters->block, sizeof launch->block);
    launch->shared = parameters->shared;
    free(launch->arguments);
    copy_arguments(launch, parameters->arguments);
}

int cuGraphCreate(Object **graph, unsigned flags) {
    CALL;
    CURRENT(context);
    REQUIRE(!flags, INVALID_VALUE);
    *graph = create(GRAPH, context);
    return OK;
}

int cuGraphAddKernelNode(Launch **out, Object *graph, Launch *const *after, size_t count, const Parameters *parameters) {
    CALL;
    LIVE(graph, GRAPH);
    LIVE(parameters->function, FUNCTION);
    REQUIRE(current(), INVALID_CONTEXT);
    Launch launch = {.follows = count == 1 && after[0]->index + 1 == graph->count};
    fill(&launch, parameters);
    *out = add_node(graph, &launch);
    return OK;
}

int cuGraphKernelNodeSetAttribute(Launch *node, int id, const Value *value) {
    CALL;
    REQUIRE(id != PDL && id != PROGRAMMATIC_EVENT && id != PREFERRED && id != COMPLETION_EVENT, INVALID_VALUE);
    return read_attribute(&node->attributes, id, value);
}

int cuGraphAddDependencies_v2(Object *graph, Launch *const *from, Launch *const *to, const Edge *edge, size_t count) {
    CALL;
    LIVE(graph, GRAPH);
    REQUIRE(count == 1 && !to[0]->follows && edge->type == 1 && edge->from_port == 1 && !edge->to_port, INVALID_VALUE);
    to[0]->follows = from[0]->index + 1 == to[0]->index;
    return read_attribute(&to[0]->attributes, PDL, &(Value){.number = 1});
}

int cuGraphGetNodes(Object *graph, Launch **nodes, size_t *count) {
    CALL;
    LIVE(graph, GRAPH);
    REQUIRE(!nodes, NOT_SUPPORTED);
    *count = graph->count;
    return OK;
}

static int instantiate(Object **out, Object *graph, bool node_priorities) {
    LIVE(graph, GRAPH);
    for (size_t index = 0; index < graph->count; index++) {
        if (index && !graph->nodes[index]->follows) violation("node %zu does not follow the one before", index);
        LIVE(graph->nodes[index]->function, FUNCTION);
        TRY(validate(graph->nodes[index], graph->context));
    }
    Object *executable = *out = create(EXECUTABLE, graph->context);
    executable->node_priorities = node_priorities;
    for (size_t index = 0; index < graph->count; index++) {
        Launch *node = add_node(executable, graph->nodes[index]);
        size_t bytes = 1;
        for (unsigned p = 0; p < node->function->entry->parameters; p++) bytes += node->function->entry->sizes[p];
        node->arguments = memcpy(malloc(bytes), node->arguments, bytes - 1);
    }
    return OK;
}

int cuGraphInstantiate_v2(Object **out, Object *graph) {
    CALL;
    return instantiate(out, graph, false);
}

int cuGraphInstantiateWithFlags(Object **out, Object *graph, unsigned long long flags) {
    CALL;
    REQUIRE(flags == 0 || (flags == 8 && version >= 11070), INVALID_VALUE);
    return instantiate(out, graph, flags == 8);
}

int cuGraphExecKernelNodeSetParams(Object *executable, Launch *node, const Parameters *parameters) {
    CALL;
    LIVE(executable, EXECUTABLE);
    LIVE(parameters->function, FUNCTION);
    REQUIRE(node->index < executable->count, INVALID_VALUE);
    fill(executable->nodes[node->index], parameters);
    return validate(executable->nodes[node->index], executable->context);
}

int cuGraphUpload(Object *executable, Object *stream) {
    CALL;
    LIVE(executable, EXECUTABLE);
    return resolve(&stream);
}

int cuGraphLaunch(Object *executable, Object *stream) {
    CALL;
    LIVE(executable, EXECUTABLE);
    TRY(resolve(&stream));
    TRY(spoil(stream, stream->capture ? CAPTURE_UNSUPPORTED : OK));
    for (size_t index = 0; index < executable->count; index++) {
        Launch launch = *executable->nodes[index];
        if (!executable->node_priorities) {
            launch.attributes.has[PRIORITY] = stream->attributes->has[PRIORITY];
            launch.attributes.of[PRIORITY] = stream->attributes->of[PRIORITY];
        }
        run(&launch, stream);
    }
    return OK;
}

int cuGraphDestroy(Object *graph) {
    CALL;
    LIVE(graph, GRAPH);
    destroy(graph);
    return OK;
}

int cuGraphExecDestroy(Object *executable) {
    CALL;
    LIVE(executable, EXECUTABLE);
    destroy(executable);
    return OK;
}
