/* The printer recurses, but never deeper than MAX_CLOSURE_DEPTH, and stops when its buffer is full.
 * It formats numbers itself, because -Da calls it for every application. */
#include "report/text/ClosureText.h"

#include "base/CycleCheck.h"
#include "heap/Poison.h"
#include "heap/Thread.h"
#include "heap/Value.h"
#include "heap/names/Names.h"
#include "report/text/Text.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_WIDTH = 16,
    CHARACTERS_PER_ELEMENT = 4, /* a string may be so much longer than another list */
    MAX_WAITERS = 1 << 16,
    MAX_NAME_COLUMNS = 200,
    MAX_C_STRING = 256,
};

typedef struct Printer {
    Heap *heap;
    ClosureStyle style;
    char *buffer;
    size_t room; /* without the terminator */
    Printed printed;
    unsigned nesting;
    Addr enclosing[MAX_CLOSURE_DEPTH];
} Printer;

static void putPointer(Printer *printer, Addr pointer, unsigned depth);

static void putBytes(Printer *printer, const char *bytes, size_t count)
{
    size_t left = printer->room - printer->printed.length;
    if (count > left) {
        count = left;
        printer->printed.cut = true;
    }
    memcpy(printer->buffer + printer->printed.length, bytes, count);
    printer->printed.length += count;
}

static inline void put(Printer *printer, const char *text)
{
    putBytes(printer, text, strlen(text));
}

static inline void putDigits(Printer *printer, uint64_t value, unsigned base)
{
    char digits[24], *end = digits + sizeof digits, *first = end;
    do
        *--first = "0123456789abcdef"[value % base];
    while (value /= base);
    putBytes(printer, first, end - first);
}

static void putNumber(Printer *printer, uint64_t value)
{
    if (printer->style.hideNumbers)
        put(printer, "_");
    else
        putDigits(printer, value, 10);
}

static void putAddress(Printer *printer, const char *before, Addr address)
{
    put(printer, before);
    put(printer, printer->style.hideAddresses ? "[addr]" : "0x");
    if (!printer->style.hideAddresses)
        putDigits(printer, address, 16);
}

static void putName(Printer *printer, const char *name)
{
    size_t plain = 0;
    while (name[plain] >= ' ' && name[plain] <= '~')
        plain++;
    if (!name[plain] && plain <= MAX_NAME_COLUMNS) {
        putBytes(printer, name, plain);
        return;
    }
    Text text = {0};
    textName(&text, name, MAX_NAME_COLUMNS);
    put(printer, text.failed ? "?" : textString(&text));
    textFree(&text);
}

/* Anything but printable ASCII is escaped by its number, as Haskell's `show` does. */
static void putCharacter(Printer *printer, uint64_t code, char quote)
{
    char plain = (char)code;
    bool printable = code >= ' ' && code <= '~';
    if (!printable || plain == quote || plain == '\\')
        put(printer, "\\");
    if (printable)
        putBytes(printer, &plain, 1);
    else if (code == '\n')
        put(printer, "n");
    else
        putDigits(printer, code, 10);
}

static void putQuoted(Printer *printer, const uint8_t *bytes, size_t count, bool more)
{
    put(printer, "\"");
    for (size_t i = 0; i < count; i++)
        putCharacter(printer, bytes[i], '"');
    put(printer, more ? "\"..." : "\"");
}

static uint64_t load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* A field that is not a pointer. Only a few boxes say what theirs means. */
static void putUnboxed(Printer *printer, const Closure *owner, uint64_t word)
{
    union {
        uint64_t word;
        double wide;
        float narrow;
    } real = {word};
    char text[MAX_C_STRING];
    Memory *memory = printer->heap->memory;
    if (printer->style.hideNumbers) {
        put(printer, "_");
    } else if (isNamed(owner, "C#")) {
        put(printer, "'");
        putCharacter(printer, (uint32_t)word, '\'');
        put(printer, "'");
    } else if (isNamed(owner, "D#") || isNamed(owner, "F#")) {
        bool wide = isNamed(owner, "D#");
        snprintf(text, sizeof text, "%.*g", wide ? 15 : 7, wide ? real.wide : real.narrow);
        put(printer, text);
    } else if (isNamed(owner, "String#") && memoryString(memory, word, text, sizeof text)) {
        putQuoted(printer, (const uint8_t *)text, strlen(text), strlen(text) + 1 == sizeof text);
    } else if (word > UINT32_MAX && !isNamed(owner, "I#") && memoryMappingAt(memory, word)) {
        putAddress(printer, "", word);
        put(printer, "#");
    } else {
        bool negative = (int64_t)word < 0 && !isNamed(owner, "W#") && !isNamed(owner, "W64#");
        put(printer, negative ? "-" : "");
        putDigits(printer, negative ? -word : word, 10);
    }
}

/* The fields of one closure, in order. */
typedef struct Fields {
    Printer *printer;
    const Closure *closure;
    const uint64_t *unboxed; /* the next word that may be shown as one; NULL to show none */
    unsigned depth;
    uint64_t shown, skipped;
} Fields;

static void putRun(Fields *fields, const uint64_t *words, uint64_t count, bool pointers)
{
    Printer *printer = fields->printer;
    uint64_t i = 0;
    for (; i < count && fields->shown < printer->style.width && !printer->printed.cut; i++) {
        put(printer, fields->shown++ ? ", " : "");
        if (pointers)
            putPointer(printer, load(&words[i]), fields->depth);
        else
            putUnboxed(printer, fields->closure, load(&words[i]));
    }
    fields->skipped += count - i;
}

static void visitFields(void *context, const uint64_t *words, uint64_t count)
{
    Fields *fields = context;
    if (fields->unboxed) {
        putRun(fields, fields->unboxed, words - fields->unboxed, false);
        fields->unboxed = words + count;
    }
    putRun(fields, words, count, true);
}

/* NULL for a closure whose words that are not pointers are the runtime's own bookkeeping. */
static const uint64_t *payloadOf(const Closure *closure)
{
    const Info *info = closure->info;
    if (info->traits & IS_FRAME)
        return closure->words + 1;
    if (info->type == CT_PAP || info->type == CT_AP)
        return closure->words + (info->type == CT_PAP ? PAP_FUNCTION_WORD : AP_FUNCTION_WORD);
    bool plain = info->traits & (IS_CONSTRUCTOR | IS_FUNCTION | IS_THUNK) && info->words;
    return plain ? closure->words + info->firstPointer : NULL;
}

static void putFields(Printer *printer, const Closure *closure, unsigned depth)
{
    Heap *heap = printer->heap;
    Fields fields = {printer, closure, payloadOf(closure), .depth = depth};
    bool parsed = closure->info->traits & IS_FRAME
                      ? framePointers(heap, closure, visitFields, &fields)
                      : closurePointers(heap, closure, visitFields, NULL, &fields);
    if (parsed && fields.unboxed)
        putRun(&fields, fields.unboxed, closure->words + closure->size - fields.unboxed, false);
    if (fields.skipped) {
        put(printer, ", ... ");
        putNumber(printer, fields.skipped);
        put(printer, " more");
    }
    if (!parsed)
        put(printer, fields.shown ? ", <the rest does not parse>" : "<does not parse>");
}

static bool isCons(const Closure *closure)
{
    return closure->info->pointers == 2 && (isNamed(closure, "(:)") || isNamed(closure, "Cons"));
}

static bool characterAt(Printer *printer, Addr pointer, Closure *box)
{
    return !printer->style.hideNumbers && closureBehind(printer->heap, pointer, box) &&
           isNamed(box, "C#") && box->size > 1;
}

/* As far as the spine is evaluated; a list of characters, as far as they are too. */
static void putList(Printer *printer, Closure cell, unsigned depth)
{
    Closure box;
    bool string = characterAt(printer, cell.words[1], &box), ended, more, cyclic;
    uint64_t limit = (uint64_t)printer->style.width * (string ? CHARACTERS_PER_ELEMENT : 1);
    Addr first = cell.address, tail;
    CycleCheck lap = {0};
    put(printer, string ? "\"" : "[");
    for (uint64_t shown = 1;; shown++) {
        if (string)
            putCharacter(printer, (uint32_t)box.words[1], '"');
        else
            putPointer(printer, cell.words[1], depth - 1);
        tail = cell.words[2];
        bool known = closureBehind(printer->heap, tail, &cell);
        ended = known && (isNamed(&cell, "[]") || isNamed(&cell, "Nil"));
        more = known && isCons(&cell);
        cyclic = more && (cell.address == first || hasCycled(&lap, cell.address));
        if (!more || cyclic || shown == limit || printer->printed.cut ||
            (string && !characterAt(printer, cell.words[1], &box)))
            break;
        put(printer, string ? "" : ", ");
    }
    put(printer, string ? "\"" : "");
    put(printer, ended ? "" : string ? " ++ " : " | ");
    if (more)
        putAddress(printer, cyclic ? "<cycle>@" : "...@", cell.address);
    else if (!ended)
        putPointer(printer, tail, depth - 1);
    put(printer, string ? "" : "]");
}

static void putThread(Printer *printer, const Closure *tso)
{
    Thread thread = threadOf(printer->heap, tso);
    put(printer, "thread ");
    putNumber(printer, thread.id);
    if (thread.state == THREAD_RUNNABLE || thread.state == THREAD_FINISHED) {
        put(printer, thread.state == THREAD_RUNNABLE ? ", runnable" : ", finished");
    } else {
        put(printer, ", waits on ");
        put(printer, threadWaitName(thread.state));
    }
}

static void putQueue(Printer *printer, const Closure *queue)
{
    Heap *heap = printer->heap;
    Closure owner, message;
    if (closureBehind(heap, load(&queue->words[QUEUE_OWNER_WORD]), &owner) &&
        owner.info->type == CT_TSO) {
        put(printer, "thread ");
        putNumber(printer, threadOf(heap, &owner).id);
        put(printer, " evaluates, ");
    }
    uint64_t waiters = 0;
    CycleCheck lap = {0};
    Addr next = load(&queue->words[QUEUE_MESSAGES_WORD]);
    for (; waiters < MAX_WAITERS && closureBehind(heap, next, &message) &&
           message.size > MESSAGE_BLACKHOLE_WORD && !hasCycled(&lap, message.address);
         waiters++)
        next = load(&message.words[MESSAGE_LINK_WORD]);
    put(printer, waiters == MAX_WAITERS ? "at least " : "");
    putNumber(printer, waiters);
    put(printer, " waiting");
}

static void putByteArray(Printer *printer, const Closure *array)
{
    uint64_t count = array->words[1];
    uint64_t limit = (uint64_t)printer->style.width * CHARACTERS_PER_ELEMENT;
    uint64_t shown = count < limit ? count : limit;
    const uint8_t *bytes =
        memoryView(printer->heap->memory, wordAddress(array, BYTES_FIRST_WORD), shown);
    putNumber(printer, count);
    put(printer, " bytes");
    if (bytes && shown && !printer->style.hideNumbers) {
        put(printer, " ");
        putQuoted(printer, bytes, shown, shown < count);
    }
}

static void putMVar(Printer *printer, const Closure *mvar, unsigned depth)
{
    Closure value;
    Addr pointer = load(&mvar->words[MVAR_VALUE_WORD]);
    if (closureAt(printer->heap, pointer, &value) && isNamed(&value, "END_TSO_QUEUE"))
        put(printer, "empty");
    else
        putPointer(printer, pointer, depth);
}

static void putIndirectee(Printer *printer, const Closure *blackhole, unsigned depth)
{
    Closure value;
    Addr pointer = load(&blackhole->words[INDIRECTEE_WORD]);
    if (closureBehind(printer->heap, pointer, &value))
        put(printer, value.info->type == CT_TSO              ? "evaluating: "
                     : value.info->type == CT_BLOCKING_QUEUE ? "queue: "
                     : value.info->traits & IS_THUNK         ? ""
                                                             : "value: ");
    putPointer(printer, pointer, depth);
}

static void putContents(Printer *printer, const Closure *closure, unsigned depth)
{
    ClosureType type = closure->info->type;
    if (type == CT_BLACKHOLE) {
        putIndirectee(printer, closure, depth);
    } else if (type == CT_IND || type == CT_IND_STATIC) {
        putPointer(printer, load(&closure->words[INDIRECTEE_WORD]), depth);
    } else if (type == CT_TSO) {
        putThread(printer, closure);
    } else if (type == CT_BLOCKING_QUEUE && closure->size > QUEUE_MESSAGES_WORD) {
        putQueue(printer, closure);
    } else if ((type == CT_MVAR_CLEAN || type == CT_MVAR_DIRTY) &&
               closure->size > MVAR_VALUE_WORD) {
        putMVar(printer, closure, depth - 1);
    } else if (type == CT_ARR_WORDS) {
        putByteArray(printer, closure);
    } else if (type == CT_STACK || type == CT_AP_STACK || type == CT_CONTINUATION ||
               type == CT_COMPACT_NFDATA) {
        putNumber(printer, wholeSize(closure));
        put(printer, " words");
    } else {
        putFields(printer, closure, depth ? depth - 1 : 0);
    }
}

static void putPlace(Printer *printer, Addr address)
{
    Place place;
    if (!placeOf(printer->heap->target, printer->heap->memory, address, &place) ||
        (!place.name && !place.location))
        return;
    put(printer, place.nameIsGuess ? "<near " : "<");
    putName(printer, place.name ? place.name : "");
    put(printer, place.name && place.location ? ", " : "");
    putName(printer, place.location ? place.location : "");
    put(printer, ">");
}

static void putHead(Printer *printer, const Closure *closure)
{
    const Info *info = closure->info;
    putName(printer, info->name);
    if (info->traits & IS_FUNCTION || info->type == CT_PAP) {
        put(printer, "/");
        putDigits(printer, info->type == CT_PAP ? (uint32_t)closure->words[1] : info->arity, 10);
    }
    if (info->type == CT_IND_STATIC || info->type == CT_THUNK_STATIC)
        putPlace(printer, closure->address);
    else if (info->traits & (IS_FUNCTION | IS_FRAME) || (info->traits & IS_THUNK && info->words) ||
             info->type == CT_PRIM || info->type == CT_MUT_PRIM)
        putPlace(printer, info->address);
}

static bool hasFields(const Printer *printer, const Closure *closure)
{
    const Info *info = closure->info;
    return info->type != CT_THUNK_STATIC && info->type != CT_WHITEHOLE &&
           info->type != CT_FUN_STATIC && !isNullary(printer->heap, closure) &&
           closure->size > (info->words ? info->firstPointer : 1);
}

static void putClosure(Printer *printer, const Closure *closure, unsigned depth)
{
    const Info *info = closure->info;
    bool value = info->traits & (IS_CONSTRUCTOR | IS_FUNCTION) || info->type == CT_PAP;
    bool fields = hasFields(printer, closure);
    bool leaf = value && info->words && info->pointers == 0;
    bool open = fields && (leaf || (depth > 0 && printer->nesting < MAX_CLOSURE_DEPTH));
    if (open && isCons(closure)) {
        putList(printer, *closure, depth);
        return;
    }
    putHead(printer, closure);
    if (!value || (fields && !open))
        putAddress(printer, "@", closure->address);
    if (open) {
        put(printer, "(");
        putContents(printer, closure, depth);
        put(printer, ")");
    }
}

/* A field that holds a tagged pointer looks like a forwarding pointer. If the blocks are known,
 * then outside a collection there is none in the part of a block that is in use. */
static Addr copyOf(Heap *heap, Addr pointer)
{
    const BlockGroup *group = heapGroupAt(heap, pointer);
    bool inUse = group && untagged(pointer) < group->free && !heapIsApproximate(heap);
    Addr copy = inUse ? 0 : forwardingAddress(heap, pointer);
    return copy % WORD_BYTES == 0 ? copy : 0;
}

static void putNonClosure(Printer *printer, Addr pointer, unsigned depth)
{
    Heap *heap = printer->heap;
    uint64_t header = 0;
    bool readable = memoryWord(heap->memory, untagged(pointer), &header);
    const char *poison = poisonReason(readable ? header : pointer);
    Addr copy = copyOf(heap, pointer);
    Closure closure;
    const Info *info = readable ? heapInfoAt(heap, header) : NULL;
    if (pointer == 0) {
        put(printer, "NULL");
    } else if (poison) {
        put(printer, readable ? "<dead memory: " : "<read from dead memory: ");
        put(printer, poison);
        if (readable)
            putAddress(printer, ">@", untagged(pointer));
        else
            put(printer, ">");
    } else if (!readable) {
        putAddress(printer, "<unreadable>@", pointer);
    } else if (copy && closureAt(heap, copy, &closure) && printer->nesting < MAX_CLOSURE_DEPTH) {
        putAddress(printer, "<forwarded>@", untagged(pointer));
        putAddress(printer, "(to ", untagged(copy));
        put(printer, ": ");
        putPointer(printer, copy, depth);
        put(printer, ")");
    } else {
        put(printer, !info ? "<not a closure" : info->traits & IS_FRAME ? "<frame " : "<damaged ");
        putName(printer, info ? info->name : "");
        putAddress(printer, ", header ", header);
        putAddress(printer, ">@", untagged(pointer));
    }
}

static void putPointer(Printer *printer, Addr pointer, unsigned depth)
{
    Addr address = untagged(pointer);
    if (printer->printed.cut)
        return;
    for (unsigned i = 0; i < printer->nesting; i++)
        if (printer->enclosing[i] == address) {
            putAddress(printer, "<cycle>@", address);
            return;
        }
    const BlockGroup *group = heapGroupAt(printer->heap, address);
    if (group && group->owner == OWNER_FREE)
        put(printer, "<in a free block> ");
    Closure closure;
    printer->enclosing[printer->nesting++] = address;
    if (closureAt(printer->heap, pointer, &closure))
        putClosure(printer, &closure, depth);
    else
        putNonClosure(printer, pointer, depth);
    printer->nesting--;
}

/* The reads of Note [Printing live memory] race by design, and the decoder's are not atomic. */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line);
void AnnotateIgnoreReadsEnd(const char *file, int line);
#else
#define AnnotateIgnoreReadsBegin(file, line) ((void)0)
#define AnnotateIgnoreReadsEnd(file, line) ((void)0)
#endif

static void begin(Printer *printer, Heap *heap, ClosureStyle style, char *buffer, size_t size)
{
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    style.width = style.width ? style.width : DEFAULT_WIDTH;
    printer->heap = heap;
    printer->style = style;
    printer->buffer = buffer;
    printer->room = size - 1;
    printer->printed = (Printed){0};
    printer->nesting = 0;
}

static Printed finish(Printer *printer)
{
    Printed *printed = &printer->printed;
    if (printed->cut) {
        printed->length -= printed->length < 3 ? printed->length : 3;
        while (printed->length > 0 && (printer->buffer[printed->length] & 0xc0) == 0x80)
            printed->length--;
        put(printer, "...");
    }
    printer->buffer[printed->length] = '\0';
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    return *printed;
}

Heap *bareHeap(BareHeap *bare, Target *target, Memory *memory)
{
    *bare = (BareHeap){.heap = {.target = target, .memory = memory, .index = &bare->index}};
    return &bare->heap;
}

Printed closureText(Heap *heap, Addr pointer, ClosureStyle style, char *buffer, size_t size)
{
    if (size == 0)
        return (Printed){.cut = true};
    Printer printer;
    begin(&printer, heap, style, buffer, size);
    putPointer(&printer, pointer, style.depth);
    return finish(&printer);
}

Printed frameText(Heap *heap, const Closure *frame, ClosureStyle style, char *buffer, size_t size)
{
    if (size == 0)
        return (Printed){.cut = true};
    Printer printer;
    begin(&printer, heap, style, buffer, size);
    putHead(&printer, frame);
    if (style.depth > 0 && frame->size > 1) {
        put(&printer, "(");
        putFields(&printer, frame, style.depth - 1);
        put(&printer, ")");
    }
    return finish(&printer);
}
