/** One figure of each rank: both sides above, and the change below. */
import { useMemo } from "preact/hooks";

import { Chart, type ChartOption } from "../../chart/Chart";
import { AS_ONE_SHAPE, MOST_SHAPES, rankLabels } from "../../chart/many";
import { short } from "../../format";
import { type Theme, useTheme } from "../../theme";
import { BothSides, type Joined } from "../../ui/BothSides";
import { Facts } from "../../ui/controls";
import { type Figure, FIGURES } from "../durations/columns";
import { numberIn } from "./columns";

/** With more ranks than these, bars are too narrow for their numbers, and then too thin for pairs. */
const MOST_LABELLED = 12;
const MOST_PAIRS = 96;

function optionOf(rows: readonly Joined[], figure: Figure, theme: Theme): ChartOption {
  const data = (prefix: string) => rows.map((row) => numberIn(row, prefix + figure.name));
  const label = (sign: string) => ({
    show: rows.length <= MOST_LABELLED,
    position: "outside" as "top",
    color: theme.muted,
    fontSize: 11,
    formatter: ({ value }: { value: unknown }) =>
      typeof value === "number" ? `${value > 0 ? sign : ""}${short(value)}` : "",
  });
  const side = (name: string, prefix: string, color: string, isHollow: boolean) =>
    rows.length > MOST_PAIRS
      ? ({
          type: "line",
          name,
          color,
          data: data(prefix),
          showSymbol: false,
          lineStyle: { width: 1.5, type: isHollow ? "dotted" : "solid" },
        } as const)
      : ({
          type: "bar",
          name,
          data: data(prefix),
          label: label(""),
          barMaxWidth: 44,
          barGap: "8%",
          itemStyle: isHollow ? { color: `${color}40`, borderColor: color } : { color },
        } as const);
  const axisLabel = rankLabels(rows.length, 16);
  const ranks = { type: "category" as const, axisLabel, data: rows.map((row) => String(row.rank)) };
  const amounts = (name: string) => ({
    name: figure.unit ? `${name} (${figure.unit})` : name,
    nameTextStyle: { align: "left" as const },
    splitNumber: 3,
    axisLabel: { formatter: short },
  });
  const grid = { left: 64, right: 12, outerBoundsMode: "none" as const };
  const [better, worse] = [theme.series[4]!, theme.series[5]!];
  const [less, more] = figure.unit === "GB/s" ? [worse, better] : [better, worse];
  const changes = {
    type: "bar",
    name: "Change",
    xAxisIndex: 1,
    yAxisIndex: 1,
    barMaxWidth: 44,
    barCategoryGap: rows.length > MOST_PAIRS ? 0 : undefined,
  } as const;
  const ofSign = (color: string, keep: typeof Math.max) => ({
    ...changes,
    ...AS_ONE_SHAPE,
    color,
    barGap: "-100%",
    data: data("diff_").map((value) => value && keep(value, 0)),
  });
  const ofBothSigns = {
    ...changes,
    data: data("diff_"),
    label: label("+"),
    itemStyle: { color: ({ value }: { value: unknown }) => (Number(value) < 0 ? less : more) },
  };
  return {
    legend: { top: 0, right: 12, data: ["Baseline", "Comparison"], selectedMode: false },
    tooltip: { axisPointer: { type: "shadow" } },
    axisPointer: { link: [{ xAxisIndex: "all" }] },
    grid: [
      { ...grid, top: 36, height: 170 },
      { ...grid, top: 250, bottom: 44 },
    ],
    xAxis: [
      { ...ranks, axisLabel: { ...axisLabel, show: false } },
      { ...ranks, gridIndex: 1, name: "Rank", nameLocation: "middle", nameGap: 26 },
    ],
    yAxis: [
      amounts(figure.title),
      { ...amounts("Change"), gridIndex: 1, boundaryGap: ["12%", "12%"] },
    ],
    series: [
      side("Baseline", "baseline_", theme.muted, true),
      side("Comparison", "", theme.series[0]!, false),
      ...(rows.length > MOST_SHAPES
        ? [ofSign(more, Math.max), ofSign(less, Math.min)]
        : [ofBothSigns]),
    ],
  };
}

export function ChangeChart(props: {
  rows: readonly Joined[];
  figure: Figure;
  onPick: (row: Joined) => void;
}) {
  const { rows, figure } = props;
  const theme = useTheme();
  const option = useMemo(() => optionOf(rows, figure, theme), [rows, figure, theme]);
  const tip = (row: Joined | undefined) =>
    row && (
      <>
        <Facts title={`Rank ${row.rank}`} facts={[]} />
        <BothSides label="Both sides" row={row} figures={FIGURES} />
      </>
    );
  return (
    <Chart
      label="Durations on both sides"
      option={option}
      height={410}
      pointAt="axis"
      walk={{ series: 2 }}
      tip={({ dataIndex }) => tip(rows[dataIndex])}
      onPick={({ dataIndex }) => rows[dataIndex] && props.onPick(rows[dataIndex])}
    />
  );
}
