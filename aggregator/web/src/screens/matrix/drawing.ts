/** What ECharts is given to draw a picture. Senders run across and receivers down. */
import type { CustomSeriesOption } from "echarts";

import type { ChartOption } from "../../chart/Chart";
import type { Pixel } from "../../chart/items";
import { type Box, middleOf } from "../../chart/Plane";
import { visible } from "../../format";
import type { Theme } from "../../theme";
import { cellLabel, LEAST_FOR_LINES, LEAST_FOR_NUMBER } from "./labels";
import { type Cell, isModelled, type Line, namesHosts, type Picture, ranksText } from "./picture";
import { inkOn, type Shades } from "./shades";

const MOST_SIDE = 640;
const MOST_CELL = 112;
const LEAST_FOR_GAPS = 10;
const LEAST_REACH = 9;
const LETTER = 6.6;
const MOST_LABEL = 130;
const AXIS_NAME = 26;

export interface Layout {
  cell: number;
  left: number;
  top: number;
  width: number;
  height: number;
  isSlanted: boolean;
}

function labelsOf(lines: readonly Line[]): string[] {
  const byHost = namesHosts(lines);
  return lines.map((line) => (byHost && line.host ? visible(line.host) : ranksText(line.ranks)));
}

function widthOf(lines: readonly Line[]): number {
  return Math.min(MOST_LABEL, LETTER * Math.max(...labelsOf(lines).map((label) => label.length)));
}

/** Square cells of whole pixels, so that none is blurred. */
export function layoutOf({ senders, receivers }: Picture, room: number): Layout {
  const left = Math.ceil(widthOf(receivers)) + AXIS_NAME + 12;
  const side = Math.min(MOST_SIDE / receivers.length, (room - left - 12) / senders.length);
  const cell = Math.max(1, Math.floor(Math.min(MOST_CELL, side)));
  const isSlanted = widthOf(senders) > Math.max(cell - 6, 4 * LETTER);
  const top = (isSlanted ? Math.ceil(widthOf(senders)) : 12) + AXIS_NAME + 10;
  const [width, height] = [left + cell * senders.length + 12, top + cell * receivers.length + 4];
  return { cell, left, top, width, height, isSlanted };
}

/** A light and a dark stripe, so that it shows on any colour. */
function hatching(spacing: number, dot: number): HTMLCanvasElement {
  const tile = document.createElement("canvas");
  tile.width = tile.height = spacing * dot;
  const pen = tile.getContext("2d")!;
  pen.scale(dot, dot);
  for (let x = 0; x < spacing; x++) {
    pen.fillStyle = "#ffffffa0";
    pen.fillRect(x, spacing - 1 - x, 1, 1);
    pen.fillStyle = "#00000050";
    pen.fillRect((x + 1) % spacing, spacing - 1 - x, 1, 1);
  }
  return tile;
}

export function boxOf({ x, y }: Cell, { cell, left, top }: Layout): Box {
  return { left: left + x * cell, top: top + y * cell, width: cell, height: cell };
}

/** The cell under a pixel. A lone small one is also hit from a little beside it. */
export function cellAt(cells: readonly Cell[], layout: Layout, pixel: Pixel): number | undefined {
  const x = (pixel[0] - layout.left) / layout.cell - 0.5;
  const y = (pixel[1] - layout.top) / layout.cell - 0.5;
  let [nearest, least] = [-1, Math.max(0.5, LEAST_REACH / layout.cell)];
  cells.forEach((cell, at) => {
    const distance = Math.max(Math.abs(cell.x - x), Math.abs(cell.y - y));
    if (distance <= least) [nearest, least] = [at, distance];
  });
  return nearest < 0 ? undefined : nearest;
}

/** A pixel for each cell, to be enlarged: a rectangle for each would take ten times as long. */
function pixelsOf({ cells, senders, receivers }: Picture, shades: Shades): HTMLCanvasElement {
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [senders.length, receivers.length];
  const image = new ImageData(canvas.width, canvas.height);
  const pixels = new DataView(image.data.buffer);
  const colours = shades.colours.map((colour) => parseInt(`${colour.slice(1)}ff`, 16));
  for (const cell of cells) {
    pixels.setUint32(4 * (cell.y * senders.length + cell.x), colours[shades.shadeOf(cell)]!);
  }
  canvas.getContext("2d")!.putImageData(image, 0, 0);
  return canvas;
}

/** Cells that lie one below another. `end` is the row after the last. */
function runsOf(cells: readonly Cell[]): { x: number; y: number; end: number }[] {
  const runs: ReturnType<typeof runsOf> = [];
  for (const { x, y } of cells) {
    const last = runs.at(-1);
    if (last?.x === x && last.end === y) last.end++;
    else runs.push({ x, y, end: y + 1 });
  }
  return runs;
}

/** All cells as one bitmap, in the screen's own pixels. */
function paint(picture: Picture, size: number, shades: Shades, theme: Theme): HTMLCanvasElement {
  const canvas = document.createElement("canvas");
  const edge = (line: number) => Math.round(line * size * devicePixelRatio);
  const [columns, rows] = [picture.senders.length, picture.receivers.length];
  [canvas.width, canvas.height] = [edge(columns), edge(rows)];
  const pen = canvas.getContext("2d")!;
  pen.fillStyle = theme.sunken;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.imageSmoothingEnabled = false;
  if (picture.cells.length)
    pen.drawImage(pixelsOf(picture, shades), 0, 0, canvas.width, canvas.height);
  const spacing = size >= LEAST_FOR_GAPS ? 8 : 5;
  pen.fillStyle = pen.createPattern(hatching(spacing, Math.ceil(devicePixelRatio)), "repeat")!;
  for (const { x, y, end } of runsOf(picture.cells.filter(isModelled))) {
    pen.fillRect(edge(x), edge(y), edge(x + 1) - edge(x), edge(end) - edge(y));
  }
  if (size < LEAST_FOR_GAPS) return canvas;
  pen.fillStyle = theme.surface;
  for (let x = 1; x < columns; x++) pen.fillRect(edge(x), 0, devicePixelRatio, canvas.height);
  for (let y = 1; y < rows; y++) pen.fillRect(0, edge(y), canvas.width, devicePixelRatio);
  return canvas;
}

function labelSeries(
  { cells }: Picture,
  layout: Layout,
  shades: Shades,
  theme: Theme,
): CustomSeriesOption {
  const size = layout.cell;
  const texts = size >= LEAST_FOR_NUMBER ? cells.map((cell) => cellLabel(cell, size)) : [];
  return {
    type: "custom",
    coordinateSystem: "none",
    silent: true,
    data: texts.map((name) => ({ name })),
    renderItem: ({ dataIndex }) => {
      const cell = cells[dataIndex]!;
      const [x, y] = middleOf(boxOf(cell, layout));
      // The label's own ground keeps hatching from running through it.
      const ground = shades.colours[shades.shadeOf(cell)]!;
      const style = {
        text: texts[dataIndex],
        fill: inkOn(ground),
        backgroundColor: ground,
        fontFamily: theme.font,
        fontSize: size < LEAST_FOR_LINES ? 10 : /\n/.test(texts[dataIndex]!) ? 11 : 13,
        lineHeight: 14,
        align: "center",
        verticalAlign: "middle",
      } as const;
      return { type: "text", x, y, z2: 1, style };
    },
  };
}

export function optionOf(
  picture: Picture,
  layout: Layout,
  shades: Shades,
  theme: Theme,
): ChartOption {
  const { senders, receivers } = picture;
  const { cell: size, left, top, isSlanted } = layout;
  const axis = (lines: Line[], end: string, room: number, least: number) => ({
    type: "category" as const,
    data: labelsOf(lines),
    name: `${end} ${namesHosts(lines) ? "host" : "rank"}`,
    nameLocation: "middle" as const,
    nameGap: room - AXIS_NAME + 8,
    nameMoveOverlap: false,
    axisLine: { show: false },
    axisTick: { show: false },
    axisLabel: {
      fontSize: 11,
      hideOverlap: false,
      width: MOST_LABEL,
      overflow: "truncate" as const,
      interval: 2 ** Math.max(0, Math.ceil(Math.log2(least / size))) - 1,
    },
  });
  const [width, height] = [size * senders.length, size * receivers.length];
  const style = { image: paint(picture, size, shades, theme), x: left, y: top, width, height };
  const across = axis(senders, "Source", top, isSlanted ? 16 : widthOf(senders) + 6);
  return {
    grid: { left, top, width, height, outerBoundsMode: "none" },
    xAxis: {
      ...across,
      position: "top",
      axisLabel: { ...across.axisLabel, rotate: isSlanted ? -90 : 0 },
    },
    yAxis: { ...axis(receivers, "Destination", left, 16), inverse: true },
    series: [
      {
        type: "custom",
        coordinateSystem: "none",
        silent: true,
        data: [0],
        renderItem: () => ({ type: "image", style }),
      },
      labelSeries(picture, layout, shades, theme),
    ],
  };
}
