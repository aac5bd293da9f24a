/* Executable graphs: making, patching and launching them. A launch puts all of its work into the
 * stream's queue, so no later patch affects it. A patch that is refused changes nothing. */
#include "stand_in.h"

static int validate_work(const Work *work, Object *context) {
    if (work->type == KERNEL) {
        LIVE(follow((Reference){work->launch->function, work->launch->function_serial}), FUNCTION);
        return validate(work->launch, context);
    }
    if (!work->child) return OK;
    size_t *order = schedule(work->child);
    if (!order) return refuse(INVALID_VALUE, "the graph has a cycle");
    free(order);
    for (size_t index = 0; index < work->child->nodes.count; index++) TRY(validate_work(&work->child->nodes.items[index]->work, context));
    return OK;
}

static int instantiate(Object **out, Object *graph, bool node_priorities) {
    LIVE(graph, GRAPH);
    TRY(validate_work(&(Work){.type = CHILD, .child = graph->graph}, graph->context));
    if (has_node(graph->graph, allocates_or_frees)) {
        EACH(other, EXECUTABLE) if (other->source_serial == graph->serial) return refuse(NOT_SUPPORTED, "a graph that allocates has one executable");
    }
    Object *executable = *out = create(EXECUTABLE, graph->context);
    executable->graph = clone_graph(graph->graph);
    executable->source_serial = graph->serial, executable->node_priorities = node_priorities;
    if (graph->context) executable->stack_bytes = home(graph->context)->settings[STACK_LIMIT];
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

static bool is_conditional(const Work *work) { return work->type == CONDITIONAL; }
static bool is_updatable(const Work *work) { return work->launch && work->launch->attributes.of[UPDATABLE].updatable.on; }

int cuGraphExecDestroy(Object *executable) {
    CALL;
    LIVE(executable, EXECUTABLE);
    if (has_node(executable->graph, is_conditional)) TRY(stall(executable->context, OTHERS_WAIT));
    else if (has_node(executable->graph, is_updatable)) TRY(stall(executable->context, OTHERS_GO_ON));
    LIVE(executable, EXECUTABLE);
    destroy(executable);
    return OK;
}

/* On driver 580, a node that is switched off may name freed memory. */
static bool names_freed_memory(const Work *work) {
    Reference to = work->to.memory, from = work->from.memory;
    return !work->is_disabled && ((to.object && !follow(to)) || (from.object && !follow(from)));
}

int cuGraphUpload(Object *executable, Object *stream) {
    CALL;
    LIVE(executable, EXECUTABLE);
    TRY(resolve(&stream));
    if (has_node(executable->graph, names_freed_memory)) violation("a graph is uploaded while a node names freed memory");
    executable->is_uploaded = true;
    return OK;
}

int cuGraphLaunch(Object *executable, Object *stream) {
    CALL;
    LIVE(executable, EXECUTABLE);
    TRY(resolve(&stream));
    TRY(spoil(stream, stream->capture ? CAPTURE_UNSUPPORTED : OK));
    TRY(accept_work(stream));
    if (executable->has_lost_stack) violation("the stack limit was lowered after the graph was instantiated");
    describe_launched(executable);
    executable->is_uploaded = true;
    enqueue_work(&(Work){.type = CHILD, .child = executable->graph}, stream, executable->node_priorities);
    if (newest[USER_OBJECT]) use_user_objects(executable->graph, enqueue(stream, NULL));
    return OK;
}

/* Finds what the executable holds for a node of the graph that it was made from. */
int find_work(Work **work, Object *executable, Object *node, NodeType type) {
    LIVE(executable, EXECUTABLE);
    LIVE(node, NODE);
    const Graph *graph = executable->graph;
    if (node->owner->kind == BODY) {
        TRY(find_work(work, executable, node->owner->owner, CONDITIONAL));
        graph = (*work)->child;
    } else {
        REQUIRE(node->owner->serial == executable->source_serial, INVALID_VALUE);
    }
    REQUIRE(node->node->index < graph->nodes.count, INVALID_VALUE);
    *work = &graph->nodes.items[node->node->index]->work;
    return (*work)->type == type ? OK : INVALID_VALUE;
}

static bool is_alike(Place a, Place b) { return a.kind == b.kind && a.device == b.device; }

/* The driver updates only copies and fills of one dimension. */
static bool changes_rows(const Work *old, const Work *new) {
    if (old->rows <= 1 && new->rows <= 1) return false;
    return old->rows != new->rows || old->bytes != new->bytes || old->to.address != new->to.address || old->to_pitch != new->to_pitch
        || old->from.address != new->from.address || old->from_pitch != new->from_pitch || old->pattern[0] != new->pattern[0];
}

/* Whether one can take the other's place: the same kinds of memory, and the same nodes and edges,
 * added in the same order. */
static bool has_same_shape(const Work *old, const Work *new) {
    if (old->type != new->type || !is_alike(old->to, new->to) || !is_alike(old->from, new->from)) return false;
    if (old->type != CHILD) return !changes_rows(old, new);
    if (old->child->nodes.count != new->child->nodes.count) return false;
    for (size_t index = 0; index < old->child->nodes.count; index++) {
        const Node *a = old->child->nodes.items[index], *b = new->child->nodes.items[index];
        if (a->edges_out.count != b->edges_out.count || !has_same_shape(&a->work, &b->work)) return false;
        for (size_t edge = 0; edge < a->edges_out.count; edge++) {
            Edge x = a->edges_out.items[edge], y = b->edges_out.items[edge];
            if (x.to != y.to || x.is_programmatic != y.is_programmatic) return false;
        }
    }
    return true;
}

static void check_device_is_done_with(const Work *work) {
    if (!is_done(work->patched)) violation("the host patches a node that a pending kernel patches too");
}

static int patch(Object *executable, Object *node, const Work *new) {
    Work *old;
    TRY(find_work(&old, executable, node, new->type));
    if (!has_same_shape(old, new)) return refuse(INVALID_VALUE, "the update changes the topology or a kind of memory");
    TRY(validate_work(new, executable->context));
    check_device_is_done_with(old);
    Work patched = clone_work(new);
    patched.is_disabled = old->is_disabled;
    free_work(old);
    *old = patched;
    executable->is_uploaded = false;
    return OK;
}

int cuGraphNodeSetEnabled(Object *executable, Object *node, unsigned is_enabled) {
    CALL;
    Work *work;
    LIVE(node, NODE);
    NodeType type = node->node->work.type;
    REQUIRE(type == KERNEL || (version >= 11070 && (type == COPY || type == FILL)), INVALID_VALUE);
    TRY(find_work(&work, executable, node, type));
    check_device_is_done_with(work);
    work->is_disabled = !is_enabled;
    executable->is_uploaded = false;
    return OK;
}

int cuGraphExecKernelNodeSetParams(Object *executable, Object *node, const KernelParameters *parameters) {
    CALL;
    Work *old;
    TRY(find_work(&old, executable, node, KERNEL));
    Launch launch = *old->launch;
    TRY(read_kernel_parameters(&launch, parameters));
    int code = patch(executable, node, &(Work){.type = KERNEL, .launch = &launch});
    free(launch.arguments);
    return code;
}

int cuGraphExecMemcpyNodeSetParams(Object *executable, Object *node, const CopyParameters *parameters, Object *context) {
    CALL;
    Work work;
    TRY(read_copy_parameters(&work, parameters, context));
    return patch(executable, node, &work);
}

int cuGraphExecMemsetNodeSetParams(Object *executable, Object *node, const FillParameters *parameters, Object *context) {
    CALL;
    Work work;
    TRY(read_fill_parameters(&work, parameters, context));
    return patch(executable, node, &work);
}

int cuGraphExecChildGraphNodeSetParams(Object *executable, Object *node, Object *child) {
    CALL;
    LIVE(child, GRAPH);
    return patch(executable, node, &(Work){.type = CHILD, .child = child->graph});
}

int cuGraphExecEventRecordNodeSetEvent(Object *executable, Object *node, Object *event) {
    CALL;
    LIVE(event, EVENT);
    return patch(executable, node, &(Work){.type = EVENT_RECORD, .event = refer(event)});
}

int cuGraphExecEventWaitNodeSetEvent(Object *executable, Object *node, Object *event) {
    CALL;
    LIVE(event, EVENT);
    return patch(executable, node, &(Work){.type = EVENT_WAIT, .event = refer(event)});
}
