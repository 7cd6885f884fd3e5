#include "diag/query/TypeNames.h"

#include <string.h>

typedef enum Form { FORM_BARE, FORM_QUALIFIED, FORM_VERSIONED, FORMS } Form;

/* In place of the id of the only table with a name. */
#define CLASH UINT32_MAX

/* "aeson-2.0.3.0" of "aeson-2.0.3.0-7fZ2:Data.Aeson.Key" */
static size_t lengthWithoutHash(const char *name, const char *colon)
{
    for (const char *at = name; at < colon; at++) {
        size_t digits = *at == '-' ? strspn(at + 1, "0123456789.") : 0;
        if (digits > 0 && at[1 + digits] == '-')
            return at + 1 + digits - name;
    }
    return colon - name;
}

static const char *nameInForm(const Info *info, Form form, Pool *pool)
{
    const char *whole = info->censusName, *colon = strchr(whole, ':');
    if (!colon || !(info->traits & IS_CONSTRUCTOR))
        return whole;
    return form == FORM_BARE ? info->name
           : form == FORM_QUALIFIED
               ? colon + 1
               : poolFormat(pool, "%.*s%s", (int)lengthWithoutHash(whole, colon), whole, colon);
}

static uint64_t keyOf(const char *name, Form form)
{
    return hashText(form, name, strlen(name));
}

/* Under FORMS, the table has the census names themselves. */
static void listNames(HeapQueries *queries)
{
    const Graph *graph = &queries->graph;
    const Info *const *infos = graph->heap->target->infos.byId.items;
    Pool *pool = &queries->strings.pool;
    for (uint32_t id = 0; id < graph->byInfo.count; id++) {
        uint64_t whole = keyOf(infos[id]->censusName, FORMS);
        if (graph->byInfo.items[id].objects == 0 || tableFind(&queries->typeNames, whole))
            continue;
        pool->failed |= !tablePut(&queries->typeNames, whole, id);
        for (Form form = 0; form < FORMS; form++) {
            uint64_t key = keyOf(nameInForm(infos[id], form, pool), form);
            pool->failed |= !tablePut(&queries->typeNames, key,
                                      tableFind(&queries->typeNames, key) ? CLASH : id);
        }
    }
}

const char *shortTypeName(HeapQueries *queries, const char *censusName)
{
    if (queries->typeNames.count == 0)
        listNames(queries);
    const uint32_t *id = tableFind(&queries->typeNames, keyOf(censusName, FORMS));
    for (Form form = 0; id && form < FORMS; form++) {
        const Info *info = queries->graph.heap->target->infos.byId.items[*id];
        const char *name = nameInForm(info, form, &queries->strings.pool);
        const uint32_t *only = tableFind(&queries->typeNames, keyOf(name, form));
        if (only && *only != CLASH)
            return name;
    }
    return censusName;
}
