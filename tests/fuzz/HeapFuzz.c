/* The heap reader and every analysis, on a made-up heap with every kind of closure. An input picks
 * the heap and lists the damage to do to it. */
#include "../unit/Asking.h"
#include "../unit/Model.h"
#include "Rendering.h"

#include <string.h>

typedef struct Choice {
    uint8_t heap, doubt, study;
} Choice;

typedef struct Damage {
    uint8_t area, word, change, unused;
    uint16_t at, value;
} Damage;

static const Object *objectNumbered(const Model *model, unsigned number)
{
    return &model->objects[number % model->count];
}

static uint64_t *victimOf(Model *model, Damage damage)
{
    Synth *synth = model->synth;
    const Object *object = objectNumbered(model, damage.at);
    Addr info = *synthAt(synth, object->address) & ~(Addr)7;
    switch (damage.area % 8) {
    case 0:
        return (uint64_t *)synthDescriptor(synth, SYNTH_HEAP + damage.at % 64 * BLOCK_BYTES) +
               damage.word % 8;
    case 1:
        if (info >= SYNTH_CODE + 32 && info < synth->codeEnd)
            return synthAt(synth, info) - 1 - damage.word % 4;
        /* fall through */
    case 2:
        return synthAt(synth, SYNTH_CODE) + damage.at % ((synth->codeEnd - SYNTH_CODE) / 8);
    case 3:
        return synthAt(synth, SYNTH_DATA) + damage.at % ((synth->dataEnd - SYNTH_DATA) / 8);
    case 4:
        return synthAt(synth, object->address) + damage.word % object->words;
    default:
        return synthAt(synth, object->address) + damage.word % 8 % object->words;
    }
}

static uint64_t changed(Model *model, uint64_t word, Damage damage)
{
    Addr other = objectNumbered(model, damage.value)->address;
    const uint64_t choices[] = {
        other,
        other + 1, /* in a header, a forwarding pointer */
        other + damage.unused * sizeof word,
        *synthAt(model->synth, other),
        descriptorOf(other),
        SYNTH_HEAP + damage.value * 16,
        SYNTH_HEAP + MEGABLOCK_BYTES - damage.unused * sizeof word,
        (int16_t)damage.value,
        word + (int16_t)damage.value,
        word ^ (uint64_t)1 << damage.value % 64,
        (word & ~(uint64_t)UINT32_MAX) | damage.value % (CT_COUNT + 1),
        (uint64_t)damage.value << 32 | (uint32_t)word,
    };
    return choices[damage.change % COUNT_OF(choices)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Choice choice;
    Damage damage;
    if (size < sizeof choice)
        return 0;
    memcpy(&choice, data, sizeof choice);
    Model *model = modelOpen(choice.heap);
    Synth *synth = model->synth;
    if (choice.doubt & 1 && synth->threadCount > 0)
        INVENTORY_ADD(&synth->inventory, runningThreads, synth->threads);
    model->layout.tested = !(choice.doubt & 8);
    synth->inventory.collecting = choice.doubt & 2;
    synth->inventory.unsettled = choice.doubt & 4 ? "it was running" : NULL;
    if (choice.doubt >> 4)
        addLibraryValues(synth, choice.heap << 4 | choice.doubt >> 4);
    synthFinish(synth);
    for (size_t at = sizeof choice; at + sizeof damage <= size; at += sizeof damage) {
        memcpy(&damage, data + at, sizeof damage);
        uint64_t *victim = victimOf(model, damage);
        *victim = changed(model, *victim, damage);
    }
    Heap *heap = synthRead(synth);
    REQUIRE(heap || synth->error.message[0]);
    if (heap)
        studyAndRender(heap, choice.study);
    modelClose(model);
    return 0;
}
