#include "attach/core/CoreNote.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

/* With no buffer it only measures. */
typedef struct Encoder {
    char *buffer;
    size_t recordsAt, stringsAt, stringBytes;
} Encoder;

static void putRecord(Encoder *encoder, const void *record, size_t size)
{
    if (encoder->buffer)
        memcpy(encoder->buffer + encoder->recordsAt, record, size);
    encoder->recordsAt += size;
}

static uint32_t putString(Encoder *encoder, const char *text)
{
    if (!text)
        return 0;
    size_t offset = encoder->stringBytes, size = strlen(text) + 1;
    if (encoder->buffer)
        memcpy(encoder->buffer + encoder->stringsAt + offset, text, size);
    encoder->stringBytes += size;
    return offset;
}

static void encode(Encoder *encoder, const SavedNote *note)
{
    const CoreFacts *facts = &note->facts;
    NoteHeader header = {.format = SAVED_FORMAT,
                         .threadCount = note->threadCount,
                         .mappingCount = note->mappingCount,
                         .placeCount = facts->placeCount,
                         .time = facts->time,
                         .seconds = facts->sample.seconds,
                         .pauseMs = facts->sample.pauseMs,
                         .rssBytes = facts->sample.rssBytes,
                         .afterMajorGc = facts->sample.afterMajorGc,
                         .inMidStep = facts->sample.inMidStep,
                         .moment = facts->sample.moment};
    putRecord(encoder, &header, sizeof header);
    putString(encoder, "");
    for (size_t i = 0; i < note->mappingCount; i++) {
        const Mapping *from = &note->mappings[i];
        uint32_t flags = from->readable * PF_R | from->writable * PF_W | from->executable * PF_X;
        NoteMapping to = {from->start, from->end, from->offset, flags, 0};
        to.name = putString(encoder, from->name);
        putRecord(encoder, &to, sizeof to);
    }
    for (size_t i = 0; i < facts->placeCount; i++) {
        const Place *from = &facts->places[i].place;
        NotePlace to = {.address = facts->places[i].address, .nameIsGuess = from->nameIsGuess};
        to.name = putString(encoder, from->name);
        to.location = putString(encoder, from->location);
        to.type = putString(encoder, from->type);
        putRecord(encoder, &to, sizeof to);
    }
}

char *savedNoteEncode(const SavedNote *note, size_t *size)
{
    Encoder measured = {0};
    encode(&measured, note);
    *size = measured.recordsAt + measured.stringBytes;
    Encoder encoder = {.buffer = malloc(*size), .stringsAt = measured.recordsAt};
    if (encoder.buffer)
        encode(&encoder, note);
    return encoder.buffer;
}

typedef struct Decoder {
    const char *next, *strings;
    size_t stringBytes;
    bool damaged;
} Decoder;

static void takeRecord(Decoder *decoder, void *record, size_t size)
{
    memcpy(record, decoder->next, size);
    decoder->next += size;
}

static const char *stringAt(Decoder *decoder, uint32_t offset)
{
    decoder->damaged |= offset >= decoder->stringBytes;
    return offset && !decoder->damaged ? decoder->strings + offset : NULL;
}

static Mapping takeMapping(Decoder *decoder)
{
    NoteMapping from;
    takeRecord(decoder, &from, sizeof from);
    return (Mapping){.start = from.start,
                     .end = from.end,
                     .offset = from.offset,
                     .readable = from.flags & PF_R,
                     .writable = from.flags & PF_W,
                     .executable = from.flags & PF_X,
                     .name = stringAt(decoder, from.name)};
}

static SavedPlace takePlace(Decoder *decoder)
{
    NotePlace from;
    takeRecord(decoder, &from, sizeof from);
    SavedPlace to = {from.address, {.nameIsGuess = from.nameIsGuess != 0}};
    to.place.name = stringAt(decoder, from.name);
    to.place.location = stringAt(decoder, from.location);
    to.place.type = stringAt(decoder, from.type);
    return to;
}

static bool isTime(double seconds)
{
    return seconds >= 0 && seconds < 1e12;
}

static bool failDamaged(Error *error)
{
    return failWith(error, "the core is damaged: rtscope's own note in it does not parse");
}

bool savedNoteDecode(const void *bytes, size_t size, Pool *pool, SavedNote *note, Error *error)
{
    NoteHeader header = {0};
    memcpy(&header, bytes, size < sizeof header ? size : sizeof header);
    if (header.format > SAVED_FORMAT)
        return failWith(error,
                        "the core was saved in format %u, and this rtscope reads up to "
                        "format %d; use a newer one",
                        header.format, SAVED_FORMAT);
    size_t recordBytes = sizeof header + header.mappingCount * sizeof(NoteMapping) +
                         header.placeCount * sizeof(NotePlace);
    if (header.format == 0 || recordBytes >= size || ((const char *)bytes)[size - 1] != '\0' ||
        header.moment > MOMENT_FINISHED || !isTime(header.time) || !isTime(header.seconds) ||
        !isTime(header.pauseMs))
        return failDamaged(error);

    Decoder decoder = {.next = (const char *)bytes + sizeof header,
                       .strings =
                           poolCopy(pool, (const char *)bytes + recordBytes, size - recordBytes, 1),
                       .stringBytes = size - recordBytes};
    Mapping *mappings = poolAlloc(pool, header.mappingCount, sizeof *mappings);
    SavedPlace *places = poolAlloc(pool, header.placeCount, sizeof *places);
    if (pool->failed)
        return failNoMemory(error);
    for (size_t i = 0; i < header.mappingCount; i++)
        mappings[i] = takeMapping(&decoder);
    for (size_t i = 0; i < header.placeCount; i++)
        places[i] = takePlace(&decoder);
    SampleFacts sample = {.seconds = header.seconds,
                          .pauseMs = header.pauseMs,
                          .afterMajorGc = header.afterMajorGc != 0,
                          .inMidStep = header.inMidStep != 0,
                          .moment = header.moment,
                          .rssBytes = header.rssBytes};
    *note = (SavedNote){{true, sample, header.time, 0, places, header.placeCount},
                        mappings,
                        header.mappingCount,
                        header.threadCount};
    return !decoder.damaged || failDamaged(error);
}
