#include "report/text/BuildAdvice.h"

#include "heap/names/InfoMap.h"

#include <fnmatch.h>
#include <string.h>

/* What gives lines to every package: as DWARF, or as an info-table map, which survives strip.
 * docs/building.md has the same, and the tests build with these very words. */
typedef struct Recipe {
    const char *tool, *dwarf, *map;
    bool stopsStripping; /* the tool strips by itself, and `dwarf` tells it not to */
} Recipe;

static const Recipe RECIPES[] = {
    {"cabal", "add `package *` to cabal.project, and under it `debug-info: 1`",
     "add `package *` to cabal.project, and under it `ghc-options: -finfo-table-map`", false},
    {"stack",
     "add `ghc-options: {$everything: -g1}` and "
     "`build: {library-stripping: false, executable-stripping: false}` to stack.yaml",
     "add `ghc-options: {$everything: -finfo-table-map}` to stack.yaml", true},
    {"nix", "build each package as `haskell.lib.enableDWARFDebugging PACKAGE`",
     "build each package as `haskell.lib.appendConfigureFlag PACKAGE "
     "\"--ghc-option=-finfo-table-map\"`",
     true},
};

/* Some builds of GHC give the libraries that come with it the suffix of a cabal project's own. */
static const char OF_PROJECT[] =
    "!(Cabal|Cabal-syntax|array|base|binary|bytestring|containers|deepseq|directory|exceptions|"
    "filepath|ghc*|haskeline|hpc|mtl|os-string|parsec|pretty|process|semaphore-compat|stm|"
    "template-haskell|terminfo|text|time|transformers|unix|xhtml)-+([0-9.])-inplace*:*";

static bool censusHas(const json_t *document, const char *pattern)
{
    const json_t *census = field(field(document, "peak"), "census");
    for (size_t i = 0; i < json_array_size(census); i++)
        if (fnmatch(pattern, stringAt(json_array_get(census, i), "name"), FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* A program that was copied from where it was built may still have the package names that only
 * cabal gives, as in "shop-0.1-inplace:Shop.Session". NULL if the tool is not known. */
static const Recipe *recipeFor(const json_t *document, const json_t *build)
{
    const char *tool = stringAt(build, "tool");
    if (!*tool && censusHas(document, OF_PROJECT))
        tool = "cabal";
    for (size_t i = 0; i < sizeof RECIPES / sizeof *RECIPES; i++)
        if (strcmp(RECIPES[i].tool, tool) == 0)
            return &RECIPES[i];
    return NULL;
}

static void adviseWithoutLines(Text *out, const Recipe *recipe, bool isStripped, bool canMap)
{
    const char *orMap = canMap ? " or -finfo-table-map" : "";
    if (recipe && isStripped)
        textFormat(out, "the program is stripped: for lines, %s%s",
                   canMap ? recipe->map : recipe->dwarf,
                   canMap || recipe->stopsStripping ? "" : ", and do not strip it");
    else if (recipe)
        textFormat(out, "for lines, %s", recipe->dwarf);
    else if (isStripped)
        textFormat(out, "the program is stripped: a line needs -g1 and no strip%s%s",
                   canMap ? "," : "", orMap);
    else
        textFormat(out, "a line needs -g1%s, in libraries too", orMap);
}

static void adviseWithoutDwarf(Text *out, const Recipe *recipe, bool canMap)
{
    if (!canMap)
        textPut(out, "on this processor a line needs GHC 9.2 or later, and -finfo-table-map");
    else if (recipe)
        textFormat(out, "for lines, %s", recipe->map);
    else
        textPut(out, "a line needs -finfo-table-map, in libraries too");
}

void adviseOnMissingLine(Text *out, const json_t *document)
{
    const json_t *target = field(document, "target"), *build = field(target, "build");
    const Recipe *recipe = recipeFor(document, build);
    bool hasLines = flagAt(build, "lines");
    if (censusHas(document, "BCO")) {
        textPut(out, "interpreted code has no lines: compile the program to get them");
    } else if (flagAt(build, "unread_zstd")) {
        textPut(out, "its lines are compressed with zstd, which needs rtscope built with elfutils "
                     "0.189; or run `objcopy --compress-debug-sections=zlib` on the file");
    } else if (hasLines || flagAt(build, "info_table_map")) {
        textPut(out, "this code has no line, though the program has some: it is a library's, or "
                     "the compiler made it");
        if (recipe)
            textFormat(out, "; for the lines of dependencies, %s",
                       hasLines ? recipe->dwarf : recipe->map);
    } else if (!json_is_object(build)) {
        textPut(out, "no line was found, and how the program was built is not known");
    } else if (flagAt(build, "no_dwarf")) {
        adviseWithoutDwarf(out, recipe, infoMapExistsIn(stringAt(target, "version")));
    } else {
        adviseWithoutLines(out, recipe, !flagAt(build, "symbols"),
                           infoMapExistsIn(stringAt(target, "version")));
    }
}
