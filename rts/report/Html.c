#include "report/Render.h"

/* The text report in a page. */
void renderHtml(Text *out, const json_t *document)
{
    Text text = {0};
    renderText(&text, document, &(TextStyle){.leaks = true, .complete = true});
    textReplace(&text, 0, "<&", '_');
    textPut(out, "<!doctype html><meta charset=utf-8><title>rtscope</title><pre>");
    textAbsorb(out, &text);
}
