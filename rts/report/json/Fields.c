/* The recursion here goes only as deep as the shapes nest. */
#include "report/json/Fields.h"

#include "report/Vocabulary.h"

#include <stdlib.h>
#include <string.h>

static const char *wordFor(Words words, unsigned value)
{
    switch (words) {
    case WORDS_CAUSE:
        return causeKey(value);
    case WORDS_CONTAINER:
        return containerKey(value);
    case WORDS_FINDING_KIND:
        return findingKindName(value);
    case WORDS_INDIRECTEE:
        return indirecteeKey(value);
    case WORDS_MOMENT:
        return momentKey(value);
    case WORDS_PLACE_ROLE:
        return placeRoleKey(value);
    case WORDS_TREND:
        return trendKey(value);
    case WORDS_WASTE_KIND:
        return wasteKindKey(value);
    }
    return NULL;
}

static uint64_t numberIn(const Field *field, const void *member)
{
    return field->size == sizeof(uint64_t) ? *(const uint64_t *)member : *(const uint32_t *)member;
}

static void putItems(Builder *b, json_t *array, const Field *field, const char *record)
{
    const char *items = record + field->offset;
    size_t count;
    if (field->isPointer)
        memcpy((void *)&items, record + field->offset, sizeof items);
    memcpy(&count, record + field->countOffset, sizeof count);
    for (size_t i = 0; i < count && !b->failed; i++) {
        const void *item = items + i * field->size;
        if (field->type == FIELD_STRINGS)
            putString(b, array, NULL, *(const char *const *)item ?: "");
        else
            writeFields(b, putObject(b, array, NULL), field->shape, item);
    }
}

static void putMember(Builder *b, json_t *object, const Field *field, const char *record)
{
    const void *member = record + field->offset;
    const char *key = field->key;
    switch (field->type) {
    case FIELD_COUNT:
        putCount(b, object, key, numberIn(field, member));
        break;
    case FIELD_REAL:
        putReal(b, object, key, *(const double *)member);
        break;
    case FIELD_FLAG:
        putFlag(b, object, key, *(const bool *)member);
        break;
    case FIELD_STRING:
        putString(b, object, key, *(const char *const *)member);
        break;
    case FIELD_ADDRESS:
        putAddress(b, object, key, numberIn(field, member));
        break;
    case FIELD_WORD:
        putString(b, object, key, wordFor(field->words, (unsigned)numberIn(field, member)));
        break;
    case FIELD_STRINGS:
    case FIELD_OBJECTS:
        putItems(b, putArray(b, object, key), field, record);
        break;
    default:
        writeFields(b, key ? putObject(b, object, key) : object, field->shape, member);
    }
}

json_t *writeFields(Builder *b, json_t *object, const Field *shape, const void *record)
{
    for (const Field *field = shape; field->type != FIELD_END; field++) {
        bool written = !field->byHand && (!field->when || field->when(b, record));
        if (written && field->put)
            field->put(b, object, field->key, record);
        else if (written)
            putMember(b, object, field, record);
        else if (field->orNull)
            put(b, object, field->key, json_null());
    }
    return object;
}

static bool isCount(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool allOfType(const json_t *array, json_type type)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_typeof(json_array_get(array, i)) != type)
            return false;
    return json_is_array(array);
}

static bool allCounts(json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!isCount(json_object_iter_value(at)))
            return false;
    return json_is_object(object);
}

/* What the value should have been, or NULL if it is. */
static const char *mismatch(json_t *value, FieldType type)
{
    double real = json_number_value(value);
    switch (type) {
    case FIELD_COUNT:
        return isCount(value) ? NULL : "a whole number, 0 or more";
    case FIELD_REAL:
        return json_is_number(value) && real >= 0 && real <= 1e18 ? NULL
                                                                  : "a number from 0 to 1e18";
    case FIELD_FLAG:
        return json_is_boolean(value) ? NULL : "true or false";
    case FIELD_STRINGS:
        return allOfType(value, JSON_STRING) ? NULL : "an array of strings";
    case FIELD_COUNTS:
        return allCounts(value) ? NULL : "an object of whole numbers, 0 or more";
    case FIELD_OBJECT:
        return json_is_object(value) ? NULL : "an object";
    case FIELD_OBJECTS:
        return allOfType(value, JSON_OBJECT) ? NULL : "an array of objects";
    default:
        return json_is_string(value) ? NULL : "a string";
    }
}

static bool checkField(const json_t *object, const Field *field, const char *where, Error *error)
{
    json_t *value = json_object_get(object, field->key);
    if (!field->required && (!value || json_is_null(value)))
        return true;
    if (!value)
        return failWith(error, "%s%s is missing", where, field->key);
    const char *expected = mismatch(value, field->type);
    if (expected)
        return failWith(error, "%s%s should be %s", where, field->key, expected);
    char inner[128];
    if (field->type == FIELD_OBJECT) {
        snprintf(inner, sizeof inner, "%s%s.", where, field->key);
        return checkFields(value, field->shape, inner, error);
    }
    for (size_t i = 0; field->shape && i < json_array_size(value); i++) {
        snprintf(inner, sizeof inner, "%s%s[%zu].", where, field->key, i);
        if (!checkFields(json_array_get(value, i), field->shape, inner, error))
            return false;
    }
    return true;
}

bool checkFields(const json_t *object, const Field *shape, const char *where, Error *error)
{
    for (const Field *field = shape; field->type != FIELD_END; field++)
        if (!(field->type == FIELD_INLINE ? checkFields(object, field->shape, where, error)
                                          : checkField(object, field, where, error)))
            return false;
    return true;
}

static void setNumber(const Field *field, void *member, uint64_t number)
{
    if (field->size == sizeof(uint64_t))
        *(uint64_t *)member = number;
    else
        *(uint32_t *)member = (uint32_t)number;
}

static void readMember(const json_t *value, const Field *field, void *member)
{
    switch (field->type) {
    case FIELD_COUNT:
        setNumber(field, member, (uint64_t)json_integer_value(value));
        break;
    case FIELD_REAL:
        *(double *)member = json_number_value(value);
        break;
    case FIELD_FLAG:
        *(bool *)member = json_is_true(value);
        break;
    case FIELD_STRING:
        *(const char **)member = json_string_value(value);
        break;
    case FIELD_ADDRESS:
        setNumber(field, member, strtoull(json_string_value(value) ?: "", NULL, 16));
        break;
    case FIELD_OBJECT:
    case FIELD_INLINE:
        readFields(value, field->shape, member);
        break;
    default:
        break;
    }
}

void readFields(const json_t *object, const Field *shape, void *record)
{
    for (const Field *field = shape; field->type != FIELD_END; field++)
        if (field->size > 0 || (field->shape && !field->byHand && !field->put))
            readMember(field->key ? json_object_get(object, field->key) : object, field,
                       (char *)record + field->offset);
}
