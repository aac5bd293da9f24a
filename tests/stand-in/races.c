/* Finds copies and fills that touch the same bytes with nothing to order them.
 *
 * Values show such a race only if the late work happens to run before a test reads them. This looks at
 * all pending work for each new step, which is slow, so a test has to ask for it. */
#include "stand_in.h"

bool finds_races;

static bool overlap(const char *first, size_t first_bytes, const char *second, size_t second_bytes) {
    return first && second && (uintptr_t)first < (uintptr_t)second + second_bytes && (uintptr_t)second < (uintptr_t)first + first_bytes;
}

static bool writes_over(const Step *writer, const Step *other) {
    return overlap(writer->to, writer->bytes, other->to, other->bytes) || overlap(writer->to, writer->bytes, other->from, other->bytes);
}

/* `step` has just been enqueued at `mark`. */
void check_for_race(const Step *step, Mark mark) {
    if (!finds_races) return;
    EACH(queue, QUEUE) {
        if (queue == mark.queue.object) continue;
        for (const Step *other = queue->first; other; other = other->next) {
            if (!writes_over(step, other) && !writes_over(other, step)) continue;
            if (!precedes((Mark){refer(queue), other->position}, mark)) return violation("a copy or a fill races with one in another stream");
        }
    }
}
