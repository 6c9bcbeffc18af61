/** The two sides of a comparison, as the address holds them and as views take them. */
import type { Params, Patch } from "../../router";

export type Side = {
  job: string | undefined;
  attempt: string | undefined;
  step: string | undefined;
};

export interface Sides {
  baseline: Side;
  comparison: Side;
}

export function sidesOf(params: Params): Sides {
  const { job, attempt, step } = params;
  const isSameJob = (params.baseline ?? job) === job;
  return {
    comparison: { job, attempt, step },
    baseline: {
      job: params.baseline ?? job,
      attempt: params["baseline-attempt"] ?? (isSameJob ? attempt : undefined),
      step: params["baseline-step"],
    },
  };
}

export function toParams({ baseline, comparison }: Sides): Patch {
  return {
    ...comparison,
    baseline: baseline.job,
    "baseline-attempt": baseline.attempt,
    "baseline-step": baseline.step,
  };
}

/** Left to itself, a view would give the baseline the comparison's steps. */
export function toScope(sides: Sides): Patch {
  return { ...toParams(sides), "baseline-step": sides.baseline.step ?? "all" };
}
