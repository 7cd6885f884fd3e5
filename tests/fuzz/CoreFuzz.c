/* The core reader: any file is refused with a reason, or gives a Memory that is safe to read. */
#include "Fuzz.h"
#include "attach/core/Core.h"
#include "heap/Recognise.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void readEverything(Memory *memory, const CoreFacts *facts)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    for (size_t i = 0; i < count; i++) {
        char bytes[5000];
        REQUIRE(mappings[i].start < mappings[i].end);
        REQUIRE(i == 0 || mappings[i - 1].end <= mappings[i].start);
        memoryString(memory, mappings[i].start, bytes, 100);
        memoryRead(memory, mappings[i].start + 1, bytes, sizeof bytes);
        memoryRead(memory, mappings[i].end - 4, bytes, 8);
    }
    Error error = {0};
    Target *target = targetOpen(memory, &error);
    REQUIRE(target || error.message[0]);
    targetClose(target);

    target = targetCreate(layoutOfStgrun(), "0", false, NULL, memory, &error);
    REQUIRE(target);
    for (size_t i = 0; i < facts->placeCount; i++)
        REQUIRE(placeRemember(target, facts->places[i].address, &facts->places[i].place));
    targetClose(target);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("core", 0);
    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    CoreFacts facts;
    Error error = {0};
    Memory *memory = coreOpen(path, NULL, &facts, &error);
    REQUIRE(memory || error.message[0]);
    if (memory)
        readEverything(memory, &facts);
    memoryClose(memory);
    close(file);
    return 0;
}
