/* The browser's pages and its history. Nothing here knows the terminal. */
#pragma once

#include "report/query/Listing.h"

typedef enum PageKind { PAGE_QUERY, PAGE_OVERVIEW, PAGE_HELP } PageKind;

typedef struct Page {
    PageKind kind;
    Query query;
    Pool words; /* the strings of the query */
    Listing listing;
    size_t cursor, top; /* lines */
} Page;

typedef struct Browser {
    HeapQueries *queries;
    const json_t *report; /* from documentOfHeap */
    const char *subject;  /* the core or the process, for the title */
    size_t columns;
    VECTOR(Page) pages; /* the last one is shown */
    Error notice;       /* shown until the next key, if it has a message */
} Browser;

static inline Page *currentPage(const Browser *browser)
{
    return &browser->pages.items[browser->pages.count - 1];
}

/* If it cannot, it leaves the cause in `notice`, as do all of these. */
bool browserOpen(Browser *browser, PageKind kind, Query query);
void browserBack(Browser *browser);
/* Makes the current page again, if `columns` has changed or if more rows are wanted. */
void browserRefresh(Browser *browser, bool moreRows);
void browserFree(Browser *browser);

/* Moves to the next line that leads somewhere, if one is near; otherwise by a line. */
void browserStep(Browser *browser, int direction, size_t near);
/* What the line at the cursor leads to. */
Query browserLink(const Browser *browser);
/* The object at the cursor, or else that of the page; or 0. */
Addr browserObject(const Browser *browser);
/* Likewise the type or the site; or NULL. */
const char *browserType(const Browser *browser);

/* Writes the bytes of a byte array, a Text or a ByteString to a new file. */
void browserSave(Browser *browser, Addr object, const char *path);
/* Whether there are such bytes. */
bool browserCanSave(Browser *browser, Addr object);
