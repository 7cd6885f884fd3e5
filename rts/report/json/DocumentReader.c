/* Reading a saved report. The file is not trusted: each field that we know is checked against its
 * description, so that a damaged report is refused and never rendered as a healthy one. Fields
 * that we do not know are kept, and an optional field may be null. */
#include "report/ReadFile.h"
#include "report/json/ReportFields.h"

#include <errno.h>
#include <string.h>

enum { MAX_REPORT_MIB = 256 };

static bool checkIndices(const json_t *document, Error *error)
{
    const json_t *nodes = field(document, "dominators"), *graph = field(document, "thunk_graph");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        uint64_t parent = countAt(node, "parent");
        if (i == 0 ? parent != 0 : parent >= i || !json_is_integer(field(node, "parent")))
            return failWith(error, "dominators[%zu].parent should be an earlier node", i);
    }
    for (size_t i = 0; i < lengthAt(graph, "edges"); i++) {
        const json_t *edge = json_array_get(field(graph, "edges"), i);
        size_t count = lengthAt(graph, "nodes");
        if (countAt(edge, "from") >= count || countAt(edge, "to") >= count)
            return failWith(error, "thunk_graph.edges[%zu] names a node that is not there", i);
    }
    return true;
}

static bool checkOtherProcesses(const json_t *document, Error *error)
{
    for (size_t i = 0; i < lengthAt(document, "other_processes"); i++) {
        const json_t *other = json_array_get(field(document, "other_processes"), i);
        char where[48];
        snprintf(where, sizeof where, "other_processes[%zu].", i);
        if (!checkFields(other, DOCUMENT_FIELDS, where, error) || !checkIndices(other, error))
            return false;
        if (lengthAt(other, "other_processes") > 0)
            return failWith(error, "%sother_processes should be empty", where);
    }
    return true;
}

static bool checkDocument(const json_t *document, Error *error)
{
    json_int_t format = json_integer_value(field(document, "format"));
    if (format < 1)
        return failWith(error, "not a report from --json: it has no \"format\" number");
    if (format > DOCUMENT_FORMAT)
        return failWith(error,
                        "the report has format %lld and this rtscope reads format %d: "
                        "use a newer rtscope",
                        (long long)format, DOCUMENT_FORMAT);
    return checkFields(document, DOCUMENT_FIELDS, "", error) && checkIndices(document, error) &&
           checkOtherProcesses(document, error);
}

json_t *documentParse(const char *bytes, size_t count, Error *error)
{
    json_error_t syntax;
    errno = 0;
    json_t *document = json_loadb(bytes, count, JSON_REJECT_DUPLICATES, &syntax);
    if (!document && errno == ENOMEM) {
        failNoMemory(error);
    } else if (!document) {
        Text cause = {0}; /* Jansson quotes the file */
        textName(&cause, syntax.text, sizeof syntax.text);
        failWith(error, "not valid JSON at line %d, column %d: %s", syntax.line, syntax.column,
                 textString(&cause));
        textFree(&cause);
    } else if (!checkDocument(document, error)) {
        json_decref(document);
        return NULL;
    }
    return document;
}

json_t *documentRead(const char *path, Error *error)
{
    Text text = {0};
    Error cause;
    bool read = readTextFile(path, MAX_REPORT_MIB, &text, &cause) &&
                (text.length > 0 || failWith(&cause, "the file is empty: did the run finish?"));
    json_t *document = read ? documentParse(text.bytes, text.length, &cause) : NULL;
    textFree(&text);
    if (!document)
        failWith(error, "cannot read %.200s: %.290s", path, cause.message);
    return document;
}
