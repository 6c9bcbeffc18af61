/** A picture's data and its state in the address. The whole is fetched once, and detail on demand. */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { usePace } from "../api/pace";
import { type Answer, pending, useView } from "../api/useView";
import { type How, type Params, type Patch, setParams, toQuery, useParams } from "../router";
import { keptSteps, type Lane } from "./model";
import { covers, fit, lengthOf, parseRange, type Range, rangeText, scaled } from "./range";

/** What a picture keeps in the address, after its prefix. All of it goes when the filters change. */
const NAMES = [
  "shown",
  "within",
  "zoom",
  "lanes",
  "align",
  "align-peer",
  "find",
  "on",
  "peer",
  "pick",
] as const;

export type PictureState = Partial<Record<(typeof NAMES)[number], Patch[string]>>;

export const FRESH: PictureState = Object.fromEntries(NAMES.map((name) => [name, null]));

export const LEAST_TIME_NS = 100;

/** A gesture must pause this long before its detail is fetched. */
const PAUSE_MS = 120;

/** What is found is zoomed in on, if it takes less of the whole than this. */
const LEAST_SHARE = 1 / 150;

export interface Picture {
  answer: Answer<Lane>;
  /** With the finest bars that are at hand. */
  lanes: Lane[];
  /** The view's parameters, with the steps that are drawn. */
  params: Patch;
  state: Params;
  set: (patch: PictureState, how?: How) => void;
  /** Whether the reader has zoomed, aligned or selected, so that it no longer follows the job. */
  isHeld: boolean;
  /** Nor does it move from under a tooltip or a menu. */
  setPointedAt: (is: boolean) => void;
  span: number;
  time: Range;
  setTime: (time: Range) => void;
  /** Indices into `lanes`. */
  inView: Range;
  setInView: (range: Range) => void;
}

function useAddress(prefix: string, filters: string): [Params, (patch: Patch, how?: How) => void] {
  const all = useParams();
  const state = Object.fromEntries(NAMES.map((name) => [name, all[prefix + name]]));
  const set = (patch: Patch, how?: How) => {
    const entries = Object.entries(patch).map(([name, value]) => [prefix + name, value] as const);
    setParams(Object.fromEntries(entries), how);
  };
  // A link or the Back button brings filters together with a state that suits them.
  const now = { filters, state: toQuery(state) };
  const before = useRef(now);
  const isStale = before.current.filters !== filters && before.current.state === now.state;
  useLayoutEffect(() => {
    before.current = now;
    if (isStale) set(FRESH, { replace: true });
  });
  return [isStale ? {} : state, set];
}

/**
 * The value, once it has stopped changing. Until then the page counts as loading. A value that
 * comes with a new `source` is no gesture's, and is taken at once.
 */
function useSettled(value: string, source: unknown): string {
  const [settled, settle] = useState(value);
  const before = useRef(source);
  useLayoutEffect(() => {
    const isGesture = before.current === source;
    before.current = source;
    if (value === settled || !isGesture) return settle(value);
    pending.set(pending.value + 1);
    const timer = setTimeout(() => settle(value), PAUSE_MS);
    return () => {
      clearTimeout(timer);
      pending.set(pending.value - 1);
    };
  }, [value, settled, source]);
  return settled;
}

/** A little more than `time`, with ends so round that a small move needs no new answer. */
function padded(time: Range): Range {
  const unit = 2 ** Math.floor(Math.log2(Math.max(1, lengthOf(time) / 4)));
  return [
    Math.max(0, Math.floor(time[0] / unit) - 1) * unit,
    (Math.ceil(time[1] / unit) + 1) * unit,
  ];
}

/** Clocks that nothing connects can lie more than 2^53 ns apart, which no pixel can tell. */
function withNumbers(lanes: Lane[]): Lane[] {
  if (typeof lanes[0]?.span_ns !== "bigint") return lanes;
  return lanes.map((lane) => ({
    ...lane,
    bars:
      lane.bars &&
      lane.bars.map((bar) => ({
        ...bar,
        start_ns: Number(bar.start_ns),
        end_ns: Number(bar.end_ns),
      })),
  }));
}

/** The answer for the part in view, where the whole has merged bars or none. */
function useDetail(query: Patch, whole: Answer<Lane>, inView: Range, time: Range | null) {
  const lanes = whole.loading ? [] : (whole.data?.rows.slice(...inView) ?? []);
  const isCoarse = (lane: Lane) => !lane.bars || (time && lane.bars.some((bar) => bar.merged));
  const part = lanes.some(isCoarse) && {
    window: time && rangeText(padded(time)),
    ranks: `${lanes[0]!.rank}:${lanes.at(-1)!.rank}`,
  };
  const wanted = part ? toQuery({ ...query, ...part }) : "";
  const settled = useSettled(wanted, whole.data);
  const asked = Object.fromEntries(new URLSearchParams(settled));
  const answer = useView<Lane>("lanes", settled ? asked : null);

  const last = useRef<{ of: unknown; answer: Answer<Lane>; time: Range | null } | null>(null);
  if (wanted && settled === wanted && !answer.loading) {
    last.current = { of: whole.data, answer, time: parseRange(asked.window) };
  }
  const held = wanted && last.current?.of === whole.data ? last.current : null;
  return held && { ...held.answer, covers: !held.time || (!!time && covers(held.time, time)) };
}

/** The lanes that are in view at first: those that came with bars, or some around what is found. */
function usualLanes(lanes: readonly Lane[], most: number): Range {
  const first = lanes.findIndex((lane) => lane.bars);
  const found = lanes.findIndex((lane) => lane.bars?.some((bar) => bar.found));
  const from = found >= first + most ? found - 1 : first;
  return [from, from + most];
}

function usualTime(lanes: readonly Lane[], span: number, rank: string | undefined): Range {
  const own = lanes.filter((lane) => rank === undefined || String(lane.rank) === rank);
  const found = own.flatMap((lane) => lane.bars?.filter((bar) => bar.found) ?? []);
  const [first] = found;
  if (!first) return [0, span];
  // The same call on the other ranks ends about then, and their waiting is what one looks for.
  const all = lanes.flatMap((lane) => lane.bars?.filter((bar) => bar.found) ?? []);
  const around: Range = [
    Math.min(...all.map((bar) => bar.start_ns)),
    Math.max(...all.map((bar) => bar.end_ns)),
  ];
  return first.end_ns - first.start_ns >= span * LEAST_SHARE ? [0, span] : scaled(around, 3);
}

/** `filters` are the view's. `prefix` tells two pictures on one screen apart. */
export function usePicture(filters: Patch, prefix: string, mostLanes: number): Picture {
  const [state, setState] = useAddress(prefix, toQuery({ ...filters, clocks: null }));
  const params = {
    ...filters,
    step: state.shown ?? filters.step,
    group: state.within ?? filters.group,
  };
  const query = {
    ...params,
    align: state.align,
    "align-peer": state["align-peer"],
    find: state.find,
    around: state.on,
  };
  const [isPointedAt, setPointedAt] = useState(false);
  const isHeld = Object.values(state).some(Boolean);
  const { refreshMs } = usePace();
  const whole = useView<Lane>("lanes", query, isHeld || isPointedAt ? 0 : refreshMs);
  const coarse = useMemo(() => withNumbers(whole.data?.rows ?? []), [whole.data]);
  const steps = keptSteps(coarse);

  const span = Math.max(LEAST_TIME_NS, Number(coarse[0]?.span_ns ?? 0));
  const usual = useMemo(
    () => ({ time: usualTime(coarse, span, state.on), lanes: usualLanes(coarse, mostLanes) }),
    [coarse, span, state.on, mostLanes],
  );
  const time = fit(
    state.zoom === "all" ? [0, span] : (parseRange(state.zoom) ?? usual.time),
    span,
    LEAST_TIME_NS,
  );
  const inView = fit(parseRange(state.lanes) ?? usual.lanes, coarse.length);

  // A live job moves on, so whatever refers to this picture names its steps.
  const drawn = { ...query, step: steps ?? params.step };
  const detail = useDetail(drawn, whole, inView, lengthOf(time) < span ? time : null);
  const [fine, isCovered] = [detail?.data?.rows, detail?.covers];
  const lanes = useMemo(() => {
    const bars = new Map(withNumbers(fine ?? []).map((lane) => [lane.lane, lane]));
    return coarse.map((lane) => {
      const finer = bars.get(lane.lane);
      return finer?.bars && (isCovered || !lane.bars) ? finer : lane;
    });
  }, [coarse, fine, isCovered]);

  const set = (patch: PictureState, how?: How) =>
    setState({ shown: (whole.loading ? null : steps) ?? state.shown, ...patch }, how);
  const isShown = whole.data && detail?.data && isCovered;
  return {
    answer: {
      ...whole,
      data: isShown ? { ...whole.data!, notes: detail.data!.notes } : whole.data,
      error: whole.error ?? detail?.error ?? null,
    },
    lanes,
    params: { ...params, step: drawn.step },
    state,
    set,
    isHeld,
    setPointedAt,
    span,
    time,
    setTime: (range) => {
      const next = fit(range, span, LEAST_TIME_NS);
      const isAll = lengthOf(next) === span;
      set({ zoom: isAll ? state.find && "all" : rangeText(next) }, { replace: true });
    },
    inView,
    setInView: (range) => set({ lanes: rangeText(fit(range, coarse.length)) }, { replace: true }),
  };
}
