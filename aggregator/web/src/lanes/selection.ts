/** Which bar is selected: the one that was clicked, or else the one that a jump has found. */
import { type Bar, findSpot, type Lane, type Spot } from "./model";
import type { Picture } from "./usePicture";

const NONE = "none";

/** An operation's own clock names it even after the ranks have been aligned anew. */
function idOf(bar: Bar, lane: Lane): string {
  return `${bar.started_at ?? bar.start_ns}:${bar.row}:${lane.lane}`;
}

export function select(picture: Picture, spot: Spot | null): void {
  const { find, pick } = picture.state;
  if (spot) picture.set({ pick: idOf(spot.bar, spot.lane) });
  else if (find ?? pick) picture.set({ pick: find && NONE });
}

export function selectedIn({ lanes, state }: Picture): Spot | null {
  const { pick, find, on, peer } = state;
  if (pick) {
    const own = lanes.filter(({ lane }) => pick.endsWith(`:${lane}`));
    return findSpot(own, (bar, lane) => !bar.merged && idOf(bar, lane) === pick);
  }
  if (!find) return null;
  const own = lanes.filter(({ rank }) => on === undefined || String(rank) === on);
  return findSpot(own, (bar) => bar.found && (peer === undefined || String(bar.peer) === peer));
}
