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
    FAULT,
    BARE,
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
    {"ep", NUMBER, AT(options.ep), "replicas that share one set of experts (1: no experts)"},
    {"ranks-per-host", NUMBER, AT(options.ranks_per_host), "devices in a host (8)"},
    {"schedule", TEXT, AT(options.schedule), "1f1b or gpipe (1f1b)"},
    {"sends", TEXT, AT(options.sends), "buffered, rendezvous, paired or background (buffered)"},
    {"fsdp", ON, AT(options.fsdp), "shard the parameters over the data group"},
    {"steps", NUMBER, AT(options.steps), "training steps (10)"},
    {"microbatches", NUMBER, AT(options.microbatches), "in a step (2)"},
    {"layers", NUMBER, AT(options.layers), "on a stage (2)"},
    {"step-us", NUMBER, AT(options.step_us), "a rank's compute in a step (100000)"},
    {"no-overlap", OFF, AT(options.overlap), "run no data-group collective behind compute"},
    {"overlap-tp", ON, AT(options.overlap_tp), "run tensor-group collectives behind compute"},
    {NULL, HEADING, 0, "What varies in a healthy job:"},
    {"noise-percent", NUMBER, AT(options.noise_percent), "the most that noise adds (3)"},
    {"card-percent", NUMBER, AT(options.card_percent),
     "the most that a card is slower for good (0)"},
    {"uneven-percent", NUMBER, AT(options.uneven_percent),
     "how far a microbatch's work varies (0)"},
    {"sizes-show-data", ON, AT(options.sizes_show_data), "activations grow with that work"},
    {"warmup-steps", NUMBER, AT(options.warmup_steps), "slow steps at the start (0)"},
    {"gc-every", NUMBER, AT(options.gc_every), "mean steps between a rank's collections (0: none)"},
    {"gc-percent", NUMBER, AT(options.gc_percent), "a collection's pause, of --step-us (20)"},
    {"checkpoint-every", NUMBER, AT(options.checkpoint_every),
     "steps between checkpoints (0: none)"},
    {"checkpoint-percent", NUMBER, AT(options.checkpoint_percent), "its pause, of --step-us (500)"},
    {NULL, HEADING, 0, "Faults:"},
    {"fault", FAULT, 0, "KIND,KEY=VALUE,... as listed below; may be repeated"},
    {"stall-s", NUMBER, AT(options.stall_s), "how long a job that has stopped is watched (300)"},
    {"slow-rank", NUMBER, AT(slow.rank), "short for --fault slow-rank,rank=N"},
    {"slow-percent", NUMBER, AT(slow.percent), "how much longer it takes (50)"},
    {NULL, HEADING, 0, "What is recorded:"},
    {"skew-ms", NUMBER, AT(options.skew_ms), "how far apart two clocks may start (0)"},
    {"drift-ppm", NUMBER, AT(options.drift_ppm), "how far off a clock's rate may be (0)"},
    {"no-step-marks", OFF, AT(options.step_marks), "leave out step records"},
    {"step-fields", ON, AT(options.step_fields), "give operations and compute their step"},
    {"no-compute", OFF, AT(options.compute), "leave out compute records"},
    {"transfers", ON, AT(options.transfers), "add transfer records"},
    {"no-groups", OFF, AT(options.groups), "leave out who is in each group"},
    {"no-roles", OFF, AT(options.roles), "give groups numbers for ids, and no roles"},
    {"no-hosts", OFF, AT(options.hosts), "leave out hosts and devices"},
    {"no-bytes", OFF, AT(options.bytes), "leave out sizes"},
    {"ops-only", BARE, 0, "leave out all of the above that a --no- flag can"},
    {"enqueue-times", ON, AT(options.enqueue_times), "add the host's enqueue times, and streams"},
    {"heartbeats", ON, AT(options.heartbeats), "add heartbeats to the files of a job that goes on"},
    {"lost-ppm", NUMBER, AT(options.lost_ppm), "the chance that a run of records is lost (0)"},
    {"lost-run", NUMBER, AT(options.lost_run), "the most records in such a run (1)"},
    {"declare-losses", ON, AT(options.declare_losses), "count what is lost in loss records"},
    {NULL, HEADING, 0, "With --server:"},
    {"job", TEXT, AT(agents.job), "the job's name (simulated)"},
    {"attempt-token", TEXT, AT(agents.attempt_token), "the launcher's token (launch)"},
    {"interval-ms", NUMBER, AT(agents.interval_ms), "simulated time between requests (250)"},
    {"connections", NUMBER, AT(connections), "the most streams that the hosts share (16)"},
    {"paced", ON, AT(agents.paced), "run in real time, starting now"},
    {"rush-s", NUMBER, AT(agents.rush_s), "with --paced, send the first seconds at once (0)"},
};

enum {
    FIRST_KEY = 256 /* Past the letters, so that no flag has a short form. */
};

static void exit_on(cw_error *error)
{
    int status = cw_log_error(error);
    if (status)
        exit(status);
}

static void add_fault(cw_sim_options *options, const char *text)
{
    cw_sim_fault fault;
    exit_on(cw_sim_parse_fault(text, &fault));
    exit_on(cw_sim_plant(options, fault));
}

static void check_command(struct argp_state *state, cw_sim_command *command)
{
    if (!command->events && !command->events_dir && !command->server && !command->truth)
        argp_error(state, "give --events, --events-dir, --server or --truth");
    if (command->agents.interval_ms < 1 || command->agents.interval_ms > INT32_MAX)
        argp_error(state, "--interval-ms must be from 1 to %d", INT32_MAX);
    if (command->connections < 1)
        argp_error(state, "--connections must be at least 1");
    if (command->slow.rank != CW_NULL)
        exit_on(cw_sim_plant(&command->options, command->slow));
    exit_on(cw_sim_check(&command->options));
}

static error_t parse_flag(int key, char *argument, struct argp_state *state)
{
    if (key == ARGP_KEY_END)
        check_command(state, state->input);
    if (key < FIRST_KEY || key >= FIRST_KEY + (int)CW_COUNT(flags))
        return ARGP_ERR_UNKNOWN;
    flag_type type = flags[key - FIRST_KEY].type;
    void *member = (char *)state->input + flags[key - FIRST_KEY].offset;
    cw_sim_options *options = &((cw_sim_command *)state->input)->options;
    if (type == FAULT) {
        add_fault(options, argument);
    } else if (type == BARE) {
        options->step_marks = options->compute = options->groups = false;
        options->roles = options->hosts = options->bytes = false;
    } else if (type == TEXT) {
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
        options[i].arg = type == NUMBER ? "N" : type == TEXT || type == FAULT ? "TEXT" : NULL;
        options[i].doc = flags[i].help;
    }
    const struct argp parser = {
        options,
        parse_flag,
        .doc = "Simulates a distributed training job.\v"
               "Faults that last from=STEP (0) until to=STEP (the end), by percent=N (50):\n"
               "  slow-rank, input-stall, hot-expert: rank=N\n"
               "  slow-host, outage: host=N\n"
               "  slow-link: rank=N,group=ROLE\n"
               "  heavy-stage: stage=N\n"
               "  data-imbalance, job-slowdown\n"
               "Faults that stop rank=N in step from=STEP, at=PERCENT (50) of its work,\n"
               "at a call in any group or in group=ROLE:\n"
               "  hang, stuck-device, wrong-type, wrong-size, death, death-in-call\n"
               "  wrong-order: group=ROLE\n\n"
               "Example:\n"
               "  commwatch-simulator --dp 8 --steps 40 --fault slow-rank,rank=5,from=10 \\\n"
               "      --events - | commwatch analyze -",
    };
    cw_sim_command command = {
        .options = cw_sim_defaults(),
        .agents = {.job = "simulated", .attempt_token = "launch", .interval_ms = 250},
        .connections = 16,
        .slow = cw_sim_fault_of(CW_SIM_SLOW_RANK),
    };
    argp_err_exit_status = 2;
    argp_parse(&parser, argc, argv, 0, NULL, &command);
    if (command.agents.paced)
        command.options.epoch_ns = cw_wall_ns() - command.agents.rush_s * CW_SECOND;
    return command;
}
