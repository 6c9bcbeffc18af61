import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const GAP = 14;

/** A box beside a point of the window, on whichever side has room. */
export function Tip(props: { x: number; y: number; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { style, offsetWidth, offsetHeight } = box.current!;
    const place = (at: number, size: number, room: number) =>
      `${Math.max(0, at + GAP + size < room ? at + GAP : at - GAP - size)}px`;
    style.left = place(props.x, offsetWidth, document.documentElement.clientWidth);
    style.top = place(props.y, offsetHeight, innerHeight);
  });
  return (
    <div ref={box} class="tip" role="tooltip" aria-live="polite">
      {props.children}
    </div>
  );
}
