import type { FunctionComponent } from "preact";

import { Benchmarks } from "./benchmarks/Benchmarks";
import { Compare } from "./compare/Compare";
import { Counters } from "./counters/Counters";
import { Durations } from "./durations/Durations";
import { Fleet } from "./fleet/Fleet";
import { Job } from "./job/Job";
import { Matrix } from "./matrix/Matrix";
import { Timeline } from "./timeline/Timeline";

/** What a screen about one job is given. It can be spread into a view's parameters. */
export type JobScope = { job: string; attempt: string | undefined };

export type Screen = { id: string; title: string } & (
  | { ofJob: FunctionComponent<JobScope>; hasSteps?: boolean }
  | { page: FunctionComponent }
);

/**
 * In the order of their tabs; the first is the home page. Above a screen `ofJob`, the shell offers
 * the job, the attempt and, if it `hasSteps`, the parameter `step`.
 */
export const SCREENS: readonly [Screen, ...Screen[]] = [
  { id: "fleet", title: "Fleet", page: Fleet },
  { id: "job", title: "Job", ofJob: Job, hasSteps: true },
  { id: "matrix", title: "Matrix", ofJob: Matrix, hasSteps: true },
  { id: "durations", title: "Durations", ofJob: Durations, hasSteps: true },
  { id: "timeline", title: "Timeline", ofJob: Timeline, hasSteps: true },
  { id: "compare", title: "Compare", page: Compare },
  { id: "counters", title: "Counters", ofJob: Counters, hasSteps: true },
  { id: "benchmarks", title: "Benchmarks", page: Benchmarks },
];
