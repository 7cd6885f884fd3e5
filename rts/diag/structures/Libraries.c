#include "diag/structures/Libraries.h"

#include <string.h>

/* Each constructor as the end of its name in a census, after the package. */
static const struct {
    const char *constructor;
    Container container;
} CONSTRUCTORS[] = {
    {":GHC.Types.:", CONTAINER_LIST},
    {":GHC.Internal.Types.:", CONTAINER_LIST},
    {":Data.Map.Internal.Bin", CONTAINER_MAP},
    {":Data.IntMap.Internal.Bin", CONTAINER_MAP},
    {":Data.IntMap.Internal.Tip", CONTAINER_MAP},
    {":Data.HashMap.Internal.BitmapIndexed", CONTAINER_HASH_MAP},
    {":Data.HashMap.Internal.Full", CONTAINER_HASH_MAP},
    {":Data.HashMap.Internal.Leaf", CONTAINER_HASH_MAP},
    {":Control.Concurrent.Chan.ChItem", CONTAINER_CHANNEL},
    {":Control.Concurrent.STM.TChan.TCons", CONTAINER_CHANNEL},
    {":GHC.Event.TimerManager.TimerManager", CONTAINER_TIMERS},
    {":GHC.Internal.Event.TimerManager.TimerManager", CONTAINER_TIMERS},
    {":Control.Reaper.Workload", CONTAINER_REAPER},
};

Container containerOf(const Info *info)
{
    if (info->traits & IS_ARRAY)
        return CONTAINER_ARRAY;
    if (info->traits & IS_CELL)
        return info->type == CT_TVAR                                        ? CONTAINER_TVAR
               : info->type == CT_MVAR_CLEAN || info->type == CT_MVAR_DIRTY ? CONTAINER_MVAR
                                                                            : CONTAINER_IOREF;
    if (info->type == CT_CATCH_FRAME)
        return CONTAINER_HANDLERS;
    if (!(info->traits & IS_CONSTRUCTOR))
        return CONTAINER_NONE;
    const char *name = strchr(info->censusName, ':');
    for (size_t i = 0; name && i < COUNT_OF(CONSTRUCTORS); i++)
        if (strcmp(name, CONSTRUCTORS[i].constructor) == 0)
            return CONSTRUCTORS[i].container;
    return CONTAINER_RECORD;
}

/* Warp keeps each closed connection in a reaper's list until its next sweep. */
double containerSweepSeconds(Container container)
{
    return container == CONTAINER_REAPER ? 30 : 0;
}
