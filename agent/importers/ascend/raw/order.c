#include "agent/importers/ascend/raw/order.h"

static void extend(cw_trail *trail, uint64_t place, int64_t start_ns)
{
    trail->first = trail->first ? trail->first : place;
    trail->last = place;
    trail->count++;
    trail->latest_ns = cw_max(trail->latest_ns, start_ns);
    trail->lag_ns = cw_max(trail->lag_ns, trail->latest_ns - start_ns);
}

void cw_order_see(cw_order *order, int64_t kind, int64_t start_ns)
{
    /* Kernels and chores are one layer of a trace. */
    extend(&order->of[kind == CW_ENTRY_CHORE ? CW_ENTRY_KERNEL : kind], ++order->seen, start_ns);
    if (kind == CW_TRAIL_LAUNCHES)
        return;
    extend(&order->merged, order->seen, start_ns);
    if (!order->has_resumed)
        order->resumed_ns = start_ns;
    order->has_resumed = true;
}

/* Twice the lag, since the jump that damage hides may be the longest yet. */
static int64_t reached(const cw_trail *trail)
{
    return cw_max(0, trail->latest_ns - trail->lag_ns - trail->lag_ns);
}

static int64_t complete_until(const cw_order *order, const cw_trail *trail)
{
    if (!trail->last)
        return 0;
    if (order->of[CW_TRAIL_LAUNCHES].first > order->merged.last)
        return INT64_MAX;
    /* Kinds that take turns in the order of time would look the same, until one comes again. */
    bool is_a_layer = trail->last - trail->first + 1 == trail->count && order->merged.lag_ns;
    for (size_t other = 0; other < CW_ENTRY_KIND_COUNT && is_a_layer; other++) {
        if (order->of[other].first > trail->last)
            return INT64_MAX;
    }
    return cw_max(reached(trail), reached(&order->merged));
}

void cw_order_see_damage(cw_order *order)
{
    for (size_t kind = 0; kind < CW_ENTRY_KIND_COUNT && !order->is_damaged; kind++)
        order->complete_until_ns[kind] = complete_until(order, &order->of[kind]);
    order->is_damaged = true;
    order->has_resumed = false;
}

cw_stretch cw_order_doubt(const cw_order *order, cw_entry_kind kind)
{
    if (!order->is_damaged)
        return (cw_stretch){0};
    cw_stretch doubt = {order->complete_until_ns[kind], INT64_MAX};
    if (order->has_resumed && doubt.from_ns < INT64_MAX && !order->merged.lag_ns)
        doubt.until_ns = order->resumed_ns + 1;
    return doubt;
}

cw_stretch cw_order_work_doubt(const cw_order *order)
{
    cw_stretch kernels = cw_order_doubt(order, CW_ENTRY_KERNEL);
    cw_stretch operators = cw_order_doubt(order, CW_ENTRY_OPERATOR);
    return (cw_stretch){cw_min(kernels.from_ns, operators.from_ns),
                        cw_max(kernels.until_ns, operators.until_ns)};
}

bool cw_order_may_hide_planes(const cw_order *order)
{
    const cw_trail *operators = &order->of[CW_ENTRY_OPERATOR], *tasks = &order->of[CW_ENTRY_TASK];
    return order->is_damaged && (operators->last < tasks->first || tasks->last < operators->first);
}
