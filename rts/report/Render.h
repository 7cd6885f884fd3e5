/* The renderers: a document in, text out. They fail only by setting `out->failed`. */
#pragma once

#include "report/json/Document.h"

typedef struct TextStyle {
    bool colour;
    bool leaks;    /* otherwise only the sections below */
    bool complete; /* every finding and lost group, though they may not fit a screen */
    bool gates;    /* a finding may fail a build, so it says how to accept each */
    bool fragmentation, blackholes, sanity, retainers;
    unsigned columns; /* of the terminal; 0 if there is none */
} TextStyle;

void renderText(Text *out, const json_t *document, const TextStyle *style);
void renderJson(Text *out, const json_t *document);
/* Under 5 MB for any document. */
void renderHtml(Text *out, const json_t *document);
/* One line for each node of the dominator tree that has bytes of its own. */
void renderFolded(Text *out, const json_t *document);
void renderThunkGraph(Text *out, const json_t *document);
void renderSarif(Text *out, const json_t *document);
