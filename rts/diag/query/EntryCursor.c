#include "diag/query/EntryCursor.h"

#include "heap/Value.h"

enum { MAX_STEPS = 1024 };

/* What a pending pointer leads to. A Seq's elements may be Seqs, so only `level` tells its inner
 * nodes from its elements. */
enum { ROLE_PART, ROLE_ELEMENT, ROLE_KEY, ROLE_SEQ_PART };

static void push(EntryCursor *entries, const uint64_t *next, uint64_t count, uint32_t role,
                 uint32_t level)
{
    if (count > 0)
        entries->pending[entries->depth++] = (struct PendingRun){next, count, role, level};
}

static void pushSlice(EntryCursor *entries, uint64_t array, uint64_t from, uint64_t count,
                      uint32_t role)
{
    Closure closure;
    uint64_t length = 0;
    const uint64_t *elements = closureBehind(entries->heap, array, &closure)
                                   ? arrayElements(entries->heap, &closure, &length)
                                   : NULL;
    if (from < length)
        push(entries, elements + from, count < length - from ? count : length - from, role, 0);
}

bool entriesOpen(EntryCursor *entries, Heap *heap, const Closure *container)
{
    const Info *info = container->info;
    const uint64_t *fields = container->words + info->firstPointer;
    Known known = info->known;
    entries->heap = heap;
    entries->container = known;
    entries->top = container->address;
    entries->bitmap = entries->depth = 0;
    if (info->traits & IS_ARRAY)
        pushSlice(entries, container->address, 0, UINT64_MAX, ROLE_ELEMENT);
    else if (known == KNOWN_VECTOR && container->size == info->firstPointer + 3)
        pushSlice(entries, fields[0], fields[1], fields[2], ROLE_ELEMENT);
    else if (known == KNOWN_SEQ_DEEP || (known == KNOWN_SEQ_NODE && isNamed(container, "Single")))
        push(entries, &entries->top, 1, ROLE_SEQ_PART, 0);
    else if (known == KNOWN_CHAN || known == KNOWN_TCHAN)
        push(entries, fields, 1, ROLE_PART, 0);
    else if ((known >= KNOWN_CONS && known <= KNOWN_HASH_COLLISION) || known == KNOWN_CHAN_ITEM ||
             known == KNOWN_TCHAN_ITEM)
        push(entries, &entries->top, 1, ROLE_PART, 0);
    else
        return false;
    return true;
}

/* The top of an IntMap that has negative keys keeps them on its right. */
static void pushIntBin(EntryCursor *entries, const Closure *bin, const uint64_t *fields)
{
    bool swapped = bin->words[bin->size - 1] == (uint64_t)INT64_MIN;
    push(entries, fields + !swapped, 1, ROLE_PART, 0);
    push(entries, fields + swapped, 1, ROLE_PART, 0);
}

/* A channel's items are joined by variables. An empty MVar holds a closure of the runtime's. */
static bool pushVariable(EntryCursor *entries, const Closure *part)
{
    uint64_t word = valueWordOf(part->info);
    if (!(part->info->traits & IS_CELL) || part->size <= word)
        return false;
    push(entries, part->words + word, 1, ROLE_PART, 0);
    return true;
}

/* True if the part is an entry by itself, or is the rest. */
static bool expand(EntryCursor *entries, const Closure *part, Entry *entry)
{
    const Info *info = part->info;
    const uint64_t *fields = part->words + info->firstPointer;
    uint64_t numbers = part->size - info->firstPointer - info->pointers;
    switch (info->known) {
    case KNOWN_CONS:
    case KNOWN_CHAN_ITEM:
    case KNOWN_TCHAN_ITEM:
        push(entries, fields + 1, 1, ROLE_PART, 0);
        *entry = (Entry){ENTRY_VALUE, .value = fields[0]};
        return true;
    case KNOWN_MAP_BIN:
    case KNOWN_SET_BIN:
        push(entries, fields + info->pointers - 1, 1, ROLE_PART, 0);
        push(entries, fields, 1, info->pointers == 4 ? ROLE_KEY : ROLE_ELEMENT, 0);
        push(entries, fields + info->pointers - 2, 1, ROLE_PART, 0);
        return false;
    case KNOWN_INT_MAP_BIN:
    case KNOWN_INT_SET_BIN:
        pushIntBin(entries, part, fields);
        return false;
    case KNOWN_INT_MAP_TIP:
        if (numbers == 1)
            *entry = (Entry){ENTRY_INT_KEY, fields[1], fields[0]};
        return true;
    case KNOWN_INT_SET_TIP:
        entries->prefix = numbers == 2 ? fields[0] : 0;
        entries->bitmap = numbers == 2 ? fields[1] : 0;
        return numbers != 2;
    case KNOWN_HASH_BRANCH:
    case KNOWN_HASH_COLLISION:
        pushSlice(entries, fields[0], 0, UINT64_MAX, ROLE_PART);
        return false;
    case KNOWN_HASH_LEAF:
    case KNOWN_HASH_PAIR:
        *entry = (Entry){ENTRY_PAIR, fields[0], fields[1]};
        return true;
    case KNOWN_BOX:
        push(entries, fields, 1, ROLE_PART, 0);
        return false;
    default:
        return !pushVariable(entries, part) && !(info->traits & IS_CONSTRUCTOR && !info->pointers);
    }
}

/* A finger tree or a digit of `level` holds items of that level; an item above level 0 is a node
 * of items of the level below. */
static bool expandSeq(EntryCursor *entries, const Closure *part, uint32_t level, bool isItem)
{
    const uint64_t *fields = part->words + part->info->firstPointer;
    Known known = part->info->known;
    if (known == KNOWN_SEQ_DEEP) {
        for (int i = 2; i >= 0; i--)
            push(entries, fields + i, 1, ROLE_SEQ_PART, level + (i == 1));
    } else if (known == KNOWN_SEQ_NODE) {
        push(entries, fields, part->info->pointers, ROLE_ELEMENT, level - isItem);
    }
    return known != KNOWN_SEQ_DEEP && known != KNOWN_SEQ_NODE && known != KNOWN_EMPTY;
}

bool nextEntry(EntryCursor *entries, Entry *entry)
{
    for (int steps = 0; entries->bitmap == 0; steps++) {
        if (entries->depth == 0)
            return false;
        struct PendingRun *top = &entries->pending[entries->depth - 1], run = *top;
        top->next++;
        entries->depth -= --top->count == 0;
        if (run.role == ROLE_KEY || (run.role == ROLE_ELEMENT && run.level == 0)) {
            *entry = run.role == ROLE_KEY ? (Entry){ENTRY_PAIR, run.next[0], run.next[1]}
                                          : (Entry){ENTRY_VALUE, .value = run.next[0]};
            return true;
        }
        Closure part;
        *entry = (Entry){ENTRY_REST, .value = *run.next};
        if (steps == MAX_STEPS || entries->depth + 3 > MAX_PENDING_RUNS) {
            entries->depth = 0;
            return true;
        }
        if (!closureBehind(entries->heap, *run.next, &part) ||
            (run.role == ROLE_PART
                 ? expand(entries, &part, entry)
                 : expandSeq(entries, &part, run.level, run.role == ROLE_ELEMENT)))
            return true;
    }
    *entry = (Entry){ENTRY_INT, .key = entries->prefix + __builtin_ctzll(entries->bitmap)};
    entries->bitmap &= entries->bitmap - 1;
    return true;
}
