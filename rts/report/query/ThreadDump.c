/* The query `threads`. Threads with the same state and the same frames form a group. */
#include "report/query/Answers.h"

#include "diag/query/Threads.h"
#include "report/json/Document.h"
#include "report/text/ValueText.h"

enum { MAX_FRAMES = 1 << 16, MAX_FRAME_LINES = 200 };

typedef struct Member {
    const ListedThread *listed;
    uint64_t retainedBytes;
    uint32_t group;
} Member;

typedef struct Group {
    uint64_t threads, retainedBytes;
    uint32_t number; /* in the answer, from 1; 0 until one of its threads is there */
    json_t *frames;  /* borrowed from the answer */
} Group;

typedef struct Dump {
    const Asked *asked;
    VECTOR(Member) members;
    VECTOR(Group) groups;
    Table groupByStack;
    StackTrace trace;
} Dump;

static void readStack(Dump *dump, const ListedThread *listed)
{
    dump->trace.frames.count = 0;
    dump->trace.problem =
        readFrames(dump->asked->heap, listed->thread.stack, MAX_FRAMES, &dump->trace);
}

static bool addMember(Dump *dump, const ListedThread *listed)
{
    const HeapQueries *queries = dump->asked->queries;
    uint64_t key = hashMix(listed->thread.state, listed->running != NULL);
    readStack(dump, listed);
    for (size_t i = 0; i < dump->trace.frames.count; i++)
        key = hashMix(key, dump->trace.frames.items[i].info->address);
    const uint32_t *found = tableFind(&dump->groupByStack, key);
    Member member = {listed,
                     retainedBytes(queries, graphTarget(&queries->graph, listed->tso.address)),
                     found ? *found : dump->groups.count};
    if (!found && !(VECTOR_PUSH(dump->groups, (Group){0}) &&
                    tablePut(&dump->groupByStack, key, member.group)))
        return false;
    dump->groups.items[member.group].threads++;
    dump->groups.items[member.group].retainedBytes += member.retainedBytes;
    return VECTOR_PUSH(dump->members, member);
}

/* The largest group first, and in a group the largest thread. */
static int bySize(const void *left, const void *right, void *groups)
{
    const Member *a = left, *b = right;
    const Group *all = groups;
    if (all[a->group].retainedBytes != all[b->group].retainedBytes)
        return COMPARE(all[b->group].retainedBytes, all[a->group].retainedBytes);
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    return a->retainedBytes != b->retainedBytes ? COMPARE(b->retainedBytes, a->retainedBytes)
                                                : COMPARE(a->listed, b->listed);
}

static json_t *putFrames(Dump *dump, json_t *row, const ListedThread *listed)
{
    Builder *b = dump->asked->b;
    const StackTrace *trace = &dump->trace;
    json_t *lines = putArray(b, row, "frames");
    Text line = {0};
    size_t at = 0, period;
    readStack(dump, listed);
    while (at < trace->frames.count && json_array_size(lines) < MAX_FRAME_LINES && !b->failed) {
        size_t folded = repeatsFrom(trace, at, &period);
        for (size_t end = at + period; at < end; at++) {
            textClosureName(&line, dump->asked->heap, &trace->frames.items[at]);
            putText(b, lines, NULL, &line);
        }
        if (folded) {
            textFormat(&line, "... %s more frames like the last %zu", figureCount(folded).text,
                       period);
            putText(b, lines, NULL, &line);
        }
        at += folded;
    }
    if (at < trace->frames.count || trace->problem) {
        textFormat(&line, "... %s", trace->problem ?: "the stack goes on");
        putText(b, lines, NULL, &line);
    }
    return lines;
}

static void putThread(Dump *dump, json_t *row, const Member *member)
{
    Builder *b = dump->asked->b;
    const ListedThread *listed = member->listed;
    Group *group = &dump->groups.items[member->group];
    char label[MAX_THREAD_LABEL];
    putCount(b, row, "id", listed->thread.id);
    putString(b, row, "label",
              threadReadLabel(dump->asked->heap, &listed->thread, label, sizeof label) ? label
                                                                                       : NULL);
    putString(b, row, "state", stateOfThread(listed).text);
    if (group->frames)
        put(b, row, "frames", json_incref(group->frames));
    else
        group->frames = putFrames(dump, row, listed);
    putCount(b, row, "retained_bytes", member->retainedBytes);
    putAddress(b, row, "address", listed->tso.address);
    putCount(b, row, "group", group->number);
}

/* The limit is on the groups, and on the threads of each. */
static void putThreads(Dump *dump)
{
    const Asked *asked = dump->asked;
    json_t *rows = putArray(asked->b, asked->answer, "threads");
    json_t *groups = putArray(asked->b, asked->answer, "groups");
    uint64_t listed = 0;
    for (size_t i = 0; i < dump->members.count && !asked->b->failed; i++) {
        Group *group = &dump->groups.items[dump->members.items[i].group];
        if (group->number == 0) {
            if (json_array_size(groups) == asked->query.limit)
                break;
            json_t *row = putObject(asked->b, groups, NULL);
            putCount(asked->b, row, "threads", group->threads);
            putCount(asked->b, row, "retained_bytes", group->retainedBytes);
            group->number = json_array_size(groups);
            listed = 0;
        }
        if (listed++ < asked->query.limit)
            putThread(dump, putObject(asked->b, rows, NULL), &dump->members.items[i]);
    }
    putCount(asked->b, asked->answer, "count", dump->members.count);
    putFlag(asked->b, asked->answer, "more", json_array_size(groups) < dump->groups.count);
}

bool queryThreads(const Asked *asked)
{
    ThreadList list = {0};
    Dump dump = {.asked = asked};
    bool done = listThreads(asked->heap, &list);
    for (size_t i = 0; done && i < list.count; i++)
        done = addMember(&dump, &list.items[i]);
    if (done && dump.members.count > 0)
        qsort_r(dump.members.items, dump.members.count, sizeof(Member), bySize, dump.groups.items);
    if (done)
        putThreads(&dump);
    free(list.items);
    free(dump.members.items);
    free(dump.groups.items);
    free(dump.trace.frames.items);
    tableFree(&dump.groupByStack);
    return done || failNoMemory(asked->error);
}
