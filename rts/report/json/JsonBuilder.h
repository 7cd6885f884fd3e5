/* Builds JSON values. A failed allocation sets Builder.failed and gives NULL, which every function
 * here accepts as a parent or a value, so there is one check, at the end. */
#pragma once

#include "heap/names/Names.h"
#include "report/text/Text.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

typedef struct Builder {
    bool failed;
    const struct Options *options; /* for the fields that only some flags ask for */
} Builder;

/* Each gives a value to an object or, with no key, to an array. What it returns is borrowed. */
static inline json_t *put(Builder *b, json_t *parent, const char *key, json_t *value)
{
    if ((key ? json_object_set_new(parent, key, value) : json_array_append_new(parent, value)) == 0)
        return value;
    b->failed = true;
    return NULL;
}

static inline json_t *putObject(Builder *b, json_t *parent, const char *key)
{
    return put(b, parent, key, json_object());
}

static inline json_t *putArray(Builder *b, json_t *parent, const char *key)
{
    return put(b, parent, key, json_array());
}

static inline void putCount(Builder *b, json_t *parent, const char *key, uint64_t count)
{
    put(b, parent, key, json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count));
}

static inline void putReal(Builder *b, json_t *parent, const char *key, double value)
{
    bool sound = value > 0 && value < 1e18;
    put(b, parent, key, json_real(sound ? round(value * 1e6) / 1e6 : 0));
}

static inline void putFlag(Builder *b, json_t *parent, const char *key, bool flag)
{
    put(b, parent, key, json_boolean(flag));
}

static inline void putString(Builder *b, json_t *parent, const char *key, const char *string)
{
    Text text = {0};
    textUtf8(&text, string ? string : "");
    b->failed |= text.failed;
    put(b, parent, key, string ? json_string_nocheck(textString(&text)) : json_null());
    textFree(&text);
}

static inline void putAddress(Builder *b, json_t *parent, const char *key, Addr address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, (uint64_t)address);
    putString(b, parent, key, text);
}

static inline void putStrings(Builder *b, json_t *parent, const char *key, const char **strings,
                              size_t count)
{
    json_t *array = putArray(b, parent, key);
    for (size_t i = 0; i < count; i++)
        putString(b, array, NULL, strings[i] ? strings[i] : "");
}
