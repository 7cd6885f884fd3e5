/* Looks like a table of stable pointers that is larger than the runtime's. So does an SRT, to which
 * the collector may have left a pointer. */
enum { ENTRIES = 1024 };

extern char ghczmprim_GHCziTypes_True_closure[];

static void *entries[ENTRIES] = {[0 ... ENTRIES - 1] = ghczmprim_GHCziTypes_True_closure};
void **decoyTable;
unsigned decoySize;

static __attribute__((constructor)) void pointAtTable(void)
{
    decoyTable = entries;
    decoySize = ENTRIES;
}
