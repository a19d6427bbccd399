// Preloaded into Redis, this moves its time of day by SHIFT seconds.
// libfaketime would do the same, but it cannot start beside the jemalloc that Redis uses.

#include <sys/time.h>
#include <time.h>

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  time->tv_sec = now.tv_sec + SHIFT;
  time->tv_usec = now.tv_nsec / 1000;
  return 0;
}
