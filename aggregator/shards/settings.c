#include "aggregator/shards/settings.h"

#include <stdlib.h>
#include <string.h>

#include "common/rpc/address.h"
#include "proto/rendezvous.h"

static const cw_option rows[] = {
    {"shards", "HOST:PORT,...", NULL,
     "Every shard's gRPC address, this one's included, in the same order on all.",
     CW_LIST(cw_shard_settings, addresses, ',')},
    {"shard", "N", NULL, "This one's place in that list, from 0, or a pod's name that ends in it.",
     CW_TEXT(cw_shard_settings, name)},
    {"shard-tls-ca", "FILE", NULL, "Trusts these authorities for the other shards.",
     CW_TEXT(cw_shard_settings, credentials.tls.ca)},
    {"shard-tls-server-name", "NAME", NULL,
     "The name in their certificates. Default: each address's host.",
     CW_TEXT(cw_shard_settings, credentials.server_name)},
    {"shard-tls-cert", "FILE", NULL, "A certificate to show to them.",
     CW_TEXT(cw_shard_settings, credentials.tls.cert)},
    {"shard-tls-key", "FILE", NULL, "The certificate's key.",
     CW_TEXT(cw_shard_settings, credentials.tls.key)},
    {"shard-token-file", "FILE", NULL, "A token to show to them. Either needs read and admin.",
     CW_TEXT(cw_shard_settings, credentials.token_file)},
    {0},
};

static cw_error *check_address(const cw_texts *addresses, size_t index)
{
    const char *address = addresses->items[index];
    CW_TRY(cw_address_check(address));
    if (cw_address_path(address) || *address == ':')
        return cw_error_new(CW_USAGE, "'%s' is not an address that other hosts can use", address);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(addresses->items[i], address) == 0)
            return cw_error_new(CW_USAGE, "%s is listed twice", address);
    }
    return NULL;
}

static cw_error *read_self(cw_shard_settings *settings)
{
    const char *dash = strrchr(settings->name, '-');
    const char *digits = dash && dash != settings->name ? dash + 1 : settings->name;
    if (!*digits || digits[strspn(digits, "0123456789")])
        return cw_error_new(CW_USAGE, "--shard takes a number, or a name such as pod-2, not '%s'",
                            settings->name);
    settings->self = strtoul(digits, NULL, 10);
    if (settings->self >= settings->addresses.count)
        return cw_error_new(CW_USAGE, "--shard is %s, but --shards lists only the shards 0 to %zu",
                            digits, settings->addresses.count - 1);
    return NULL;
}

static cw_error *check(void *values)
{
    cw_shard_settings *settings = values;
    size_t count = settings->addresses.count;
    if (!count != !settings->name)
        return cw_error_new(CW_USAGE, "--shards and --shard go together");
    if (count > CW_MAX_SHARDS)
        return cw_error_new(CW_USAGE, "--shards lists %zu, and the limit is %d", count,
                            CW_MAX_SHARDS);
    for (size_t i = 0; i < count; i++)
        CW_TRY(cw_error_wrap(check_address(&settings->addresses, i), "--shards"));
    CW_TRY(cw_error_wrap(cw_credentials_check(&settings->credentials), "for the other shards"));
    return count ? read_self(settings) : NULL;
}

const cw_option_group cw_shard_options = {"Several aggregators", rows, check};
