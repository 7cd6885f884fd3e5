/* The last lines of a report that gates a build: how to accept its findings, and the rules that are
 * no longer needed. */
#include "report/Ignore.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Screen.h"

#include <inttypes.h>
#include <string.h>

enum { RULE_COLUMNS = 400 };

/* A line is never wrapped, since it is there to be copied. */
void showRulesToAdd(const Screen *screen)
{
    Text lines = {0};
    textPut(&lines, "\n");
    const json_t *process, *finding;
    for (size_t i = 0; (process = processAt(screen->document, i)); i++)
        for (size_t j = 0; (finding = json_array_get(field(process, "findings"), j)); j++) {
            size_t start = lines.length;
            textPut(&lines, "  ");
            ignoreSuggest(&lines, screen->document, finding);
            textPut(&lines, "\n");
            const char *all = textString(&lines);
            if (!lines.failed && strstr(all, all + start - 1) < all + start - 1)
                textTruncate(&lines, start);
        }
    if (lines.length > 1 || lines.failed) {
        screenHeading(screen, "To accept a finding");
        textPut(screen->out, ", add its line to the file of --ignore-file");
        textAbsorb(screen->out, &lines);
    }
    textFree(&lines);
}

void showUnusedRules(const Screen *screen)
{
    const json_t *rule;
    for (size_t i = 0; (rule = json_array_get(field(screen->document, "unused_ignores"), i)); i++) {
        if (i == 0) {
            screenHeading(screen, "Rules that matched nothing");
            textPut(screen->out, "\n");
        }
        textPut(screen->out, *stringAt(rule, "file") ? "  " : "  --ignore=");
        if (*stringAt(rule, "file")) {
            textName(screen->out, stringAt(rule, "file"), RULE_COLUMNS);
            textFormat(screen->out, ":%" PRIu64 ": ", countAt(rule, "line"));
        }
        textName(screen->out, stringAt(rule, "rule"), RULE_COLUMNS);
        textPut(screen->out, "\n");
    }
}
