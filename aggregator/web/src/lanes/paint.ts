/** Draws bars straight on a canvas: a chart library makes an object of each, and cannot keep up. */
import { count, visible } from "../format";
import type { Theme } from "../theme";
import { inkOn } from "./colours";
import { type Box, boxOf, type Geometry, type Strip, ticksOf, xOf } from "./geometry";
import type { Bar, Lane } from "./model";

export interface Look {
  colour: (bar: Bar, lane: Lane) => string;
  /** With it, bars that it does not take are drawn faint. */
  standsOut?: (bar: Bar) => boolean;
  /** Whether a lane's bars carry their names. By default they do. */
  hasNames?: (lane: Lane) => boolean;
}

const FAINT = 0.3;
const LEAST_FOR_TEXT = { width: 34, height: 12 };
const LEAST_FOR_CORNERS = 8;
const LETTER_WIDTH = 6.4;

function paintBackground(pen: CanvasRenderingContext2D, geometry: Geometry, theme: Theme): void {
  pen.fillStyle = theme.sunken;
  geometry.strips.forEach(({ top, height }, index) => {
    if (index % 2 === 0 && height >= 5) pen.fillRect(0, top, geometry.width, height);
  });
  pen.fillStyle = theme.line;
  for (const [ns] of ticksOf(geometry)) {
    pen.fillRect(Math.round(xOf(geometry, ns)), 0, 1, geometry.height);
  }
}

function paintName(pen: CanvasRenderingContext2D, box: Box, bar: Bar, ink: string): void {
  const name = bar.merged ? `${count(bar.merged)} merged` : visible(bar.name.slice(0, 200));
  const room = box.width - 8;
  const letters = Math.floor(room / LETTER_WIDTH);
  pen.fillStyle = ink;
  pen.fillText(
    name.length > letters ? `${name.slice(0, letters - 1)}…` : name,
    box.x + 4,
    box.y + box.height / 2 + 0.5,
    room,
  );
}

/** A merged bar is as strong as its slices are dense. */
function strengthOf(bar: Bar): number {
  if (bar.pending) return 0.55;
  if (!bar.merged) return 1;
  return 0.4 + 0.6 * Math.min(1, Number(bar.total_ns) / Math.max(1, bar.end_ns - bar.start_ns));
}

function paintStrip(
  pen: CanvasRenderingContext2D,
  geometry: Geometry,
  strip: Strip,
  look: Look,
  theme: Theme,
): void {
  const hasNames = look.hasNames?.(strip.lane) ?? true;
  let held = "";
  for (const bar of strip.lane.bars ?? []) {
    const box = boxOf(geometry, strip, bar);
    if (!box) continue;
    const colour = look.colour(bar, strip.lane);
    const isFaint = look.standsOut && !look.standsOut(bar);
    pen.globalAlpha = strengthOf(bar) * (isFaint ? FAINT : 1);
    if (colour !== held) pen.fillStyle = held = colour;
    // The gap tells apart two bars that touch.
    const width = box.width > 5 ? box.width - 1 : box.width;
    if (Math.min(width, box.height) < LEAST_FOR_CORNERS) {
      pen.fillRect(box.x, box.y, width, box.height);
    } else {
      pen.beginPath();
      pen.roundRect(box.x, box.y, width, box.height, 2);
      pen.fill();
    }
    if (hasNames && box.width >= LEAST_FOR_TEXT.width && box.height >= LEAST_FOR_TEXT.height) {
      const isPale = pen.globalAlpha < 0.7;
      pen.globalAlpha = 1;
      held = "";
      paintName(pen, box, bar, isFaint ? theme.muted : isPale ? theme.text : inkOn(colour));
    }
  }
}

export function paint(canvas: HTMLCanvasElement, geometry: Geometry, look: Look, theme: Theme) {
  canvas.width = Math.round(geometry.width * devicePixelRatio);
  canvas.height = Math.round(geometry.height * devicePixelRatio);
  if (!canvas.width) return;
  const pen = canvas.getContext("2d")!;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${theme.font}`;
  pen.textBaseline = "middle";
  paintBackground(pen, geometry, theme);
  for (const strip of geometry.strips) paintStrip(pen, geometry, strip, look, theme);
}
