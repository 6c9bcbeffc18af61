/** Small parts that screens share. */
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

import { copyText } from "./clipboard";

export function CopyButton(props: { label: string; text: () => string }) {
  const [outcome, setOutcome] = useState<string | null>(null);
  useEffect(() => {
    const timer = outcome ? setTimeout(() => setOutcome(null), 2000) : undefined;
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = async () => setOutcome((await copyText(props.text())) ? "Copied" : "Not allowed");
  return (
    <button aria-label={props.label} onClick={() => void copy()}>
      <span aria-live="polite">{outcome ?? props.label}</span>
    </button>
  );
}

/** A few choices side by side, as [value, text]. */
export function Segments<T extends string>(props: {
  label: string;
  value: T;
  options: readonly (readonly [T, string])[];
  onChange: (value: T) => void;
}) {
  return (
    <div class="segments" role="group" aria-label={props.label}>
      {props.options.map(([value, text]) => (
        <button
          key={value}
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

export function Checkbox(props: {
  label: string;
  value: boolean;
  onChange: (on: boolean) => void;
}) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.value}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

/** A caption above a control, in a toolbar. */
export function Field(props: { label: string; children: ComponentChildren }) {
  return (
    <div class="field">
      <span aria-hidden="true">{props.label}</span>
      {props.children}
    </div>
  );
}

export type Tone = "bad" | "warn" | "good" | "plain";

/** Each tone has a shape too, so that colour is never the only sign. */
export function Badge(props: { tone: Tone; children: ComponentChildren }) {
  return <span class={`badge ${props.tone}`}>{props.children}</span>;
}

/** Names and values, as in a tooltip. Those whose value is null are left out. */
export function Facts(props: {
  title?: ComponentChildren;
  facts: readonly (readonly [string, ComponentChildren])[];
}) {
  return (
    <>
      {props.title && <strong class="facts-title">{props.title}</strong>}
      <dl class="facts">
        {props.facts
          .filter(([, value]) => value != null)
          .map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </>
  );
}
