#include "base/Pool.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 16384, ALIGNMENT = 16 };

typedef struct PoolChunk {
    struct PoolChunk *next;
    size_t used, size;
    _Alignas(ALIGNMENT) char bytes[];
} PoolChunk;

void *poolAlloc(Pool *pool, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        pool->failed = true;
        return NULL;
    }
    bytes = (bytes + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    PoolChunk *chunk = pool->chunks;
    if (!chunk || chunk->size - chunk->used < bytes) {
        size_t chunkBytes = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        chunk = calloc(1, sizeof *chunk + chunkBytes);
        if (!chunk) {
            pool->failed = true;
            return NULL;
        }
        chunk->next = pool->chunks;
        chunk->size = chunkBytes;
        pool->chunks = chunk;
    }
    chunk->used += bytes;
    return chunk->bytes + chunk->used - bytes;
}

void *poolCopy(Pool *pool, const void *items, size_t count, size_t size)
{
    void *copy = poolAlloc(pool, count, size);
    if (copy && count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

const char *poolString(Pool *pool, const char *text)
{
    if (!text)
        return NULL;
    const char *copy = poolCopy(pool, text, strlen(text) + 1, 1);
    return copy ? copy : "";
}

const char *poolFormat(Pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = poolAlloc(pool, size, 1);
    if (!text)
        return "";
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void poolAdopt(Pool *pool, Pool *other)
{
    PoolChunk **end = &pool->chunks;
    while (*end)
        end = &(*end)->next;
    *end = other->chunks;
    pool->failed |= other->failed;
    *other = (Pool){0};
}

void poolFree(Pool *pool)
{
    while (pool->chunks) {
        PoolChunk *next = pool->chunks->next;
        free(pool->chunks);
        pool->chunks = next;
    }
    pool->failed = false;
}

bool vectorGrow(void *itemsPointer, size_t *capacity, size_t itemSize)
{
    void *items;
    memcpy(&items, itemsPointer, sizeof items);
    size_t larger = *capacity + *capacity / 2 + 16;
    items = reallocarray(items, larger, itemSize);
    if (!items)
        return false;
    memcpy(itemsPointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

void sortArray(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
