/* An IngestRequest, through the writer and the worker to every view of the job that it names. */
#include <stdlib.h>

#include "aggregator/server/messages.h"
#include "proto/ingest.pb-c.h"
#include "tests/fuzz/sample.h"
#include "tests/fuzz/store.h"
#include "tests/fuzz/tools.h"

void cw_fuzz_request(const cw_fuzz_target *target, const uint8_t *data, size_t size)
{
    (void)target;
    cw_fuzz_store_turn();
    cw_fuzz_submit(data, size);
    Commwatch__V1__IngestRequest *request = commwatch__v1__ingest_request__unpack(NULL, size, data);
    if (request && request->n_batches && request->batches[0]->source)
        cw_fuzz_ask_all(request->batches[0]->source->job, NULL, 0, (unsigned)size);
    if (request)
        commwatch__v1__ingest_request__free_unpacked(request, NULL);
}

bool cw_fuzz_request_seed(size_t index, cw_array *bytes)
{
    cw_records records = cw_fuzz_sample(index % 4);
    cw_array block = {0};
    cw_fuzz_plain_block(&records, &block);
    Commwatch__V1__Source source = COMMWATCH__V1__SOURCE__INIT;
    source.id = index + 1;
    source.job = "job";
    source.attempt_token = "launch";
    source.origin = index % 2 ? CW_ORIGIN_LIBRARY : CW_ORIGIN_TRACE;
    source.incarnation = source.rank = source.world_size = (uint32_t)index % 2 * 2;
    source.started_ns = 1000;
    Commwatch__V1__Range range = COMMWATCH__V1__RANGE__INIT, *ranges = &range;
    range.first = 5;
    range.end = 100;
    Commwatch__V1__Batch batch = COMMWATCH__V1__BATCH__INIT, *batches = &batch;
    batch.source = &source;
    batch.block = (ProtobufCBinaryData){block.count, block.items};
    batch.snapshot = index == 3;
    batch.n_ranges = index < 2;
    batch.ranges = &ranges;
    Commwatch__V1__AgentStatus status = COMMWATCH__V1__AGENT_STATUS__INIT;
    status.node = "node-0";
    status.rings = status.spooled_bytes = status.dropped = status.refusals = 1;
    Commwatch__V1__IngestRequest request = COMMWATCH__V1__INGEST_REQUEST__INIT;
    request.n_batches = 1;
    request.batches = &batches;
    request.agent = &status;
    cw_message_append(bytes, &request.base);
    cw_array_free(&block);
    cw_records_free(&records);
    return index < 4;
}
