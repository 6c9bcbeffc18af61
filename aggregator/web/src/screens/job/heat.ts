/** The lateness heat map. Its cells are one bitmap, since a shape for each takes half a second. */
import { color } from "echarts/core";

import type { ChartOption } from "../../chart/Chart";
import type { Box, Plane } from "../../chart/Plane";
import type { Theme } from "../../theme";
import { GRID } from "./grid";
import { type Incident, lastsInto, type StepBin } from "./rows";

export interface Cell extends StepBin {
  first_rank: number;
  last_rank: number;
  rank: number;
  host: string | null;
  late_ms: number;
  late_percent: number | null;
}

/** The colours reach at least to this share of a step, so that a healthy job's noise stays pale. */
const LEAST_SCALE_PERCENT = 10;

const SHADES = 128;
const LEAST_FOR_GAPS = 12;
const MARGINS = { top: 36, bottom: 40 };

const ranksOf = (cell: Cell) =>
  cell.first_rank === cell.last_rank ? `${cell.rank}` : `${cell.first_rank}–${cell.last_rank}`;

/** Each text's place on an axis. */
const places = (texts: string[]) => new Map([...new Set(texts)].map((text, at) => [text, at]));

export type Role = "cause" | "victim" | undefined;

/** What the incidents of a cell's steps make of its rank. */
function rolesOf(cells: Cell[], incidents: Incident[]): Role[] {
  const cases = incidents.map((incident) => ({ incident, victims: new Set(incident.victims) }));
  return cells.map((cell) => {
    const during = cases.filter(({ incident }) => lastsInto(incident, cell));
    if (during.some(({ incident }) => incident.ranks.includes(cell.rank))) return "cause";
    return during.some(({ victims }) => victims.has(cell.rank)) ? "victim" : undefined;
  });
}

/** Where the cells are. The width follows the window. */
class Lattice implements Plane {
  readonly columns: Map<string, number>;
  readonly rows: Map<string, number>;
  readonly spots: [column: number, row: number][];
  readonly subject: string;
  readonly count: number;
  readonly height: number;
  width = 0;
  private readonly indexes: Map<number, number>;

  constructor(cells: Cell[]) {
    this.columns = places(cells.map((cell) => `${cell.first_step}`));
    this.rows = places([...cells].sort((a, b) => a.first_rank - b.first_rank).map(ranksOf));
    this.spots = cells.map((cell) => [
      this.columns.get(`${cell.first_step}`)!,
      this.rows.get(ranksOf(cell))!,
    ]);
    this.indexes = new Map(
      this.spots.map(([column, row], index) => [column * this.rows.size + row, index]),
    );
    this.subject = `${cells[0]?.first_step} ${[...this.rows.keys()].join()}`;
    this.count = cells.length;
    this.height = this.rows.size * Math.max(5, Math.min(26, Math.floor(340 / this.rows.size)));
  }

  private at(column: number, row: number): number | undefined {
    return row >= 0 && row < this.rows.size
      ? this.indexes.get(column * this.rows.size + row)
      : undefined;
  }

  itemAt([x, y]: [number, number]): number | undefined {
    const column = Math.floor(((x - GRID.left) / this.width) * this.columns.size);
    return this.at(column, Math.floor(((y - MARGINS.top) / this.height) * this.rows.size));
  }

  boxOf(index: number): Box {
    const [column, row] = this.spots[index]!;
    const edge = (line: number) => Math.round((line * this.width) / this.columns.size);
    const height = this.height / this.rows.size;
    return {
      left: GRID.left + edge(column),
      top: MARGINS.top + row * height,
      width: edge(column + 1) - edge(column),
      height,
    };
  }

  neighbour(index: number, right: number, down: number): number {
    const [column, row] = this.spots[index]!;
    return this.at(column + right, row + down) ?? index;
  }
}

function paint(lattice: Lattice, fills: string[]): HTMLCanvasElement {
  const canvas = document.createElement("canvas");
  const dot = Math.ceil(devicePixelRatio);
  [canvas.width, canvas.height] = [Math.max(1, lattice.width) * dot, lattice.height * dot];
  const pen = canvas.getContext("2d")!;
  pen.scale(dot, dot);
  const side = Math.min(lattice.width / lattice.columns.size, lattice.height / lattice.rows.size);
  const gap = side >= LEAST_FOR_GAPS ? 1 : 0;
  fills.forEach((fill, index) => {
    const { left, top, width, height } = lattice.boxOf(index);
    pen.fillStyle = fill;
    pen.fillRect(left - GRID.left, top - MARGINS.top, width - gap, height - gap);
  });
  return canvas;
}

function shadesOf(stops: string[]): string[] {
  return Array.from({ length: SHADES + 1 }, (_, shade) => color.lerp(shade / SHADES, stops));
}

export function pictureOf(cells: Cell[], incidents: Incident[], theme: Theme) {
  const lattice = new Lattice(cells);
  const roles = rolesOf(cells, incidents);
  const values = cells.map((cell) => Math.max(0, cell.late_percent ?? 0));
  const most = Math.ceil(Math.max(LEAST_SCALE_PERCENT, ...values));
  // A victim whose wait is not recorded seems to work, and must not look like the cause.
  const [heat, grey] = [shadesOf(theme.heat), shadesOf([theme.sunken, theme.series[7]!])];
  const fills = values.map(
    (value, index) =>
      (roles[index] === "victim" ? grey : heat)[Math.round((SHADES * value) / most)]!,
  );
  const axis = { type: "category", axisTick: { show: false }, axisLine: { show: false } } as const;
  const option: ChartOption = {
    grid: { ...GRID, ...MARGINS, outerBoundsMode: "none" },
    xAxis: {
      ...axis,
      name: "Step",
      nameLocation: "middle",
      nameGap: 24,
      data: [...lattice.columns.keys()],
    },
    yAxis: {
      ...axis,
      name: "Rank",
      nameLocation: "start",
      nameTextStyle: { align: "right" },
      inverse: true,
      data: [...lattice.rows.keys()],
    },
    visualMap: {
      min: 0,
      max: most,
      text: [`${most}% of a step late`, "On time"],
      orient: "horizontal",
      right: 0,
      top: 0,
      itemWidth: 10,
      hoverLink: false,
      seriesIndex: [],
      inRange: { color: theme.heat },
    },
    series: {
      type: "custom",
      coordinateSystem: "none",
      silent: true,
      data: values,
      renderItem: ({ dataIndex }, api) => {
        if (dataIndex > 0) return null;
        const width = (lattice.width = api.getWidth() - GRID.left - GRID.right);
        const image = paint(lattice, fills);
        return {
          type: "image",
          style: { image, x: GRID.left, y: MARGINS.top, width, height: lattice.height },
        };
      },
    },
  };
  return { option, roles, plane: lattice, height: lattice.height + MARGINS.top + MARGINS.bottom };
}
