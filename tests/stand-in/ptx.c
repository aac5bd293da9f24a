/* Reads the declarations in PTX: its version and target, its kernels and its globals. */
#include "stand_in.h"

static const char *within(const char *from, const char *end, const char *word) {
    return memmem(from, (size_t)(end - from), word, strlen(word));
}

static bool read_shape(const char *from, const char *end, const char *word, unsigned shape[3]) {
    const char *at = within(from, end, word);
    if (!at) return false;
    shape[0] = shape[1] = shape[2] = 1;
    sscanf(at + strlen(word), " %u , %u , %u", &shape[0], &shape[1], &shape[2]);
    return true;
}

/* Reads `[.align N] .type name[[count]]`, and returns its bytes. */
static unsigned read_variable(const char *at, char name[64], unsigned *alignment) {
    unsigned bits = 0, count = 1;
    int length = 0;
    *alignment = 0;
    sscanf(at, " .align %u%n", alignment, &length);
    if (sscanf(at + length, " .%*[bsuf]%u %63[A-Za-z0-9_$][%u]", &bits, name, &count) < 2) return 0;
    if (!*alignment) *alignment = bits / 8;
    return bits / 8 * count;
}

static void read_entry(const char *at, const char *end, Object *module, int target) {
    Object *function = create(FUNCTION, module->context);
    Entry *entry = function->entry = calloc(1, sizeof *entry);
    const int *device = limits(module->context);
    int *a = entry->attributes;
    char name[64];
    unsigned shape[3], alignment;
    function->module = module;
    sscanf(at, ".entry %63[A-Za-z0-9_$]", entry->name);
    const char *body = strchr(at, '{');
    for (const char *p = at; entry->parameters < MOST_PARAMETERS && (p = within(p + 1, body, ".param"));) {
        entry->sizes[entry->parameters] = read_variable(p + 6, name, &entry->alignments[entry->parameters]);
        entry->parameters++;
    }
    for (const char *p = body; (p = within(p + 1, end, ".shared .align"));) {
        a[F_STATIC] += (int)read_variable(p + 7, name, &alignment);
    }
    a[F_THREADS] = read_shape(at, body, ".maxntid", shape) ? (int)(shape[0] * shape[1] * shape[2]) : 1024;
    a[F_REGISTERS] = 16, a[F_CARVEOUT] = -1, a[F_DYNAMIC] = device[D_SHARED] - a[F_STATIC];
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
    for (const char *p = strstr(text, ".entry "), *next; p && strchr(p, '{'); p = next) {
        next = strstr(p + 1, ".entry ");
        read_entry(p, next ? next : end, module, target);
    }
    for (const char *p = text; (p = strstr(p + 1, ".global .align"));) {
        char name[64];
        unsigned alignment, bytes = read_variable(p + 7, name, &alignment);
        Object *global = bytes ? allocate(module->context, bytes) : NULL;
        if (global) global->module = module, global->name = strdup(name), memset(global->contents, 0, bytes);
    }
    return OK;
}
