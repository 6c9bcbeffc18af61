import { useMemo } from "preact/hooks";

import { Chart, type ChartOption } from "../../chart/Chart";
import { AS_ONE_SHAPE, MOST_SHAPES, rankLabels } from "../../chart/many";
import { count, visible } from "../../format";
import { setParams } from "../../router";
import { useTheme } from "../../theme";
import { Facts } from "../../ui/controls";
import { amount, largest, scaleFor, type Statistic } from "./figures";

/** The sum of a gauge's levels means nothing. */
const heightOf = (row: Statistic) => (row.style === "gauge" ? row.mean : (row.value ?? null));

/** One counter on each rank that has it. */
export function ByRank(props: { rows: readonly Statistic[]; chosenRank: string | undefined }) {
  const { rows, chosenRank } = props;
  const theme = useTheme();
  const option = useMemo((): ChartOption => {
    const scale = scaleFor(largest(rows.map(heightOf)), rows[0]?.unit ?? null);
    const data = rows.map((row) => ({
      value: heightOf(row) == null ? "-" : Number(heightOf(row)) / scale.size,
      itemStyle: String(row.rank) === chosenRank ? { color: theme.warn } : undefined,
    }));
    const bars = { type: "bar", barMaxWidth: 48, barMinWidth: 1, barGap: "-100%" } as const;
    const chosen = data.flatMap(({ value, itemStyle }, at) =>
      itemStyle && rows.length > MOST_SHAPES ? [{ value: [at, value], itemStyle }] : [],
    );
    return {
      grid: { left: 60, right: 20, top: 32, bottom: 44, outerBoundsMode: "none" },
      xAxis: {
        type: "category",
        name: "Rank",
        nameLocation: "middle",
        nameGap: 28,
        data: rows.map((row) => String(row.rank)),
        axisLabel: rankLabels(rows.length, 8),
      },
      yAxis: { type: "value", name: visible(scale.name) },
      series: [
        { ...bars, ...AS_ONE_SHAPE, data },
        ...(chosen.length
          ? [{ ...bars, barMinWidth: 2, tooltip: { trigger: "none" as const }, data: chosen }]
          : []),
      ],
    };
  }, [rows, chosenRank, theme]);
  return (
    <Chart
      label="Counter by rank"
      option={option}
      height={260}
      pointAt="axis"
      onPick={({ dataIndex }) => setParams({ rank: rows[dataIndex]?.rank, name: rows[0]?.name })}
      tip={({ dataIndex }) => {
        const row = rows[dataIndex];
        return (
          row && (
            <Facts
              title={`Rank ${row.rank}`}
              facts={[
                ["Total", row.style === "gauge" ? null : amount(row.value, row.unit)],
                ["Count", count(row.count)],
                ["Mean", amount(row.mean, row.unit)],
                ["Max", amount(row.max, row.unit)],
                ["Rate", row.value_per_s == null ? null : `${amount(row.value_per_s, row.unit)}/s`],
              ]}
            />
          )
        );
      }}
    />
  );
}
