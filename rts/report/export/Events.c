#include "report/export/Events.h"

#include <string.h>

enum { EVENT_HEAD_BYTES = 10, END_OF_EVENTS = 0xffff, CAPSET_OF_PROCESS = 2 };
/* An event has at most 65,535 bytes, and ours at most seven strings. */
enum { STRING_BYTES = 4096 };

static void setNumber(Events *events, size_t at, uint64_t value, unsigned bytes)
{
    for (; !events->text.failed && bytes-- > 0; value >>= 8)
        events->text.bytes[at + bytes] = (char)value;
}

static void putBytes(Events *events, const char *bytes, size_t count)
{
    textAppend(&events->text, bytes, count);
    if (events->sizeAt)
        setNumber(events, events->sizeAt, events->text.length - events->sizeAt - 2, 2);
}

void eventNumber(Events *events, uint64_t value, unsigned bytes)
{
    uint64_t bigEndian = htobe64(value);
    putBytes(events, (const char *)&bigEndian + sizeof value - bytes, bytes);
}

/* ghc-events stops reading at a byte that is not UTF-8, so those are spelt out. */
static void putText(Events *events, const char *text)
{
    Text escaped = {0};
    textName(&escaped, text ? text : "", STRING_BYTES);
    size_t count = escaped.length < STRING_BYTES ? escaped.length : STRING_BYTES;
    while (count > 0 && (textString(&escaped)[count] & 0xc0) == 0x80)
        count--;
    putBytes(events, textString(&escaped), count);
    events->text.failed |= escaped.failed;
    textFree(&escaped);
}

void eventString(Events *events, const char *text)
{
    putText(events, text);
    eventNumber(events, 0, 1);
}

static void endBlock(Events *events)
{
    if (events->blockAt) {
        setNumber(events, events->blockAt, events->text.length - events->blockAt + EVENT_HEAD_BYTES,
                  4);
        setNumber(events, events->blockAt + 4, events->blockEnd, 8);
    }
    events->blockAt = events->sizeAt = 0;
}

static void putHead(Events *events, EventType type)
{
    eventNumber(events, type, 2);
    eventNumber(events, events->nanoseconds, 8);
}

void eventBegin(Events *events, uint32_t capability, EventType type)
{
#define EVENT_IS_VARIABLE(name, number, bytes, description) [number] = (bytes) == VARIABLE_EVENT,
    static const bool IS_VARIABLE[] = {FOR_EACH_EVENT(EVENT_IS_VARIABLE)};
    events->sizeAt = 0;
    if (capability != events->blockCapability || !events->blockAt) {
        endBlock(events);
        putHead(events, EVENT_BLOCK_MARKER);
        events->blockAt = events->text.length;
        events->blockCapability = capability;
        eventNumber(events, 0, 4); /* endBlock fills in the size and the last time */
        eventNumber(events, 0, 8);
        eventNumber(events, capability, 2);
    }
    events->blockEnd = events->nanoseconds;
    putHead(events, type);
    if (IS_VARIABLE[type]) {
        eventNumber(events, 0, 2);
        events->sizeAt = events->text.length - 2;
    }
}

static void beginOfProcess(Events *events, uint32_t capability, EventType type)
{
    eventBegin(events, capability, type);
    eventNumber(events, PROCESS_CAPSET, 4);
}

void eventHeapSize(Events *events, uint32_t capability, EventType type, uint64_t bytes)
{
    beginOfProcess(events, capability, type);
    eventNumber(events, bytes, 8);
}

static void putEventType(Events *events, EventType type, unsigned bytes, const char *description)
{
    putBytes(events, "etb", 4);
    eventNumber(events, type, 2);
    eventNumber(events, bytes, 2);
    eventNumber(events, strlen(description), 4);
    putBytes(events, description, strlen(description));
    eventNumber(events, 0, 4);
    putBytes(events, "ete", 4);
}

void eventsStart(Events *events, const char *runtime, const char *version, char *const command[])
{
    putBytes(events, "hdrbhetb", 8);
#define PUT_TYPE(name, number, bytes, description) putEventType(events, number, bytes, description);
    FOR_EACH_EVENT(PUT_TYPE)
    putBytes(events, "hetehdredatb", 12);
    beginOfProcess(events, NO_CAPABILITY, EVENT_CAPSET_CREATE);
    eventNumber(events, CAPSET_OF_PROCESS, 2);
    beginOfProcess(events, NO_CAPABILITY, EVENT_RTS_IDENTIFIER);
    putText(events, runtime);
    putText(events, "-");
    putText(events, version);
    beginOfProcess(events, NO_CAPABILITY, EVENT_PROGRAM_ARGS);
    for (; *command && events->text.length - events->sizeAt < STRING_BYTES; command++)
        eventString(events, *command);
}

void eventsEnd(Events *events)
{
    endBlock(events);
    eventNumber(events, END_OF_EVENTS, 2);
}

bool eventsWrite(Events *events, Output *output, Error *error)
{
    endBlock(events);
    bool written = !output || outputAppend(output, &events->text, error);
    textTruncate(&events->text, 0);
    return written;
}

void eventsFree(Events *events)
{
    textFree(&events->text);
    *events = (Events){0};
}
