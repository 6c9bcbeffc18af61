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

/** A baseline of the same job has the comparison's attempt, unless it names one or this. */
const LATEST = "latest";

export function sidesOf(params: Params): Sides {
  const { job, attempt, step } = params;
  const isSameJob = (params.baseline ?? job) === job;
  const own = params["baseline-attempt"] ?? (isSameJob ? attempt : undefined);
  return {
    comparison: { job, attempt, step },
    baseline: {
      job: params.baseline ?? job,
      attempt: own === LATEST ? undefined : own,
      step: params["baseline-step"],
    },
  };
}

export function toParams({ baseline, comparison }: Sides): Patch {
  const wouldInherit = baseline.job === comparison.job && comparison.attempt;
  return {
    ...comparison,
    baseline: baseline.job,
    "baseline-attempt": baseline.attempt ?? (wouldInherit ? LATEST : undefined),
    "baseline-step": baseline.step,
  };
}

/** Left to itself, a view would give the baseline the comparison's steps. */
export function toScope(sides: Sides): Patch {
  return { ...toParams(sides), "baseline-step": sides.baseline.step ?? "all" };
}
