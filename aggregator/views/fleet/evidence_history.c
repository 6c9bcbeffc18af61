/* The sections of `evidence` on where the hardware ran, and how the rest of the fleet did. */
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/fleet/evidence.h"
#include "aggregator/views/incidents/words.h"
#include "common/plural.h"

enum {
    MOST_PLACES = 64,
    MOST_CLEAN_RUNS = 20,
};

static const char *or_unknown(const char *text)
{
    return text ? text : "not reported";
}

static void write_place(cw_evidence *evidence, const cw_culprit *place, const char *remark)
{
    const char *uuid = cw_evidence_text(evidence, place->device_uuid);
    const char *host = cw_evidence_text(evidence, place->host);
    const char *pci = cw_evidence_text(evidence, place->device_pci);
    cw_phrase index = cw_phrase_of("%ld", (long)place->device);
    cw_prose_line(
        &evidence->prose,
        CW_DATA(cw_keyed("device_uuid", cw_text(uuid)), cw_keyed("host", cw_text(host)),
                cw_keyed("device", cw_int(place->device)), cw_keyed("device_pci", cw_text(pci))),
        "UUID %s; host %s; device index %s; PCI address %s. %s", or_unknown(uuid), or_unknown(host),
        or_unknown(place->device == CW_NULL ? NULL : index.text), or_unknown(pci), remark);
}

cw_phrase cw_blamed_jobs_phrase(const cw_asset *asset)
{
    if (asset->jobs == 1)
        return cw_phrase_of(asset->jobs_blamed ? "the one job that it ran" : "no job");
    return cw_phrase_of("%ld of the %ld jobs that it ran", (long)asset->jobs_blamed,
                        (long)asset->jobs);
}

/* An index is no sign of a move where there is an address: a container numbers its own devices. */
static bool is_same_slot(const cw_culprit *a, const cw_culprit *b)
{
    bool has_addresses = a->device_pci != CW_NULL && b->device_pci != CW_NULL;
    return a->host == b->host &&
           (has_addresses ? a->device_pci == b->device_pci : a->device == b->device);
}

static void write_stays(cw_evidence *evidence)
{
    const cw_run *runs = evidence->found.runs.items;
    size_t count = evidence->found.runs.count;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && is_same_slot(&runs[first].place, &runs[end].place);)
            end++;
        cw_phrase from = cw_moment_phrase(runs[first].attempt->started_ns);
        cw_phrase to = cw_moment_phrase(runs[end - 1].attempt->started_ns);
        cw_phrase remark = end - first == 1
                               ? cw_phrase_of("Seen there in 1 attempt, at %s.", from.text)
                               : cw_phrase_of("Seen there in %zu attempts, from %s to %s.",
                                              end - first, from.text, to.text);
        write_place(evidence, &runs[end - 1].place, remark.text);
    }
}

static int by_index(const void *left, const void *right)
{
    const cw_asset *a = left, *b = right;
    return a->place.device != b->place.device ? cw_compare(a->place.device, b->place.device)
                                              : cw_compare(a->last_used_ns, b->last_used_ns);
}

static void write_devices_of_host(cw_evidence *evidence)
{
    cw_symbol host = evidence->found.asset->key.host;
    cw_array devices = {0};
    CW_EACH (const cw_asset, device, &evidence->found.fleet.devices.items) {
        if (device->place.host == host && cw_asset_is_device(device))
            *CW_PUSH(&devices, cw_asset) = *device;
    }
    cw_array_sort(&devices, sizeof(cw_asset), by_index);
    cw_prose_line(&evidence->prose, CW_NO_VALUE, "Host %s, with %zu known device%s.",
                  cw_evidence_text(evidence, host), devices.count, cw_plural(devices.count));
    CW_EACH (const cw_asset, device, &devices)
        write_place(evidence, &device->place,
                    cw_phrase_of("It was blamed in %s.", cw_blamed_jobs_phrase(device).text).text);
    cw_array_free(&devices);
}

static void write_blamed_places(cw_evidence *evidence)
{
    const cw_case *found = &evidence->found;
    for (size_t i = 0; i < found->places.count && i < MOST_PLACES; i++) {
        const cw_culprit *place = CW_AT(&found->places, cw_culprit, i);
        cw_asset_key key;
        const cw_asset *device = cw_device_key(place, &found->fleet.symbols, &key)
                                     ? cw_map_find(&found->fleet.devices, &key)
                                     : NULL;
        cw_phrase remark = device && cw_asset_is_device(device)
                               ? cw_phrase_of("It held rank %ld, and was blamed in %s.",
                                              (long)place->rank, cw_blamed_jobs_phrase(device).text)
                               : cw_phrase_of("It held rank %ld.", (long)place->rank);
        if (device)
            write_place(evidence, place, remark.text);
        else
            cw_prose_line(&evidence->prose, CW_NO_VALUE,
                          "No host or UUID was reported for rank %ld.", (long)place->rank);
    }
    if (found->places.count > MOST_PLACES)
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "And %zu more.",
                      found->places.count - MOST_PLACES);
}

/* Lines of name=value, as "name value, name value". The caller frees it. */
static char *list_versions(const char *lines)
{
    cw_array text = {0};
    for (const char *c = lines; *c; c++) {
        if (*c != '\n')
            cw_array_append(&text, *c == '=' ? " " : c, 1);
        else if (c[1])
            cw_array_append(&text, ", ", 2);
    }
    cw_array_append(&text, "", 1);
    return text.items;
}

typedef struct {
    cw_symbol versions;
    int64_t runs, blamed_runs;
} software;

static void write_software(cw_evidence *evidence)
{
    cw_map seen = CW_MAP(software, 1);
    CW_EACH (const cw_run, run, &evidence->found.runs) {
        if (run->versions == CW_NULL)
            continue;
        software *used = cw_map_insert(&seen, &run->versions, NULL);
        used->runs++;
        used->blamed_runs += run->incidents > 0;
    }
    CW_EACH (const software, used, &seen.items) {
        char *versions = list_versions(cw_evidence_text(evidence, used->versions));
        cw_prose_line(&evidence->prose, CW_DATA(cw_keyed("versions", cw_text(versions))),
                      "Libraries in %ld attempt%s (%ld with an incident): %s.", (long)used->runs,
                      cw_plural(used->runs), (long)used->blamed_runs, versions);
        free(versions);
    }
    if (!seen.items.count)
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "No library versions were reported.");
    cw_map_free(&seen);
}

void cw_evidence_hardware(cw_evidence *evidence)
{
    const cw_case *found = &evidence->found;
    if (!found->asset && !found->places.count)
        return;
    evidence->prose.section = "Hardware";
    if (!found->asset)
        write_blamed_places(evidence);
    else if (found->is_of_host)
        write_devices_of_host(evidence);
    else
        write_stays(evidence);
    write_software(evidence);
}

static void write_run(cw_evidence *evidence, const cw_run *run, const char *remark)
{
    cw_prose_line(
        &evidence->prose,
        CW_DATA(cw_keyed("job", cw_text(run->job)), cw_keyed("attempt", cw_int(run->number)),
                cw_keyed("started_at", cw_int(run->attempt->started_ns)),
                cw_keyed("ranks", cw_int(run->ranks)), cw_keyed("steps_judged", cw_int(run->steps)),
                cw_keyed("others_blamed", cw_int(run->others_blamed)),
                cw_keyed("dropped", cw_int(run->dropped))),
        "Job %s, attempt %ld, %s at %s: %s", run->job, (long)run->number,
        run->attempt->is_live ? "started" : "imported",
        cw_moment_phrase(run->attempt->started_ns).text, remark);
}

void cw_evidence_clean_runs(cw_evidence *evidence)
{
    const cw_array *runs = &evidence->found.runs;
    if (!evidence->found.asset)
        return;
    evidence->prose.section = "Jobs in which it was not blamed";
    size_t count = 0;
    for (size_t i = runs->count; i-- > 0;) {
        const cw_run *run = CW_AT(runs, cw_run, i);
        if (run->incidents || count++ >= MOST_CLEAN_RUNS)
            continue;
        write_run(
            evidence, run,
            cw_phrase_of("%ld rank%s, %ld step%s judged%s.", (long)run->ranks,
                         cw_plural(run->ranks), (long)run->steps, cw_plural(run->steps),
                         run->steps < CW_STEPS_FOR_A_VERDICT ? ", too few to show slowness" : "")
                .text);
    }
    if (count > MOST_CLEAN_RUNS)
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "And %zu earlier.", count - MOST_CLEAN_RUNS);
    else if (!count)
        cw_prose_line(&evidence->prose, CW_NO_VALUE, "None.");
}

/* `host` is CW_NULL for the whole fleet. */
static void compare_with_others(cw_evidence *evidence, const cw_map *assets, cw_symbol host)
{
    const cw_asset *subject = evidence->found.asset;
    bool of_hosts = evidence->found.is_of_host;
    int64_t others = 0, blamed = 0, as_bad = 0;
    CW_EACH (const cw_asset, other, &assets->items) {
        if (other == subject || !cw_passes(host, other->place.host) ||
            !(of_hosts || cw_asset_is_device(other)))
            continue;
        others++;
        blamed += other->incidents > 0;
        as_bad += other->incidents && other->jobs_blamed >= subject->jobs_blamed;
    }
    if (!others)
        return;
    cw_phrase outcome = cw_phrase_of("none was blamed in any job");
    if (blamed && subject->incidents)
        outcome = cw_phrase_of("%ld blamed in some job, %ld in as many jobs as this one",
                               (long)blamed, (long)as_bad);
    else if (blamed)
        outcome = cw_phrase_of("%ld blamed in some job", (long)blamed);
    cw_prose_line(&evidence->prose,
                  CW_DATA(cw_keyed("host", cw_text(cw_evidence_text(evidence, host))),
                          cw_keyed("others", cw_int(others)),
                          cw_keyed("others_blamed", cw_int(blamed))),
                  "%ld other %s%s in %s%s: %s.", (long)others, of_hosts ? "host" : "device",
                  cw_plural(others), host == CW_NULL ? "the fleet" : "host ",
                  host == CW_NULL ? "" : cw_evidence_text(evidence, host), outcome.text);
}

void cw_evidence_peers(cw_evidence *evidence)
{
    const cw_case *found = &evidence->found;
    evidence->prose.section = "Peers";
    CW_EACH (const cw_run, run, &found->runs) {
        int64_t others = run->ranks - run->own_ranks;
        if (!run->incidents || others <= 0)
            continue;
        cw_phrase blamed = run->others_blamed ? cw_phrase_of("%ld", (long)run->others_blamed)
                                              : cw_phrase_of("none");
        write_run(evidence, run,
                  cw_phrase_of("of %ld other rank%s, %s %s blamed for slowness or a stop.",
                               (long)others, cw_plural(others), blamed.text,
                               run->others_blamed > 1 ? "were" : "was")
                      .text);
    }
    if (!found->asset)
        return;
    if (!found->is_of_host && found->asset->place.host != CW_NULL)
        compare_with_others(evidence, &found->fleet.devices, found->asset->place.host);
    compare_with_others(evidence, found->is_of_host ? &found->fleet.hosts : &found->fleet.devices,
                        CW_NULL);
}
