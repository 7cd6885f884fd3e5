/* Each of these samples needs a record higher by a quarter, so there are few of them. */
#include "Fragmentation.h"

#include "Inspector.h"
#include "RtsFlags.h"

static StgWord record_bytes;

void startFragmentationWatch(void)
{
    record_bytes = 0;
}

/* With -i the user has chosen the samples. */
void fragmentationAfterGC(bool major)
{
    const Options *options = &rts_flags.options;
    if (!major || !isInspecting() || !options->fragmentation || options->interval >= 0)
        return;
    StgWord unexplained = mblocks_allocated * MBLOCK_SIZE - liveBytes();
    if (unexplained > record_bytes + record_bytes / 4) {
        record_bytes = unexplained;
        takeSample(true);
    }
}
