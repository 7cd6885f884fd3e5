/* Note [GHC's line tables]
 *
 * GHC emits a row only for a block of code that has a source position. Code without one seems to
 * continue the row before it, which may be another function's, so a row counts only for the
 * procedure that it lies in. A procedure's DIE bears the name of the source binding if its entry
 * has a row, and a meaningless label otherwise. From 9.2 a DIE starts one byte before the entry.
 * Before 9.2 it ends with the first block, so a procedure is taken to reach the next one.
 *
 * Inlining puts library files in the table. The reader cannot change those, so a row of the
 * program's own is preferred: in the same procedure, or else in the one that allocates it.
 */
#include "heap/names/SourceLines.h"

#include "heap/names/ZDecode.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { DW_AT_GHC_PARENT = 0x2b20, MAX_PARENTS = 8 };

typedef struct Row {
    Addr address;
    const char *path; /* NULL: no row */
    int line;
} Row;

static const char *moduleSymbolOf(Dwarf_Die *procedure)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(procedure, DW_AT_linkage_name, &attribute) &&
        !dwarf_attr(procedure, DW_AT_MIPS_linkage_name, &attribute))
        return NULL;
    const char *symbol = dwarf_formstring(&attribute);
    HaskellName name;
    return symbol && haskellNameOf(symbol, &name) && name.module[0] != ':' ? symbol : NULL;
}

static bool loadUnit(SourceLines *lines, Dwarf_Die *unit)
{
    size_t first = lines->procedures.count;
    const char *symbol = NULL;
    Dwarf_Die die;
    for (int done = dwarf_child(unit, &die); !done; done = dwarf_siblingof(&die, &die)) {
        Procedure procedure = {.die = dwarf_dieoffset(&die), .unit = dwarf_dieoffset(unit)};
        if (dwarf_tag(&die) != DW_TAG_subprogram)
            continue;
        symbol = symbol ? symbol : moduleSymbolOf(&die);
        if (dwarf_lowpc(&die, &procedure.start) != 0 || dwarf_highpc(&die, &procedure.end) != 0)
            continue;
        bool discardedByLinker = procedure.start + 1 <= 1;
        if (!discardedByLinker && !VECTOR_PUSH(lines->procedures, procedure))
            return false;
    }
    for (size_t i = first; i < lines->procedures.count; i++)
        lines->procedures.items[i].moduleSymbol = symbol;
    return true;
}

/* The runtime's hand-written Cmm claims to be Haskell too. */
static bool isHaskellUnit(Dwarf_Die *unit)
{
    const char *name = dwarf_diename(unit);
    const char *extension = name ? strrchr(name, '.') : NULL;
    return dwarf_srclang(unit) == DW_LANG_Haskell && extension && strcmp(extension, ".cmm") != 0;
}

static int compareProcedures(const void *left, const void *right)
{
    return COMPARE(((const Procedure *)left)->start, ((const Procedure *)right)->start);
}

bool sourceLinesLoad(SourceLines *lines, Dwfl_Module *module)
{
    lines->procedures.count = 0;
    lines->dwarf = dwfl_module_getdwarf(module, &lines->bias);
    Dwarf_CU *cursor = NULL;
    Dwarf_Die unit;
    while (lines->dwarf && !dwarf_get_units(lines->dwarf, cursor, &cursor, NULL, NULL, &unit, NULL))
        if (unit.addr && isHaskellUnit(&unit) && !loadUnit(lines, &unit))
            return false;
    Procedure *procedures = lines->procedures.items;
    sortArray(procedures, lines->procedures.count, sizeof *procedures, compareProcedures);
    for (size_t i = 1; i < lines->procedures.count; i++)
        if (procedures[i].unit == procedures[i - 1].unit)
            procedures[i - 1].end = procedures[i].start;
    return true;
}

static int compareToProcedure(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    const Procedure *procedure = item;
    return address < procedure->start ? -1 : address >= procedure->end;
}

static const Procedure *procedureAt(const SourceLines *lines, Addr address)
{
    if (lines->procedures.count == 0)
        return NULL;
    return bsearch(&address, lines->procedures.items, lines->procedures.count, sizeof(Procedure),
                   compareToProcedure);
}

static const Procedure *parentOf(const SourceLines *lines, const Procedure *procedure)
{
    Dwarf_Die die, parent;
    Dwarf_Attribute attribute;
    Addr start;
    if (!dwarf_offdie(lines->dwarf, procedure->die, &die) ||
        !dwarf_formref_die(dwarf_attr(&die, DW_AT_GHC_PARENT, &attribute), &parent) ||
        dwarf_lowpc(&parent, &start) != 0)
        return NULL;
    return procedureAt(lines, start);
}

static Row rowAt(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Line *line = dwarf_onesrcline(rows, index);
    Row row = {0};
    bool isEnd = true;
    dwarf_lineaddr(line, &row.address);
    dwarf_lineendsequence(line, &isEnd);
    if (!isEnd && dwarf_lineno(line, &row.line) == 0 && row.line > 0)
        row.path = dwarf_linesrc(line, NULL, NULL);
    return row;
}

static size_t firstRowFrom(Dwarf_Lines *rows, size_t count, Addr address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (rowAt(rows, middle).address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool isUnitFile(Dwarf_Die *unit, const char *path)
{
    return strcmp(basename(path), basename(dwarf_diename(unit))) == 0;
}

/* GHC builds the packages that it ships in a folder called "libraries". */
static bool isOwnFile(Dwarf_Die *unit, const char *path)
{
    return isUnitFile(unit, path) ||
           !(strncmp(path, "libraries/", 10) == 0 || strstr(path, "/libraries/"));
}

/* The procedure's last row up to an address, or else its first one after it. */
static Row nearestRow(Dwarf_Die *unit, const Procedure *procedure, Addr address, bool ownOnly)
{
    Dwarf_Lines *rows;
    size_t count;
    Row best = {0};
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return best;
    for (size_t i = firstRowFrom(rows, count, procedure->start); i < count; i++) {
        Row row = rowAt(rows, i);
        if (row.address >= procedure->end || (best.path && row.address > address))
            break;
        if (row.path && (!ownOnly || isOwnFile(unit, row.path)))
            best = row;
    }
    return best;
}

static void findBinding(const SourceLines *lines, Dwarf_Die *unit, const Procedure *procedure,
                        SourceLine *result)
{
    Addr entry = procedure->start + 1;
    Row row = nearestRow(unit, procedure, entry, true);
    Dwarf_Die die;
    if (row.path && row.address <= entry && dwarf_offdie(lines->dwarf, procedure->die, &die)) {
        result->binding = dwarf_diename(&die);
        result->inlined = !isUnitFile(unit, row.path);
    }
}

static const char *folderOf(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

/* libdw puts the folder before some relative paths. */
static const char *relativeTo(const char *folder, const char *path)
{
    size_t length = folder ? strlen(folder) : 0;
    bool inside = length > 1 && strncmp(path, folder, length) == 0 && path[length] == '/';
    return inside ? path + length + strspn(path + length, "/") : path;
}

SourceLine sourceLineAt(const SourceLines *lines, Addr address)
{
    address -= lines->bias;
    const Procedure *procedure = procedureAt(lines, address);
    Dwarf_Die unit;
    if (!procedure || !dwarf_offdie(lines->dwarf, procedure->unit, &unit))
        return (SourceLine){0};
    SourceLine result = {.moduleSymbol = procedure->moduleSymbol};
    Row row = {0};
    const Procedure *outer = procedure;
    for (unsigned depth = 0; outer && !row.path && depth < MAX_PARENTS; depth++) {
        row = nearestRow(&unit, outer, depth == 0 ? address : outer->start + 1, true);
        findBinding(lines, &unit, outer, &result);
        outer = parentOf(lines, outer);
    }
    if (!row.path)
        row = nearestRow(&unit, procedure, address, false);
    result.path = row.path ? relativeTo(folderOf(&unit), row.path) : NULL;
    result.line = row.line;
    return result;
}

const char *sourceFolderAt(const SourceLines *lines, Addr address)
{
    const Procedure *procedure = procedureAt(lines, address - lines->bias);
    Dwarf_Die unit;
    return procedure && dwarf_offdie(lines->dwarf, procedure->unit, &unit) ? folderOf(&unit) : NULL;
}

uint64_t sourceModuleAt(const SourceLines *lines, Addr address)
{
    const Procedure *procedure = procedureAt(lines, address - lines->bias);
    return procedure ? procedure->unit : 0;
}

static const char *bindingBegunBy(const SourceLines *lines, const Row *row)
{
    const Procedure *procedure = procedureAt(lines, row->address);
    Dwarf_Die die;
    return procedure && row->address <= procedure->start + 1 &&
                   dwarf_offdie(lines->dwarf, procedure->die, &die)
               ? dwarf_diename(&die)
               : NULL;
}

void sourceLinesSpans(const SourceLines *lines, Addr address, const char *path, SpanList *spans)
{
    const Procedure *procedure = procedureAt(lines, address - lines->bias);
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (!procedure || !dwarf_offdie(lines->dwarf, procedure->unit, &unit) ||
        dwarf_getsrclines(&unit, &rows, &count) != 0)
        return;
    const char *folder = folderOf(&unit);
    spans->isOwnFile = isUnitFile(&unit, path);
    unitOfSymbol(procedure->moduleSymbol ?: "", spans->unit);
    for (size_t i = 0; i < count; i++) {
        Row row = rowAt(rows, i);
        int column;
        if (row.path && strcmp(relativeTo(folder, row.path), relativeTo(folder, path)) == 0 &&
            dwarf_linecol(dwarf_onesrcline(rows, i), &column) == 0)
            spanListAdd(spans, row.line, column, bindingBegunBy(lines, &row));
    }
}

void sourceLinesOfModule(const SourceLines *lines, const char *module, VisitSource *visit,
                         void *context)
{
    for (size_t i = 0; i < lines->procedures.count; i++) {
        const Procedure *procedure = &lines->procedures.items[i];
        HaskellName name;
        Dwarf_Die unit;
        if ((i == 0 || procedure->unit != procedure[-1].unit) && procedure->moduleSymbol &&
            haskellNameOf(procedure->moduleSymbol, &name) &&
            (!module || strcmp(name.module, module) == 0) &&
            dwarf_offdie(lines->dwarf, procedure->unit, &unit))
            visit(context, procedure->start + lines->bias, dwarf_diename(&unit));
    }
}
