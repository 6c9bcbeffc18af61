#include "aggregator/views/links/references.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "aggregator/views/filters.h"

const cw_parameter cw_reference_parameter = {
    "reference", "LINK=GB/S,...",
    "what each kind of link should reach; by default hccs=18,pcie=20,rdma=12.5",
    "COMMWATCH_REFERENCE"};

static cw_error *collect_links(cw_request *request, cw_summary *summary, void *links)
{
    (void)request;
    CW_EACH (const cw_link_total, total, &summary->links.items)
        cw_symbols_copy(links, &summary->symbols, total->link);
    return NULL;
}

static cw_error *check_link(cw_request *request, const char *name)
{
    static const char *const usual[] = {"hccs", "pcie", "rdma", "nvlink"};
    if (cw_link_class_name(cw_link_class_of(cw_symbol_of(name))))
        return NULL;
    cw_symbols links = {0};
    cw_array names = {0};
    cw_error *error =
        cw_request_each_band(request, &cw_everything, CW_WANT_LINKS, collect_links, &links);
    if (!error && !cw_symbols_text(&links, cw_symbol_of(name))) {
        for (size_t i = 0; i < CW_COUNT(usual); i++)
            cw_symbols_add(&links, usual[i]);
        cw_symbols_list(&links, &names);
        error = cw_error_unknown(CW_USAGE, "link", name, &names);
    }
    cw_array_free(&names);
    cw_symbols_free(&links);
    return error;
}

/* Well-known links may be written as a vendor writes them, in capitals. */
static void respell(char *name)
{
    char *lower = cw_strdup(name);
    for (char *c = lower; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (cw_link_class_of(cw_symbol_of(lower)) != CW_LINK_UNKNOWN)
        memcpy(name, lower, strlen(lower) + 1);
    free(lower);
}

static cw_error *read_one(cw_request *request, char *item, cw_references *references)
{
    char *equals = strchr(item, '='), *end = NULL;
    double gb_s = equals ? strtod(equals + 1, &end) : NAN;
    if (!equals || *end || !isfinite(gb_s) || gb_s <= 0)
        return cw_error_new(CW_USAGE,
                            "reference must be links with GB/s above 0, as in hccs=28,rdma=12.5, "
                            "not '%s'",
                            item);
    *equals = '\0';
    respell(item);
    *CW_PUSH(&references->set, cw_reference) = (cw_reference){cw_symbol_of(item), gb_s};
    return check_link(request, item);
}

cw_error *cw_read_references(cw_request *request, cw_references *references)
{
    const char *text = cw_query_argument(request->query, cw_reference_parameter.name);
    char *copy = cw_strdup(text ? text : ""), *rest = NULL;
    cw_error *error = NULL;
    for (char *item = strtok_r(copy, ", ", &rest); item && !error;
         item = strtok_r(NULL, ", ", &rest))
        error = read_one(request, item, references);
    free(copy);
    return error;
}
