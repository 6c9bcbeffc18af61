#include "agent/collectors/device.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "agent/collectors/text.h"

#define NVIDIA_CARDS "%s/proc/driver/nvidia/gpus"
#define AMD_NODE "%s/sys/class/kfd/kfd/topology/nodes/%d/properties"

enum {
    MOST_CARDS = 64,
    ENTRY_SIZE = 64,
};

typedef struct {
    char pci[32];
    char uuid[ENTRY_SIZE];
    uint64_t model;
} card;

/* The cards that this process may use, in the order in which its runtime numbers them. */
typedef struct {
    card cards[MOST_CARDS];
    size_t count;
    bool order_unknown;
} card_list;

/* The first that is set picks among the devices that ROCR_VISIBLE_DEVICES leaves. */
static const char *const visible_variables[] = {
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "ASCEND_RT_VISIBLE_DEVICES",
};

/* The rest of the line that starts with `label`, or "". */
static const char *field(const char *text, const char *label, char value[static ENTRY_SIZE])
{
    while (text && !cw_text_starts(text, label)) {
        text = strchr(text, '\n');
        text = text ? text + 1 : NULL;
    }
    text = text ? text + strlen(label) : "";
    text += strspn(text, " \t");
    snprintf(value, ENTRY_SIZE, "%.*s", (int)strcspn(text, "\n"), text);
    return value;
}

static uint64_t number_field(const char *text, const char *label)
{
    char value[ENTRY_SIZE];
    return strtoull(field(text, label, value), NULL, 10);
}

/* A container or a Slurm job is often shown all cards and allowed some. Runtimes number those. */
static bool may_use(const char *root, const char *device, uint64_t minor)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dev/%s%" PRIu64, root, device, minor);
    return access(path, R_OK) == 0;
}

static int by_address(const void *a, const void *b)
{
    return strcmp(((const card *)a)->pci, ((const card *)b)->pci);
}

static void list_nvidia(card_list *list, const char *root)
{
    char text[PATH_MAX], value[ENTRY_SIZE];
    snprintf(text, sizeof text, NVIDIA_CARDS, root);
    DIR *folder = opendir(text);
    if (!folder)
        return;
    for (const struct dirent *entry; list->count < MOST_CARDS && (entry = readdir(folder));) {
        if (!cw_text_read(text, sizeof text, NVIDIA_CARDS "/%s/information", root, entry->d_name) ||
            !may_use(root, "nvidia", number_field(text, "Device Minor:")))
            continue;
        card *found = &list->cards[list->count++];
        cw_text_set(found->pci, sizeof found->pci, entry->d_name);
        /* The driver prints question marks until the card has been initialised. */
        if (!strchr(field(text, "GPU UUID:", value), '?'))
            cw_text_set(found->uuid, sizeof found->uuid, value);
        found->model = cw_hash_text(field(text, "Model:", value));
        list->order_unknown |= found->model != list->cards[0].model;
    }
    closedir(folder);
    qsort(list->cards, list->count, sizeof(card), by_address);
    /* CUDA puts the fastest model first unless told otherwise, and equal ones by address. */
    const char *order = cw_env("CUDA_DEVICE_ORDER");
    if (order && strcmp(order, "PCI_BUS_ID") == 0)
        list->order_unknown = false;
}

static void list_amd(card_list *list, const char *root)
{
    char text[4096];
    for (int node = 0; node < 2 * MOST_CARDS && list->count < MOST_CARDS; node++) {
        if (!cw_text_read(text, sizeof text, AMD_NODE, root, node) ||
            !number_field(text, "simd_count ") ||
            !may_use(root, "dri/renderD", number_field(text, "drm_render_minor ")))
            continue;
        card *found = &list->cards[list->count++];
        unsigned location = (unsigned)number_field(text, "location_id ");
        snprintf(found->pci, sizeof found->pci, "%04x:%02x:%02x.%x",
                 (unsigned)number_field(text, "domain "), location >> 8, location >> 3 & 31,
                 location & 7);
        uint64_t id = number_field(text, "unique_id ");
        if (id)
            snprintf(found->uuid, sizeof found->uuid, "GPU-%016" PRIx64, id);
    }
}

static void list_cards(card_list *list, const char *root)
{
    list_nvidia(list, root);
    if (!list->count)
        list_amd(list, root);
}

/* Replaces `entry`, a place among the visible devices, by what a list of them has there. More ranks
 * than devices share them in turn, and a single device is everyone's. */
static void look_through(const char *list, char entry[static ENTRY_SIZE])
{
    int64_t place = cw_text_number(entry), count = 1;
    if (!list || (*entry && place < 0))
        return;
    for (const char *comma = list; (comma = strchr(comma, ',')) && comma[1]; comma++)
        count++;
    if (place < 0 && count > 1)
        return;
    for (place = place < 0 ? 0 : place % count; place > 0; place--)
        list += strcspn(list, ",") + 1;
    list += strspn(list, " ");
    snprintf(entry, ENTRY_SIZE, "%.*s", (int)strcspn(list, ", "), list);
}

/* Sets `entry` to the index or UUID of the local rank's device. False if no variable lists any. */
static bool find_visible(int64_t local_rank, char entry[static ENTRY_SIZE])
{
    const char *inner = NULL, *outer = getenv("ROCR_VISIBLE_DEVICES");
    for (size_t i = 0; i < CW_LENGTH(visible_variables) && !inner; i++)
        inner = getenv(visible_variables[i]);
    if (local_rank >= 0)
        snprintf(entry, ENTRY_SIZE, "%" PRId64, local_rank);
    look_through(inner, entry);
    look_through(outer, entry);
    return inner || outer;
}

void cw_device_describe(cw_ring_rank_definition *rank, int64_t index, int64_t local_rank,
                        const char *root)
{
    card_list list = {0};
    list_cards(&list, root);

    char entry[ENTRY_SIZE] = "";
    if (index < 0) {
        bool listed = find_visible(local_rank, entry);
        index = cw_text_number(entry);
        if (!listed)
            index = index >= 0 && list.count ? index % (int64_t)list.count : -1;
    }
    bool by_uuid = cw_text_starts(entry, "GPU-") || cw_text_starts(entry, "MIG-");
    if (by_uuid)
        cw_text_set(rank->device_uuid, sizeof rank->device_uuid, entry);
    for (size_t i = 0; i < list.count; i++) {
        const card *candidate = &list.cards[i];
        if (by_uuid ? cw_text_starts(candidate->uuid, entry)
                    : (int64_t)i == index && !list.order_unknown) {
            index = list.order_unknown ? -1 : (int64_t)i;
            cw_text_set(rank->device_uuid, sizeof rank->device_uuid, candidate->uuid);
            cw_text_set(rank->device_pci, sizeof rank->device_pci, candidate->pci);
        }
    }
    rank->device = index < 0 ? CW_RING_NULL : index;
}

/* As the kernel spells it. Runtimes use capitals, and some a domain of eight digits. */
static void spell_address(char *pci)
{
    for (char *at = pci; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (strcspn(pci, ":") == 8 && cw_text_starts(pci, "0000"))
        memmove(pci, pci + 4, strlen(pci + 4) + 1);
}

void cw_device_locate(cw_ring_rank_definition *rank, int64_t index, const char *root)
{
    card_list list = {0};
    list_cards(&list, root);
    spell_address(rank->device_pci);
    for (size_t i = 0; i < list.count; i++) {
        const card *candidate = &list.cards[i];
        if (*rank->device_pci ? strcmp(candidate->pci, rank->device_pci) != 0
                              : strcmp(candidate->uuid, rank->device_uuid) != 0)
            continue;
        index = (int64_t)i;
        cw_text_set(rank->device_pci, sizeof rank->device_pci, candidate->pci);
        if (!*rank->device_uuid)
            cw_text_set(rank->device_uuid, sizeof rank->device_uuid, candidate->uuid);
    }
    rank->device = index < 0 ? CW_RING_NULL : index;
}
