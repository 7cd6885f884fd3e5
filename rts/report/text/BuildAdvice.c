#include "report/text/BuildAdvice.h"

#include "heap/names/InfoMap.h"

void adviseOnMissingLine(Text *out, const json_t *document)
{
    const json_t *target = field(document, "target"), *build = field(target, "build");
    bool hasLines = flagAt(build, "lines"), hasMap = flagAt(build, "info_table_map");
    const char *orMap = infoMapExistsIn(stringAt(target, "version")) ? " or -finfo-table-map" : "";
    if (flagAt(build, "unread_zstd"))
        textPut(out, "its lines are compressed with zstd, which needs rtscope built with elfutils "
                     "0.189; or run `objcopy --compress-debug-sections=zlib` on the file");
    else if (hasLines || hasMap)
        textPut(out, "this code has no line, though the program has some: it is a library's, or "
                     "the compiler made it");
    else if (!json_is_object(build))
        textPut(out, "no line was found, and how the program was built is not known");
    else if (flagAt(build, "symbols"))
        textFormat(out, "a line needs -g1%s, in libraries too", orMap);
    else
        textFormat(out, "the program is stripped: a line needs -g1 and no strip%s%s",
                   *orMap ? "," : "", orMap);
}
