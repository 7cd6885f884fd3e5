#include "explore/Browser.h"

#include "diag/structures/Libraries.h"
#include "heap/Value.h"
#include "report/json/Document.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_ROWS = 100, MORE_ROWS = 4, MAX_ROWS = 1 << 20, OVERVIEW_ROWS = 10, WASTE_ROWS = 3 };

static const char *const HELP[] = {
    "Moving",
    "  Up Down  j k      the row before, the next row",
    "  PgUp PgDn Space   a page at a time",
    "  Home End  g G     the first row, the last",
    "  Enter Right l     open the row: an object's fields, or who holds a type",
    "  Left Backspace h  go back; Esc does too",
    "  m                 more rows, where a list is cut short",
    "From the object at the cursor",
    "  d                 down: what would be freed with it, as objects and by type",
    "  r                 up: the objects that point to it",
    "  p                 the shortest path to it from a root",
    "  s                 save a byte array, a Text or a ByteString to a new file",
    "From the type at the cursor",
    "  d                 down: what that group of objects keeps, by type",
    "  r                 up: who holds all the objects of that type",
    "  i                 all its instances",
    "Views",
    "  1 to 6            overview, types, sites, threads, waste, and roots",
    "  /                 search for a constructor, a place, text, or an address",
    "  q                 quit",
};

static bool listQuery(Browser *browser, Listing *listing, Query query)
{
    json_t *answer = queryAnswer(browser->queries, &query, &browser->notice);
    if (answer)
        listAnswer(listing, &query, answer);
    json_decref(answer);
    return answer != NULL;
}

static bool listOverview(Browser *browser, Listing *listing, uint64_t limit)
{
    const Waste *waste = &browser->queries->waste;
    uint64_t scale = limit / FIRST_ROWS;
    listFindings(listing, browser->report);
    bool wasteIsLarge = waste->bytes > countAt(field(browser->report, "peak"), "live_bytes") / 20;
    return listQuery(browser, listing, (Query){QUERY_LARGEST, .limit = OVERVIEW_ROWS * scale}) &&
           (!wasteIsLarge ||
            listQuery(browser, listing, (Query){QUERY_WASTE, .limit = WASTE_ROWS * scale}));
}

/* If it fails, the page stays as it was. */
static bool fill(Browser *browser, Page *page, uint64_t limit)
{
    Listing listing = {.columns = browser->columns};
    Query query = page->query;
    query.limit = limit;
    for (size_t i = 0; page->kind == PAGE_HELP && i < COUNT_OF(HELP); i++)
        listingSay(&listing, HELP[i][0] == ' ' ? LINE_PLAIN : LINE_HEADING, "", HELP[i]);
    bool done = page->kind == PAGE_HELP ||
                (page->kind == PAGE_QUERY ? listQuery(browser, &listing, query)
                                          : listOverview(browser, &listing, limit));
    if (listing.lines.count == 0)
        listingSay(&listing, LINE_FAINT, "", "There is nothing to list.");
    done = done && (!listing.pool.failed || failNoMemory(&browser->notice));
    listingFree(done ? &page->listing : &listing);
    if (!done)
        return false;
    page->listing = listing;
    page->query = query;
    page->cursor = page->cursor < listing.lines.count ? page->cursor : listing.lines.count - 1;
    return true;
}

static void pageFree(Page *page)
{
    listingFree(&page->listing);
    poolFree(&page->words);
}

static bool isShown(const Browser *browser, PageKind kind, Query query)
{
    const Page *page = browser->pages.count ? currentPage(browser) : NULL;
    return page && page->kind == kind && page->query.verb == query.verb &&
           page->query.address == query.address && !query.name && !page->query.name;
}

bool browserOpen(Browser *browser, PageKind kind, Query query)
{
    if (isShown(browser, kind, query))
        return true;
    Page page = {kind, .query = query};
    page.query.name = poolString(&page.words, query.name);
    page.query.heldBy = poolString(&page.words, query.heldBy);
    bool done =
        (!page.words.failed || failNoMemory(&browser->notice)) && fill(browser, &page, FIRST_ROWS);
    for (size_t i = page.listing.lines.count; i-- > 0;)
        if (page.listing.lines.items[i].link.verb != QUERY_NONE)
            page.cursor = i;
    done = done && (VECTOR_PUSH(browser->pages, page) || failNoMemory(&browser->notice));
    if (!done)
        pageFree(&page);
    return done;
}

void browserBack(Browser *browser)
{
    if (browser->pages.count > 1)
        pageFree(&browser->pages.items[--browser->pages.count]);
}

void browserRefresh(Browser *browser, bool moreRows)
{
    Page *page = currentPage(browser);
    moreRows &= page->listing.hasMore && page->query.limit < MAX_ROWS;
    if (moreRows || page->listing.columns != browser->columns)
        fill(browser, page, page->query.limit * (moreRows ? MORE_ROWS : 1));
}

void browserFree(Browser *browser)
{
    for (size_t i = 0; i < browser->pages.count; i++)
        pageFree(&browser->pages.items[i]);
    free(browser->pages.items);
}

void browserStep(Browser *browser, int direction, size_t near)
{
    Page *page = currentPage(browser);
    size_t count = page->listing.lines.count, at = page->cursor + direction;
    for (size_t steps = 0; at < count && steps < near; steps++, at += direction)
        if (page->listing.lines.items[at].link.verb != QUERY_NONE) {
            page->cursor = at;
            return;
        }
    page->cursor += page->cursor + direction < count ? direction : 0;
}

Query browserLink(const Browser *browser)
{
    const Page *page = currentPage(browser);
    return page->listing.lines.items[page->cursor].link;
}

Addr browserObject(const Browser *browser)
{
    Query link = browserLink(browser);
    const Query *about = link.verb != QUERY_NONE ? &link : &currentPage(browser)->query;
    return about->name ? 0 : about->address;
}

const char *browserType(const Browser *browser)
{
    Query link = browserLink(browser);
    const Query *about = link.verb != QUERY_NONE ? &link : &currentPage(browser)->query;
    const char *last = about->name ? strrchr(about->name, '\n') : NULL;
    return about->verb == QUERY_FIND ? NULL : last ? last + 1 : about->name;
}

static bool bytesOf(Browser *browser, Addr object, Slice *slice)
{
    Heap *heap = browser->queries->graph.heap;
    Closure value;
    bool found = closureBehind(heap, object, &value);
    if (found && value.info->type == CT_ARR_WORDS)
        *slice = (Slice){value, wordAddress(&value, BYTES_FIRST_WORD), .bytes = value.words[1]};
    else if (!found || !sliceOf(heap, &value, slice))
        return failWith(&browser->notice, "Only a byte array, a Text or a ByteString can be saved");
    else if (value.info->pointers > 1)
        return failWith(&browser->notice, "This is a lazy chunk: save its byte array");
    return true;
}

bool browserCanSave(Browser *browser, Addr object)
{
    return bytesOf(browser, object, &(Slice){0});
}

static bool writeNewFile(const char *path, const char *bytes, uint64_t count)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    for (ssize_t written; count > 0 && (written = write(file, bytes, count)) > 0; count -= written)
        bytes += written;
    if ((close(file) == 0) & (count == 0))
        return true;
    int cause = errno;
    unlink(path);
    errno = cause;
    return false;
}

void browserSave(Browser *browser, Addr object, const char *path)
{
    Slice slice = {0};
    if (!bytesOf(browser, object, &slice))
        return;
    Memory *memory = browser->queries->graph.heap->memory;
    const char *bytes = slice.bytes ? memoryView(memory, slice.start, slice.bytes) : "";
    if (!bytes)
        failWith(&browser->notice, "Those bytes are outside the heap, and were not kept");
    else if (!writeNewFile(path, bytes, slice.bytes))
        failWith(&browser->notice, "Not saved: %s: %.300s", strerror(errno), path);
    else
        failWith(&browser->notice, "Saved %s%s to %.300s", figureOf(slice.bytes, "byte").text,
                 slice.isUtf16 ? " of UTF-16" : "", path);
}
