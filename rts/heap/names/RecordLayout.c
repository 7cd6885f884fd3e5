/* Note [From fields to pointers]
 *
 * A closure has its pointers first, in the order of their fields, and then its other data. A lazy
 * field is one pointer. A strict one may be unpacked: !Int takes 8 bytes and no pointer, !(TVar a)
 * one pointer, and an unpacked Text one pointer and 16 bytes. So pointer 1 need not be field 1.
 *
 * The source does not tell which fields were unpacked. That depends on flags (-O,
 * -funbox-strict-fields, StrictData) and on types that are declared elsewhere. So we take every
 * setting of those flags, and every shape that each field could then have, and keep the layouts
 * that add up to the closure's own counts. For
 *
 *     data Stats = Stats { count :: !Int, slowest :: Double, total :: !Double, last :: Maybe Int }
 *
 * with two pointers and two words, only one does: `slowest`, then `last`.
 *
 * Two things are assumed. A type with the name of a common one has its shape. And a type that we do
 * not know is not empty where it may have been unpacked into several words.
 */
#include "heap/names/RecordLayout.h"

#include "base/Pool.h"

#include <string.h>

typedef enum Unpacking { UNPACK_NONE, UNPACK_SMALL, UNPACK_ALL, UNPACKINGS } Unpacking;

/* What a type becomes when it is unpacked. */
typedef enum Shape {
    SHAPE_UNKNOWN,
    SHAPE_WORD,
    SHAPE_PART_OF_WORD,
    SHAPE_POINTER,
    SHAPE_SUM,     /* stays a pointer, unless a pragma asks */
    SHAPE_PRODUCT, /* pointers and perhaps data, of more than a word */
    SHAPE_EMPTY,
} Shape;

static const struct {
    Shape shape;
    const char *names;
} TYPES[] = {
    {SHAPE_WORD, " Int Word Double Int64 Word64 Ptr FunPtr StablePtr CLong CSize CDouble "},
    {SHAPE_PART_OF_WORD, " Char Float Int8 Int16 Int32 Word8 Word16 Word32 CInt Fd "},
    {SHAPE_POINTER, " -> IO STM IORef STRef MVar TVar TMVar ThreadId Weak StableName "
                    "ShortByteString "},
    {SHAPE_SUM, " [ String FilePath Maybe Either Bool Ordering Integer Natural Map IntMap Set "
                "IntSet HashMap HashSet Seq Handle NominalDiffTime DiffTime "},
    {SHAPE_PRODUCT, " Text ByteString UTCTime Chan TChan TQueue TBQueue "},
    {SHAPE_EMPTY, " Proxy "},
};

static Shape shapeOf(const RecordField *field)
{
    Token type = field->type;
    for (size_t i = 0; type.length && i < COUNT_OF(TYPES); i++)
        for (const char *at = TYPES[i].names; at[1]; at = strchr(at + 1, ' '))
            if (strcspn(at + 1, " ") == type.length && !memcmp(at + 1, type.text, type.length))
                return TYPES[i].shape;
    return SHAPE_UNKNOWN;
}

/* Bytes of data other than pointers. It is empty if `least` is above `most`. */
typedef struct Bytes {
    int least, most;
} Bytes;

enum { ANY = 1 << 20 };
static const Bytes IMPOSSIBLE = {ANY, -1}, NO_BYTES = {0, 0};

static bool isPossible(Bytes bytes)
{
    return bytes.least <= bytes.most;
}

static Bytes sum(Bytes a, Bytes b)
{
    return isPossible(a) && isPossible(b) ? (Bytes){a.least + b.least, a.most + b.most}
                                          : IMPOSSIBLE;
}

static Bytes either(Bytes a, Bytes b)
{
    return (Bytes){a.least < b.least ? a.least : b.least, a.most > b.most ? a.most : b.most};
}

/* The bytes that a field takes if it has no pointer, one, or more. */
typedef struct FieldSize {
    Bytes withPointers[3];
} FieldSize;

static FieldSize sizeOf(const RecordField *field, Unpacking unpacking, bool strictData)
{
    const FieldSize boxed = {{IMPOSSIBLE, NO_BYTES, IMPOSSIBLE}};
    const FieldSize small = {{{0, 8}, NO_BYTES, IMPOSSIBLE}};
    const FieldSize any = {{{field->type.length ? 1 : 0, ANY}, {0, ANY}, {0, ANY}}};
    if (field->type.length && field->type.text[field->type.length - 1] == '#')
        return (FieldSize){{{0, ANY}, NO_BYTES, IMPOSSIBLE}};
    bool strict = field->strict || (strictData && !field->lazy);
    if (!strict || field->noUnpack || field->isVariable || unpacking == UNPACK_NONE)
        return boxed;
    bool whole = field->unpack || unpacking == UNPACK_ALL;
    switch (shapeOf(field)) {
    case SHAPE_WORD:
        return (FieldSize){{{8, 8}, IMPOSSIBLE, IMPOSSIBLE}};
    case SHAPE_PART_OF_WORD:
        return (FieldSize){{{1, 8}, IMPOSSIBLE, IMPOSSIBLE}};
    case SHAPE_POINTER:
        return boxed;
    case SHAPE_SUM:
        return field->unpack ? any : boxed;
    case SHAPE_PRODUCT:
        return whole ? (FieldSize){{IMPOSSIBLE, {0, ANY}, {0, ANY}}} : boxed;
    case SHAPE_EMPTY:
        return (FieldSize){{NO_BYTES, NO_BYTES, IMPOSSIBLE}};
    default:
        return whole ? any : small;
    }
}

static Bytes bytesWith(const FieldSize *size, uint32_t pointers)
{
    return size->withPointers[pointers < 2 ? pointers : 2];
}

/* The bytes that a run of fields can take, for each number of pointers. */
typedef struct Run {
    Bytes withPointers[MAX_RECORD_POINTERS + 1];
} Run;

static Run emptyRun(void)
{
    Run run = {{NO_BYTES}};
    for (size_t p = 1; p <= MAX_RECORD_POINTERS; p++)
        run.withPointers[p] = IMPOSSIBLE;
    return run;
}

static void extend(Run *run, const FieldSize *size, uint32_t pointers)
{
    for (uint32_t p = pointers + 1; p-- > 0;) {
        Bytes bytes = IMPOSSIBLE;
        for (uint32_t own = 0; own <= p; own++)
            bytes = either(bytes, sum(run->withPointers[p - own], bytesWith(size, own)));
        run->withPointers[p] = bytes;
    }
}

static void markOwners(const FieldSize *sizes, size_t count, uint32_t pointers, int words,
                       FieldOwners *owners)
{
    Run before = emptyRun();
    for (size_t field = 0; field < count; field++) {
        Run after = emptyRun();
        for (size_t later = field + 1; later < count; later++)
            extend(&after, &sizes[later], pointers);
        for (uint32_t first = 0; first < pointers; first++)
            for (uint32_t own = 1; first + own <= pointers; own++) {
                Bytes all = sum(sum(before.withPointers[first], bytesWith(&sizes[field], own)),
                                after.withPointers[pointers - first - own]);
                bool fits = isPossible(all) && all.least <= 8 * words && all.most > 8 * (words - 1);
                for (uint32_t p = first; fits && p < first + own; p++)
                    owners->canHold[p][field] = true;
            }
        extend(&before, &sizes[field], pointers);
    }
}

void recordOwners(const Record *record, uint32_t pointers, uint32_t words, FieldOwners *owners)
{
    memset(owners, 0, sizeof *owners);
    if (pointers > MAX_RECORD_POINTERS || words > ANY / 8)
        return;
    for (Unpacking unpacking = 0; unpacking < UNPACKINGS; unpacking++)
        for (int strictData = 0; strictData <= 1; strictData++) {
            FieldSize sizes[MAX_RECORD_FIELDS];
            for (size_t i = 0; i < record->count; i++)
                sizes[i] = sizeOf(&record->fields[i], unpacking, strictData);
            markOwners(sizes, record->count, pointers, (int)words, owners);
        }
}
