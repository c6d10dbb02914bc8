/* Stands in for CANN. stand_ins.py makes every other symbol an alias of one of the static functions. */

#include <stdlib.h>
#include <sys/mman.h>

/* Zero is success, false, a null pointer and an empty count alike. */
static long succeed(void) { return 0; }

static long affirm(void) { return 1; }

/* C++ passes the room for a new object, be it constructed or returned, as a first argument.
   Left as it is, that room would be freed as if it held pointers. */
static void *empty_handle(void **object) { /* most classes of the graph engine are one shared_ptr */
  object[0] = object[1] = 0;
  return object;
}

static void *empty_operator(void **object) { /* one shared_ptr, after the table of virtual functions */
  object[1] = object[2] = 0;
  return object;
}

static void *empty_vector(void **object) {
  object[0] = object[1] = object[2] = 0;
  return object;
}

static void *empty_string(void **object) { /* in libstdc++'s old layout: a header, then the characters */
  extern char _ZNSs4_Rep20_S_empty_rep_storageE[];
  object[0] = _ZNSs4_Rep20_S_empty_rep_storageE + 3 * sizeof(long);
  return object;
}

static void *return_self(void *object) { return object; } /* setters are chained */

static void *empty_map(void) { /* an std::map, whose first and last nodes are its own header */
  static void *map[32];
  if (!map[3]) map[3] = map[4] = map + 1;
  return map;
}

static const char *empty_text(void) { return ""; }

static long one_device(int *count) { return *count = 1, 0; }

static long memory_size(int kind, size_t *unused, size_t *total) { return *unused = *total = 64UL << 30, 0; }

static long allocate(void **address, size_t size) { /* pages that are never touched cost nothing */
  *address = mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *address == MAP_FAILED;
}

static long new_handle(void **handle) { return !(*handle = calloc(1, 64)); }

static void *new_object(void) { return calloc(1, 64); }

static const char *chip_name(void) { return "Ascend910B4"; }
