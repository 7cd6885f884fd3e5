/* Allocation helpers: a pool that is freed as a whole, and arrays that grow. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

/* A zeroed Pool is empty. A failed allocation sets `failed`, which stays set, so that code which
 * builds many strings checks once at its end. */
typedef struct Pool {
    struct PoolChunk *chunks;
    bool failed;
} Pool;

/* Zeroed memory, or NULL. */
void *poolAlloc(Pool *pool, size_t count, size_t size);
/* A copy of an array, or NULL. */
void *poolCopy(Pool *pool, const void *items, size_t count, size_t size);
/* On failure these two give "". poolString gives NULL for NULL. */
const char *poolString(Pool *pool, const char *text);
const char *poolFormat(Pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Moves all that `other` holds, and its failure, into `pool`. */
void poolAdopt(Pool *pool, Pool *other);
void poolFree(Pool *pool);

/* A growing array in malloc'd memory; zeroed, it is empty. Free it with free(vector.items). */
#define VECTOR(Type)                                                                               \
    struct {                                                                                       \
        __typeof__(Type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends a value. False, with the vector unchanged, if memory ran out. */
#define VECTOR_PUSH(vector, ...)                                                                   \
    (((vector).count < (vector).capacity ||                                                        \
      vectorGrow(&(vector).items, &(vector).capacity, sizeof *(vector).items)) &&                  \
     ((vector).items[(vector).count++] = (__VA_ARGS__), true))

bool vectorGrow(void *itemsPointer, size_t *capacity, size_t itemSize);

/* qsort that accepts an empty array at NULL. */
void sortArray(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
