import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";

import { route } from "../router";
import { State } from "./State";

/** Keeps a fault in drawing one part from taking the rest of the page with it. */
export function Guard(props: { children: ComponentChildren }) {
  const [error, reset] = useErrorBoundary(reportError) as [unknown, () => void];
  useLayoutEffect(() => (error ? route.subscribe(reset) : undefined), [error, reset]);
  if (!error) return <>{props.children}</>;
  return (
    <State kind="error" title="The page could not draw this">
      Change a filter or load the page again. The CLI gives the same figures.
    </State>
  );
}

interface Props {
  /** Also its name for screen readers and tests. */
  title: string;
  /** A line on how to read it. */
  hint?: ComponentChildren;
  /** Controls, at the right of the title. */
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel(props: Props) {
  return (
    <section class="panel" aria-label={props.title}>
      <header>
        <div>
          <h2>{props.title}</h2>
          {props.hint && <p class="hint">{props.hint}</p>}
        </div>
        {props.actions && <div class="actions">{props.actions}</div>}
      </header>
      <Guard>{props.children}</Guard>
    </section>
  );
}
