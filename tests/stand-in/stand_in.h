/* A stand-in for libcuda. It checks and records calls, and runs no kernel.
 *
 * Its structs are declared here, apart from the Rust bindings, so that a mistake in those shows. */
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OK = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, DEINITIALIZED = 4,
    NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, NO_BINARY = 209, PEER_UNSUPPORTED = 217,
    INVALID_PTX = 218, PTX_TOO_NEW = 222, INVALID_HANDLE = 400, ILLEGAL_STATE = 401,
    NOT_FOUND = 500, NOT_READY = 600, OUT_OF_RESOURCES = 701, PEER_ENABLED = 704,
    COOPERATIVE_TOO_LARGE = 720, NOT_SUPPORTED = 801, CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901, INVALID_CLUSTER = 912,
};

/* Launch attributes. */
enum {
    WINDOW = 1, COOPERATIVE, SYNC_POLICY, CLUSTER, POLICY, PDL, PROGRAMMATIC_EVENT, PRIORITY,
    DOMAIN_MAP, DOMAIN, PREFERRED, COMPLETION_EVENT, UPDATABLE, CARVEOUT, NVLINK = 16, SIZE_MODE,
    SHARED_MODE, ATTRIBUTES
};

/* Device attributes. */
enum {
    D_THREADS = 1, D_BLOCK = 2, D_GRID = 5, D_SHARED = 8, D_WARP = 10, D_SMS = 16, D_L2 = 38,
    D_SM_THREADS = 39, D_MAJOR = 75, D_MINOR = 76, D_SM_SHARED = 81, D_COOPERATIVE = 95,
    D_OPT_IN = 97, D_SM_BLOCKS = 106, D_PERSISTING = 108, D_WINDOW = 109, D_RESERVED = 111,
    D_CLUSTERS = 120, D_DOMAINS = 126, D_OVERSIZED = 150, DEVICE_ATTRIBUTES = 256
};

/* Function attributes. */
enum {
    F_THREADS = 0, F_STATIC = 1, F_REGISTERS = 4, F_PTX = 5, F_BINARY = 6, F_DYNAMIC = 8,
    F_CARVEOUT = 9, F_EXPLICIT = 10, F_CLUSTER = 11, F_NON_PORTABLE = 14, F_POLICY = 15,
    F_SHARED_MODE = 17, FUNCTION_ATTRIBUTES = 32
};

enum { DEVICES = 4, MOST_PARAMETERS = 64 };

typedef struct Object Object;

typedef union {
    char bytes[64];
    int number;
    unsigned shape[3];
    unsigned char map[2];
    struct { uint64_t base; size_t bytes; float ratio; int hit, miss; } window;
    struct { Object *event; int flags, at_block_start; } event;
    struct { int on; void *node; } updatable;
} Value;

typedef struct { int id; int padding; Value value; } Attribute;

typedef struct {
    unsigned grid[3], block[3], shared;
    Object *stream;
    Attribute *attributes;
    unsigned count;
} Config;

typedef struct { bool has[ATTRIBUTES]; Value of[ATTRIBUTES]; } AttributeSet;

typedef struct {
    char name[64];
    int attributes[FUNCTION_ATTRIBUTES];
    unsigned parameters, sizes[MOST_PARAMETERS], alignments[MOST_PARAMETERS];
    unsigned required_block[3], largest_cluster;
    bool blocks_are_clusters, compiled_cluster;
} Entry;

/* A launch with its own copy of the arguments. */
typedef struct {
    Object *function;
    uint64_t function_serial;
    unsigned grid[3], block[3], shared;
    AttributeSet attributes;
    unsigned char *arguments;
    bool misaligned;
    /* In a graph: its position, and whether an edge leads here from the node before. */
    size_t index;
    bool follows;
} Launch;

typedef enum { FREE, CONTEXT, STREAM, EVENT, MEMORY, MODULE, FUNCTION, GRAPH, EXECUTABLE, KINDS } Kind;

struct Object {
    Kind kind;
    /* Handles are used again; this is not. */
    uint64_t serial;
    /* The context. A green context has its primary one here, and a primary one has none. */
    Object *context;
    /* The devices whose work may still use it, as bits. */
    unsigned pending;
    /* context */
    int device, retained, multiprocessors;
    unsigned peers;
    /* stream, node */
    AttributeSet *attributes;
    Object *capture;
    bool spoiled;
    /* event */
    bool timed, recorded;
    /* memory; a function and a global also have their module */
    uint64_t address;
    size_t bytes;
    char *contents, *name;
    Object *module;
    /* function */
    Entry *entry;
    /* graph, executable */
    Launch **nodes;
    size_t count;
    bool node_priorities;
};

typedef struct { char name[64]; int attributes[DEVICE_ATTRIBUTES]; Object *primary; } Device;

/* The recorded answers for one launch; a negative answer is an error code. */
typedef struct { bool on; int threads, shared, cluster[3], blocks, clusters, largest, result; } Script;

extern int version, device_count;
extern bool quiet, initialized;
extern Device devices[DEVICES];
extern Script script;
extern int overrides[FUNCTION_ATTRIBUTES];
extern bool overridden[FUNCTION_ATTRIBUTES];

/* calls.c */
int begin_call(const char *name);
void end_call(int *unused);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
int refuse(int code, const char *reason);

/* Begins a driver function: locks, records the call, and fails it if that was asked for. */
#define CALL __attribute__((cleanup(end_call))) int injected = begin_call(__func__); \
    if (injected) return injected
#define REQUIRE(condition, code) do { if (!(condition)) return code; } while (0)
#define TRY(call) do { int code_ = (call); if (code_) return code_; } while (0)
#define LIVE(object, kind) REQUIRE(is_live(object, kind), INVALID_HANDLE)
#define CURRENT(name) Object *name = current(); REQUIRE(name, INVALID_CONTEXT)
#define EACH(name, of_kind) for (Object *name = objects; name < objects + object_count; name++) \
    if (name->kind == (of_kind))

/* objects.c */
extern Object objects[];
extern size_t object_count;
Object *create(Kind kind, Object *context);
bool is_live(const Object *object, Kind kind);
void destroy(Object *object);
void list_live(FILE *out);

/* device.c, context.c */
void reset_devices(void);
Object *current(void);
int context_depth(void);
Object *home(Object *context);
const int *limits(const Object *context);

/* stream.c */
int resolve(Object **stream);
int spoil(Object *stream, int code);
bool any_capture(Object *context, bool spoil_it);

/* memory.c */
Object *allocate(Object *context, size_t bytes);
void touch(uint64_t address, Object *context);

/* ptx.c */
int parse(const char *text, Object *module, char *log, size_t size);

/* occupancy.c */
int blocks_per_multiprocessor(const Object *function, int threads, size_t shared);
int active_clusters(const Object *function, const Object *context, const Launch *launch);
const unsigned *cluster_of(const Launch *launch);

/* launch.c */
int read_attribute(AttributeSet *set, int id, const Value *value);
int read_config(Launch *launch, const Config *config, Object *function);
int validate(const Launch *launch, Object *context);
void copy_arguments(Launch *launch, void **arguments);
void run(const Launch *launch, Object *stream);

/* graph.c */
Launch *add_node(Object *graph, const Launch *launch);
