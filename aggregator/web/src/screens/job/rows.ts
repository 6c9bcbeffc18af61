/** What several parts of the Job screen read. */
import type { Int } from "../../api/json";

export interface Hop {
  rank: number;
  waits_for: number | null;
  group: string | null;
  op: string | null;
  seq: Int | null;
  wait_ms: number | null;
}

export interface Incident {
  id: string;
  kind: string;
  state: "open" | "closed";
  summary: string;
  evidence: string | null;
  next_step: string | null;
  confidence: string | null;
  side: string | null;
  group: string | null;
  ranks: number[];
  victims: number[];
  links: [number, number][];
  devices: { rank: number; host: string | null; device: number | null }[];
  chain: Hop[];
  onset_at: Int | null;
  closed_at: Int | null;
  onset_step: Int | null;
  opened_step: Int | null;
  closed_step: Int | null;
  recoverable_percent: number | null;
  recoverable_s: number | null;
  device_hours_lost: number | null;
}

/** What the charts are of. A single step does not narrow them: it is marked in them. */
export interface Period {
  job: string;
  attempt: string | undefined;
  range: string | undefined;
  marked: string | undefined;
  refreshMs: number;
}

export interface StepBin {
  first_step: Int;
  last_step: Int;
}

/** As the parameter `step` takes it. */
export function stepsOf(bin: StepBin): string {
  return bin.first_step === bin.last_step
    ? `${bin.first_step}`
    : `${bin.first_step}:${bin.last_step}`;
}

/** Such as "Step 3" and "Ranks 8–15". */
export function span(word: string, first: Int, last: Int): string {
  return first === last ? `${word} ${first}` : `${word}s ${first}–${last}`;
}

export function lastsInto({ onset_step, closed_step }: Incident, bin: StepBin): boolean {
  return (
    onset_step !== null &&
    onset_step <= bin.last_step &&
    (closed_step ?? Infinity) >= bin.first_step
  );
}
