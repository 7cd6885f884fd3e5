#include "report/json/Moment.h"

#include "report/json/JsonBuilder.h"

json_t *documentOfHeap(Heap *heap, const SampleFacts *facts, const char *program,
                       const StudyOptions *wanted, Error *error)
{
    StudyOptions ofMoment = *wanted;
    ofMoment.joinsLate = ofMoment.showsDominators = true;
    Study *study = studyOpen(&ofMoment, error);
    bool sampled = study && studySample(study, heap, facts, error);
    const Report *report = sampled ? studyConclude(study, error) : NULL;
    Options options = optionsDefault();
    char *command[] = {(char *)program, NULL};
    json_t *document =
        report ? documentOf(report, &(RunFacts){command, NULL, .options = &options}, error) : NULL;
    Builder builder = {0};
    for (size_t i = 0; document && i < report->findingCount; i++) {
        json_t *finding = json_array_get(field(document, "findings"), i);
        if (report->findings[i].head)
            putAddress(&builder, finding, "address", report->findings[i].head);
        else
            putString(&builder, finding, "address", NULL);
    }
    studyClose(study);
    if (!builder.failed)
        return document;
    json_decref(document);
    failNoMemory(error);
    return NULL;
}
