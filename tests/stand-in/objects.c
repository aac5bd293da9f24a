/* Handles. As in the real driver, a freed handle is the next to be given out. */
#include "stand_in.h"

enum { MOST_OBJECTS = 4096 };

Object objects[MOST_OBJECTS];
size_t object_count;

static const char *const names[KINDS] = {
    "", "context", "stream", "event", "memory", "module", "function", "graph", "executable",
};

Object *create(Kind kind, Object *context) {
    static uint64_t serial;
    size_t index = 0;
    while (index < object_count && objects[index].kind != FREE) index++;
    if (index == MOST_OBJECTS) abort();
    if (index == object_count) object_count++;
    objects[index] = (Object){.kind = kind, .serial = ++serial, .context = context};
    if (context) objects[index].device = context->device;
    return &objects[index];
}

bool is_live(const Object *object, Kind kind) {
    bool ours = object >= objects && object < objects + object_count;
    if (ours && object->kind == kind) return true;
    violation("no live %s at %p", names[kind], (const void *)object);
    return false;
}

void destroy(Object *object) {
    for (size_t index = 0; index < object->count; index++) {
        free(object->nodes[index]->arguments);
        free(object->nodes[index]);
    }
    free(object->nodes);
    free(object->attributes);
    free(object->contents);
    free(object->name);
    free(object->entry);
    *object = (Object){0};
}

/* What the program owns: not a module's parts, nor a context's default streams. */
void list_live(FILE *out) {
    for (Kind kind = CONTEXT; kind < KINDS; kind++) {
        EACH(object, kind) {
            if (!object->module && !(kind == STREAM && object->name)) fprintf(out, "%s\n", names[kind]);
        }
    }
}
