/* Sends and receives between neighbouring stages. A link carries one message at a time each way. */
#include "tests/simulator/costs.h"
#include "tests/simulator/machine.h"

enum {
    COPY_NS = 500 /* For a receive to take a message that has arrived. */
};

/* Of a port. */
typedef struct {
    int64_t rank;
    bool sends;
    bool later; /* The peer is the next stage. */
} address;

static address address_at(int64_t rank, int index)
{
    return (address){rank, index < 2, index % 2};
}

static cw_sim_port *port_of(const cw_sim_timeline *timeline, address at)
{
    return &timeline->ranks[at.rank].ports[2 * !at.sends + at.later];
}

static address other_end(const cw_sim_timeline *timeline, address at)
{
    return (address){at.rank + (at.later ? 1 : -1) * timeline->options->tp, !at.sends, !at.later};
}

static cw_sim_call *call_of(const cw_sim_timeline *timeline, address at, int64_t seq)
{
    return &port_of(timeline, at)->calls[seq % (timeline->options->microbatches + 1)];
}

static int64_t transfer_ns(const cw_sim_timeline *timeline, address from, int64_t seq)
{
    const cw_sim_call *send = call_of(timeline, from, seq);
    return cw_sim_transfer_ns(timeline->options, from.rank, send->step, 2 * seq + from.later,
                              other_end(timeline, from).rank, send->bytes);
}

/* Works out the ends that follow from what the two sides have posted so far. */
static void deliver(cw_sim_timeline *timeline, address from, int64_t seq)
{
    address to = other_end(timeline, from);
    bool buffered = timeline->sends == CW_SIM_BUFFERED, met = port_of(timeline, to)->posted > seq;
    cw_sim_call *send = call_of(timeline, from, seq), *receive = call_of(timeline, to, seq);
    if (port_of(timeline, from)->posted <= seq || !(buffered || met))
        return;
    if (send->end_ns == CW_NULL) {
        int64_t start_ns = cw_max(send->start_ns, buffered ? 0 : receive->start_ns);
        if (seq)
            start_ns = cw_max(start_ns, call_of(timeline, from, seq - 1)->end_ns);
        send->end_ns = start_ns + transfer_ns(timeline, from, seq);
        cw_sim_wake(timeline, from.rank);
    }
    if (met) {
        receive->end_ns = cw_max(receive->start_ns, send->end_ns) + COPY_NS;
        cw_sim_wake(timeline, to.rank);
    }
}

void cw_sim_post(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action,
                 cw_sim_call call)
{
    address at = {rank, action->type == CW_SEND, action->towards > 0};
    int64_t seq = port_of(timeline, at)->posted++;
    *call_of(timeline, at, seq) = call;
    deliver(timeline, at.sends ? at : other_end(timeline, at), seq);
}

/* In a pair both end at `shared_ns`, which is CW_NULL if one never does. */
static void tell_port(cw_sim_timeline *timeline, address at, int64_t shared_ns)
{
    cw_sim_port *port = port_of(timeline, at);
    int64_t peer = other_end(timeline, at).rank;
    for (; port->told < port->posted; port->told++) {
        cw_sim_key key = {at.rank, CW_SIM_PP, port->told};
        cw_sim_call call = *call_of(timeline, at, key.seq);
        int64_t sent_ns = call.end_ns, transit_ns = 0;
        if (timeline->sends == CW_SIM_PAIRED)
            call.end_ns = shared_ns;
        if (at.sends && call.end_ns != CW_NULL) {
            transit_ns = transfer_ns(timeline, at, key.seq);
            cw_sim_tell_transfer(timeline, key, peer, call.bytes, sent_ns - transit_ns, sent_ns);
        }
        cw_sim_tell_op(timeline, key, &call, peer, transit_ns);
    }
}

bool cw_sim_await_messages(cw_sim_timeline *timeline, int64_t rank, const cw_sim_action *action)
{
    int first = action->leaves_sends ? CW_SIM_PORTS / 2 : 0;
    int64_t end_ns = timeline->ranks[rank].now_ns;
    for (int index = first; index < CW_SIM_PORTS; index++) {
        address at = address_at(rank, index);
        const cw_sim_port *port = port_of(timeline, at);
        if (port->told == port->posted)
            continue;
        int64_t last_ns = call_of(timeline, at, port->posted - 1)->end_ns;
        if (last_ns == CW_NULL)
            return false;
        end_ns = cw_max(end_ns, last_ns);
    }
    for (int index = first; index < CW_SIM_PORTS; index++)
        tell_port(timeline, address_at(rank, index), end_ns);
    timeline->ranks[rank].now_ns = end_ns;
    return true;
}

void cw_sim_tell_pending_messages(cw_sim_timeline *timeline, int64_t rank)
{
    for (int index = 0; index < CW_SIM_PORTS; index++)
        tell_port(timeline, address_at(rank, index), CW_NULL);
}
