/* The tests' way in. `stand_in` takes one of these commands, and answers with text.
 *
 *   record, violations        takes the lines gathered so far
 *   live                      the kind of each object that the program has not freed
 *   calls, blocked            how many calls were made; how many threads wait for a held stream
 *   own calls                 how many calls this thread has made
 *   thread                    this thread's number
 *   blocked in THREAD         the call in which that thread waits or is held up, if any; see waiting.c
 *   holding up                the call that holds up all other threads now, if any
 *   holdups                   takes the list of the calls that have done so
 *   queried events            how many different events were queried since this was last asked
 *   depth, mode               this thread's count of pushed contexts; its capture mode
 *   allocated DEVICE          the bytes allocated there or kept by a pool, not counting globals
 *   pinned allocated          the same for pinned memory
 *   graph nodes|edges|width   the graph that was launched last; see schedule.c
 *
 *   hold STREAM               enqueues work that lasts until it is released; STREAM is in hex
 *   hold next kernel          the next kernel to be enqueued lasts until its stream is released
 *   release [STREAM]          ends that work, on one stream or on all
 *   branches oldest|newest    which node of a graph runs first when several may
 *   branches shuffled SEED    any of them
 *   fail N|NAME CODE STICKY   fails the Nth call from now, or the next of that name; with STICKY 1, all later ones too
 *   fault CODE                a sticky failure that strikes now
 *   mend                      ends any failure
 *
 *   capacity DEVICE BYTES     how much can be allocated there
 *   pinned capacity BYTES     the same for pinned memory
 *   reuse addresses           an allocation gets the address that was freed last, if it had that size
 *   frees never wait          cuMemFree, cuMemFreeHost and cuModuleUnload wait for no work
 *   find races                copies and fills that conflict in no order are a violation; see races.c
 *   mps COUNT                 limits every context to so many multiprocessors, or with 0 does not
 *   version N, devices N      the driver's version; its count of devices
 *   name TEXT                 the name of device 0
 *   device DEVICE ID VALUE    a device attribute
 *   function ID VALUE|clear   an attribute of the functions that are loaded from now on
 *   device runtime            lets a batch's own kernels load, and imitates them; see helpers.c
 *   script ...                the fields of `Script`
 *   quiet                     records nothing more, and makes cuLaunchKernelEx return at once
 *   reset                     forgets all objects and settings */
#include "stand_in.h"

#define IS(text) (!strcmp(command, text))
#define READS(count, ...) (sscanf(command, __VA_ARGS__) == (count))

Script script;
int overrides[FUNCTION_ATTRIBUTES];
bool overridden[FUNCTION_ATTRIBUTES];

static void show(const Text *text, Text *out) {
    if (text->count) append(out, "%s", text->items);
}

static void show_call(const char *name, Text *out) {
    if (name) append(out, "%s", name);
}

static void reset(void) {
    destroy_all();
    clear(&record);
    clear(&violations);
    clear(&holdups);
    failure = (Failure){0};
    memset(overridden, 0, sizeof overridden);
    calls = 0;
    script.on = initialized = holds_next_kernel = finds_races = false;
    reset_devices();
    reset_memory();
    reset_log();
    reset_schedule();
    reset_helpers();
}

static bool answer(const char *command, Text *out) {
    unsigned device;
    uint64_t thread;
    if (IS("record")) show(&record, out), clear(&record);
    else if (IS("violations")) show(&violations, out), clear(&violations);
    else if (IS("live")) list_live(out);
    else if (IS("calls")) append(out, "%ld", calls);
    else if (IS("own calls")) append(out, "%ld", own_calls);
    else if (IS("blocked")) append(out, "%d", blocked_threads());
    else if (IS("thread")) append(out, "%" PRIu64, thread_id());
    else if (READS(1, "blocked in %" SCNu64, &thread)) show_call(blocked_in(thread), out);
    else if (IS("holding up")) show_call(holding_up(), out);
    else if (IS("holdups")) show(&holdups, out), clear(&holdups);
    else if (IS("queried events")) append(out, "%d", take_queried_events());
    else if (IS("depth")) append(out, "%d", context_depth());
    else if (IS("mode")) append(out, "%d", capture_mode());
    else if (READS(1, "allocated %u", &device) && device < DEVICES) append(out, "%zu", devices[device].memory.allocated);
    else if (IS("pinned allocated")) append(out, "%zu", pinned_budget.allocated);
    else if (IS("graph nodes")) show(&last_launched.nodes, out);
    else if (IS("graph edges")) show(&last_launched.edges, out);
    else if (IS("graph width")) append(out, "%zu", last_launched.width);
    else return false;
    return true;
}

static bool hold(uint64_t handle) {
    Object *stream = (Object *)(uintptr_t)handle;
    calling = "hold";
    if (resolve(&stream)) return false;
    enqueue(stream, &(Step){.action = HOLD});
    return true;
}

/* The commands that change how work proceeds. */
static bool steer(const char *command) {
    uint64_t number;
    int after, code, sticky;
    char name[sizeof failure.name];
    if (IS("hold next kernel")) holds_next_kernel = true;
    else if (READS(1, "hold %" SCNx64, &number)) return hold(number);
    else if (IS("release")) release(0);
    else if (READS(1, "release %" SCNx64, &number)) {
        Object *stream = (Object *)(uintptr_t)number;
        if (number <= 2 && resolve(&stream)) return false;
        release(ADDRESS(stream));
    } else if (IS("branches oldest")) branches.order = OLDEST_FIRST;
    else if (IS("branches newest")) branches.order = NEWEST_FIRST;
    else if (READS(1, "branches shuffled %" SCNu64, &number)) branches = (Branches){SHUFFLED, number};
    else if (READS(3, "fail %d %d %d", &after, &code, &sticky)) {
        failure = (Failure){.at = calls + after, .code = code, .sticky = sticky};
    } else if (READS(3, "fail %63s %d %d", name, &code, &sticky)) {
        failure = (Failure){.code = code, .sticky = sticky};
        strcpy(failure.name, name);
    } else if (READS(1, "fault %d", &code)) failure = (Failure){.code = code, .sticky = true, .struck = true};
    else if (IS("mend")) failure = (Failure){0};
    else if (IS("reset")) reset();
    else return false;
    wake_sleepers();
    return true;
}

/* The commands that change what the driver and its devices are like. */
static bool configure(const char *command) {
    unsigned device;
    int id, value;
    size_t bytes;
    Script *s = &script;
    if (IS("quiet")) quiet = true;
    else if (IS("reuse addresses")) reuses_addresses = true;
    else if (IS("frees never wait")) frees_never_wait = true;
    else if (IS("find races")) finds_races = true;
    else if (IS("device runtime")) has_device_runtime = true;
    else if (READS(2, "capacity %u %zu", &device, &bytes) && device < DEVICES) devices[device].memory.capacity = bytes;
    else if (READS(1, "pinned capacity %zu", &bytes)) pinned_budget.capacity = bytes;
    else if (READS(1, "mps %d", &value)) mps_share = value;
    else if (READS(1, "version %d", &value)) version = value;
    else if (READS(1, "devices %d", &value) && value <= DEVICES) device_count = value;
    else if (READS(3, "device %u %d %d", &device, &id, &value) && device < DEVICES) {
        if (id >= 0 && id < DEVICE_ATTRIBUTES) devices[device].attributes[id] = value;
    } else if (IS("function clear")) memset(overridden, 0, sizeof overridden);
    else if (READS(2, "function %d %d", &id, &value)) {
        if (id >= 0 && id < FUNCTION_ATTRIBUTES) overridden[id] = true, overrides[id] = value;
    } else if (READS(9, "script %d %d %d %d %d %d %d %d %d", &s->threads, &s->shared, &s->cluster[0],
                     &s->cluster[1], &s->cluster[2], &s->blocks, &s->clusters, &s->largest, &s->result)) s->on = true;
    else return READS(1, "name %63[^\n]", devices[0].name);
    return true;
}

/* Returns an answer to pass to `stand_in_free`, or null for a command that it cannot obey. */
char *stand_in(const char *command) {
    Text out = {0};
    enter();
    bool obeyed = answer(command, &out) || steer(command) || configure(command);
    unlock();
    return !obeyed ? NULL : out.items ? out.items : calloc(1, 1);
}

/* The caller may have another C library, with another heap. */
void stand_in_free(char *text) { free(text); }
