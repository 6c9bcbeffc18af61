import { count } from "../../format";
import { State } from "../../ui/State";

export function TooMany({ calls }: { calls: number }) {
  return (
    <State kind="empty" title={`${count(calls)} operators are too many to pair`}>
      Choose one step on each side, or a group or a type.
    </State>
  );
}
