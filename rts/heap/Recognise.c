#include "heap/Recognise.h"

#include "heap/Stgrun.h"
#include "heap/ghc/Ghc.h"

Target *targetOpen(Memory *memory, Error *error)
{
    Addr descriptor = stgrunFind(memory);
    if (descriptor)
        return targetOfStgrun(memory, descriptor, error);
    GhcBuild build;
    return ghcRecognise(memory, &build, error) ? targetOfGhc(&build, memory, error) : NULL;
}
