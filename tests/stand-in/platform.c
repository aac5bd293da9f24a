/* All that differs between systems: the lock, sleeping on it, and the number of a thread. */
#include "stand_in.h"

#ifdef _WIN32
/* windows.h would clash with the driver's names. Both objects are one pointer that starts as null. */
__declspec(dllimport) void AcquireSRWLockExclusive(void **lock);
__declspec(dllimport) void ReleaseSRWLockExclusive(void **lock);
__declspec(dllimport) int SleepConditionVariableSRW(void **condition, void **lock, uint32_t milliseconds, uint32_t flags);
__declspec(dllimport) void WakeAllConditionVariable(void **condition);
__declspec(dllimport) uint32_t GetCurrentThreadId(void);

static void *mutex, *changed;

void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }
void sleep_unlocked(void) { SleepConditionVariableSRW(&changed, &mutex, UINT32_MAX, 0); }
void wake_sleepers(void) { WakeAllConditionVariable(&changed); }
uint64_t thread_id(void) { return GetCurrentThreadId(); }
#else
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }
void sleep_unlocked(void) { pthread_cond_wait(&changed, &mutex); }
void wake_sleepers(void) { pthread_cond_broadcast(&changed); }
uint64_t thread_id(void) { return (uint64_t)pthread_self(); }
#endif
