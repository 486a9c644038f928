// Preloaded, it hangs a backtrace, and makes any alarm ring after a second.

#include <stddef.h>
#include <sys/time.h>
#include <unistd.h>

int backtrace(void **frames, int size) {
  (void)frames, (void)size;
  for (;;)
    pause();
}

unsigned alarm(unsigned seconds) {
  struct itimerval timer = {.it_value = {.tv_sec = seconds != 0}};
  return setitimer(ITIMER_REAL, &timer, NULL);
}
