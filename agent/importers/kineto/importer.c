/* Traces of PyTorch's profiler for cw_import(), which hands over all of them at once. Each is read
 * once and put aside, since the others may bear on its rank and its groups. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "agent/importers/format.h"
#include "agent/importers/kineto/calls.h"
#include "agent/importers/kineto/groups.h"
#include "agent/importers/kineto/lanes.h"
#include "agent/importers/kineto/records.h"
#include "agent/importers/kineto/series.h"
#include "agent/importers/kineto/steps.h"
#include "agent/importers/scratch.h"
#include "agent/importers/turns.h"
#include "common/memory.h"
#include "common/plural.h"

/* What one thread keeps from trace to trace, since judging a kernel's name is slow. */
typedef struct {
    cw_symbols symbols; /* Of the trace at hand. */
    cw_kernel_names kernel_names;
} trace_reader;

typedef struct {
    const cw_import_options *options;
    cw_import_totals *totals;
    const cw_kept_file *files;
    trace_reader *readers;
    cw_trace_context context;
    cw_array captures; /* cw_trace_capture */
    FILE *scratch;
} trace_import;

static const size_t item_sizes[] = {sizeof(cw_trace_call), sizeof(cw_kernel),
                                    sizeof(cw_trace_step)};

static cw_array *part_of(cw_capture_body *body, size_t index)
{
    return (cw_array *[]){&body->calls, &body->kernels, &body->steps}[index];
}

static void free_body(cw_capture_body *body)
{
    for (size_t i = 0; i < CW_COUNT(item_sizes); i++)
        cw_array_free(part_of(body, i));
}

static void free_capture(cw_trace_capture *capture)
{
    CW_EACH (cw_call_lane, lane, &capture->lanes)
        cw_array_free(&lane->beats);
    cw_array_free(&capture->lanes);
    cw_array_free(&capture->envelope.groups);
}

static cw_error *put_aside(FILE *scratch, cw_trace_capture *capture, cw_capture_body *body)
{
    capture->stored_at = ftello(scratch);
    for (size_t i = 0; i < CW_COUNT(item_sizes); i++) {
        const cw_array *part = part_of(body, i);
        capture->stored_counts[i] = part->count;
        if (part->count && fwrite(part->items, item_sizes[i], part->count, scratch) != part->count)
            return cw_scratch_error(errno);
    }
    return NULL;
}

static cw_error *take_back(FILE *scratch, const cw_trace_capture *capture, cw_capture_body *body)
{
    if (fseeko(scratch, capture->stored_at, SEEK_SET) != 0)
        return cw_scratch_error(errno);
    for (size_t i = 0; i < CW_COUNT(item_sizes); i++) {
        size_t count = capture->stored_counts[i];
        void *items = cw_array_grow(part_of(body, i), item_sizes[i], count);
        if (count && fread(items, item_sizes[i], count, scratch) != count)
            return cw_scratch_error(errno);
    }
    return NULL;
}

/* Takes the trace's kernels. */
static cw_capture_body body_of(cw_trace *trace)
{
    cw_capture_body body = {.kernels = trace->kernels};
    trace->kernels = (cw_array){0};
    cw_sort_launches(trace);
    cw_list_steps(trace, &body.steps);
    cw_list_calls(trace, &body.calls);
    cw_cut_steps(trace, &body);
    return body;
}

/* Takes the trace's list of groups. */
static cw_error *add_capture(trace_import *self, const char *name, cw_trace *trace,
                             cw_capture_body *body)
{
    cw_trace_capture *capture = CW_PUSH(&self->captures, cw_trace_capture);
    *capture = (cw_trace_capture){name, trace->envelope, .is_numbered = trace->steps.count > 0};
    trace->envelope.groups = (cw_array){0};
    cw_list_lanes(capture, &body->calls, &self->context.groups);
    if (body->steps.count) {
        const cw_trace_step *steps = body->steps.items;
        capture->first_step = steps->number;
        capture->step_count = steps[body->steps.count - 1].number - steps->number + 1;
    }
    return put_aside(self->scratch, capture, body);
}

static void warn_of_faults(cw_import_run *run, const char *name, const cw_envelope *envelope,
                           const cw_error *trouble)
{
    int64_t faults = envelope->mended + envelope->skipped;
    if (faults)
        cw_import_warn(run->options,
                       "%s: invalid JSON or times in %" PRId64 " place%s: %" PRId64
                       " mended, %" PRId64 " event%s skipped; the rest is kept",
                       name, faults, cw_plural((uint64_t)faults), envelope->mended,
                       envelope->skipped, cw_plural((uint64_t)envelope->skipped));
    const char *cause = envelope->excess ? envelope->excess
                        : trouble        ? trouble->message
                                         : "the trace is cut short";
    if (envelope->is_cut && envelope->events)
        cw_import_warn(run->options, "%s: %s; the %" PRId64 " event%s before that %s kept", name,
                       cause, envelope->events, cw_plural((uint64_t)envelope->events),
                       envelope->events == 1 ? "is" : "are");
    else if (!envelope->events)
        cw_import_warn(run->options, "%s: skipped: %s", name,
                       envelope->is_cut ? cause : "the trace has no events");
    else if (trouble)
        cw_import_warn(run->options, "%s: %s, so some figures may be wrong", name, cause);
    run->totals.skipped += (uint64_t)envelope->skipped;
    run->totals.damaged += envelope->is_cut;
}

/* What needs the other traces' groups. */
static cw_error *join_trace(trace_import *self, const char *name, cw_trace *trace,
                            cw_capture_body *body)
{
    cw_group_table *groups = &self->context.groups;
    cw_symbols_copy_all(&self->context.symbols, trace->kernel_names->symbols);
    cw_read_group_config(groups, (cw_bytes){trace->group_config.items, trace->group_config.count},
                         trace->envelope.world_size, &trace->envelope.groups);
    if (trace->envelope.events)
        CW_TRY(add_capture(self, name, trace, body));
    return groups->excess ? cw_error_new(CW_FAILED, "%s: %s", name, groups->excess) : NULL;
}

static cw_error *read_file(void *context, cw_turn *turn)
{
    trace_import *self = context;
    const cw_kept_file *file = &self->files[turn->index];
    trace_reader *reader = &self->readers[turn->thread];
    cw_input *input;
    cw_error *error = cw_input_open(file->path, 0, &input);
    if (error) {
        cw_import_warn(turn->run.options, "%s: skipped: %s", file->name, error->message);
        cw_error_free(error);
        return NULL;
    }
    cw_trace trace;
    cw_trace_read(input, &reader->kernel_names, &trace);
    warn_of_faults(&turn->run, file->name, &trace.envelope, cw_input_trouble(input));
    cw_input_close(input);
    cw_capture_body body = trace.envelope.events ? body_of(&trace) : (cw_capture_body){0};
    error = cw_turn_await(turn);
    if (!error)
        error = join_trace(self, file->name, &trace, &body);
    free_body(&body);
    cw_trace_free(&trace);
    cw_symbols_free(&reader->symbols);
    return error;
}

static cw_error *read_files(trace_import *self, cw_import_run *run, size_t count)
{
    size_t threads = cw_turn_threads(run, count);
    self->readers = cw_alloc(threads * sizeof *self->readers);
    for (trace_reader *each = self->readers; each < self->readers + threads; each++)
        each->kernel_names = cw_kernel_names_of(run->options->comm_kernels, &each->symbols);
    cw_error *error = cw_take_turns(run, count, read_file, self);
    for (size_t i = 0; i < threads; i++)
        cw_kernel_names_free(&self->readers[i].kernel_names);
    free(self->readers);
    return error;
}

static void drop_left_out(cw_array *captures)
{
    size_t kept = 0;
    CW_EACH (cw_trace_capture, capture, captures) {
        if (capture->is_left_out)
            free_capture(capture);
        else
            *CW_AT(captures, cw_trace_capture, kept++) = *capture;
    }
    captures->count = kept;
}

static bool lacks_peers(const cw_trace_capture *capture)
{
    return cw_capture_lacks_groups(capture) && capture->envelope.world_size > 1;
}

static bool is_astray(const cw_trace_capture *capture)
{
    return capture->is_astray;
}

/* One line for all the ranks of which it is true. */
static void warn_of_all(const trace_import *self, bool (*test)(const cw_trace_capture *),
                        const char *text)
{
    const cw_trace_capture *first = NULL;
    size_t more = 0;
    CW_EACH (const cw_trace_capture, capture, &self->captures) {
        if (!test(capture))
            continue;
        more += first != NULL;
        first = first ? first : capture;
    }
    if (more)
        cw_import_warn(self->options, "%s and %zu more: %s", first->name, more, text);
    else if (first)
        cw_import_warn(self->options, "%s: %s", first->name, text);
}

static cw_error *send_captures(trace_import *self)
{
    CW_TRY(cw_arrange_captures(&self->captures, self->options, self->totals));
    drop_left_out(&self->captures);
    cw_infer_groups(&self->captures, &self->context.groups);
    warn_of_all(self, lacks_peers,
                "the trace does not show which group some operations are of, so they are not "
                "compared between ranks");
    warn_of_all(self, is_astray,
                "the ranks did not capture the same calls, so their operations are not compared; "
                "give the profiler a schedule");
    cw_error *error = NULL;
    for (size_t i = 0; i < self->captures.count && !error; i++) {
        const cw_trace_capture *capture = CW_AT(&self->captures, cw_trace_capture, i);
        cw_capture_body body = {0};
        error = take_back(self->scratch, capture, &body);
        if (!error)
            error = cw_send_capture(capture, &body, &self->context, self->options, self->totals);
        self->totals->files += !error;
        free_body(&body);
    }
    return error;
}

static cw_error *read_all(cw_import_run *run, const cw_kept_file *files, size_t count)
{
    trace_import self = {.options = run->options, .totals = &run->totals, .files = files};
    cw_trace_context *context = &self.context;
    CW_TRY(cw_scratch_open(&self.scratch, NULL));
    context->groups = cw_group_table_of(&context->symbols);
    cw_error *error = read_files(&self, run, count);
    if (!error)
        error = send_captures(&self);
    CW_EACH (cw_trace_capture, capture, &self.captures)
        free_capture(capture);
    cw_array_free(&self.captures);
    cw_group_table_free(&context->groups);
    cw_symbols_free(&context->symbols);
    fclose(self.scratch);
    return error;
}

const cw_importer cw_kineto_importer = {
    .origin = CW_ORIGIN_TRACE,
    .recognise = cw_trace_recognise,
    .read_together = read_all,
};
