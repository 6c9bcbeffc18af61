/* The daemons' flags for TLS and credentials. */
#pragma once

#include "common/options.h"

/* Both fill a cw_gate_options. The second is for the HTTP port of a program that is also a client:
 * its flags begin with "http-", and the program copies `insecure` from its credentials. */
extern const cw_option_group cw_gate_group, cw_http_gate_group;

/* Fills a cw_credentials. */
extern const cw_option_group cw_credentials_group;
