#include <errno.h>
#include <stdlib.h>

#include "agent/finder.h"
#include "agent/uplink.h"
#include "common/clock.h"
#include "common/log.h"
#include "tests/simulator/command.h"
#include "tests/simulator/files.h"

#define PATIENCE_NS (60 * CW_SECOND)

enum {
    MOST_FINDERS = 64
};

/* `uplinks` is an array of cw_uplink pointers, which the hosts share in turn. */
static cw_uplink *uplink_of(const cw_array *uplinks, int64_t host)
{
    return *CW_AT(uplinks, cw_uplink *, (size_t)host % uplinks->count);
}

static cw_error *send_batch(void *uplinks, int64_t host, const cw_uplink_batch *batch)
{
    return cw_uplink_send(uplink_of(uplinks, host), batch);
}

static cw_error *end_request(void *uplinks, int64_t host)
{
    return cw_uplink_flush(uplink_of(uplinks, host));
}

/* Finding the job's shard waits for a commit, so thousands of hosts in turn would take minutes. */
static cw_error *connect_hosts(const cw_sim_command *command, cw_array *uplinks)
{
    int64_t hosts = cw_sim_host_of(&command->options, cw_sim_ranks(&command->options) - 1) + 1;
    int64_t count = command->server ? cw_min(hosts, command->connections) : 0;
    cw_uplink_options options = {.address = command->server, .job = command->agents.job};
    char *found = NULL;
    if (count > MOST_FINDERS) {
        CW_TRY(cw_find_aggregator(options.address, options.job, cw_monotonic_ns() + PATIENCE_NS,
                                  &found));
        options = (cw_uplink_options){.address = found};
    }
    cw_error *error = NULL;
    while (!error && (int64_t)uplinks->count < count) {
        cw_uplink *uplink;
        error = cw_uplink_open(&options, &uplink);
        if (!error)
            *CW_PUSH(uplinks, cw_uplink *) = uplink;
    }
    free(found);
    return error;
}

static cw_error *simulate(const cw_sim_command *command, cw_array *uplinks, cw_sim_truth *truth)
{
    const cw_sim_options *options = &command->options;
    cw_sim_agents_options agents = command->agents;
    agents.context = uplinks;
    agents.batch = send_batch;
    agents.end_request = end_request;

    cw_sim_output *outputs[3];
    size_t count = 0;
    if (command->events)
        outputs[count++] = cw_sim_files_new(options, command->events, false);
    if (command->events_dir)
        outputs[count++] = cw_sim_files_new(options, command->events_dir, true);
    if (command->server)
        outputs[count++] = cw_sim_agents_new(options, &agents);
    cw_error *error = cw_sim_run(options, outputs, count, truth);
    for (size_t i = 0; i < count; i++)
        outputs[i]->free(outputs[i]);
    return error;
}

static cw_error *write_truth(cw_sim_truth *truth, const char *path)
{
    FILE *out = fopen(path, "w");
    if (out)
        cw_sim_truth_write(truth, out);
    return out && fclose(out) == 0 ? NULL : cw_error_errno(errno, "cannot write %s", path);
}

static cw_error *run(const cw_sim_command *command, cw_array *uplinks, cw_sim_truth *truth)
{
    CW_TRY(connect_hosts(command, uplinks));
    CW_TRY(simulate(command, uplinks, truth));
    for (size_t i = 0; i < uplinks->count; i++)
        CW_TRY(cw_uplink_finish(*CW_AT(uplinks, cw_uplink *, i)));
    return truth ? write_truth(truth, command->truth) : NULL;
}

int main(int argc, char **argv)
{
    cw_sim_command command = cw_sim_parse_command(argc, argv);
    cw_sim_truth *truth = command.truth ? cw_sim_truth_new(&command.options) : NULL;
    cw_array uplinks = {0};
    cw_error *error = run(&command, &uplinks, truth);
    for (size_t i = 0; i < uplinks.count; i++)
        cw_uplink_close(*CW_AT(&uplinks, cw_uplink *, i));
    cw_array_free(&uplinks);
    cw_sim_truth_free(truth);
    return cw_log_error(error);
}
