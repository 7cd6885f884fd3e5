/* Names and source positions for code and static closures. */
#pragma once

#include "heap/Target.h"

/* Each string is NULL if unknown, and lives as long as the Target. */
typedef struct Place {
    const char *name;     /* Z-decoded: "Main.squares" */
    bool nameIsGuess;     /* from a nearby symbol */
    const char *location; /* "LazyMVar.hs:11" */
    const char *type;     /* the Haskell type, from the info-table map */
    const char *source;   /* the text of that line, if its file is at hand; see SourceFiles.h */
    const char *file;     /* that file's path from the top of the project: "app/src/Cache.hs" */
    bool inferred; /* the line was chosen by reading the source, and not given by the program */
} Place;

/* A saved core keeps more facts in the strings of a Place, under keys that are no address. The
 * build's facts and a field's name are in `name`. */
#define FIRST_OTHER_KEY (1ull << 63)
#define BUILD_FACTS_KEY FIRST_OTHER_KEY
static inline Addr fieldKey(const Info *constructor, uint32_t pointerIndex)
{
    return FIRST_OTHER_KEY | (uint64_t)pointerIndex << 48 | constructor->address;
}

/* Facts that go by a number of 56 bits. */
typedef enum Fact {
    FACT_SPANS = 1, /* a SourceSpans, in `name`, `location` and `nameIsGuess` */
    FACT_FIELDS,    /* by a constructor's info pointer: what declaredFields gives */
    FACT_LITERAL,   /* by its hash: a text that is a literal in the program */
} Fact;

static inline Addr factKey(Fact fact, uint64_t number)
{
    return FIRST_OTHER_KEY | (uint64_t)fact << 56 | (number & ((1ull << 56) - 1));
}

/* Where to find a place's source. `name` is the file's path and `location` the compiler's folder.
 * `type` is the line, the program's time in seconds and nanoseconds, perhaps # and the number of
 * its FACT_SPANS, and the program's path, with spaces between. */
static inline Addr originKey(Addr address)
{
    return FIRST_OTHER_KEY | 1ull << 62 | address;
}

/* What a search of CodeSearch.h has found. It is not saved. */
static inline Addr searchKey(Addr code)
{
    return FIRST_OTHER_KEY | 1ull << 61 | code;
}

/* Opens the mapped files that hold code, so that names outlast the process, but reads none of them
 * yet. A file that cannot be opened gives no names. NULL only if memory ran out. */
struct Names *namesOpen(Target *target, Memory *memory, Error *error);
void namesClose(struct Names *names);

/* Both count only for what is looked up later, and accept NULL for `names`. The folder is that of
 * --source, or NULL, and is not copied. The process may be in a container. */
void namesUseSourceFolder(struct Names *names, const char *folder);
void namesUseRootOf(struct Names *names, int pid);
/* For stgrun's own process, whose program has no file but its source, in the current folder. */
void namesSetCompiledNow(struct Names *names);

/* Says why source files were passed over: the notes from 0 on, and then NULL. */
const char *namesNote(const struct Names *names, size_t index);

/* Sets the location, the file and the source, for a position that stgrun has given. */
void placeAtLine(struct Names *names, const char *path, unsigned line, Place *place);

/* Fixes what placeOf answers for an address, unless it has answered already: for a saved core,
 * whose files are elsewhere. The strings are copied. False only if memory ran out. */
bool placeRemember(Target *target, Addr key, const Place *place);

/* What has been found or remembered under a key, or NULL. */
const Place *placeRecalled(const Target *target, Addr key);

/* Visits all that a saved core should keep under keys that are no address. */
typedef void VisitFact(void *context, Addr key, const Place *fact);
void namesVisitFacts(const struct Names *names, VisitFact *visit, void *context);

/* For an info pointer, a return address, or the address of a static closure. Results are cached.
 * False only if memory ran out. */
bool placeOf(Target *target, Memory *memory, Addr address, Place *place);
/* The same for a cost centre: "Main.insert", and the first line of its span. */
struct CostCentre;
bool placeOfCostCentre(Target *target, Memory *memory, const struct CostCentre *centre,
                       Place *place);
