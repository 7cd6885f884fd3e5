#include "report/OutputSet.h"

bool outputSetAdmits(const OutputSet *set, const Output *output, Error *error)
{
    for (size_t i = 0; i < set->count; i++)
        if (outputsCollide(output, &set->items[i]))
            return failWith(error, "two outputs would go to %.300s: give each its own file",
                            output->path);
    return true;
}

Output *outputSetAdd(OutputSet *set, const char *path, Error *error)
{
    if (set->count == MAX_OUTPUTS) {
        failWith(error, "a run can have at most %d outputs", MAX_OUTPUTS);
        return NULL;
    }
    Output *output = &set->items[set->count];
    if (!outputOpen(output, path, error) || !outputSetAdmits(set, output, error)) {
        outputClose(output);
        return NULL;
    }
    output->makesPrivate = set->makesPrivate;
    set->count++;
    return output;
}

bool outputSetProtect(OutputSet *set, const char *input, const char *role, Error *error)
{
    struct stat file;
    if (!input || set->count == 0 || stat(input, &file) != 0)
        return true;
    bool apart = true;
    for (Output *output = set->items; output < set->items + set->count; output++)
        if (outputIsFileOf(output, &file)) {
            apart = failWith(error, "cannot write %.300s: it is %s; write to another file",
                             output->path, role);
            outputClose(output);
        }
    return apart;
}

bool outputSetProtectCommand(OutputSet *set, char *const command[], Error *error)
{
    for (size_t i = 0; command[i]; i++)
        if (!outputSetProtect(set, command[i], i ? "an argument of the program" : "the program",
                              error))
            return false;
    return outputSetProtect(set, "/dev/stdin", "the program's input", error);
}

bool outputSetProtectCode(OutputSet *set, const Memory *memory, Error *error)
{
    static const char ROLE[] = "the program or one of its libraries";
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    bool apart = true;
    for (const Mapping *mapping = mappings; mapping < mappings + count; mapping++)
        if (mapping->executable && mapping->name[0] == '/') {
            apart &= outputSetProtect(set, mapping->name, ROLE, error);
            apart &= outputSetProtect(set, mapping->file, ROLE, error);
        }
    return apart;
}

void outputSetFinishEach(OutputSet *set, Failures *failures)
{
    for (size_t i = 0; i < set->count; i++)
        failuresCheck(failures, outputFinish(&set->items[i], &failures->latest));
    set->count = 0;
}

bool outputSetFinish(OutputSet *set, Error *error)
{
    Failures failures = {0};
    outputSetFinishEach(set, &failures);
    return failuresNone(&failures, error);
}

void outputSetClose(OutputSet *set)
{
    while (set->count > 0)
        outputClose(&set->items[--set->count]);
}
