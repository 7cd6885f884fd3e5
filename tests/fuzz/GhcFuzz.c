/* The search for GHC's structures, and every analysis, on the core of a real program. An input
 * lists the damage to do to it. */
#include "Rendering.h"
#include "attach/core/Core.h"
#include "heap/Recognise.h"

#include <string.h>

enum { PAGE = 4096, MAX_DAMAGE = 64 };

typedef struct Damage {
    uint16_t area, at, change, value;
} Damage;

typedef struct Edit {
    Addr address;
    uint64_t word;
} Edit;

typedef struct Damaged {
    Edit edits[MAX_DAMAGE];
    size_t count;
} Damaged;

/* Made once: the core, and the addresses of its words that are not zero, in each mapping. */
static Memory *core;
static VECTOR(VECTOR(Addr)) areas;

static void findWords(const Mapping *mapping)
{
    __typeof__(*areas.items) area = {0};
    for (Addr page = mapping->start; page < mapping->end; page += PAGE) {
        const uint64_t *words = memoryView(core, page, PAGE);
        for (size_t i = 0; words && i < PAGE / WORD_BYTES; i++)
            REQUIRE(!words[i] || VECTOR_PUSH(area, page + i * WORD_BYTES));
    }
    REQUIRE(area.count == 0 || VECTOR_PUSH(areas, area));
}

static void openCore(void)
{
    CoreFacts facts;
    Error error;
    core = coreOpen("subject.core", NULL, &facts, &error);
    REQUIRE(core);
    size_t count;
    const Mapping *mappings = memoryMappings(core, &count);
    for (size_t i = 0; i < count; i++)
        if (mappings[i].readable && !strstr(mappings[i].name, ".so") &&
            mappings[i].end - mappings[i].start < 1 << 26)
            findWords(&mappings[i]);
    REQUIRE(areas.count > 0);
}

static Addr wordNumbered(unsigned area, unsigned number)
{
    area %= areas.count;
    return areas.items[area].items[number % areas.items[area].count];
}

static Edit editFor(Damage damage)
{
    Addr address = wordNumbered(damage.area, damage.at);
    Addr other = wordNumbered(damage.change >> 8, damage.value);
    uint64_t word, otherWord;
    REQUIRE(memoryWord(core, address, &word) && memoryWord(core, other, &otherWord));
    const uint64_t choices[] = {0,
                                address,
                                other,
                                otherWord,
                                (int16_t)damage.value,
                                word + (int16_t)damage.value,
                                word ^ (uint64_t)1 << damage.value % 64};
    return (Edit){address, choices[(damage.change & 0xff) % COUNT_OF(choices)]};
}

static bool readDamaged(void *source, Addr address, void *buffer, size_t size)
{
    const Damaged *damaged = source;
    if (!memoryRead(core, address, buffer, size))
        return false;
    for (const Edit *edit = damaged->edits; edit < damaged->edits + damaged->count; edit++)
        if (edit->address >= address && edit->address + WORD_BYTES <= address + size)
            memcpy((char *)buffer + (edit->address - address), &edit->word, WORD_BYTES);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!core)
        openCore();
    Damaged damaged = {.count = 0};
    for (Damage damage; damaged.count < MAX_DAMAGE && damaged.count < size / sizeof damage;) {
        memcpy(&damage, data + damaged.count * sizeof damage, sizeof damage);
        damaged.edits[damaged.count++] = editFor(damage);
    }
    MemorySpec spec = {.read = readDamaged, .source = &damaged};
    spec.mappings = memoryMappings(core, &spec.mappingCount);
    spec.threads = memoryThreads(core, &spec.threadCount);
    Error error = {0};
    Memory *memory = memoryOpen(&spec, &error);
    Target *target = memory ? targetOpen(memory, &error) : NULL;
    Heap *heap = target ? heapOpen(target, memory, &error) : NULL;
    REQUIRE(heap || (error.message[0] && damaged.count > 0));
    if (heap)
        studyAndRender(heap, size ? data[size - 1] : 0);
    heapClose(heap);
    targetClose(target);
    memoryClose(memory);
    return 0;
}
