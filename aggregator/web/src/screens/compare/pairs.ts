import { type Answer, useView } from "../../api/useView";
import type { Patch } from "../../router";
import type { Joined } from "../../ui/BothSides";
import { numberIn } from "./columns";

/** More are too many to send or to read. */
const MOST_OPERATORS = 2000;

export interface Pairs {
  /** A row for each type of operator. */
  types: Answer<Joined>;
  /** On the side that has more of each type. */
  calls: number;
  /** Null if they are too many. */
  operators: Answer<Joined> | null;
}

/** One rank's operators on both sides, of one `type` or of all. They are counted first. */
export function usePairs(question: Patch | null, type?: string): Pairs {
  const types = useView<Joined>("op-stats", question);
  const calls = (types.data?.rows ?? [])
    .filter((row) => !type || row.op === type)
    .map((row) => Math.max(numberIn(row, "count") ?? 0, numberIn(row, "baseline_count") ?? 0))
    .reduce((sum, more) => sum + more, 0);
  const isCounted = question && types.data && !types.loading;
  const fits = calls <= MOST_OPERATORS;
  const asked = isCounted && fits ? { ...question, op: type ?? question.op } : null;
  const operators = useView<Joined>("ops", asked);
  const error = types.error ?? operators.error;
  return { types, calls, operators: fits ? { ...operators, error } : null };
}
