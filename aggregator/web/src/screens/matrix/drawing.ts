/** What ECharts is given to draw a picture. Senders run across and receivers down. */
import type { ChartOption } from "../../chart/Chart";
import { visible } from "../../format";
import type { Theme } from "../../theme";
import { cellLabel, LEAST_FOR_LINES, LEAST_FOR_NUMBER } from "./labels";
import {
  type Cell,
  isModelled,
  type Line,
  namesHosts,
  type Picture,
  ranksText,
} from "./picture";
import { inkOn, type Shades } from "./shades";

const MOST_SIDE = 640;
const MOST_CELL = 112;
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
function hatching(spacing: number): HTMLCanvasElement {
  const tile = document.createElement("canvas");
  tile.width = tile.height = spacing;
  const pen = tile.getContext("2d")!;
  for (let x = 0; x < spacing; x++) {
    pen.fillStyle = "#ffffffa0";
    pen.fillRect(x, spacing - 1 - x, 1, 1);
    pen.fillStyle = "#00000050";
    pen.fillRect((x + 1) % spacing, spacing - 1 - x, 1, 1);
  }
  return tile;
}

/** Runs of modelled cells in a column, as [x, first y, count]: far fewer shapes than cells. */
function modelledRuns(cells: readonly Cell[]): [number, number, number][] {
  const runs: [number, number, number][] = [];
  for (const { x, y } of cells.filter(isModelled)) {
    const last = runs.at(-1);
    if (last?.[0] === x && last[1] + last[2] === y) last[2]++;
    else runs.push([x, y, 1]);
  }
  return runs;
}

function overlay(
  name: string,
  runs: [number, number, number][],
  { cell, left, top }: Layout,
  z2: number,
  style: object,
) {
  return {
    type: "custom" as const,
    name,
    silent: true,
    data: runs,
    encode: { x: 0, y: 1 },
    renderItem: ({ dataIndex }: { dataIndex: number }) => {
      const [x, y, count] = runs[dataIndex]!;
      const shape = { x: left + x * cell, y: top + y * cell, width: cell, height: count * cell };
      return { type: "rect" as const, shape, style, z2 };
    },
  };
}

export function optionOf(
  picture: Picture,
  layout: Layout,
  shades: Shades,
  theme: Theme,
  selected: Cell | undefined,
): ChartOption {
  const { cells, senders, receivers } = picture;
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
    splitLine: { show: size >= 12, interval: 0, lineStyle: { color: theme.surface } },
    axisLabel: {
      fontSize: 11,
      width: MOST_LABEL,
      overflow: "truncate" as const,
      interval: 2 ** Math.max(0, Math.ceil(Math.log2(least / size))) - 1,
    },
  });
  const itemOf = (cell: Cell) => {
    const value = [cell.x, cell.y, shades.shadeOf(cell)];
    const colour = shades.colours[value[2]!]!;
    // The label's own ground keeps hatching from running through it.
    const label = { color: inkOn(colour), backgroundColor: colour };
    return size >= LEAST_FOR_NUMBER ? { value, label } : value;
  };
  const across = axis(senders, "Source", top, isSlanted ? 16 : widthOf(senders) + 6);
  return {
    grid: {
      show: true,
      left,
      top,
      width: size * senders.length,
      height: size * receivers.length,
      backgroundColor: theme.sunken,
      borderWidth: 0,
      outerBoundsMode: "none",
    },
    xAxis: {
      ...across,
      position: "top",
      axisLabel: { ...across.axisLabel, rotate: isSlanted ? -90 : 0 },
    },
    yAxis: { ...axis(receivers, "Destination", left, 16), inverse: true },
    visualMap: {
      show: false,
      seriesIndex: 0,
      min: 0,
      max: Math.max(1, shades.colours.length - 1),
      inRange: { color: shades.colours },
    },
    series: [
      {
        type: "heatmap",
        progressive: 0,
        data: cells.map(itemOf),
        itemStyle: size >= 12 ? { borderColor: theme.surface, borderWidth: 1 } : {},
        emphasis: { itemStyle: { borderColor: theme.text, borderWidth: 2 } },
        label: {
          show: size >= LEAST_FOR_NUMBER,
          fontSize: size >= LEAST_FOR_LINES ? 11 : 10,
          lineHeight: 14,
          padding: [0, 1],
          borderRadius: 3,
          formatter: ({ dataIndex }) => cellLabel(cells[dataIndex]!, size),
        },
      },
      overlay("modelled", modelledRuns(cells), layout, 1, {
        fill: { image: hatching(size >= 12 ? 8 : 5), repeat: "repeat" },
      }),
      overlay("selected", selected ? [[selected.x, selected.y, 1]] : [], layout, 9, {
        fill: "none",
        stroke: theme.text,
        lineWidth: 3,
      }),
    ],
  };
}
