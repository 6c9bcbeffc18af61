import { useMemo } from "preact/hooks";

import { Chart, type ChartOption } from "../../chart/Chart";
import { count, real, time, visible } from "../../format";
import { Facts } from "../../ui/controls";
import { amount, type Interval, largest, scaleFor } from "./figures";

/** A gauge is drawn as the mean of its levels, and all else as its growth. */
function heightOf(row: Interval): number | null {
  if (row.style !== "gauge") return row.value_per_s ?? row.count_per_s;
  return row.count_per_s && row.value_per_s != null ? row.value_per_s / row.count_per_s : null;
}

const middleMs = (row: Interval) => (Number(row.start_at) + Number(row.end_at)) / 2e6;

export function OverTime({ rows }: { rows: readonly Interval[] }) {
  const isGauge = rows[0]?.style === "gauge";
  const per = isGauge ? "" : "/s";
  const option = useMemo((): ChartOption => {
    const scale = scaleFor(largest(rows.map(heightOf)), rows[0]?.unit ?? null);
    const data = rows.map((row) => {
      const height = heightOf(row);
      return [middleMs(row), height == null ? "-" : height / scale.size];
    });
    return {
      grid: { left: 60, right: 20, top: 32, bottom: 44 },
      xAxis: { type: "time" },
      yAxis: { type: "value", name: visible(scale.name) + per },
      series: [{ type: "line", showSymbol: rows.length < 3, areaStyle: { opacity: 0.12 }, data }],
    };
  }, [rows, per]);
  return (
    <Chart
      label="Counter over time"
      option={option}
      height={260}
      pointAt="axis"
      tip={({ dataIndex }) => {
        const row = rows[dataIndex];
        return (
          row && (
            <Facts
              title={time(row.start_at)}
              facts={[
                [isGauge ? "Mean" : "Rate", amount(heightOf(row), row.unit) + per],
                ["Samples", `${real(row.count_per_s)}/s`],
                ["Ranks", count(row.ranks)],
              ]}
            />
          )
        );
      }}
    />
  );
}
