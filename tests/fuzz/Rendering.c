#include "Rendering.h"

#include "../unit/Asking.h"
#include "../unit/Shapes.h"
#include "report/Ignore.h"
#include "report/Render.h"

#include <string.h>

enum { MAX_HTML_BYTES = 5 * 1000 * 1000 };

static void requireNoEscapesAndFree(Text *text)
{
    REQUIRE(!text->failed);
    REQUIRE(!memchr(textString(text), '\033', text->length));
    textHideAddresses(text);
    textFree(text);
}

void renderEverything(json_t *document)
{
    Text text = {0};
    Error error;
    renderJson(&text, document);
    json_t *again = documentParse(textString(&text), text.length, &error);
    REQUIRE(again);
    json_decref(again);
    requireNoEscapesAndFree(&text);

    Options options = optionsDefault();
    REQUIRE(optionsParse(&options, "--ignore=growth:CAF", &error) == FLAG_TAKEN);
    IgnoreRules rules;
    REQUIRE(ignoreLoad(&rules, &options, &error) && ignoreApply(&rules, document, &error) &&
            ignoreListUnused(&rules, document, &error));
    ignoreFree(&rules);
    for (int complete = 0; complete <= 1; complete++) {
        renderText(&text, document,
                   &(TextStyle){.leaks = true,
                                .complete = complete,
                                .gates = true,
                                .fragmentation = true,
                                .blackholes = true,
                                .sanity = true,
                                .retainers = true});
        requireNoEscapesAndFree(&text);
    }
    renderHtml(&text, document);
    REQUIRE(text.length < MAX_HTML_BYTES);
    requireNoEscapesAndFree(&text);
    renderSarif(&text, document);
    requireNoEscapesAndFree(&text);
    renderFolded(&text, document);
    requireNoEscapesAndFree(&text);
    renderThunkGraph(&text, document);
    requireNoEscapesAndFree(&text);
}

static void renderReport(const Report *report)
{
    Error error;
    Options options = optionsDefault();
    RunFacts run = {(char *[]){"subject", NULL}, NULL, .options = &options};
    json_t *document = documentOf(report, &run, &error);
    REQUIRE(document);
    renderEverything(document);
    json_decref(document);
}

void studyAndRender(Heap *heap, uint8_t choices)
{
    bool afterMajorGc = choices & 1, render = choices >> 4 == 0xf; /* which is slow */
    const StudyOptions wanted = everyAnalysis(choices & 2 ? MIN_WORK_STACK : 512);
    Error error = {0};
    Study *study = studyOpen(&wanted, &error);
    REQUIRE(study);
    const Sample *sample =
        studySample(study, heap, &(SampleFacts){.afterMajorGc = afterMajorGc}, &error);
    REQUIRE(sample || (error.message[0] && !heap->target->layout->tested));
    if (sample) {
        const Fragmentation *parts = &sample->fragmentation;
        REQUIRE(parts->live + parts->garbage + parts->slop + parts->pinnedDead + parts->freeBlocks +
                    parts->freeMegablocks + parts->nursery + parts->overhead ==
                parts->mapped);
    }
    const Report *report = studyConclude(study, &error);
    REQUIRE(report);
    const BlockTotals *totals = &report->blocks;
    REQUIRE(totals->owned + totals->free + totals->lost + totals->unchecked ==
            totals->megablocks * USABLE_BLOCKS);
    if (render)
        renderReport(report);
    studyClose(study);
    if ((choices & 12) == 12)
        REQUIRE(askEverything(heap, choices) > 0);
}
