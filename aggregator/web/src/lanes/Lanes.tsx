import "./lanes.css";

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { Tip } from "../chart/Tip";
import { useTheme } from "../theme";
import { type Box, boxOf, type Geometry, stripsOf, ticksOf, xOf } from "./geometry";
import { useGestures } from "./gestures";
import { type Action, Menu } from "./Menu";
import { exactMs, type Lane, type Spot } from "./model";
import { type Look, paint } from "./paint";
import { lengthOf } from "./range";
import { Slider } from "./Slider";
import { LEAST_TIME_NS, type Picture } from "./usePicture";

export interface Props {
  /** Its name for screen readers and tests. */
  label: string;
  /** What its lanes are, such as "Ranks". */
  lanesLabel: string;
  picture: Picture;
  /** Drawn afresh when either is another object. */
  look: Look;
  weigh: (lane: Lane) => number;
  height: number;
  heading: (lane: Lane) => ComponentChildren;
  tip: (spot: Spot) => ComponentChildren;
  selected: Spot | null;
  onSelect: (spot: Spot | null) => void;
  actions: (spot: Spot | null) => Action[];
}

/** Tests find a bar's place on the picture's element. */
interface Surface extends HTMLDivElement {
  boxesOf?: (lane: string) => ({ name: string } & Partial<Box>)[];
}

const HEADING_HEIGHT = 15;

function useWidth(element: { current: HTMLElement | null }): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(element.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(element.current!);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return width;
}

function Outline(props: { box: Box | null; kind: string }) {
  if (!props.box) return null;
  const { x, y, width, height } = props.box;
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` };
  return <div class={`outline ${props.kind}`} style={style} />;
}

/** Where lanes are thinner than a line of text, only some have their heading. */
function Headings({ geometry, heading }: { geometry: Geometry; heading: Props["heading"] }) {
  const every = Math.ceil((HEADING_HEIGHT * geometry.strips.length) / geometry.height);
  return (
    <ul class="headings">
      {geometry.strips
        .filter((_, index) => index % every === 0)
        .map(({ lane, top, height }) => (
          <li key={lane.lane} style={{ top: `${top + height / 2}px` }}>
            {heading(lane)}
          </li>
        ))}
    </ul>
  );
}

/** Lanes of bars over time, with sliders, a tooltip, a menu, and keys for all of these. */
export function Lanes(props: Props) {
  const { picture, look, weigh, height } = props;
  const theme = useTheme();
  const surface = useRef<Surface>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(surface);
  const { lanes } = picture;
  const [[from, to], [first, end]] = [picture.time, picture.inView];
  const geometry = useMemo<Geometry>(
    () => ({
      width,
      height,
      time: [from, to],
      strips: stripsOf(lanes.slice(first, end), height, weigh),
    }),
    [width, height, from, to, lanes, first, end, weigh],
  );

  useLayoutEffect(() => {
    paint(canvas.current!, geometry, look, theme);
    surface.current!.boxesOf = (id) => {
      const strip = geometry.strips.find(({ lane }) => lane.lane === id);
      const bars = strip?.lane.bars ?? [];
      return bars.map((bar) => ({ name: bar.name, ...boxOf(geometry, strip!, bar) }));
    };
  }, [geometry, look, theme]);

  const boxAt = (spot: Spot | null) => {
    const strip = geometry.strips.find(({ lane }) => lane.lane === spot?.lane.lane);
    return strip && spot ? boxOf(geometry, strip, spot.bar) : null;
  };
  const { pointed, pointAt, menu, closeMenu, handlers } = useGestures(
    props,
    surface,
    geometry,
    boxAt,
  );
  const [isPointedAt, { setPointedAt }] = [Boolean(pointed ?? menu), picture];
  useLayoutEffect(() => {
    setPointedAt(isPointedAt);
    return () => setPointedAt(false);
  }, [isPointedAt, setPointedAt]);
  const anchor = lanes.flatMap((lane) => lane.bars?.find((bar) => bar.anchor) ?? [])[0];
  const tipAt = !menu && pointAt();

  return (
    <div class="lanes" style={{ "--height": `${height}px` }}>
      <Headings geometry={geometry} heading={props.heading} />
      <div
        ref={surface}
        class={pointed ? "surface pointing" : "surface"}
        role="application"
        aria-roledescription="timeline"
        aria-label={props.label}
        aria-description="Arrows walk the bars, Shift and an arrow pan, plus and minus zoom, Enter selects, and M opens the menu."
        tabIndex={0}
        {...handlers}
      >
        <canvas ref={canvas} />
        {anchor && <div class="anchor" style={{ left: `${xOf(geometry, anchor.end_ns)}px` }} />}
        <Outline box={boxAt(props.selected)} kind="selected" />
        <Outline box={boxAt(pointed)} kind="pointed" />
      </div>
      {lanes.length > 1 && (
        <Slider
          label={props.lanesLabel}
          isVertical
          total={lanes.length}
          least={1}
          value={picture.inView}
          onChange={picture.setInView}
          say={([a, b]) => `${lanes[a]?.title} to ${lanes[b - 1]?.title}`}
        />
      )}
      <span class="unit">Time (ms)</span>
      <div class="axis" aria-hidden="true">
        {ticksOf(geometry).map(([ns, text]) => (
          <span key={ns} style={{ left: `${xOf(geometry, ns)}px` }}>
            {text}
          </span>
        ))}
      </div>
      <span class="unit">
        {lengthOf(picture.inView) < lanes.length &&
          `${lengthOf(picture.inView)} of ${lanes.length} ${props.lanesLabel.toLowerCase()}`}
      </span>
      <Slider
        label="Time"
        total={picture.span}
        least={LEAST_TIME_NS}
        value={picture.time}
        onChange={picture.setTime}
        say={([a, b]) => `${exactMs(a)} to ${exactMs(b)}`}
      />
      {pointed && tipAt && (
        <Tip x={tipAt[0]} y={tipAt[1]}>
          {props.tip(pointed)}
        </Tip>
      )}
      {menu && (
        <Menu x={menu.x} y={menu.y} actions={props.actions(menu.spot)} onClose={closeMenu} />
      )}
    </div>
  );
}
