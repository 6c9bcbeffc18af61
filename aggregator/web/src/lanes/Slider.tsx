import { useRef } from "preact/hooks";

import { fit, lengthOf, moved, type Range } from "./range";

interface Props {
  /** Its handles are "LABEL, start", "LABEL" and "LABEL, end". */
  label: string;
  isVertical?: boolean;
  total: number;
  least: number;
  value: Range;
  onChange: (range: Range) => void;
  /** A range in words, for screen readers. */
  say: (range: Range) => string;
}

type Part = "start" | "body" | "end";

const KEYS: Record<string, number> = {
  ArrowLeft: -0.1,
  ArrowUp: -0.1,
  ArrowRight: 0.1,
  ArrowDown: 0.1,
  PageUp: -1,
  PageDown: 1,
  Home: -Infinity,
  End: Infinity,
};

/** Chooses a part of a whole. Its ends zoom, and its body pans. */
export function Slider(props: Props) {
  const { total, least, value, isVertical } = props;
  const track = useRef<HTMLDivElement>(null);
  const drag = useRef<{ at: number; value: Range } | null>(null);

  const change = (part: Part, [from, to]: Range, distance: number) => {
    const by = Math.max(-total, Math.min(total, distance));
    const next: Record<Part, Range> = {
      start: [Math.max(0, Math.min(to - least, Math.round(from + by))), to],
      body: moved([from, to], by),
      end: [from, Math.min(total, Math.max(from + least, to + by))],
    };
    props.onChange(fit(next[part], total, least));
  };
  const valueAt = (event: PointerEvent) => {
    const { x, y, width, height } = track.current!.getBoundingClientRect();
    return total * (isVertical ? (event.clientY - y) / height : (event.clientX - x) / width);
  };

  const handle = (part: Part) => (
    <div
      class={part}
      role="slider"
      tabIndex={0}
      aria-label={part === "body" ? props.label : `${props.label}, ${part}`}
      aria-orientation={isVertical ? "vertical" : "horizontal"}
      aria-valuemin={0}
      aria-valuemax={total}
      aria-valuenow={value[part === "end" ? 1 : 0]}
      aria-valuetext={props.say(value)}
      onPointerDown={(event) => {
        event.stopPropagation();
        event.currentTarget.setPointerCapture(event.pointerId);
        drag.current = { at: valueAt(event), value };
      }}
      onPointerMove={(event) => {
        if (drag.current) change(part, drag.current.value, valueAt(event) - drag.current.at);
      }}
      onLostPointerCapture={() => (drag.current = null)}
      onKeyDown={(event) => {
        const share = KEYS[event.key];
        if (!share || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        change(part, value, Math.sign(share) * Math.max(1, Math.abs(share) * lengthOf(value)));
      }}
    />
  );

  const percent = (amount: number) => `${(100 * amount) / total}%`;
  return (
    <div class={isVertical ? "slider vertical" : "slider"}>
      <div
        ref={track}
        class="track"
        onPointerDown={(event) => change("body", value, valueAt(event) - (value[0] + value[1]) / 2)}
      >
        <div
          class="chosen"
          style={{ "--from": percent(value[0]), "--length": percent(lengthOf(value)) }}
        >
          {handle("start")}
          {handle("body")}
          {handle("end")}
        </div>
      </div>
    </div>
  );
}
