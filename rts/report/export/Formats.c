/* The outputs that other programs read: JSON, collapsed stacks and Graphviz. */
#include "report/Render.h"

#include <inttypes.h>

enum { MAX_FRAMES = 256, FRAME_COLUMNS = 200, LABEL_COLUMNS = 80 };

/* One line for each field, and for each row of a table: easy to read, grep and diff. */
static void putRows(Text *out, const json_t *value, int depth)
{
    bool table = json_is_object(json_array_get(value, 0));
    bool section = depth < 2 && json_object_size(value) > 0;
    if (depth > 2 || !(table || section)) {
        textJson(out, value, JSON_ENCODE_ANY);
        return;
    }
    textPut(out, table ? "[" : "{");
    void *member = json_object_iter((json_t *)value);
    for (size_t i = 0; table ? i < json_array_size(value) : member != NULL; i++) {
        textFormat(out, "%s\n%*s", i ? "," : "", 2 * depth + 2, "");
        if (table) {
            textJson(out, json_array_get(value, i), JSON_ENCODE_ANY);
            continue;
        }
        json_t *key = json_string_nocheck(json_object_iter_key(member));
        textJson(out, key, JSON_ENCODE_ANY);
        json_decref(key);
        textPut(out, ": ");
        putRows(out, json_object_iter_value(member), depth + 1);
        member = json_object_iter_next((json_t *)value, member);
    }
    textFormat(out, "\n%*s%s", 2 * depth, "", table ? "]" : "}");
}

void renderJson(Text *out, const json_t *document)
{
    putRows(out, document, 0);
    textPut(out, "\n");
}

static void putFrame(Text *out, const json_t *node)
{
    size_t start = out->length;
    textName(out, *stringAt(node, "name") ? stringAt(node, "name") : "?", FRAME_COLUMNS);
    textReplace(out, start, ";", ',');
}

/* A stack deeper than MAX_FRAMES keeps its inner frames, below one called "...". */
static void putStack(Text *out, const json_t *nodes, size_t index)
{
    const json_t *frames[MAX_FRAMES];
    size_t depth = 0;
    do {
        frames[depth] = json_array_get(nodes, index);
        index = countAt(frames[depth++], "parent");
    } while (index > 0 && depth < MAX_FRAMES);
    textPut(out, index > 0 ? "...;" : "");
    while (depth-- > 0) {
        putFrame(out, frames[depth]);
        textPut(out, depth > 0 ? ";" : "");
    }
}

void renderFolded(Text *out, const json_t *document)
{
    const json_t *nodes = field(document, "dominators");
    for (size_t i = 0; i < json_array_size(nodes) && !out->failed; i++) {
        uint64_t bytes = countAt(json_array_get(nodes, i), "self_bytes");
        if (bytes > 0) {
            putStack(out, nodes, i);
            textFormat(out, " %" PRIu64 "\n", bytes);
        }
    }
}

/* Graphviz gives a meaning to backslashes and to entities, even between quotes. */
static void putLabel(Text *out, const char *before, const char *name)
{
    if (!*name)
        return;
    Text printable = {0};
    textName(&printable, name, LABEL_COLUMNS);
    textPut(out, before);
    for (const char *at = textString(&printable); *at; at++) {
        textPut(out, *at == '"' || *at == '\\' ? "\\" : "");
        textAppend(out, at, 1);
        textPut(out, *at == '&' ? "amp;" : "");
    }
    out->failed |= printable.failed;
    textFree(&printable);
}

static void putThunkNode(Text *out, size_t index, const json_t *node)
{
    textFormat(out, "  n%zu [label=\"", index);
    putLabel(out, "", stringAt(node, "closure"));
    if (countAt(node, "objects") > 1)
        textFormat(out, " x %s", figureCount(countAt(node, "objects")).text);
    putLabel(out, flagAt(node, "name_is_guess") ? "\\nperhaps " : "\\n", stringAt(node, "name"));
    putLabel(out, "\\n:: ", stringAt(node, "type"));
    putLabel(out, "\\n", stringAt(node, "location"));
    if (countAt(node, "bytes") > 0)
        textFormat(out, "\\n%s", figureBytes(countAt(node, "bytes")).text);
    if (countAt(node, "depth") > 0)
        textFormat(out, "\\ndepth %s", figureCount(countAt(node, "depth")).text);
    if (countAt(node, "reachable_thunks") > 0)
        textFormat(out, "\\nreaches %s", figureOf(countAt(node, "reachable_thunks"), "thunk").text);
    textFormat(out, "\", depth=%" PRIu64 ", reachable_thunks=%" PRIu64 "%s];\n",
               countAt(node, "depth"), countAt(node, "reachable_thunks"),
               flagAt(node, "is_thunk") ? ", fillcolor=\"#fde3cf\", color=\"#c2570c\"" : "");
}

void renderThunkGraph(Text *out, const json_t *document)
{
    const json_t *graph = field(document, "thunk_graph");
    const json_t *nodes = field(graph, "nodes"), *edges = field(graph, "edges");
    textPut(out, "digraph thunks {\n"
                 "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#eef1f5\", "
                 "color=\"#7b8694\", fontname=Helvetica];\n"
                 "  edge [color=\"#7b8694\", fontname=Helvetica, fontsize=11];\n");
    if (json_array_size(nodes) == 0)
        textPut(out, "  label=\"No large thunk structure was found\";\n");
    for (size_t i = 0; i < json_array_size(nodes); i++)
        putThunkNode(out, i, json_array_get(nodes, i));
    for (size_t i = 0; i < json_array_size(edges); i++) {
        const json_t *edge = json_array_get(edges, i);
        textFormat(out, "  n%" PRIu64 " -> n%" PRIu64, countAt(edge, "from"), countAt(edge, "to"));
        if (countAt(edge, "pointers") > 1)
            textFormat(out, " [label=\" x %s\"]", figureCount(countAt(edge, "pointers")).text);
        textPut(out, ";\n");
    }
    textPut(out, "}\n");
}
