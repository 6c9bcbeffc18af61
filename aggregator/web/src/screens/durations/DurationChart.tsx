import { useMemo } from "preact/hooks";

import { Chart, type ChartOption } from "../../chart/Chart";
import { rankLabels } from "../../chart/many";
import { quantity, short } from "../../format";
import { seriesColour } from "../../lanes/colours";
import { Legend } from "../../lanes/parts";
import { fit, lengthOf, parseRange, rangeText } from "../../lanes/range";
import { Slider } from "../../lanes/Slider";
import { setParams, useParams } from "../../router";
import { type Theme, useTheme } from "../../theme";
import { Facts } from "../../ui/controls";
import { type DurationRow, type Figure, FIGURES } from "./columns";

/** Up to this many ranks, each figure has a bar of its own. Of more, the parts are stacked. */
const MOST_SIDE_BY_SIDE = 16;

/** Of more than this, bars would be hairlines, and become areas. */
const MOST_BARS = 128;

function figuresOf(rows: readonly DurationRow[]): Figure[] {
  const isStacked = rows.length > MOST_SIDE_BY_SIDE;
  const isSplit = rows.every((row) => row.transit_ms !== null && row.wait_ms !== null);
  // Synchronization is a part of the wait, and elapsed is the sum of the rest.
  const left = isStacked ? (isSplit ? ["elapsed_ms", "sync_ms"] : ["sync_ms"]) : [];
  const drawn = FIGURES.filter(
    ({ name, unit }) =>
      unit !== "GB/s" && !left.includes(name) && rows.some((row) => row[name] !== null),
  );
  return [...drawn.filter(({ unit }) => unit), ...drawn.filter(({ unit }) => !unit)];
}

/** Over stacked bars no hue stands out, so the wait ratio takes the text's. */
function colourOf({ name, colour }: Figure, rows: readonly DurationRow[], theme: Theme): string {
  const isPlain = name === "wait_ratio" && rows.length > MOST_SIDE_BY_SIDE;
  return isPlain ? theme.text : seriesColour(theme, colour);
}

function shapeOf({ name, unit }: Figure, ranks: number) {
  if (!unit) {
    const isWait = name === "wait_ratio";
    return {
      type: "line",
      yAxisIndex: 1,
      z: 5,
      symbol: isWait ? "circle" : "diamond",
      symbolSize: isWait ? 7 : 9,
      showSymbol: ranks <= MOST_BARS / 2,
      lineStyle: { width: ranks > MOST_BARS ? 1 : 2, type: isWait ? "solid" : "dashed" },
    } as const;
  }
  const bar = { type: "bar", barMaxWidth: 36, barCategoryGap: "28%" } as const;
  if (ranks <= MOST_SIDE_BY_SIDE) return { ...bar, barGap: "8%" };
  const stack = name === "elapsed_ms" ? name : "parts";
  if (ranks <= MOST_BARS) return { ...bar, stack, barGap: "-100%" };
  const area = { areaStyle: { opacity: 1 }, lineStyle: { width: 0 } };
  return { type: "line", stack, step: "middle", showSymbol: false, ...area } as const;
}

function optionOf(rows: readonly DurationRow[], figures: Figure[], theme: Theme): ChartOption {
  const series = figures.map((figure) => ({
    name: figure.title,
    color: colourOf(figure, rows, theme),
    emphasis: { disabled: true },
    data: rows.map((row) => row[figure.name]),
    ...shapeOf(figure, rows.length),
  }));
  return {
    grid: { left: 64, right: 48, top: 30, bottom: 44, outerBoundsMode: "none" },
    tooltip: { axisPointer: { type: "shadow" } },
    xAxis: {
      type: "category",
      name: "Rank ID",
      nameLocation: "middle",
      nameGap: 28,
      data: rows.map((row) => row.rank),
      axisLabel: rankLabels(rows.length, 16),
    },
    yAxis: [
      { type: "value", name: "Time (ms)", axisLabel: { formatter: short } },
      { type: "value", name: "Ratio", min: 0, max: 1, splitLine: { show: false } },
    ],
    series,
  };
}

export function DurationChart(props: { rows: DurationRow[]; onPick: (rank: number) => void }) {
  const theme = useTheme();
  const total = props.rows.length;
  const range = fit(parseRange(useParams().chart) ?? [0, total], total);
  const [from, to] = range;
  const rows = useMemo(() => props.rows.slice(from, to), [props.rows, from, to]);
  const figures = useMemo(() => figuresOf(rows), [rows]);
  const option = useMemo(() => optionOf(rows, figures, theme), [rows, figures, theme]);
  if (!figures.length && lengthOf(range) === total) return null;
  const tip = (row: DurationRow | undefined) =>
    row && (
      <Facts
        title={`Rank ${row.rank}`}
        facts={FIGURES.map(({ name, title, unit }) => [
          title,
          row[name] === null ? null : quantity(row[name], unit),
        ])}
      />
    );
  return (
    <div class="duration-chart">
      <Legend
        entries={figures.map((each) => [each.title, colourOf(each, rows, theme), !each.unit])}
      />
      <Chart
        label="Communication time by rank"
        option={option}
        height={300}
        pointAt="axis"
        tip={({ dataIndex }) => tip(rows[dataIndex])}
        onPick={({ dataIndex }) => props.onPick(rows[dataIndex]!.rank)}
      />
      {(total > MOST_SIDE_BY_SIDE || lengthOf(range) < total) && (
        <Slider
          label="Ranks in the chart"
          total={total}
          least={1}
          value={range}
          onChange={(next) =>
            setParams({ chart: lengthOf(next) < total && rangeText(next) }, { replace: true })
          }
          say={([a, b]) => `Ranks ${props.rows[a]?.rank} to ${props.rows[b - 1]?.rank}`}
        />
      )}
    </div>
  );
}
