import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";

import { Chart, type ChartOption } from "../../chart/Chart";
import { useTheme } from "../../theme";
import { size } from "./figures";

export interface Point<Row> {
  /** The name of its line. */
  line: string;
  /** A line of split groups is dashed. */
  mask?: string | null;
  bytes: number;
  value: number;
  range?: readonly [number, number];
  row: Row;
}

interface Props<Row> {
  label: string;
  axis: string;
  isLinear?: boolean;
  /** Made with useMemo. */
  points: readonly Point<Row>[];
  tip: (row: Row) => ComponentChildren;
}

/** A faint line for each end of a range. */
const ENDS = [0, 1] as const;

function linesOf<Row>(points: readonly Point<Row>[]): Point<Row>[][] {
  const lines = new Map<string, Point<Row>[]>();
  for (const point of points) {
    const line = lines.get(point.line) ?? [];
    line.push(point);
    lines.set(point.line, line);
  }
  return [...lines.values()].map((line) => line.sort((a, b) => Number(a.bytes) - Number(b.bytes)));
}

/** A figure against message size. */
export function SizeChart<Row>({ label, axis, isLinear, points, tip }: Props<Row>) {
  const theme = useTheme();
  const lines = useMemo(() => linesOf(points), [points]);
  const option = useMemo((): ChartOption => {
    const look = (line: Point<Row>[], index: number) =>
      ({
        type: "line",
        name: line[0]!.line,
        color: theme.series[index % theme.series.length],
      }) as const;
    const values = lines.map((line, index) => ({
      ...look(line, index),
      symbol: index < theme.series.length ? "circle" : "diamond",
      symbolSize: 7,
      showAllSymbol: true,
      lineStyle: { type: Number(line[0]!.mask) > 0 ? "dashed" : "solid" } as const,
      data: line.map((point) => [Math.log2(Number(point.bytes)), point.value]),
    }));
    const ranges = lines.flatMap((line, index) =>
      (line[0]!.range ? ENDS : []).map((end) => ({
        ...look(line, index),
        silent: true,
        showSymbol: false,
        lineStyle: { width: 1, opacity: 0.7 } as const,
        data: line.map((point) => [Math.log2(Number(point.bytes)), point.range?.[end]]),
      })),
    );
    return {
      grid: { left: 76, right: 32, top: 56, bottom: 44 },
      legend: { type: "scroll", top: 0 },
      xAxis: {
        type: "value",
        name: "Message size",
        nameLocation: "middle",
        nameGap: 28,
        scale: true,
        minInterval: 1,
        splitNumber: 10,
        axisLabel: { formatter: (power: number) => size(2 ** power) },
      },
      yAxis: { type: isLinear ? "value" : "log", name: axis },
      series: [...values, ...ranges],
    };
  }, [lines, axis, isLinear, theme]);
  if (!lines.length) return null;
  return (
    <Chart
      label={label}
      option={option}
      height={380}
      tip={({ seriesIndex, dataIndex }) => {
        const point = lines[seriesIndex]?.[dataIndex];
        return point && tip(point.row);
      }}
    />
  );
}
