import type { ComponentChildren } from "preact";

import { Panel } from "./Panel";
import { Loaded } from "./State";
import { useIsDue } from "./turns";

const UNASKED = { data: null, error: null, loading: true };

/** Stands in for the panel inside it, whose answers are costly, until it is that panel's turn. */
export function Later(props: { title: string; children: ComponentChildren }) {
  const [isDue, place] = useIsDue();
  if (isDue) return <>{props.children}</>;
  return (
    <Panel title={props.title}>
      <div ref={place}>
        <Loaded answer={UNASKED}>{() => null}</Loaded>
      </div>
    </Panel>
  );
}
