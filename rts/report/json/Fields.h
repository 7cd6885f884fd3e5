/* Describes the fields of a JSON object once, for writing it from a struct, for checking a saved
 * one, and for reading that back. A shape is an array of Field that ends with {0}:
 *
 *     static const Field EDGE[] = {
 *         {"from", VALUE_OF(ThunkEdge, from), .required = true},
 *         {"pointers", VALUE_OF(ThunkEdge, pointers)},
 *         {0},
 *     };
 */
#pragma once

#include "base/Error.h"
#include "report/json/JsonBuilder.h"

typedef enum FieldType {
    FIELD_END,
    FIELD_COUNT,
    FIELD_REAL,
    FIELD_FLAG,
    FIELD_STRING,
    FIELD_ADDRESS, /* a number, as a hexadecimal string */
    FIELD_WORD,    /* an enumeration, as its name in Vocabulary.h */
    FIELD_STRINGS,
    FIELD_COUNTS, /* an object of counts, under any keys */
    FIELD_OBJECT,
    FIELD_OBJECTS,
    FIELD_INLINE, /* no key of its own: the fields of its shape are among those of the object */
} FieldType;

typedef enum Words {
    WORDS_CAUSE,
    WORDS_CONTAINER,
    WORDS_FINDING_KIND,
    WORDS_INDIRECTEE,
    WORDS_MOMENT,
    WORDS_PLACE_ROLE,
    WORDS_TREND,
    WORDS_WASTE_KIND,
} Words;

/* `record` is the struct that the shape describes. */
typedef struct Field {
    const char *key;
    FieldType type;
    const struct Field *shape;
    size_t offset, size; /* of the member; for an array, `size` is that of one item */
    size_t countOffset;  /* of an array's size_t */
    /* Unless this holds, the field is left out; or it is null, with `orNull`. */
    bool (*when)(const Builder *b, const void *record);
    /* Writes a field that is no plain copy of a member. */
    void (*put)(Builder *b, json_t *object, const char *key, const void *record);
    Words words;
    bool orNull;
    bool isPointer; /* the member points to the array's items */
    bool required;  /* any other field of a saved report may be missing, or null */
    bool byHand;    /* it is only checked here: other code writes it */
} Field;

/* clang-format off */
#define MEMBER(Type, member) (((Type *)0)->member)
#define AT(Type, member) .offset = offsetof(Type, member), .size = sizeof MEMBER(Type, member)
#define ITEMS_AT(Type, items, count) \
    .offset = offsetof(Type, items), .size = sizeof *MEMBER(Type, items), \
    .countOffset = offsetof(Type, count), \
    .isPointer = __builtin_types_compatible_p(typeof(MEMBER(Type, items)), \
                                              typeof(&*MEMBER(Type, items)))

#define VALUE_OF(Type, member) \
    _Generic(MEMBER(Type, member), bool: FIELD_FLAG, double: FIELD_REAL, \
             const char *: FIELD_STRING, uint64_t: FIELD_COUNT, uint32_t: FIELD_COUNT, \
             int: FIELD_COUNT), AT(Type, member)
#define ADDRESS_OF(Type, member) FIELD_ADDRESS, AT(Type, member)
#define WORD_OF(Type, member, vocabulary) FIELD_WORD, AT(Type, member), .words = (vocabulary)
#define STRINGS_OF(Type, items, count) FIELD_STRINGS, ITEMS_AT(Type, items, count)
#define OBJECT_OF(Type, member, shape) FIELD_OBJECT, shape, AT(Type, member)
#define OBJECTS_OF(Type, items, count, shape) FIELD_OBJECTS, shape, ITEMS_AT(Type, items, count)
#define INLINE_OF(Type, member, shape) NULL, FIELD_INLINE, shape, AT(Type, member)
/* These two describe more of the same struct. */
#define GROUP_OF(shape) FIELD_OBJECT, shape, .offset = 0
#define MORE_OF(shape) NULL, FIELD_INLINE, shape, .offset = 0
/* clang-format on */

/* Sets, or replaces, the fields of an object. Returns the object. */
json_t *writeFields(Builder *b, json_t *object, const Field *shape, const void *record);

/* Fails, naming the field after `where`, unless each field has its type and no number is negative.
 * Fields that the shape does not know may be anything. */
bool checkFields(const json_t *object, const Field *shape, const char *where, Error *error);

/* Sets the record's counts, reals, flags, strings and addresses, and those of the structs inside
 * it. It borrows the strings. Words and arrays are left to the caller. */
void readFields(const json_t *object, const Field *shape, void *record);
