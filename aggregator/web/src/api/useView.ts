import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Patch } from "../router";
import { Store, useStore } from "../store";
import { ApiError, asker, type ViewData, viewPath } from "./client";
import { token } from "./session";

export interface Answer<Row> {
  /** While `loading`, this is still the answer to the same job's previous question, if any. */
  data: ViewData<Row> | null;
  /** With `data` beside it, a refresh has failed. */
  error: ApiError | null;
  loading: boolean;
}

interface Arrival<Row> {
  path: string;
  subject: string;
  data: ViewData<Row> | null;
  error: ApiError | null;
}

const RETRY_MS = 3000;

/** A slow answer is asked for less often, so that an open page never keeps the server busy. */
const REST_PER_WORK = 5;

/** How many answers the page waits for. Refreshes do not count. */
export const pending = new Store(0);

const round = new Store(0);

/** Asks again for everything on screen. */
export function refreshAll(): void {
  round.set(round.value + 1);
}

interface Poll {
  /** Takes up the refreshes again, once `everyMs` is no longer 0. */
  resume: () => void;
  stop: () => void;
}

/** Asks now, and again as long as `everyMs` or a passing failure calls for. */
function poll<Row>(
  path: string,
  everyMs: { current: number },
  take: (outcome: ViewData<Row> | ApiError) => void,
): Poll {
  const abort = new AbortController();
  const question = asker<Row>(path, abort.signal);
  let timer: number | undefined;
  let isPaused = false;
  const askWhenSeen = (isRefresh: boolean) => {
    isPaused = isRefresh && !everyMs.current;
    if (isPaused) return;
    if (!document.hidden) return void ask(isRefresh);
    document.addEventListener("visibilitychange", () => askWhenSeen(isRefresh), {
      once: true,
      signal: abort.signal,
    });
  };
  const ask = async (isRefresh: boolean) => {
    const began = performance.now();
    const outcome = await question().catch((error: ApiError) => error);
    if (abort.signal.aborted) return;
    // What was paused meanwhile must not move.
    if (!isRefresh || everyMs.current) take(outcome);
    const restMs = Math.max(everyMs.current, REST_PER_WORK * (performance.now() - began));
    const isRetry = outcome instanceof ApiError && outcome.isPassing;
    timer = setTimeout(() => askWhenSeen(isRefresh || !isRetry), isRetry ? RETRY_MS : restMs);
  };
  void ask(false);
  return {
    resume: () => {
      if (isPaused) askWhenSeen(true);
    },
    stop: () => {
      isPaused = false;
      abort.abort();
      clearTimeout(timer);
    },
  };
}

/**
 * A view's table, asked for again when its parameters change, and every `refreshMs` while that is
 * not 0. With null for the parameters nothing is asked.
 */
export function useView<Row>(view: string, params: Patch | null, refreshMs = 0): Answer<Row> {
  const path = params && viewPath(view, params);
  const subject = `${view} ${params?.job}`;
  const [last, setLast] = useState<Arrival<Row> | null>(null);
  const asked = useStore(round);
  const secret = useStore(token);
  const everyMs = useRef(refreshMs);
  everyMs.current = refreshMs;
  const polling = useRef<Poll>();

  useLayoutEffect(() => {
    if (path === null) return undefined;
    polling.current = poll<Row>(path, everyMs, (outcome) =>
      setLast((before) => {
        if (!(outcome instanceof ApiError)) return { path, subject, data: outcome, error: null };
        const kept = outcome.isPassing && before?.path === path ? before.data : null;
        return { path, subject, data: kept, error: outcome };
      }),
    );
    return polling.current.stop;
  }, [path, subject, asked, secret]);
  useLayoutEffect(() => polling.current?.resume(), [refreshMs]);

  const loading = path !== null && last?.path !== path;
  useLayoutEffect(() => {
    if (!loading) return undefined;
    pending.set(pending.value + 1);
    return () => pending.set(pending.value - 1);
  }, [loading]);

  const shown = path !== null && last?.subject === subject ? last : null;
  return { data: shown?.data ?? null, error: loading ? null : (shown?.error ?? null), loading };
}
