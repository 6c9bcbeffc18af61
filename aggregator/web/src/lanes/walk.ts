/** Moving from bar to bar with the keyboard. */
import { type Bar, findSpot, type Lane, type Spot } from "./model";
import type { Range } from "./range";

function inOrder(lane: Lane): Bar[] {
  return [...(lane.bars ?? [])].sort((a, b) => a.start_ns - b.start_ns || a.row - b.row);
}

/** The nearest bar of the next lane that has any. The same call on another rank is nearest. */
function across(lanes: readonly Lane[], from: Spot, direction: number): Spot {
  const { type, seq, group, start_ns, end_ns } = from.bar;
  const distance = (bar: Bar) =>
    seq !== undefined && bar.seq === seq && bar.type === type && bar.group === group
      ? -1
      : Math.abs(bar.start_ns - start_ns) + Math.abs(bar.end_ns - end_ns);
  const start = lanes.findIndex(({ lane }) => lane === from.lane.lane);
  for (let at = start + direction, lane; (lane = lanes[at]); at += direction) {
    if (lane.bars?.length) {
      return { lane, bar: lane.bars.reduce((a, b) => (distance(b) < distance(a) ? b : a)) };
    }
  }
  return from;
}

export const WALKING_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "Home", "End"];

/** Where a key leads. With nowhere to start from, that is the first bar in view. */
export function walk(lanes: readonly Lane[], time: Range, from: Spot | null, key: string) {
  if (!from) return findSpot(lanes, (bar) => bar.end_ns > time[0] && bar.start_ns < time[1]);
  if (key === "ArrowUp" || key === "ArrowDown") {
    return across(lanes, from, key === "ArrowUp" ? -1 : 1);
  }
  const bars = inOrder(from.lane);
  const at = bars.indexOf(from.bar);
  const next = { Home: 0, End: bars.length - 1, ArrowLeft: at - 1 }[key] ?? at + 1;
  return { lane: from.lane, bar: bars[next] ?? from.bar };
}
