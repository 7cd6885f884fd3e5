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
    {SHAPE_PART_OF_WORD, " Char Float Int8 Int16 Int32 Word8 Word16 Word32 CInt CUInt CFloat Fd "},
    {SHAPE_POINTER, " -> IO STM IORef STRef MVar TVar TMVar ThreadId Weak StableName "
                    "ShortByteString "},
    {SHAPE_SUM, " [ String FilePath Maybe Either Bool Ordering Integer Natural Map IntMap Set "
                "IntSet HashMap HashSet Seq Handle NominalDiffTime DiffTime "},
    {SHAPE_PRODUCT, " Text ByteString UTCTime Chan TChan TQueue TBQueue "},
    {SHAPE_EMPTY, " Proxy "},
};

static bool isListed(const char *names, Token type)
{
    for (const char *at = names; type.length && at[1]; at = strchr(at + 1, ' '))
        if (strcspn(at + 1, " ") == type.length && !memcmp(at + 1, type.text, type.length))
            return true;
    return false;
}

static Shape shapeOf(const RecordField *field)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (isListed(TYPES[i].names, field->type))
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

/* Note [From fields to bytes]
 *
 * Once each pointer's field is known, the fields with no pointer are the unboxed ones. They follow
 * the pointers in their own order, each aligned to its size, so three Floats take a word and a
 * half. If their types are known and they fill the closure's words, that is the layout.
 *
 * A field of another type, such as a newtype, is placed only if each unboxed field has a word to
 * itself. Words that are left over belong to the fields that may have been unpacked into a pointer
 * and more, as a Text is; those must all be of one type, and so of one size.
 */
static FieldPart scalarOf(const RecordField *field, bool hasNarrowIntegers)
{
    static const struct {
        FieldRep type;
        uint32_t bytes;
        const char *names;
    } SCALARS[] = {
        {REP_SIGNED, 8, " Int Int# Int64 Int64# CLong "},
        {REP_SIGNED, 4, " Int32 Int32# CInt Fd "},
        {REP_SIGNED, 2, " Int16 Int16# "},
        {REP_SIGNED, 1, " Int8 Int8# "},
        {REP_UNSIGNED, 8, " Word Word# Word64 Word64# CSize "},
        {REP_UNSIGNED, 4, " Word32 Word32# CUInt "},
        {REP_UNSIGNED, 2, " Word16 Word16# "},
        {REP_UNSIGNED, 1, " Word8 Word8# "},
        {REP_FLOATING, 8, " Double Double# CDouble "},
        {REP_FLOATING, 4, " Float Float# CFloat "},
        {REP_CHARACTER, 8, " Char Char# "},
        {REP_WORD, 8, " Ptr FunPtr StablePtr Addr# "},
    };
    for (size_t i = 0; i < COUNT_OF(SCALARS); i++)
        if (isListed(SCALARS[i].names, field->type)) {
            bool isNarrow = hasNarrowIntegers || SCALARS[i].type == REP_FLOATING ||
                            field->type.text[field->type.length - 1] == '#';
            return (FieldPart){.type = SCALARS[i].type, .bytes = isNarrow ? SCALARS[i].bytes : 8};
        }
    return (FieldPart){.type = REP_NUMBER, .bytes = 8};
}

static bool hasPointer(ClosureShape shape, size_t field)
{
    for (uint32_t p = 0; p < shape.pointers; p++)
        if (shape.owners[p] == (int)field)
            return true;
    return false;
}

static bool mayHaveWords(const RecordField *field, bool needsPragma)
{
    Shape shape = shapeOf(field);
    return (shape == SHAPE_PRODUCT || shape == SHAPE_UNKNOWN) && !field->lazy &&
           !field->isVariable && !field->noUnpack && (field->unpack || !needsPragma);
}

typedef struct Placing {
    const Record *record;
    ClosureShape shape;
    bool needsPragma;      /* some field has UNPACK, so those without it are taken to be boxed */
    uint32_t wordsOfEach;  /* that mayHaveWords */
    size_t count, sharers; /* of the parts, and of those fields */
    bool isDoubtful;
} Placing;

/* Gives the words that the unboxed parts take. */
static uint32_t place(Placing *placing, FieldPart *parts)
{
    const ClosureShape shape = placing->shape;
    const RecordField *sharer = NULL;
    uint32_t end = 8 * shape.pointers, unboxed = 0;
    bool hasUnknown = false;
    placing->count = placing->sharers = 0;
    for (size_t i = 0; i < placing->record->count; i++) {
        const RecordField *field = &placing->record->fields[i];
        FieldPart scalar = scalarOf(field, shape.hasNarrowIntegers);
        uint32_t scalars = !hasPointer(shape, i) && shapeOf(field) != SHAPE_EMPTY;
        for (uint32_t p = 0; p < shape.pointers; p++)
            if (shape.owners[p] == (int)i)
                parts[placing->count++] = (FieldPart){i, REP_POINTER, 8 * p, 8};
        if (scalars > 0 && scalar.type == REP_NUMBER) {
            hasUnknown = true;
            scalar.type = REP_WORD;
        } else if (scalars == 0 && mayHaveWords(field, placing->needsPragma)) {
            scalars = placing->wordsOfEach;
            placing->isDoubtful |=
                scalars > 0 && sharer &&
                (!field->type.length || sharer->type.length != field->type.length ||
                 memcmp(sharer->type.text, field->type.text, field->type.length) != 0);
            scalar.type = shapeOf(field) == SHAPE_PRODUCT ? REP_NUMBER : REP_WORD;
            placing->sharers++;
            sharer = field;
        }
        for (; scalars > 0; scalars--, unboxed++) {
            end += -end % scalar.bytes;
            parts[placing->count++] = (FieldPart){i, scalar.type, end, scalar.bytes};
            end += scalar.bytes;
        }
    }
    uint32_t words = (end + 7) / 8 - shape.pointers;
    placing->isDoubtful |= hasUnknown && (unboxed != words || placing->wordsOfEach > 0);
    return words;
}

size_t recordParts(const Record *record, ClosureShape shape, FieldPart parts[MAX_FIELD_PARTS])
{
    Placing placing = {record, .shape = shape};
    for (uint32_t p = 0; p < shape.pointers; p++)
        if (shape.owners[p] < 0)
            return 0;
    if (shape.pointers + shape.words + record->count > MAX_FIELD_PARTS)
        return 0;
    for (size_t i = 0; i < record->count; i++)
        placing.needsPragma |= hasPointer(shape, i) && mayHaveWords(&record->fields[i], true);
    uint32_t words = place(&placing, parts);
    if (words < shape.words && placing.sharers > 0) {
        placing.wordsOfEach = (shape.words - words) / placing.sharers;
        words = place(&placing, parts);
    }
    return words == shape.words && !placing.isDoubtful ? placing.count : 0;
}
