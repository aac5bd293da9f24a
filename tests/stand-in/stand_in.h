/* A stand-in for libcuda. It checks and records calls, and runs no kernel.
 *
 * It judges order by being as late as a driver may be: work sits in its stream's queue until
 * something waits for it, so a missing wait gives wrong values. queue.c says how, and commands.c
 * lists what a test can ask for. One lock guards everything. */
#pragma once
#define __USE_MINGW_ANSI_STDIO 1
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "state.h"

#ifdef __MINGW32__
#define PRINTF(position) __attribute__((format(gnu_printf, position, position + 1)))
#else
#define PRINTF(position) __attribute__((format(printf, position, position + 1)))
#endif

/* Prints a handle or an address alike on every system. */
#define HEX "0x%" PRIx64
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

/* Begins a driver function: locks, records the call, and fails it if that was asked for. */
#define CALL __attribute__((cleanup(end_call))) int injected = begin_call(__func__); \
    if (injected) return injected
#define REQUIRE(condition, code) do { if (!(condition)) return code; } while (0)
#define TRY(call) do { int code_ = (call); if (code_) return code_; } while (0)
#define LIVE(object, kind) REQUIRE(is_live(object, kind), INVALID_HANDLE)
#define CURRENT(name) Object *name = current(); REQUIRE(name, INVALID_CONTEXT)
/* Visits each object of a kind. The body may destroy the one that it is given. */
#define EACH(name, kind) \
    for (Object *name = newest[kind], *after_; name && (after_ = name->older, true); name = after_)

/* platform.c */
void lock(void);
void unlock(void);
bool sleep_unlocked(unsigned seconds);
void wake_sleepers(void);
uint64_t system_thread_id(void);
void start_thread(void (*run)(void *), void *argument);

/* text.c */
void append(Text *text, const char *format, ...) PRINTF(2);
void append_list(Text *text, const char *format, va_list arguments);
void clear(Text *text);

/* calls.c */
extern Text record, violations;
extern Failure failure;
extern const char *calling;
extern long calls;
extern __thread long own_calls;
extern bool quiet;
void enter(void);
uint64_t thread_id(void);
int begin_call(const char *name);
void end_call(int *unused);
int strike_if_due(void);
void note(const char *format, ...) PRINTF(1);
void violation(const char *format, ...) PRINTF(1);

/* waiting.c */
extern Text holdups;
int block(void);
const char *holding_up(void);
void wait_for_turn(void);
const char *blocked_in(uint64_t thread);
int blocked_threads(void);
int drain_and_hold_up(Object *context);
int stall(Object *context, Others effect);

/* commands.c, version.c */
extern Script script;
extern int version, overrides[FUNCTION_ATTRIBUTES];
extern bool overridden[FUNCTION_ATTRIBUTES];

/* log.c */
int refuse(int code, const char *reason);
void reset_log(void);

/* objects.c */
extern Object *newest[KINDS];
Object *create(Kind kind, Object *context);
bool is_live(const Object *object, Kind kind);
Reference refer(Object *object);
Object *follow(Reference reference);
void destroy(Object *object);
void destroy_all(void);
void list_live(Text *out);

/* device.c, context.c */
extern Device devices[DEVICES];
extern int device_count, mps_share;
extern bool initialized;
void reset_devices(void);
bool are_peers(int device, int other);
Object *current(void);
int context_depth(void);
Object *home(Object *context);
Object *new_context(int device, Object *primary, int multiprocessors);
void end_context(Object *context);
const int *limits(const Object *context);

/* partition.c */
void note_current(Object *before, Object *now);

/* queue.c */
Mark end_of(Object *stream);
Mark enqueue(Object *stream, const Step *step);
void order_with_legacy(Object *stream);
bool is_done(Mark mark);
bool precedes(Mark earlier, Mark later);
bool advance(Mark mark);
int query(Mark mark);
int wait_for(Mark mark);
int wait_for_context(Object *context);
int outlast_holds(Object *context);
void release(uint64_t stream);
void cancel(Mark mark);
void abandon_queue(Object *queue);
void end_queues(Object *context);
void free_steps(Object *queue);

/* stream.c, event.c */
Object *new_stream(Object *context, bool is_blocking, int priority);
int resolve(Object **stream);
void end_stream(Object *stream);
void record_event(Object *event, Object *stream);
void record_kernel_start(Object *event, Object *stream, Mark kernel);
int take_queried_events(void);

/* capture.c */
int capture_mode(void);
int spoil(Object *stream, int code);
int spoil_captures_in(Object *context);
int check_capture_mode(void);
int accept_work(Object *stream);
Object *submit(Object *stream, const Work *work);
int join_capture(Object *stream, Object *capture, const Objects *nodes);
void leave_capture(Object *stream);

/* addresses.c, memory.c */
extern Budget pinned_budget;
void add_memory(Object *memory);
void remove_memory(Object *memory);
Object *find_memory(uint64_t address);
extern bool reuses_addresses, frees_never_wait;
void reset_memory(void);
bool is_device_address(uint64_t address);
bool has_room(const Budget *budget, size_t bytes);
Object *find_allocation(uint64_t address, bool is_pinned);
Object *allocate(Object *context, size_t bytes, Budget *budget);
void add_use(Object *object, Mark mark);
bool is_in_use(const Object *object);
void touch(uint64_t address, bool was_pinned, Object *context, Mark mark);
int wait_before_free(void);

/* pool.c */
int after_synchronizing(int code);
void return_to_pool(const Object *memory, Mark mark);

/* graph_memory.c */
int capture_allocation(uint64_t *address, size_t bytes, Object *pool, Object *stream);
int capture_free(uint64_t address, Object *stream);
bool allocates_or_frees(const Work *work);
void enqueue_allocation_or_free(const Work *work);

/* user_object.c */
extern __thread bool is_in_destructor;
void hold_user_object(Graph *graph, Object *object);
void use_user_objects(const Graph *graph, Mark mark);
void end_user_objects(void);

/* module.c */
int load_function(Object *function);

/* copy.c */
int device_place(Place *place, uint64_t address, size_t bytes);
int host_place(Place *place, const void *pointer, size_t bytes);
int make_fill(Work *work, uint64_t to, unsigned value, unsigned element, size_t count);
int make_fill_of_rows(Work *work, const FillParameters *parameters);
int make_copy_of_rows(Work *work, const CopyParameters *parameters);
int place_rows(Place *place, uint64_t address, size_t pitch, const Work *work);
void enqueue_transfer(const Work *work, Object *stream);
void perform(const Step *step);

/* races.c */
extern bool finds_races;
void check_for_race(const Step *step, Mark mark);

/* ptx.c */
int parse(const char *text, Object *module, char *log, size_t size);

/* occupancy.c */
int blocks_per_multiprocessor(const Object *function, int threads, size_t shared);
int active_clusters(const Object *function, const Object *context, const Launch *launch);
const unsigned *cluster_of(const Launch *launch);

/* launch.c */
extern bool holds_next_kernel;
int read_attribute(AttributeSet *set, int id, const Value *value);
int read_config(Launch *launch, const Config *config, Object *function);
int validate(const Launch *launch, Object *context);
int copy_arguments(Launch *launch, void **arguments, void **extra);
void enqueue_kernel(const Launch *launch, Object *stream);

/* graph.c, nodes.c */
Work clone_work(const Work *work);
void free_work(Work *work);
Graph *clone_graph(const Graph *graph);
void free_graph(Graph *graph);
bool has_node(const Graph *graph, bool (*is_wanted)(const Work *));
Object *new_graph(Object *context);
Object *add_node(Object *graph, const Work *work);
void add_edge(Node *from, Node *to, bool is_programmatic);
int read_kernel_parameters(Launch *launch, const KernelParameters *parameters);
int read_copy_parameters(Work *work, const CopyParameters *parameters, Object *context);
int read_fill_parameters(Work *work, const FillParameters *parameters, Object *context);

/* executable.c */
int find_work(Work **work, Object *executable, Object *node, NodeType type);

/* helpers.c */
extern bool has_device_runtime;
bool run_helper(const Launch *launch, Object *stream);
bool take_condition(uint64_t handle);
void reset_helpers(void);

/* schedule.c */
extern Branches branches;
extern Shape last_launched;
size_t *schedule(const Graph *graph);
void enqueue_work(const Work *work, Object *stream, bool node_priorities);
void describe_launched(const Object *executable);
void reset_schedule(void);
