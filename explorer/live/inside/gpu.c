/* Stands in for CUDA 11.6. stand_ins.py makes every other symbol an alias of one of the static functions. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAJOR = 8, MINOR = 0, ANY_LIMIT = 1024 };

/* Zero is success, false, a null pointer and an empty count alike. */
static long succeed(void) { return 0; }

static long one_device(int *count) { return *count = 1, 0; }

static long first_device(int *device) { return *device = 0; }

static long version(int *number) { return *number = 11060, 0; }

static long attribute(int *value, int which) {
  enum { cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor = 76 };
  *value = which == cudaDevAttrComputeCapabilityMajor ? MAJOR : which == cudaDevAttrComputeCapabilityMinor ? MINOR : ANY_LIMIT;
  return 0;
}

static long properties(int *words) { /* cudaDeviceProp */
  enum { WORDS = 175, FIRST_LIMIT = 72, LAST_LIMIT = 99, MAJOR_AT = 90, MINOR_AT = 91 };
  for (int at = 0; at < WORDS; at++) words[at] = FIRST_LIMIT <= at && at <= LAST_LIMIT ? ANY_LIMIT : 0;
  words[MAJOR_AT] = MAJOR;
  words[MINOR_AT] = MINOR;
  return 0;
}

static long memory_size(size_t *unused, size_t *total) { return *unused = *total = 80UL << 30, 0; }

static long allocate(void **address, size_t size) { /* pages that are never touched cost nothing */
  *address = mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *address == MAP_FAILED;
}

static long new_handle(void **handle) { return !(*handle = calloc(1, 64)); }
