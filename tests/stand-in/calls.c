/* What every call shares: the lock, the record, injected failures, and the tests' way in. */
#include "stand_in.h"
#include <pthread.h>
#include <stdarg.h>

typedef struct { char *text; size_t length; FILE *file; } Text;

bool quiet;
Script script;
int overrides[FUNCTION_ATTRIBUTES];
bool overridden[FUNCTION_ATTRIBUTES];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Text record, violations, answer;
static char driver_log[512];
static const char *calling;
static bool started, tracing, recording = true;
static long calls;
static struct { long at; char name[64]; int code; bool sticky, struck; } failure;

static FILE *open_text(Text *text) {
    if (!text->file) text->file = open_memstream(&text->text, &text->length);
    return text->file;
}

static void clear(Text *text) {
    if (text->file) fclose(text->file);
    free(text->text);
    *text = (Text){0};
}

static void start(void) {
    pthread_mutex_lock(&mutex);
    if (started) return;
    started = true;
    tracing = getenv("STAND_IN_TRACE") != NULL;
    reset_devices();
}

void note(const char *format, ...) {
    if (!recording) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(tracing ? stderr : open_text(&record), format, arguments);
    va_end(arguments);
}

/* Something that a real driver might let pass, with undefined results. */
void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(open_text(&violations), "%s: ", calling);
    vfprintf(violations.file, format, arguments);
    fputc('\n', violations.file);
    va_end(arguments);
}

int refuse(int code, const char *reason) {
    snprintf(driver_log, sizeof driver_log,
             "[0][1][CUDA][E] %s\n[0][1][CUDA][E] Returning %d from %s\n", reason, code, calling);
    return code;
}

int begin_call(const char *name) {
    start();
    calling = name;
    note("%s\n", name);
    calls++;
    bool is_due = calls == failure.at || !strcmp(name, failure.name);
    /* After a fault a real driver still switches contexts, but not after it has shut down. */
    bool is_switch = strstr(name, "Current") && failure.code != DEINITIALIZED;
    if (is_due || (failure.struck && failure.sticky && !is_switch)) {
        failure.struck = true;
        failure.name[0] = 0;
        note("failed %s\n", name);
        return failure.code;
    }
    bool is_first = !strcmp(name, "cuInit") || !strcmp(name, "cuDriverGetVersion");
    return initialized || is_first ? OK : NOT_INITIALIZED;
}

void end_call(int *unused) {
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

int cuLogsDumpToMemory(unsigned *iterator, char *buffer, size_t *size, unsigned flags) {
    CALL;
    REQUIRE(!iterator && !flags && *size <= 25600, INVALID_VALUE);
    *size = (size_t)snprintf(buffer, *size, "%s", driver_log);
    return OK;
}

static void take(Text *text, FILE *out) {
    fflush(open_text(text));
    fputs(text->text, out);
    clear(text);
}

static void reset(void) {
    for (size_t index = 0; index < object_count; index++) destroy(&objects[index]);
    clear(&record);
    clear(&violations);
    memset(&failure, 0, sizeof failure);
    memset(overridden, 0, sizeof overridden);
    calls = 0;
    script.on = initialized = false;
    reset_devices();
}

static bool obey(const char *command, FILE *out) {
    int a, b, c;
    Script *s = &script;
    if (!strcmp(command, "record")) take(&record, out);
    else if (!strcmp(command, "violations")) take(&violations, out);
    else if (!strcmp(command, "live")) list_live(out);
    else if (!strcmp(command, "calls")) fprintf(out, "%ld", calls);
    else if (!strcmp(command, "depth")) fprintf(out, "%d", context_depth());
    else if (!strcmp(command, "reset")) reset();
    else if (!strcmp(command, "quiet")) quiet = true, recording = false;
    else if (!strcmp(command, "mend")) memset(&failure, 0, sizeof failure);
    else if (sscanf(command, "version %d", &version) == 1) {}
    else if (sscanf(command, "devices %d", &a) == 1 && a <= DEVICES) device_count = a;
    else if (sscanf(command, "device %d %d %d", &a, &b, &c) == 3) {
        if (b >= 0 && b < DEVICE_ATTRIBUTES) devices[a].attributes[b] = c;
    } else if (sscanf(command, "name %63[^\n]", devices[0].name) == 1) {}
    else if (!strcmp(command, "function clear")) memset(overridden, 0, sizeof overridden);
    else if (sscanf(command, "function %d %d", &a, &b) == 2) {
        if (a >= 0 && a < FUNCTION_ATTRIBUTES) overridden[a] = true, overrides[a] = b;
    } else if (sscanf(command, "fail %d %d %d", &a, &failure.code, &c) == 3) {
        failure.at = calls + a, failure.sticky = c, failure.struck = false;
    } else if (sscanf(command, "fail %63s %d %d", failure.name, &failure.code, &c) == 3) {
        failure.sticky = c, failure.struck = false;
    } else if (sscanf(command, "script %d %d %d %d %d %d %d %d %d", &s->threads, &s->shared,
                      &s->cluster[0], &s->cluster[1], &s->cluster[2], &s->blocks, &s->clusters,
                      &s->largest, &s->result) == 9) s->on = true;
    else return false;
    return true;
}

/* Returns an answer for the caller to free, or null for an unknown command. */
char *stand_in(const char *command) {
    start();
    bool known = obey(command, open_text(&answer));
    fflush(answer.file);
    char *copy = known ? strdup(answer.text) : NULL;
    clear(&answer);
    pthread_mutex_unlock(&mutex);
    return copy;
}
