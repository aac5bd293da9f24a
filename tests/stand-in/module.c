/* Modules and their functions. */
#include "stand_in.h"

static void unload(Object *module) {
    EACH(function, FUNCTION) if (function->module == module) destroy(function);
    EACH(global, MEMORY) if (global->module == module) destroy(global);
    destroy(module);
}

/* A "cubin" here is a 64-byte ELF header, and a "fatbin" one of 16 bytes, before the PTX. */
int cuModuleLoadDataEx(Object **out, const char *image, unsigned count, const int *options, void **values) {
    CALL;
    CURRENT(context);
    char *log = NULL;
    size_t size = 0;
    for (unsigned index = 0; index < count; index++) {
        if (options[index] == 5) log = values[index];
        if (options[index] == 6) size = (size_t)values[index];
    }
    if (!strncmp(image, "\177ELF", 4)) {
        REQUIRE(image[image[8] >= 8 ? 49 : 48] / 10 == limits(context)[D_MAJOR], NO_BINARY);
        image += 64;
    } else if (!strncmp(image, "\x50\xed\x55\xba", 4)) {
        image += 16;
    }
    Object *module = create(MODULE, context);
    int code = parse(image, module, log, size);
    if (code) unload(module);
    else *out = module;
    return code;
}

int cuModuleUnload(Object *module) {
    CALL;
    REQUIRE(current(), INVALID_CONTEXT);
    LIVE(module, MODULE);
    if (module->pending) violation("a module is unloaded while work may use it");
    unload(module);
    return OK;
}

int cuModuleGetFunction(Object **out, Object *module, const char *name) {
    CALL;
    LIVE(module, MODULE);
    EACH(function, FUNCTION) {
        if (function->module == module && !strcmp(function->entry->name, name)) return *out = function, OK;
    }
    return NOT_FOUND;
}

int cuModuleGetGlobal_v2(uint64_t *address, size_t *bytes, Object *module, const char *name) {
    CALL;
    LIVE(module, MODULE);
    EACH(global, MEMORY) {
        if (global->module == module && !strcmp(global->name, name)) {
            *address = global->address, *bytes = global->bytes;
            return OK;
        }
    }
    return NOT_FOUND;
}

/* Any function serves as the context-free kernel for its namesakes in other contexts. */
int cuKernelGetFunction(Object **out, Object *kernel) {
    CALL;
    CURRENT(context);
    LIVE(kernel, FUNCTION);
    EACH(function, FUNCTION) {
        if (function->context == home(context) && !strcmp(function->entry->name, kernel->entry->name)) {
            return *out = function, OK;
        }
    }
    return NO_BINARY;
}

int cuFuncGetName(const char **name, Object *function) {
    CALL;
    LIVE(function, FUNCTION);
    *name = function->entry->name;
    return OK;
}

int cuFuncGetParamInfo(Object *function, size_t index, size_t *offset, size_t *size) {
    CALL;
    LIVE(function, FUNCTION);
    REQUIRE(index < function->entry->parameters, INVALID_VALUE);
    *offset = 0, *size = function->entry->sizes[index];
    return OK;
}

static bool is_known(int id) {
    return id >= 0 && id <= (version >= 13040 ? F_SHARED_MODE : version >= 11080 ? F_POLICY : F_CARVEOUT);
}

int cuFuncGetAttribute(int *value, int id, Object *function) {
    CALL;
    LIVE(function, FUNCTION);
    REQUIRE(is_known(id), INVALID_VALUE);
    *value = function->entry->attributes[id];
    return OK;
}

int cuFuncSetAttribute(Object *function, int id, int value) {
    CALL;
    LIVE(function, FUNCTION);
    int *a = function->entry->attributes;
    REQUIRE(is_known(id) && id >= F_DYNAMIC && id != F_EXPLICIT, INVALID_VALUE);
    REQUIRE(id != F_DYNAMIC || value + a[F_STATIC] <= limits(function->context)[D_OPT_IN], INVALID_VALUE);
    REQUIRE(id < F_CLUSTER || id > F_CLUSTER + 2 || !function->entry->compiled_cluster, INVALID_VALUE);
    if (id == F_DYNAMIC && value < a[id]) violation("the shared memory limit is lowered");
    note("set %d=%d\n", id, value);
    a[id] = value;
    return OK;
}
