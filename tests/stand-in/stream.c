/* Streams, their captures, and events. */
#include "stand_in.h"

static Object *new_stream(Object *context, int priority) {
    Object *stream = create(STREAM, context);
    stream->attributes = calloc(1, sizeof *stream->attributes);
    stream->attributes->of[DOMAIN_MAP].map[1] = limits(context)[D_DOMAINS] > 1;
    stream->attributes->of[PRIORITY].number = priority > 0 ? 0 : priority < -5 ? -5 : priority;
    stream->attributes->has[PRIORITY] = priority < 0;
    return stream;
}

/* Turns the handle of a default stream into that stream of the current context. */
int resolve(Object **handle) {
    if ((uintptr_t)*handle > 2) return is_live(*handle, STREAM) ? OK : INVALID_HANDLE;
    CURRENT(context);
    const char *name = (uintptr_t)*handle == 2 ? "per-thread" : "legacy";
    EACH(stream, STREAM) {
        if (stream->context == context && stream->name && !strcmp(stream->name, name)) {
            *handle = stream;
            return OK;
        }
    }
    *handle = new_stream(context, 0);
    (*handle)->name = strdup(name);
    return OK;
}

/* A failed call on a capturing stream spoils the capture. */
int spoil(Object *stream, int code) {
    if (code && stream->capture) stream->spoiled = true;
    return code;
}

bool any_capture(Object *context, bool spoil_it) {
    bool found = false;
    EACH(stream, STREAM) {
        if (stream->capture && home(stream->context) == home(context)) found = true, stream->spoiled |= spoil_it;
    }
    return found;
}

int cuStreamCreateWithPriority(Object **stream, unsigned flags, int priority) {
    CALL;
    CURRENT(context);
    REQUIRE(flags <= 1, INVALID_VALUE);
    *stream = new_stream(context, priority);
    return OK;
}

int cuStreamDestroy_v2(Object *stream) {
    CALL;
    LIVE(stream, STREAM);
    if (stream->capture) destroy(stream->capture);
    destroy(stream);
    return OK;
}

int cuStreamSynchronize(Object *stream) {
    CALL;
    TRY(resolve(&stream));
    note("on %p wait\n", (void *)stream);
    return spoil(stream, stream->capture ? CAPTURE_UNSUPPORTED : OK);
}

int cuStreamGetCtx(Object *stream, Object **context) {
    CALL;
    TRY(resolve(&stream));
    /* As some headers say of a green context's stream. */
    REQUIRE(!stream->context->context || version >= 13000, NOT_SUPPORTED);
    *context = stream->context;
    return OK;
}

int cuStreamGetGreenCtx(Object *stream, Object **green) {
    CALL;
    TRY(resolve(&stream));
    *green = stream->context->context ? stream->context : NULL;
    return OK;
}

int cuStreamGetPriority(Object *stream, int *priority) {
    CALL;
    TRY(resolve(&stream));
    *priority = stream->attributes->of[PRIORITY].number;
    return OK;
}

static bool is_stream_attribute(int id) {
    return id == WINDOW || id == SYNC_POLICY || (version >= 12000 && id >= PRIORITY && id <= DOMAIN);
}

int cuStreamGetAttribute(Object *stream, int id, Value *value) {
    CALL;
    TRY(resolve(&stream));
    REQUIRE(is_stream_attribute(id), INVALID_VALUE);
    *value = stream->attributes->of[id];
    return OK;
}

int cuStreamSetAttribute(Object *stream, int id, const Value *value) {
    CALL;
    TRY(resolve(&stream));
    REQUIRE(is_stream_attribute(id), INVALID_VALUE);
    stream->attributes->of[id] = *value;
    stream->attributes->has[id] = id == WINDOW ? value->window.bytes != 0 : id != SYNC_POLICY && value->number;
    if (id == SYNC_POLICY) note("sync_policy=%d\n", value->number);
    return OK;
}

int cuStreamBeginCapture_v2(Object *stream, int mode) {
    CALL;
    REQUIRE((uintptr_t)stream > 1, CAPTURE_UNSUPPORTED);
    TRY(resolve(&stream));
    REQUIRE(!stream->capture && mode >= 0 && mode <= 2, ILLEGAL_STATE);
    stream->capture = create(GRAPH, stream->context);
    stream->spoiled = false;
    return OK;
}

int cuStreamEndCapture(Object *stream, Object **graph) {
    CALL;
    TRY(resolve(&stream));
    REQUIRE(stream->capture, ILLEGAL_STATE);
    *graph = stream->spoiled ? NULL : stream->capture;
    if (stream->spoiled) destroy(stream->capture);
    stream->capture = NULL;
    return *graph ? OK : CAPTURE_INVALIDATED;
}

int cuStreamIsCapturing(Object *stream, int *status) {
    CALL;
    TRY(resolve(&stream));
    *status = !stream->capture ? 0 : stream->spoiled ? 2 : 1;
    return OK;
}

int cuStreamWaitEvent(Object *stream, Object *event, unsigned flags) {
    CALL;
    TRY(resolve(&stream));
    LIVE(event, EVENT);
    return flags ? INVALID_VALUE : OK;
}

int cuEventCreate(Object **event, unsigned flags) {
    CALL;
    CURRENT(context);
    *event = create(EVENT, context);
    (*event)->timed = !(flags & 2);
    return OK;
}

int cuEventDestroy_v2(Object *event) {
    CALL;
    LIVE(event, EVENT);
    destroy(event);
    return OK;
}

int cuEventRecord(Object *event, Object *stream) {
    CALL;
    TRY(resolve(&stream));
    LIVE(event, EVENT);
    REQUIRE(home(event->context) == home(stream->context), INVALID_HANDLE);
    event->recorded = true;
    event->pending = 1u << event->device;
    return OK;
}

int cuEventQuery(Object *event) {
    CALL;
    LIVE(event, EVENT);
    return event->pending ? NOT_READY : OK;
}

int cuEventSynchronize(Object *event) {
    CALL;
    LIVE(event, EVENT);
    event->pending = 0;
    return OK;
}

/* No time passes here; the figure only shows that its unit is read rightly. */
int cuEventElapsedTime(float *milliseconds, Object *start, Object *end) {
    CALL;
    LIVE(start, EVENT);
    LIVE(end, EVENT);
    REQUIRE(start->timed && end->timed && start->recorded && end->recorded, INVALID_HANDLE);
    REQUIRE(!start->pending && !end->pending, NOT_READY);
    *milliseconds = 250;
    return OK;
}
