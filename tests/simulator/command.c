#include "tests/simulator/command.h"

#include <argp.h>
#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/memory.h"

typedef enum {
    HEADING,
    NUMBER,
    TEXT,
    ON,
    OFF,
} flag_type;

#define AT(member) offsetof(cw_sim_command, member)

static const struct {
    const char *name;
    flag_type type;
    size_t offset;
    const char *help;
} flags[] = {
    {NULL, HEADING, 0, "Where it goes (at least one):"},
    {"events", TEXT, AT(events), "write this events file; - is standard output"},
    {"events-dir", TEXT, AT(events_dir), "write an events file for each rank in this folder"},
    {"server", TEXT, AT(server), "stream to the aggregator at this address, as agents would"},
    {"truth", TEXT, AT(truth), "write the right answers to this JSON file"},
    {NULL, HEADING, 0, "The job:"},
    {"seed", NUMBER, AT(options.seed), "of all that is random (1)"},
    {"tp", NUMBER, AT(options.tp), "ranks in a tensor-parallel group (2)"},
    {"pp", NUMBER, AT(options.pp), "pipeline stages (2)"},
    {"dp", NUMBER, AT(options.dp), "data-parallel replicas (2)"},
    {"ranks-per-host", NUMBER, AT(options.ranks_per_host), "devices in a host (8)"},
    {"schedule", TEXT, AT(options.schedule), "1f1b or gpipe (1f1b)"},
    {"steps", NUMBER, AT(options.steps), "training steps (10)"},
    {"microbatches", NUMBER, AT(options.microbatches), "in a step (2)"},
    {"layers", NUMBER, AT(options.layers), "on a stage (2)"},
    {"step-us", NUMBER, AT(options.step_us), "a rank's compute in a step (100000)"},
    {"noise-percent", NUMBER, AT(options.noise_percent), "the most that noise adds (3)"},
    {"no-overlap", OFF, AT(options.overlap), "reduce gradients only after the backward pass"},
    {"slow-rank", NUMBER, AT(options.slow_rank), "a rank that computes slowly (none)"},
    {"slow-percent", NUMBER, AT(options.slow_percent), "how much longer it takes (50)"},
    {NULL, HEADING, 0, "What is recorded:"},
    {"skew-ms", NUMBER, AT(options.skew_ms), "how far apart two clocks may start (0)"},
    {"drift-ppm", NUMBER, AT(options.drift_ppm), "how far off a clock's rate may be (0)"},
    {"no-step-marks", OFF, AT(options.step_marks), "leave out step records"},
    {"step-fields", ON, AT(options.step_fields), "give operations and compute their step"},
    {"no-compute", OFF, AT(options.compute), "leave out compute records"},
    {"transfers", ON, AT(options.transfers), "add transfer records"},
    {"no-groups", OFF, AT(options.groups), "leave out who is in each group"},
    {NULL, HEADING, 0, "With --server:"},
    {"job", TEXT, AT(agents.job), "the job's name (simulated)"},
    {"attempt-token", TEXT, AT(agents.attempt_token), "the launcher's token (launch)"},
    {"interval-ms", NUMBER, AT(agents.interval_ms), "simulated time between requests (250)"},
    {"connections", NUMBER, AT(connections), "the most streams that the hosts share (16)"},
    {"paced", ON, AT(agents.paced), "run in real time, starting now"},
};

enum {
    FIRST_KEY = 256 /* Past the letters, so that no flag has a short form. */
};

static void check_command(struct argp_state *state, const cw_sim_command *command)
{
    if (!command->events && !command->events_dir && !command->server && !command->truth)
        argp_error(state, "give --events, --events-dir, --server or --truth");
    if (command->agents.interval_ms < 1 || command->agents.interval_ms > INT32_MAX)
        argp_error(state, "--interval-ms must be from 1 to %d", INT32_MAX);
    if (command->connections < 1)
        argp_error(state, "--connections must be at least 1");
    int status = cw_log_error(cw_sim_check(&command->options));
    if (status)
        exit(status);
}

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    if (key == ARGP_KEY_END)
        check_command(state, state->input);
    if (key < FIRST_KEY || key >= FIRST_KEY + (int)CW_COUNT(flags))
        return ARGP_ERR_UNKNOWN;
    flag_type type = flags[key - FIRST_KEY].type;
    void *member = (char *)state->input + flags[key - FIRST_KEY].offset;
    if (type == TEXT) {
        *(const char **)member = argument;
    } else if (type == NUMBER) {
        char *end;
        errno = 0;
        *(int64_t *)member = strtoll(argument, &end, 10);
        if (errno || end == argument || *end)
            argp_error(state, "--%s takes a whole number, not '%s'", flags[key - FIRST_KEY].name,
                       argument);
    } else {
        *(bool *)member = type == ON;
    }
    return 0;
}

cw_sim_command cw_sim_parse_command(int argc, char **argv)
{
    struct argp_option options[CW_COUNT(flags) + 1] = {0};
    for (size_t i = 0; i < CW_COUNT(flags); i++) {
        flag_type type = flags[i].type;
        options[i].name = flags[i].name;
        options[i].key = type == HEADING ? 0 : FIRST_KEY + (int)i;
        options[i].arg = type == NUMBER ? "N" : type == TEXT ? "TEXT" : NULL;
        options[i].doc = flags[i].help;
    }
    const struct argp parser = {
        options,
        parse_flag,
        .doc =
            "Simulates a distributed training job.\v"
            "Example:\n  commwatch-simulator --dp 8 --slow-rank 5 --events - | commwatch analyze -",
    };
    cw_sim_command command = {
        .options = cw_sim_defaults(),
        .agents = {.job = "simulated", .attempt_token = "launch", .interval_ms = 250},
        .connections = 16,
    };
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &command);
    if (command.agents.paced)
        command.options.epoch_ns = cw_wall_ns();
    return command;
}
