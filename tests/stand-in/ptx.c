/* Reads the declarations in PTX: its version and target, its kernels and its globals. */
#include "stand_in.h"

static const char *within(const char *from, const char *end, const char *word) {
    size_t length = strlen(word);
    for (; from < end && (from = memchr(from, word[0], (size_t)(end - from))); from++) {
        if ((size_t)(end - from) >= length && !memcmp(from, word, length)) return from;
    }
    return NULL;
}

static bool read_shape(const char *from, const char *end, const char *word, unsigned shape[3]) {
    const char *at = within(from, end, word);
    if (!at) return false;
    shape[0] = shape[1] = shape[2] = 1;
    sscanf(at + strlen(word), " %u , %u , %u", &shape[0], &shape[1], &shape[2]);
    return true;
}

static const char *skip_space(const char *at) { return at + strspn(at, " \t\n"); }

static size_t name_length(const char *at) {
    return strspn(at, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$");
}

static char *copy_name(const char *at) { return memcpy(calloc(name_length(at) + 1, 1), at, name_length(at)); }

typedef struct { const char *name; unsigned bytes, alignment; } Variable;

/* Reads `[.align N] .type [.ptr ...] name[[count]]`. An alignment after the type is the pointee's. */
static Variable read_variable(const char *at) {
    unsigned bits = 0, alignment = 0;
    for (at = skip_space(at); *at == '.'; at = skip_space(at)) {
        char *after = (char *)at + 1 + name_length(at + 1);
        if (!strncmp(at, ".align", 6)) {
            unsigned value = (unsigned)strtoul(after, &after, 10);
            if (!bits) alignment = value;
        } else if (!bits && at[1] && strchr("bsuf", at[1])) {
            bits = (unsigned)strtoul(at + 2, NULL, 10);
        }
        at = after;
    }
    const char *suffix = at + name_length(at);
    unsigned count = *suffix == '[' && suffix[1] != ']' ? (unsigned)strtoul(suffix + 1, NULL, 10) : 1;
    return (Variable){at, bits / 8 * count, alignment ? alignment : bits >= 8 ? bits / 8 : 1};
}

static void read_entry(const char *at, const char *end, Object *module, int target) {
    Object *function = create(FUNCTION, module->context);
    Entry *entry = function->entry = calloc(1, sizeof *entry);
    const int *device = limits(module->context);
    int *a = entry->attributes;
    unsigned shape[3], offset = 0;
    function->module = module;
    function->name = copy_name(skip_space(at + strlen(".entry")));
    PUSH(module->members, function);
    const char *body = strchr(at, '{');
    for (const char *p = at; entry->parameters < MOST_PARAMETERS && (p = within(p + 1, body, ".param"));) {
        Variable parameter = read_variable(p + 6);
        unsigned index = entry->parameters++;
        entry->sizes[index] = parameter.bytes, entry->alignments[index] = parameter.alignment;
        entry->offsets[index] = (offset + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
        offset = entry->offsets[index] + parameter.bytes;
    }
    for (const char *p = body; (p = within(p + 1, end, ".shared .align"));) {
        a[F_STATIC] += (int)read_variable(p + 7).bytes;
    }
    a[F_THREADS] = read_shape(at, body, ".maxntid", shape) ? (int)(shape[0] * shape[1] * shape[2]) : 1024;
    a[F_REGISTERS] = 16, a[F_CARVEOUT] = -1, a[F_UPDATABLE] = 1, a[F_DYNAMIC] = device[D_SHARED] - a[F_STATIC];
    a[F_PTX] = target, a[F_BINARY] = device[D_MAJOR] * 10 + device[D_MINOR];
    a[F_EXPLICIT] = within(at, body, ".explicitcluster") != NULL;
    read_shape(at, body, ".reqntid", entry->required_block);
    entry->compiled_cluster = read_shape(at, body, ".reqnctapercluster", (unsigned *)&a[F_CLUSTER]);
    entry->largest_cluster = read_shape(at, body, ".maxclusterrank", shape) ? shape[0] : 16;
    entry->blocks_are_clusters = within(at, body, ".blocksareclusters") != NULL;
    for (int id = 0; id < FUNCTION_ATTRIBUTES; id++) if (overridden[id]) a[id] = overrides[id];
}

static int newest_ptx(void) {
    return version >= 13000 ? 90 + (version - 13000) / 10
         : version >= 12000 ? 80 + (version - 12000) / 10 : 70 + (version - 11000) / 10;
}

int parse(const char *text, Object *module, char *log, size_t size) {
    const char *end = text + strlen(text), *header = strstr(text, ".version"), *for_sm = strstr(text, ".target");
    const int *device = limits(module->context);
    int major, minor, target, depth = 0, line = 1;
    for (const char *p = text; p < end; p++) {
        line += *p == '\n';
        depth += (*p == '{') - (*p == '}');
        if (*p == '\r' || *p & 0x80 || depth < 0 || (p + 1 == end && depth)) {
            snprintf(log, size, "ptxas, line %d; fatal: syntax error", line);
            return INVALID_PTX;
        }
    }
    REQUIRE(header && sscanf(header, ".version %d.%d", &major, &minor) == 2, INVALID_PTX);
    REQUIRE(for_sm && sscanf(for_sm, ".target sm_%d", &target) == 1, INVALID_PTX);
    REQUIRE(major * 10 + minor <= newest_ptx(), PTX_TOO_NEW);
    if (target > device[D_MAJOR] * 10 + device[D_MINOR]) {
        snprintf(log, size, "ptxas fatal: .target sm_%d is above the device", target);
        return INVALID_PTX;
    }
    /* Those functions are part of the device runtime. helpers.c imitates their only callers. */
    for (const char *p = text; !has_device_runtime && (p = strstr(p + 1, ".extern .func"));) {
        const char *name = within(p, p + strcspn(p, ";"), "cudaGraph");
        if (!name) continue;
        snprintf(log, size, "ptxas fatal: unresolved extern function '%.*s'", (int)name_length(name), name);
        return INVALID_PTX;
    }
    for (const char *p = strstr(text, ".entry "), *next; p && strchr(p, '{'); p = next) {
        next = strstr(p + 1, ".entry ");
        read_entry(p, next ? next : end, module, target);
    }
    for (const char *p = text; (p = strstr(p + 1, ".global .align"));) {
        Variable variable = read_variable(p + 7);
        Object *global = variable.bytes ? allocate(module->context, variable.bytes, NULL) : NULL;
        if (!global) continue;
        global->module = module, global->name = copy_name(variable.name);
        memset(global->data, 0, variable.bytes);
        PUSH(module->members, global);
    }
    return OK;
}
