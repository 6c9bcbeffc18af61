/* A small training job in plain MPI, which knows nothing of commwatch.
 *
 * It fits a stack of residual two-layer blocks to a fixed function by gradient descent. Each
 * block's hidden units are split over a tensor-parallel group, and the batch over a data-parallel
 * group. Each block's gradients are one bucket, reduced while the backward pass goes on. A host
 * waits for its accelerator without using a core, so most of the device's time is modelled by
 * sleeping.
 *
 * A step makes 2 * BLOCKS all-reduces in tp, BLOCKS in dp and one in world. */
#include <getopt.h>
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BLOCKS = 4,
    WIDTH = 64,
    HIDDEN = 32, /* On each rank. */
    BATCH = 8,   /* On each replica. */
    BATCHES = 4,
};

#define FORWARD_SHARE (1.0 / 3 / BLOCKS) /* Of a step's device time. */
#define BACKWARD_SHARE (2.0 / 3 / BLOCKS)
#define LEARNING_RATE 0.05F

typedef struct {
    long steps, tp, slow_rank;
    double seconds, step_ms, slow_ms;
    const char *until_file, *slow_file;
    bool blocking, unmarked;
} settings;

typedef struct {
    float up[HIDDEN][WIDTH], down[HIDDEN][WIDTH];
} weights;

typedef struct {
    weights values, gradients;
    float input[BATCH][WIDTH], hidden[BATCH][HIDDEN];
} block;

typedef struct {
    int rank, size, replica, replicas;
    MPI_Comm tp, dp;
    bool blocking;
    double device_ms; /* This rank's, in the current step. */
    block blocks[BLOCKS];
} model;

static const char usage[] =
    "usage: train [--steps N] [--seconds S] [--until-file PATH] [--tp N] [--step-ms X]\n"
    "             [--slow-rank R] [--slow-ms X] [--slow-while-file PATH]\n"
    "             [--blocking] [--no-marks]\n"
    "Stops at the first limit reached; with none, after 20 steps. A healthy device works for\n"
    "--step-ms in a step (default 24). The slow rank's takes --slow-ms longer (default 20) in\n"
    "each step, or in those that begin while the file of --slow-while-file exists.\n"
    "Tensor-parallel groups have N ranks (default 2). --blocking reduces each bucket of\n"
    "gradients at once, and --no-marks leaves the steps unmarked.\n";

static bool parse(int argc, char **argv, settings *chosen)
{
    static const struct option options[] = {
        {"steps", required_argument, NULL, 'n'},
        {"seconds", required_argument, NULL, 's'},
        {"tp", required_argument, NULL, 't'},
        {"step-ms", required_argument, NULL, 'd'},
        {"slow-rank", required_argument, NULL, 'r'},
        {"slow-ms", required_argument, NULL, 'm'},
        {"until-file", required_argument, NULL, 'f'},
        {"slow-while-file", required_argument, NULL, 'w'},
        {"blocking", no_argument, NULL, 'b'},
        {"no-marks", no_argument, NULL, 'u'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        char *end = "";
        if (letter == 'n')
            chosen->steps = strtol(optarg, &end, 10);
        else if (letter == 's')
            chosen->seconds = strtod(optarg, &end);
        else if (letter == 't')
            chosen->tp = strtol(optarg, &end, 10);
        else if (letter == 'd')
            chosen->step_ms = strtod(optarg, &end);
        else if (letter == 'r')
            chosen->slow_rank = strtol(optarg, &end, 10);
        else if (letter == 'm')
            chosen->slow_ms = strtod(optarg, &end);
        else if (letter == 'f')
            chosen->until_file = optarg;
        else if (letter == 'w')
            chosen->slow_file = optarg;
        chosen->blocking |= letter == 'b';
        chosen->unmarked |= letter == 'u';
        if (letter == '?' || *end)
            return false;
    }
    if (chosen->steps <= 0 && chosen->seconds <= 0 && !chosen->until_file)
        chosen->steps = 20;
    return optind == argc && chosen->tp > 0 && chosen->step_ms >= 0 && chosen->slow_ms >= 0;
}

/* From -1 to 1. */
static float next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (float)(*seed >> 40) / (1 << 23) - 1;
}

static void wait_for_device(const model *net, double share)
{
    int64_t ns = (int64_t)(share * net->device_ms * 1e6);
    nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
}

static void set_up(model *net, const settings *chosen)
{
    int tp = (int)chosen->tp, shard = net->rank % tp;
    net->replica = net->rank / tp;
    net->replicas = net->size / tp;
    MPI_Comm_split(MPI_COMM_WORLD, net->replica, shard, &net->tp);
    MPI_Comm_split(MPI_COMM_WORLD, shard, net->replica, &net->dp);
    MPI_Comm_set_name(net->tp, "tp");
    MPI_Comm_set_name(net->dp, "dp");
    net->blocking = chosen->blocking;

    uint64_t seed = (uint64_t)shard + 1;
    for (block *layer = net->blocks; layer < net->blocks + BLOCKS; layer++) {
        for (int h = 0; h < HIDDEN; h++) {
            for (int w = 0; w < WIDTH; w++) {
                layer->values.up[h][w] = next_random(&seed) / 8;
                layer->values.down[h][w] = next_random(&seed) / 16 / (float)tp;
            }
        }
    }
}

static float dot(const float *a, const float *b)
{
    float sum = 0;
    for (int w = 0; w < WIDTH; w++)
        sum += a[w] * b[w];
    return sum;
}

static void add_scaled(float *to, const float *from, float scale)
{
    for (int w = 0; w < WIDTH; w++)
        to[w] += scale * from[w];
}

/* Adds up the shards' parts and adds that to the residual stream. */
static void combine(const model *net, float parts[BATCH][WIDTH], float stream[BATCH][WIDTH])
{
    MPI_Allreduce(MPI_IN_PLACE, parts, BATCH * WIDTH, MPI_FLOAT, MPI_SUM, net->tp);
    for (int b = 0; b < BATCH; b++)
        add_scaled(stream[b], parts[b], 1);
}

static void forward(const model *net, block *layer, float stream[BATCH][WIDTH])
{
    float parts[BATCH][WIDTH] = {0};
    memcpy(layer->input, stream, sizeof layer->input);
    for (int b = 0; b < BATCH; b++) {
        for (int h = 0; h < HIDDEN; h++) {
            layer->hidden[b][h] = tanhf(dot(layer->values.up[h], stream[b]));
            add_scaled(parts[b], layer->values.down[h], layer->hidden[b][h]);
        }
    }
    wait_for_device(net, FORWARD_SHARE);
    combine(net, parts, stream);
}

/* Turns the gradient of the block's output into that of its input. */
static void backward(const model *net, block *layer, float stream[BATCH][WIDTH])
{
    float parts[BATCH][WIDTH] = {0};
    memset(&layer->gradients, 0, sizeof layer->gradients);
    for (int b = 0; b < BATCH; b++) {
        for (int h = 0; h < HIDDEN; h++) {
            float active = layer->hidden[b][h];
            float slope = dot(layer->values.down[h], stream[b]) * (1 - active * active);
            add_scaled(layer->gradients.down[h], stream[b], active);
            add_scaled(layer->gradients.up[h], layer->input[b], slope);
            add_scaled(parts[b], layer->values.up[h], slope);
        }
    }
    wait_for_device(net, BACKWARD_SHARE);
    combine(net, parts, stream);
}

/* Replaces the output by the loss's gradient, and returns this replica's part of the loss. */
static double score(const model *net, float stream[BATCH][WIDTH])
{
    float samples = (float)(BATCH * net->replicas);
    double loss = 0;
    for (int b = 0; b < BATCH; b++) {
        for (int w = 0; w < WIDTH; w++) {
            float error = stream[b][w] - sinf(net->blocks[0].input[b][(w + 1) % WIDTH]);
            loss += error * error / samples / WIDTH;
            stream[b][w] = error / samples;
        }
    }
    return loss;
}

static void reduce_bucket(const model *net, block *layer, MPI_Request *bucket)
{
    int count = 2 * HIDDEN * WIDTH;
    *bucket = MPI_REQUEST_NULL;
    if (net->blocking)
        MPI_Allreduce(MPI_IN_PLACE, &layer->gradients, count, MPI_FLOAT, MPI_SUM, net->dp);
    else
        MPI_Iallreduce(MPI_IN_PLACE, &layer->gradients, count, MPI_FLOAT, MPI_SUM, net->dp, bucket);
}

static double train_step(model *net, long step)
{
    float stream[BATCH][WIDTH];
    uint64_t seed = (uint64_t)(1000 + step % BATCHES * net->replicas + net->replica);
    for (int i = 0; i < BATCH * WIDTH; i++)
        stream[i / WIDTH][i % WIDTH] = next_random(&seed);
    for (int i = 0; i < BLOCKS; i++)
        forward(net, &net->blocks[i], stream);
    double loss = score(net, stream);

    MPI_Request buckets[BLOCKS];
    for (int i = BLOCKS - 1; i >= 0; i--) {
        backward(net, &net->blocks[i], stream);
        reduce_bucket(net, &net->blocks[i], &buckets[i]);
    }
    MPI_Waitall(BLOCKS, buckets, (MPI_Status[BLOCKS]){0});
    for (block *layer = net->blocks; layer < net->blocks + BLOCKS; layer++) {
        for (int h = 0; h < HIDDEN; h++) {
            add_scaled(layer->values.up[h], layer->gradients.up[h], -LEARNING_RATE);
            add_scaled(layer->values.down[h], layer->gradients.down[h], -LEARNING_RATE);
        }
    }
    return loss;
}

static bool should_stop(const settings *chosen, long steps, double seconds)
{
    return steps == chosen->steps || (chosen->seconds > 0 && seconds >= chosen->seconds) ||
           (chosen->until_file && access(chosen->until_file, F_OK) == 0);
}

static double device_ms_of(const model *net, const settings *chosen)
{
    bool is_slow = net->rank == chosen->slow_rank &&
                   (!chosen->slow_file || access(chosen->slow_file, F_OK) == 0);
    return chosen->step_ms + (is_slow ? chosen->slow_ms : 0);
}

static void train(model *net, const settings *chosen)
{
    double start = MPI_Wtime();
    double shared[2]; /* The loss, and rank 0's decision to stop. */
    long steps = 0;
    do {
        net->device_ms = device_ms_of(net, chosen);
        if (!chosen->unmarked)
            MPI_Pcontrol(1);
        shared[0] = train_step(net, steps++) / (double)chosen->tp;
        shared[1] = net->rank == 0 && should_stop(chosen, steps, MPI_Wtime() - start);
        MPI_Allreduce(MPI_IN_PLACE, shared, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    } while (shared[1] == 0);
    if (!chosen->unmarked)
        MPI_Pcontrol(0);
    if (net->rank == 0)
        printf("loss %.6f after %ld steps\n", shared[0], steps);
}

int main(int argc, char **argv)
{
    static model net;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &net.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &net.size);
    opterr = net.rank == 0;
    settings chosen = {.tp = net.size % 2 ? 1 : 2, .step_ms = 24, .slow_rank = -1, .slow_ms = 20};
    bool valid = parse(argc, argv, &chosen) && net.size % chosen.tp == 0;
    if (valid) {
        set_up(&net, &chosen);
        train(&net, &chosen);
        MPI_Comm_free(&net.tp);
        MPI_Comm_free(&net.dp);
    } else if (net.rank == 0) {
        fputs(usage, stderr);
    }
    MPI_Finalize();
    return valid ? 0 : 2;
}
