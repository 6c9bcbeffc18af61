/** What the pointer and the keys do to a picture. */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { type Box, type Geometry, spotAt, timeAt } from "./geometry";
import type { Props } from "./Lanes";
import { findSpot, type Spot } from "./model";
import { lengthOf, moved, type Range, scaled, showing } from "./range";
import type { Picture } from "./usePicture";
import { walk, WALKING_KEYS } from "./walk";

type Point = [x: number, y: number];

const ZOOM = 1.6;
const PAN_SHARE = 0.1;
const WHEEL_PIXELS_PER_ZOOM = 120;
const PIXELS_PER_LINE = 40;
const DRAG_PIXELS = 4;

export function zoomBy(picture: Picture, notches: number, fixed?: number): void {
  picture.setTime(scaled(picture.time, ZOOM ** -notches, fixed));
}

export function zoomTo(picture: Picture, { bar }: Spot): void {
  picture.setTime(scaled([bar.start_ns, bar.end_ns], 1.25));
}

/** Returns whether the key is one that pans. */
function pan(picture: Picture, event: KeyboardEvent): boolean {
  const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!event.shiftKey || !(along ?? across)) return false;
  const by = (range: Range, sign: number) =>
    moved(range, sign * Math.ceil(PAN_SHARE * lengthOf(range)));
  if (along) picture.setTime(by(picture.time, along));
  if (across) picture.setInView(by(picture.inView, across));
  return true;
}

function reveal(picture: Picture, { lane, bar }: Spot): void {
  const { time, inView, lanes } = picture;
  const index = lanes.findIndex((each) => each.lane === lane.lane);
  if (bar.end_ns <= time[0] || bar.start_ns >= time[1])
    picture.setTime(showing(time, bar.start_ns));
  if (index < inView[0] || index >= inView[1]) picture.setInView(showing(inView, index));
}

export function useGestures(
  props: Props,
  surface: { current: HTMLElement | null },
  geometry: Geometry,
  boxAt: (spot: Spot | null) => Box | null,
) {
  const { picture } = props;
  const [mouse, setMouse] = useState<Point | null>(null);
  const [walked, setWalked] = useState<Spot | null>(null);
  const [menu, setMenu] = useState<{ x: number; y: number; spot: Spot | null } | null>(null);
  const drag = useRef<{ x: number; time: Range; hasMoved: boolean } | null>(null);

  const corner = () => surface.current!.getBoundingClientRect();
  const under = (x: number, y: number) => spotAt(geometry, x - corner().x, y - corner().y);
  // Finer bars may have taken the place of those that were walked.
  const cursor =
    walked &&
    findSpot(
      picture.lanes.filter(({ lane }) => lane === walked.lane.lane),
      (bar) => bar.row === walked.bar.row && bar.start_ns === walked.bar.start_ns,
    );
  const pointed = menu ? menu.spot : mouse ? under(...mouse) : cursor;
  const middleOf = (spot: Spot | null): Point | null => {
    const box = boxAt(spot);
    return box && [corner().x + box.x + box.width / 2, corner().y + box.y + box.height / 2];
  };

  const latest = useRef({ picture, geometry });
  latest.current = { picture, geometry };
  useLayoutEffect(() => {
    const element = surface.current!;
    const onWheel = (event: WheelEvent) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_LINE : 1);
      const fixed = timeAt(
        latest.current.geometry,
        event.clientX - element.getBoundingClientRect().x,
      );
      zoomBy(latest.current.picture, -pixels / WHEEL_PIXELS_PER_ZOOM, fixed);
    };
    // Having zoomed with the wheel, a reader pans without first clicking.
    const onAnyKey = (event: KeyboardEvent) => {
      const isFree = !event.defaultPrevented && !(event.target instanceof HTMLInputElement);
      if (isFree && element.matches(":hover") && pan(latest.current.picture, event)) {
        event.preventDefault();
      }
    };
    const abort = new AbortController();
    const { signal } = abort;
    element.addEventListener("wheel", onWheel, { passive: false, signal });
    document.addEventListener("keydown", onAnyKey, { signal });
    return () => abort.abort();
  }, [surface]);

  const focus = cursor ?? pointed ?? props.selected;
  const openMenu = () => {
    const [x, y] = middleOf(focus) ?? [corner().x, corner().y];
    setMenu({ x, y, spot: focus });
  };
  const walkBy = (key: string) => {
    const lanes = focus ? picture.lanes : picture.lanes.slice(...picture.inView);
    const next = walk(lanes, picture.time, focus, key);
    setMouse(null);
    setWalked(next);
    if (next) reveal(picture, next);
  };
  const select = (spot: Spot | null) =>
    spot?.bar.merged ? zoomTo(picture, spot) : props.onSelect(spot);
  const zoomAtFocus = (notches: number) => {
    const box = boxAt(focus);
    zoomBy(picture, notches, box ? timeAt(geometry, box.x + box.width / 2) : undefined);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    const act = {
      "+": () => zoomAtFocus(1),
      "=": () => zoomAtFocus(1),
      "-": () => zoomAtFocus(-1),
      "0": () => picture.setTime([0, picture.span]),
      Enter: () => select(focus),
      Escape: () => (cursor ? setWalked(null) : select(null)),
      m: openMenu,
      M: openMenu,
      ContextMenu: openMenu,
      F10: event.shiftKey ? openMenu : undefined,
    }[event.key];
    if (act) act();
    else if (!event.shiftKey && WALKING_KEYS.includes(event.key)) walkBy(event.key);
    else if (!pan(picture, event)) return;
    event.preventDefault();
  };

  const onPointerMove = (event: PointerEvent) => {
    const held = event.buttons === 1 ? drag.current : null;
    if (held && (held.hasMoved ||= Math.abs(event.clientX - held.x) > DRAG_PIXELS)) {
      surface.current!.setPointerCapture(event.pointerId);
      const share = (held.x - event.clientX) / geometry.width;
      picture.setTime(moved(held.time, share * lengthOf(held.time)));
    }
    setWalked(null);
    setMouse(held?.hasMoved ? null : [event.clientX, event.clientY]);
  };

  const handlers = {
    onKeyDown,
    onPointerMove,
    onPointerDown: (event: PointerEvent) => {
      drag.current = { x: event.clientX, time: picture.time, hasMoved: false };
    },
    onPointerLeave: () => setMouse(null),
    onClick: (event: MouseEvent) => {
      if (!drag.current?.hasMoved) select(under(event.clientX, event.clientY));
      drag.current = null;
    },
    onContextMenu: (event: MouseEvent) => {
      event.preventDefault();
      setMenu({ x: event.clientX, y: event.clientY, spot: under(event.clientX, event.clientY) });
    },
    onBlur: () => menu ?? setWalked(null),
  };
  const closeMenu = () => {
    setMenu(null);
    if (document.activeElement?.closest(".menu")) surface.current?.focus({ preventScroll: true });
  };
  return { pointed, pointAt: () => mouse ?? middleOf(cursor), menu, closeMenu, handlers };
}
