/* What every call shares: the lock, the record, and injected failures. */
#include "stand_in.h"

Text record, violations;
Failure failure;
const char *calling;
long calls;
int blocked_threads;
bool quiet;

static bool started, tracing;

/* Takes the lock. */
void enter(void) {
    lock();
    if (started) return;
    started = true;
    tracing = getenv("STAND_IN_TRACE") != NULL;
    reset_devices();
}

void note(const char *format, ...) {
    if (quiet) return;
    va_list arguments;
    va_start(arguments, format);
    if (tracing) vfprintf(stderr, format, arguments);
    else append_list(&record, format, arguments);
    va_end(arguments);
}

/* Something that a real driver might let pass, with undefined results. */
void violation(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(&violations, "%s: ", calling);
    append_list(&violations, format, arguments);
    append(&violations, "\n");
    va_end(arguments);
}

static int strike(void) {
    failure.struck = true;
    failure.name[0] = 0;
    note("failed %s\n", calling);
    wake_sleepers();
    return failure.code;
}

int begin_call(const char *name) {
    enter();
    calling = name;
    note("%s\n", name);
    calls++;
    if (calls == failure.at || !strcmp(name, failure.name)) return strike();
    if (failure.struck && failure.sticky) {
        /* After a fault a thread can still change its own state, but not after the driver has shut down. */
        bool is_local = strstr(name, "Current") || strstr(name, "ThreadExchange");
        if (!is_local || failure.code == DEINITIALIZED) return strike();
    }
    bool is_first = !strcmp(name, "cuInit") || !strcmp(name, "cuDriverGetVersion");
    return initialized || is_first ? OK : NOT_INITIALIZED;
}

void end_call(int *unused) {
    (void)unused;
    unlock();
}

/* Lets other threads make calls until one of them changes something, so any object may be gone
 * afterwards. A sticky failure ends the wait if it has struck, is due next, or names this call. */
int block(void) {
    const char *name = calling;
    blocked_threads++;
    sleep_unlocked();
    blocked_threads--;
    calling = name;
    bool is_due = failure.struck || failure.at == calls + 1 || !strcmp(name, failure.name);
    return failure.sticky && is_due ? strike() : OK;
}
