/* Writes the seeds of the core reader into the folder Core, and beside it the program that they
 * are cores of. */
#include "../unit/TinyCore.h"
#include "Fuzz.h"

static void writeFile(const char *path, const void *bytes, size_t size)
{
    FILE *out = fopen(path, "w");
    REQUIRE(out && fwrite(bytes, 1, size, out) == size && fclose(out) == 0);
}

int main(void)
{
    static Program program;
    static Core core;
    buildProgram(&program);
    buildCore(&core, &program);
    writeFile("program", &program, sizeof program);
    /* With few bytes beside the headers, more mutations fall where they matter. */
    core.headers.p_filesz = 2 * (size_t)BUILD_ID_AT;
    core.data.p_offset = core.heap.p_offset = core.headers.p_offset;
    core.data.p_filesz = core.heap.p_filesz = 64;
    writeFile("Core/kernel", &core, core.headers.p_offset + core.headers.p_filesz);

    static const SavedPlace places[] = {{CODE + 8, {"Main.f", true, "Main.hs:3", .type = "Int"}}};
    const Segment segments[] = {{HEADERS, CODE, 0, 256, PF_R}, {CODE, DATA, 0, 64, PF_R | PF_X}};
    SavedNote note = {.facts = {.places = places, .placeCount = 1}, .threadCount = 1};
    CoreFacts facts;
    Error error;
    buildCore(&core, &program);
    writeFile("whole.core", &core, sizeof core);
    Memory *memory = coreOpen("whole.core", NULL, &facts, &error);
    REQUIRE(memory);
    note.mappings = memoryMappings(memory, &note.mappingCount);
    Output output;
    REQUIRE(outputOpen(&output, "Core/saved", &error) &&
            coreWrite(&output, memory, segments, COUNT_OF(segments), &note, &error) &&
            outputFinish(&output, &error));
    memoryClose(memory);
    return 0;
}
