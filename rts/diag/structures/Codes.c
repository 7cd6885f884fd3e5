#include "diag/structures/Codes.h"

#include "heap/Value.h"
#include "heap/names/CodeSearch.h"

#include <ctype.h>
#include <string.h>

enum { MAX_HOPS = 8 };

static void addFields(void *context, const uint64_t *pointers, uint64_t count)
{
    Fields *fields = context;
    for (uint64_t i = 0; i < count && fields->count < MAX_FIELDS; i++)
        fields->items[fields->count++] = pointers[i];
}

Fields fieldsOf(Heap *heap, const Closure *closure)
{
    Fields fields = {0};
    unsigned type = closure->info->type;
    if (closure->info->traits & IS_FRAME)
        framePointers(heap, closure, addFields, &fields);
    else if (type != CT_TSO && type != CT_STACK)
        closurePointers(heap, closure, addFields, NULL, &fields);
    return fields;
}

bool selectedAt(Heap *heap, uint64_t pointer, Closure *value)
{
    Closure record;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        if (!valueAt(heap, pointer, value))
            return false;
        if (value->info->type != CT_THUNK_SELECTOR ||
            !valueAt(heap, value->words[SELECTEE_WORD], &record) ||
            !(record.info->traits & IS_CONSTRUCTOR) ||
            value->info->selectorField >= record.info->pointers)
            break;
        pointer = record.words[record.info->firstPointer + value->info->selectorField];
    }
    return true;
}

bool hasCode(const Codes *codes, const Info *info)
{
    for (size_t i = 0; i < codes->count; i++)
        if (codes->items[i] == info)
            return true;
    return false;
}

void addCode(Codes *codes, const Info *info)
{
    if (codes->count < MAX_CANDIDATES && !hasCode(codes, info))
        codes->items[codes->count++] = info;
}

void addHeldCode(Codes *codes, Heap *heap, const Closure *holder, unsigned depth)
{
    Closure queue[MAX_CANDIDATES];
    queue[0] = *holder;
    Codes met = {{holder->info}, 1};
    for (size_t at = 0, end = 1; at < met.count && depth > 0; at++) {
        Fields fields = fieldsOf(heap, &queue[at]);
        for (size_t i = 0; i < fields.count && met.count < MAX_CANDIDATES; i++) {
            Closure *held = &queue[met.count];
            if (selectedAt(heap, fields.items[i], held) && isCode(held->info)) {
                addCode(&met, held->info);
                addCode(codes, held->info);
            }
        }
        depth -= at + 1 == end;
        end = at + 1 == end ? met.count : end;
    }
}

/* An info-table map leaves out many frames, but has the code around their calls. */
static Place placeOfInfo(const Heap *heap, const Info *info)
{
    Place place = placeOfCode(heap->target, heap->memory, info->address);
    return !place.location && info->traits & IS_FRAME
               ? placeOfCall(heap->target, heap->memory, info->address, NULL)
               : place;
}

bool isCombinator(Place place)
{
    const char *dot = place.name ? strchr(place.name, '.') : NULL;
    for (; dot; dot = strchr(dot + 1, '.'))
        if (dot[1] == '$' ? dot[2] == 'f' || dot[2] == 'c' : strchr("<>*=|&+", dot[1]) && dot[1])
            return true;
    return false;
}

bool isInDeclaration(Place place)
{
    const char *text = place.source ?: "", *first = text + strspn(text, " \t");
    return strncmp(text, "data ", 5) == 0 || strncmp(text, "newtype ", 8) == 0 ||
           ((*first == '{' || *first == ',') && strstr(first, "::") && !strchr(first, '='));
}

static int worthOf(Place place)
{
    if (place.name && strncmp(place.name, "stg_", 4) == 0)
        return 0;
    if (!place.location)
        return !place.name ? 0 : place.nameIsGuess ? 1 : 2;
    return isCombinator(place) || isInDeclaration(place) ? 3 : place.source ? 5 : 4;
}

bool preferPlace(Place *best, Place place)
{
    bool wins = worthOf(place) > 0 && worthOf(place) >= worthOf(*best);
    if (wins)
        *best = place;
    return wins;
}

void offerPlace(Place *best, const Heap *heap, Strings *strings, Addr code)
{
    preferPlace(best, stringsKeepPlace(strings, placeOfCode(heap->target, heap->memory, code)));
}

Place bestPlace(const Codes *codes, Heap *heap, Strings *strings)
{
    Place best = {0};
    for (size_t i = 0; i < codes->count; i++) {
        Place place = placeOfInfo(heap, codes->items[i]);
        best = worthOf(place) > worthOf(best) ? place : best;
    }
    return stringsKeepPlace(strings, best);
}

static bool isConstructorFunction(const Heap *heap, const Info *info)
{
    Place place = placeOfCode(heap->target, heap->memory, info->address);
    const char *dot = place.name && !place.nameIsGuess ? strrchr(place.name, '.') : NULL;
    return info->type == CT_FUN_STATIC && dot && (dot[1] == ':' || isupper((unsigned char)dot[1]));
}

/* A method would have its name. */
static bool isNumbered(const Heap *heap, const Info *info)
{
    Place place;
    placeOf(heap->target, heap->memory, info->address, &place);
    return info->type == CT_FUN_STATIC && place.name && place.name[0] &&
           isdigit((unsigned char)place.name[strlen(place.name) - 1]) && !strstr(place.name, "$c");
}

/* The default is (id <$ a) <*> b, which must wait for b to apply id. So the unit is the code of
 * <*> itself, or holds the top-level function that the compiler has made of `const id`. traverse
 * waits there too, but to build its result, and so does a Writer to add to its log: to define (*>)
 * cures neither. The instance at fault is the outermost, and so never that of IO. */
Place defaultingInstance(const Codes *own, const Codes *held, Heap *heap, Strings *strings)
{
    Place best = {0};
    bool waits = false;
    for (size_t i = 0; i < own->count + held->count; i++) {
        const Info *info = i < own->count ? own->items[i] : held->items[i - own->count];
        Place place = placeOfInstance(heap->target, heap->memory, info->address);
        if (isConstructorFunction(heap, info) || (place.name && strstr(place.name, "Writer")))
            return (Place){0};
        if (!place.name)
            continue;
        bool isOfIo = strcmp(place.name, "instance Applicative IO") == 0;
        waits |= i < own->count || (!isOfIo && isNumbered(heap, info));
        place = isOfIo ? (Place){.name = "an instance of Applicative over IO"} : place;
        best = !best.name || (!isOfIo && worthOf(place) >= worthOf(best) + !!best.location) ? place
                                                                                            : best;
    }
    return waits ? stringsKeepPlace(strings, best) : (Place){0};
}

/* A line that the program gave goes before one that is inferred. The compiler merges equal
 * top-level functions, so the line of such a one may be that of another loop. */
Place recursiveCall(const Codes *codes, Heap *heap, Strings *strings, bool mayInfer)
{
    Place best = {0};
    int bestRank = 0;
    for (size_t i = 0; i < codes->count; i++) {
        Place call = placeOfRecursion(heap->target, heap->memory, codes->items[i]->address);
        int rank = codes->items[i]->type == CT_FUN_STATIC ? 1 : call.inferred ? 2 : 3;
        if (call.location && (mayInfer || !call.inferred) && rank > bestRank) {
            best = call;
            bestRank = rank;
        }
    }
    return stringsKeepPlace(strings, best);
}

Place otherLine(const Codes *codes, Heap *heap, Strings *strings, Place known)
{
    Place other = {0};
    for (size_t i = 0; i < codes->count; i++) {
        Codes one = {{codes->items[i]}, 1};
        Place call = recursiveCall(&one, heap, strings, true),
              seen = bestPlace(&one, heap, strings);
        if (call.location && call.location != known.location)
            return call;
        other = !other.location && seen.source && seen.location != known.location ? seen : other;
    }
    return other;
}
