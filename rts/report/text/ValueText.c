/* The printer recurses, but no deeper than its style's depth. */
#include "report/text/ValueText.h"

#include "base/Utf8.h"
#include "diag/query/EntryCursor.h"
#include "diag/waste/CharLists.h"
#include "heap/Thread.h"
#include "heap/Value.h"
#include "report/text/NumberText.h"

#include <inttypes.h>

enum { MAX_DEPTH = 64, CHARACTERS_PER_ELEMENT = 4, NAME_COLUMNS = 200, MAX_CHUNKS = 256 };

typedef struct Printer {
    Heap *heap;
    Text *out;
    ValueStyle style;
    size_t end;
} Printer;

/* Where a value stands, which decides whether it needs parentheses. */
typedef enum Position { ALONE, OPERAND, ARGUMENT } Position;

static void putValue(Printer *printer, Addr pointer, unsigned depth, Position position);

static bool isFull(const Printer *printer)
{
    return printer->out->length >= printer->end || printer->out->failed;
}

static void put(Printer *printer, const char *text)
{
    textPut(printer->out, text);
}

/* A place that is not known leaves only `before` and `after` out. */
static void putPlace(Printer *printer, const char *before, Addr code, const char *after)
{
    Place place = {0};
    placeOf(printer->heap->target, printer->heap->memory, code, &place);
    bool named = place.name && !(place.nameIsGuess && place.location);
    if (!named && !place.location)
        return;
    put(printer, before);
    put(printer, named && place.nameIsGuess ? "near " : "");
    textName(printer->out, named ? place.name : "", NAME_COLUMNS);
    put(printer, named && place.location ? ", " : "");
    textName(printer->out, place.location ?: "", NAME_COLUMNS);
    put(printer, after);
}

/* The address that has the closure's place, or 0 if its code is only the runtime's. */
static Addr codeOf(const Closure *closure)
{
    const Info *info = closure->info;
    if (info->type == CT_THUNK_STATIC)
        return closure->address;
    bool ownCode =
        info->traits & (IS_FUNCTION | IS_FRAME) || (info->traits & IS_THUNK && info->words);
    return ownCode || info->type == CT_PRIM || info->type == CT_MUT_PRIM ? info->address : 0;
}

/* A literal being written. */
typedef struct Literal {
    Printer *printer;
    char quote;
    bool isBytes;
    uint64_t room; /* in characters */
    uint32_t last;
    bool lastWasNumber, isCut;
} Literal;

/* Unlike `show`, it leaves the printable characters of other scripts as they are. */
static bool putCharacter(Literal *literal, uint32_t code)
{
    static const char *const CONTROLS[] = {"NUL", "SOH", "STX", "ETX", "EOT", "ENQ", "ACK", "a",
                                           "b",   "t",   "n",   "v",   "f",   "r",   "SO",  "SI",
                                           "DLE", "DC1", "DC2", "DC3", "DC4", "NAK", "SYN", "ETB",
                                           "CAN", "EM",  "SUB", "ESC", "FS",  "GS",  "RS",  "US"};
    enum { SHIFT_OUT = 14, DELETE = 127 };
    Text *out = literal->printer->out;
    literal->isCut = literal->room == 0 || isFull(literal->printer);
    if (literal->isCut)
        return false;
    char bytes[MAX_UTF8_BYTES] = {(char)code};
    size_t length = code < DELETE ? 1 : literal->isBytes ? 0 : utf8Encode(code, bytes);
    if ((literal->lastWasNumber && code >= '0' && code <= '9') ||
        (literal->last == SHIFT_OUT && code == 'H'))
        textPut(out, "\\&");
    literal->lastWasNumber = code > DELETE && (length == 0 || isUnprintable(code));
    if (code < COUNT_OF(CONTROLS) || code == DELETE)
        textFormat(out, "\\%s", code == DELETE ? "DEL" : CONTROLS[code]);
    else if (literal->lastWasNumber)
        textFormat(out, "\\%" PRIu32, code);
    else if (code == '\\' || code == (uint32_t)literal->quote)
        textFormat(out, "\\%c", (char)code);
    else
        textAppend(out, bytes, length);
    literal->last = code;
    literal->room--;
    return true;
}

static Literal openLiteral(Printer *printer, char quote, bool isBytes)
{
    textAppend(printer->out, &quote, 1);
    return (Literal){printer, quote, isBytes,
                     .room = (uint64_t)printer->style.elements * CHARACTERS_PER_ELEMENT};
}

static void closeLiteral(const Literal *literal)
{
    textFormat(literal->printer->out, "%c%s", literal->quote, literal->isCut ? "..." : "");
}

static size_t decode(const Slice *slice, const char *bytes, size_t count, uint32_t *code)
{
    uint16_t units[2] = {0};
    if (!slice->isUtf16) {
        size_t length = slice->isText ? utf8Decode(bytes, count, code) : 0;
        *code = length ? *code : (unsigned char)bytes[0];
        return length ?: 1;
    }
    memcpy(units, bytes, count < sizeof units ? count : sizeof units);
    bool isPair = units[0] >> 10 == 0x36 && units[1] >> 10 == 0x37;
    *code = isPair ? 0x10000 + (units[0] % 1024 << 10) + units[1] % 1024 : units[0];
    return isPair ? 4 : 2;
}

/* False if the bytes are missing from the source. */
static bool putSlice(Literal *literal, const Slice *slice)
{
    uint64_t most = (literal->room + 1) * MAX_UTF8_BYTES;
    uint64_t count = slice->bytes < most ? slice->bytes : most;
    const char *bytes =
        count ? memoryView(literal->printer->heap->memory, slice->start, count) : "";
    for (uint64_t at = 0; bytes && at < count && !literal->isCut;) {
        uint32_t code;
        at += decode(slice, bytes + at, count - at, &code);
        putCharacter(literal, code);
    }
    return bytes != NULL;
}

/* The chunks of a lazy Text or ByteString make one literal. Returns what follows that, or 0. */
static Addr putChunks(Printer *printer, Closure chunk, Slice slice)
{
    Known known = chunk.info->known;
    Literal literal = openLiteral(printer, '"', !slice.isText);
    Addr rest = 0;
    bool readable = true;
    for (int i = 0; (readable = putSlice(&literal, &slice)) && chunk.info->pointers == 2; i++) {
        rest = chunk.words[chunk.info->firstPointer + 1];
        literal.isCut |= i == MAX_CHUNKS;
        bool found = closureBehind(printer->heap, rest, &chunk);
        if (literal.isCut || (found && isNamed(&chunk, "Empty")))
            rest = 0;
        if (!rest || !found || chunk.info->known != known ||
            !sliceOf(printer->heap, &chunk, &slice))
            break;
        rest = 0;
    }
    closeLiteral(&literal);
    if (!readable)
        textFormat(printer->out, "<%s that cannot be read>", figureOf(slice.bytes, "byte").text);
    return rest;
}

static Addr putString(Printer *printer, CharCursor *cursor, uint32_t code)
{
    Literal literal = openLiteral(printer, '"', false);
    while (putCharacter(&literal, code) && nextChar(cursor, &code))
        continue;
    closeLiteral(&literal);
    return literal.isCut || charsEnded(cursor) ? 0 : cursor->rest;
}

/* Puts parentheses around what has been written since `start`. */
static void enclose(Printer *printer, size_t start)
{
    Text *out = printer->out;
    textPut(out, "))");
    if (out->failed)
        return;
    memmove(out->bytes + start + 1, out->bytes + start, out->length - start - 2);
    out->bytes[start] = '(';
}

static void putEntry(Printer *printer, const Entry *entry, unsigned depth)
{
    bool isPair = entry->shape == ENTRY_PAIR || entry->shape == ENTRY_INT_KEY;
    put(printer, isPair ? "(" : entry->shape == ENTRY_REST ? "..." : "");
    if (entry->shape == ENTRY_PAIR)
        putValue(printer, entry->key, depth, ALONE);
    else if (entry->shape == ENTRY_INT_KEY || entry->shape == ENTRY_INT)
        textFormat(printer->out, "%" PRId64, (int64_t)entry->key);
    put(printer, isPair ? "," : "");
    if (entry->shape != ENTRY_INT)
        putValue(printer, entry->value, depth, ALONE);
    put(printer, isPair ? ")" : "");
}

/* Returns the unevaluated tail of a list, or 0. */
static Addr putEntries(Printer *printer, EntryCursor *entries, unsigned depth)
{
    Entry entry;
    Addr rest = 0;
    put(printer, "[");
    for (unsigned shown = 0; nextEntry(entries, &entry); shown++) {
        if (entry.shape == ENTRY_REST && entries->container == KNOWN_CONS) {
            rest = entry.value;
            break;
        }
        put(printer, shown ? "," : "");
        if (depth == 0 || shown == printer->style.elements || isFull(printer)) {
            put(printer, "...");
            break;
        }
        putEntry(printer, &entry, depth - 1);
    }
    put(printer, "]");
    return rest;
}

static void putByteArray(Printer *printer, const Closure *array)
{
    Slice slice = {*array, wordAddress(array, BYTES_FIRST_WORD), .bytes = array->words[1]};
    textFormat(printer->out, "<%s ", figureOf(slice.bytes, "byte").text);
    Literal literal = openLiteral(printer, '"', true);
    putSlice(&literal, &slice);
    closeLiteral(&literal);
    put(printer, ">");
}

static bool putBigNumber(Printer *printer, const Closure *number, Known known)
{
    Closure array;
    if ((known != KNOWN_BIG_POSITIVE && known != KNOWN_BIG_NEGATIVE) ||
        !closureAt(printer->heap, number->words[number->info->firstPointer], &array) ||
        array.info->type != CT_ARR_WORDS)
        return false;
    uint64_t limbs = array.words[1] / WORD_BYTES;
    put(printer, known == KNOWN_BIG_NEGATIVE ? "-" : "");
    if (limbs > MAX_SHOWN_LIMBS)
        textFormat(printer->out, "<an Integer of %s>", figureOf(array.words[1], "byte").text);
    else
        textBigNumber(printer->out, array.words + BYTES_FIRST_WORD, limbs);
    return true;
}

/* The boxes of Integer and Natural have names that a program may use too. */
static bool putBox(Printer *printer, const Closure *box)
{
    const Info *info = box->info;
    if (info->pointers != 0 || box->size != info->firstPointer + 1 ||
        (!strchr(info->name, '#') && !strstr(info->censusName, ":GHC.")))
        return false;
    uint64_t word = box->words[info->firstPointer];
    if (!isNamed(box, "C#"))
        return textBoxedNumber(printer->out, info->name, word);
    Literal literal = openLiteral(printer, '\'', false);
    putCharacter(&literal, (uint32_t)word);
    closeLiteral(&literal);
    return true;
}

static void putUnboxed(Printer *printer, const ClosureField *field, Position position)
{
    size_t start = printer->out->length;
    bool isAddress = field->type == REP_NUMBER && field->bits > UINT32_MAX &&
                     memoryMappingAt(printer->heap->memory, field->bits);
    if (field->type == REP_CHARACTER) {
        Literal literal = openLiteral(printer, '\'', false);
        putCharacter(&literal, (uint32_t)field->bits);
        closeLiteral(&literal);
    } else {
        textNumber(printer->out, isAddress ? REP_WORD : field->type, field->bytes, field->bits);
    }
    if (position != ALONE && !printer->out->failed && printer->out->bytes[start] == '-')
        enclose(printer, start);
}

/* These return the tightest Position in which what they wrote needs no parentheses. */

static Position putFields(Printer *printer, const Closure *closure, unsigned depth)
{
    const Info *info = closure->info;
    const uint64_t *fields = closure->words + info->firstPointer;
    uint64_t count = isNullary(printer->heap, closure) ? 0 : closure->size - info->firstPointer;
    bool isTuple = strncmp(info->name, "(,", 2) == 0 && count == info->pointers;
    if (strncmp(info->name, "(:", 2) == 0 && count == 2 && info->pointers == 2 && depth > 0) {
        putValue(printer, fields[0], depth - 1, OPERAND);
        size_t name = printer->out->length;
        textName(printer->out, isNamed(closure, "(:%)") ? "(%)" : info->name, NAME_COLUMNS);
        textReplace(printer->out, name, "()", ' ');
        putValue(printer, fields[1], depth - 1, OPERAND);
        return ALONE;
    }
    textName(printer->out, isTuple ? "(" : info->name, NAME_COLUMNS);
    FieldCursor cursor = fieldCursor(printer->heap, closure);
    ClosureField field;
    for (uint64_t i = 0; nextField(&cursor, &field); i++) {
        put(printer, !isTuple ? " " : i ? "," : "");
        if ((depth == 0 && info->pointers > 0) || isFull(printer)) {
            put(printer, "...");
            break;
        }
        if (field.type == REP_POINTER)
            putValue(printer, field.bits, depth - 1, isTuple ? ALONE : ARGUMENT);
        else
            putUnboxed(printer, &field, ARGUMENT);
    }
    put(printer, isTuple ? ")" : "");
    return isTuple || count == 0 ? ARGUMENT : OPERAND;
}

static Position putRest(Printer *printer, const char *join, Addr rest, unsigned depth)
{
    if (!rest)
        return ARGUMENT;
    put(printer, join);
    if (depth > 0)
        putValue(printer, rest, depth - 1, OPERAND);
    else
        put(printer, "...");
    return ALONE;
}

/* A container's entries as a string. False, with no text, if one is no Char. */
static bool putCharacters(Printer *printer, EntryCursor entries)
{
    size_t start = printer->out->length;
    Literal literal = openLiteral(printer, '"', false);
    bool are = false;
    Closure box;
    for (Entry entry; !literal.isCut && nextEntry(&entries, &entry);) {
        if (!(are = entry.shape == ENTRY_VALUE && valueAt(printer->heap, entry.value, &box) &&
                    isNamed(&box, "C#") && box.size > 1))
            break;
        putCharacter(&literal, (uint32_t)box.words[1]);
    }
    closeLiteral(&literal);
    if (!are)
        textTruncate(printer->out, start);
    return are;
}

static Position putContainer(Printer *printer, EntryCursor *entries, unsigned depth)
{
    Known known = entries->container;
    if (known == KNOWN_CONS)
        return putRest(printer, " ++ ", putEntries(printer, entries, depth), depth);
    bool isChannel = containerOfKnown(known) == CONTAINER_CHANNEL;
    if (known != KNOWN_VECTOR)
        textFormat(printer->out, "%s ",
                   isChannel             ? knownTypeName(known)
                   : known == KNOWN_NONE ? "array"
                                         : "fromList");
    if (!putCharacters(printer, *entries))
        putEntries(printer, entries, depth);
    return known == KNOWN_VECTOR ? ARGUMENT : OPERAND;
}

static Position putVariable(Printer *printer, const Closure *variable, unsigned depth)
{
    Container kind = containerOf(variable->info);
    uint64_t word = valueWordOf(variable->info);
    Closure value;
    put(printer, kind == CONTAINER_MVAR ? "MVar " : kind == CONTAINER_TVAR ? "TVar " : "IORef ");
    if (depth == 0 || variable->size <= word)
        put(printer, "...");
    else if (closureAt(printer->heap, variable->words[word], &value) &&
             isNamed(&value, "END_TSO_QUEUE"))
        put(printer, "<empty>");
    else
        putValue(printer, variable->words[word], depth - 1, ARGUMENT);
    return OPERAND;
}

static Position putConstructor(Printer *printer, Closure *closure, unsigned depth)
{
    Known known = closure->info->known;
    size_t start = printer->out->length;
    CharCursor cursor = charCursor(printer->heap, closure->address);
    uint32_t code;
    Slice slice;
    EntryCursor entries;
    if (putBox(printer, closure) || putBigNumber(printer, closure, known))
        return textString(printer->out)[start] == '-' ? ALONE : ARGUMENT;
    if (known == KNOWN_CONS && nextChar(&cursor, &code))
        return putRest(printer, " ++ ", putString(printer, &cursor, code), depth);
    if (sliceOf(printer->heap, closure, &slice))
        return putRest(printer, " <> ", putChunks(printer, *closure, slice), depth);
    if (entriesOpen(&entries, printer->heap, closure))
        return putContainer(printer, &entries, depth);
    if (known == KNOWN_EMPTY) {
        put(printer, "fromList []");
        return OPERAND;
    }
    Closure inner;
    if (known == KNOWN_BOX &&
        closureAt(printer->heap, closure->words[closure->info->firstPointer], &inner) &&
        inner.info->traits & IS_CELL)
        return putVariable(printer, &inner, depth);
    return putFields(printer, closure, depth);
}

static void putFunction(Printer *printer, const Closure *closure)
{
    Closure function = *closure;
    if (closure->info->type == CT_PAP)
        closureBehind(printer->heap, closure->words[PAP_FUNCTION_WORD], &function);
    put(printer, "<function");
    putPlace(printer, " ", codeOf(&function), "");
    put(printer, ">");
}

static void putValue(Printer *printer, Addr pointer, unsigned depth, Position position)
{
    size_t start = printer->out->length;
    Position fits = ARGUMENT;
    Closure closure;
    EntryCursor entries;
    if (isFull(printer)) {
        put(printer, "...");
    } else if (!valueAt(printer->heap, pointer, &closure)) {
        put(printer, closureBehind(printer->heap, pointer, &closure) ? "_<being evaluated>"
                                                                     : "<not a closure>");
    } else if (closure.info->traits & IS_CONSTRUCTOR) {
        fits = putConstructor(printer, &closure, depth);
    } else if (closure.info->traits & IS_THUNK) {
        put(printer, "_");
        putPlace(printer, "<", codeOf(&closure), ">");
    } else if (closure.info->traits & IS_FUNCTION || closure.info->type == CT_PAP) {
        putFunction(printer, &closure);
    } else if (closure.info->traits & IS_CELL) {
        fits = putVariable(printer, &closure, depth);
    } else if (entriesOpen(&entries, printer->heap, &closure)) {
        fits = putContainer(printer, &entries, depth);
    } else if (closure.info->type == CT_ARR_WORDS) {
        putByteArray(printer, &closure);
    } else if (closure.info->type == CT_TSO) {
        textFormat(printer->out, "<thread %" PRIu64 ">", threadOf(printer->heap, &closure).id);
    } else {
        textFormat(printer->out, "<%s>", closure.info->name);
    }
    if (position > fits)
        enclose(printer, start);
}

void textValue(Text *out, Heap *heap, Addr pointer, ValueStyle style)
{
    Printer printer = {heap, out, style, out->length + style.bytes};
    putValue(&printer, pointer, style.depth < MAX_DEPTH ? style.depth : MAX_DEPTH, ALONE);
}

void textUnboxedField(Text *out, Heap *heap, const ClosureField *field)
{
    Printer printer = {heap, out, WHOLE_VALUE, out->length + WHOLE_VALUE.bytes};
    putUnboxed(&printer, field, ALONE);
}

/* A frame that only returns to some code goes by that code's name. Any other is the runtime's. */
void textClosureName(Text *out, Heap *heap, const Closure *closure)
{
    const Info *info = closure->info;
    bool returns = info->type >= CT_RET_BCO && info->type <= CT_RET_FUN;
    Place place = {0};
    if (codeOf(closure) && (returns || !(info->traits & IS_FRAME)))
        placeOf(heap->target, heap->memory, codeOf(closure), &place);
    if (!returns || !place.name) {
        textName(out, info->name, NAME_COLUMNS);
        textPut(out, !place.name ? "" : place.nameIsGuess ? " " : " in ");
    }
    textPut(out, place.name && place.nameIsGuess ? "near " : "");
    textName(out, place.name ?: "", NAME_COLUMNS);
    textPut(out, place.location ? " at " : "");
    textName(out, place.location ?: "", NAME_COLUMNS);
}
