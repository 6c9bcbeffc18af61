/** The ways to one operation, from wherever it is named. */
import type { Int } from "../../api/json";
import { callOf } from "../../lanes/model";
import { FRESH } from "../../lanes/usePicture";
import { navigate, type Patch, route, setParams } from "../../router";

export const THUMBNAIL = "Operator thumbnail";

export interface Operation {
  rank: number;
  group?: string;
  /** Its type, or else its name. */
  type: string;
  seq?: Int | null;
  step?: Int | null;
  peer?: number | null;
}

/** Brings a part of the screen into view, and the keyboard with it. */
export function bringUp(element: HTMLElement | null | undefined): void {
  element?.closest(".panel")?.scrollIntoView({ block: "nearest" });
  element?.focus({ preventScroll: true });
}

export function showInThumbnail(op: Operation): void {
  const { step, group, shown, within, align, "align-peer": peer } = route.value.params;
  const own = op.step?.toString();
  const steps = own === step ? undefined : own;
  // In a large job the group's members are far apart, and would not be in view together.
  const members = group ? undefined : op.group;
  // What the ranks are aligned on may lie in another step or group.
  const kept = steps === shown && members === within ? { align, "align-peer": peer } : null;
  setParams({
    ...FRESH,
    ...kept,
    shown: steps,
    within: members,
    find: callOf(op),
    on: op.rank,
    peer: op.peer,
  });
  bringUp(document.querySelector<HTMLElement>(`[role=application][aria-label="${THUMBNAIL}"]`));
}

/** `scope` has the job and attempt, and the steps to show if the operation is in none. */
export function showInTimeline(scope: Patch, op: Operation): void {
  const { job, attempt, step } = scope;
  const { rank, peer } = op;
  navigate("timeline", { job, attempt, step: op.step ?? step, rank, find: callOf(op), peer });
  scrollTo(0, 0);
}

/** Opens Durations with its filters set to the operation. */
export function findInCommunication(op: Operation): void {
  const { group, rank, peer } = op;
  const filters = { step: op.step ?? route.value.params.step, group };
  const call = callOf({ type: op.type, seq: op.seq });
  navigate("durations", { ...filters, op: call, find: callOf(op), on: rank, peer });
  scrollTo(0, 0);
}
