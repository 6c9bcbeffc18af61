/* This shard among the others. It greets each of them every few seconds, answers their greetings,
 * and keeps the directory true to both and to the store. Any thread may call anything but start and
 * stop. */
#pragma once

#include "aggregator/engine.h"
#include "aggregator/shards/directory.h"
#include "aggregator/shards/settings.h"

typedef struct cw_members cw_members;

/* The engine is borrowed. `*members` is NULL for settings that name no shards. */
CW_MUST_USE cw_error *cw_members_start(cw_engine *engine, const char *folder,
                                       const cw_shard_settings *settings, cw_members **members);

/* Prompt only after cw_engine_interrupt(). Accepts NULL. */
void cw_members_stop(cw_members *members);

/* Nothing in it changes until the unlock, which must come soon. */
const cw_directory *cw_members_lock(cw_members *members);
void cw_members_unlock(cw_members *members);

/* A request holds a pass from before its jobs are checked until it is committed, so that no job is
 * taken and then left out of this shard's list. */
unsigned cw_members_take_pass(cw_members *members);
void cw_members_return_pass(cw_members *members, unsigned pass);

/* Whether its last greeting timed out, so that a query need not wait for it as well. */
bool cw_members_is_silent(cw_members *members, size_t shard);

/* Ends every wait for another shard, now and from now on. */
void cw_members_interrupt(cw_members *members);
bool cw_members_are_stopping(const cw_members *members);

/* Appends the GreetingReply to a Greeting. It does not block. */
CW_MUST_USE cw_error *cw_members_answer(cw_members *members, const void *request, size_t size,
                                        cw_array *reply);
