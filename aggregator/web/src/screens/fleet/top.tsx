/** The view `top`, which the Job screen reads too. */
import type { Int } from "../../api/json";
import { duration } from "../../format";
import { Badge, type Tone } from "../../ui/controls";

export interface OpenIncident {
  id: string;
  kind: string;
  summary: string;
  confidence: string | null;
  onset_at: Int | null;
  recoverable_percent: number | null;
  device_hours_lost: number | null;
}

export interface TopRow {
  job: string;
  state: string;
  stalled_s: number | null;
  ranks: number;
  step: Int | null;
  step_time_ms: number | null;
  waiting_percent: number | null;
  dropped: number;
  open_incidents: number;
  summary: string | null;
  incidents: OpenIncident[];
}

export const TOP_EVERY_MS = 2000;

const TONES: Record<string, Tone> = {
  running: "good",
  stalled: "bad",
  failed: "bad",
  silent: "warn",
};

export function JobState({ row }: { row: TopRow }) {
  const since =
    row.state === "stalled" && row.stalled_s ? ` ${duration(row.stalled_s * 1000)}` : "";
  return <Badge tone={TONES[row.state] ?? "plain"}>{row.state + since}</Badge>;
}
