/* The rings, trees and links that a library has logged, for the groups that operations name.
 *
 * A log's communicator stands for a group if it has the same id. Most sources have ids of their
 * own, so failing that it does if it has the same members in the same places. Several may, and then
 * only what they agree on is given. */
#pragma once

#include "aggregator/analysis/places.h"

typedef struct {
    int64_t place;
    int64_t rank;    /* CW_NULL if it is not known, or if two ranks claim the place. */
    bool is_claimed; /* Private. */
    cw_array routes; /* const cw_route *: those that start here. */
} cw_seat;

typedef struct {
    cw_symbol id;
    int64_t size, channels; /* CW_NULL if unknown. */
    cw_symbol group;        /* One that it was found to stand for, else CW_NULL. */
    cw_map seats;           /* cw_seat */
} cw_communicator;

typedef struct {
    cw_places *places;    /* Borrowed. Its catalog has the routes. */
    cw_map communicators; /* cw_communicator, by id. */
    cw_map ranks, ties;   /* Private. */
} cw_routes;

/* So many `channels` of a communicator's `out_of` lead to the member at `place`. */
typedef struct {
    int64_t place;
    int64_t channels, out_of;
} cw_hop;

void cw_routes_init(cw_routes *routes, cw_places *places);
void cw_routes_free(cw_routes *routes);

/* Replaces `hops` by where `rank` sends in the group's rings, or in its trees. False unless that is
 * known of every ring, or of some trees. The group must be in the catalog, here and below. */
bool cw_routes_hops(cw_routes *routes, cw_symbol group, int64_t rank, bool of_trees,
                    cw_array *hops);

/* The link from `rank` to a member, of whose rank and place one may be unknown. CW_NULL if the log
 * does not tell. */
cw_symbol cw_routes_link(cw_routes *routes, cw_symbol group, int64_t rank, int64_t peer_rank,
                         int64_t peer_place);

/* Sets the `group` of every communicator that stands for one. */
void cw_routes_tie_all(cw_routes *routes);

/* CW_NULL if it is not known. */
int64_t cw_communicator_rank_at(const cw_communicator *communicator, int64_t place);
