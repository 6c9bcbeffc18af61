import { useMemo } from "preact/hooks";

import { useView } from "../../api/useView";
import { Chart, type ChartOption } from "../../chart/Chart";
import { quantity, tick } from "../../format";
import { navigate, useChoice } from "../../router";
import { type Theme, useTheme } from "../../theme";
import { Facts, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded, State } from "../../ui/State";
import { Table } from "../../ui/Table";
import { useIsDue } from "../../ui/turns";
import { GRID } from "./grid";
import type { Period } from "./rows";

interface Row {
  rank: number;
  computing_us: number | null;
  communication_us: number | null;
  overlapped_us: number | null;
  not_overlapped_us: number | null;
  free_us: number | null;
  overlap_percent: number | null;
  stage_us: number | null;
  bubble_us: number | null;
  basis: string | null;
}

/** Parts that stack up to a rank's time, with their places in the palette. */
const PARTS: [string, number, (row: Row) => number | null][] = [
  ["Computing alone", 0, (row) => row.computing_us && row.computing_us - (row.overlapped_us ?? 0)],
  ["Overlapped", 2, (row) => row.overlapped_us],
  ["Communication alone", 1, (row) => row.not_overlapped_us],
  ["Communication, overlap unknown", 3, (row) => (row.basis ? null : row.communication_us)],
  ["Free", 7, (row) => row.free_us],
];

/** Bars would be thinner than a pixel or two. */
const MOST_BARS = 128;

function optionOf(rows: Row[], theme: Theme): ChartOption {
  const parts = PARTS.filter(([, , of]) => rows.some((row) => of(row) !== null));
  const shape =
    rows.length > MOST_BARS
      ? ({
          type: "line",
          showSymbol: false,
          lineStyle: { width: 0 },
          areaStyle: { opacity: 1 },
        } as const)
      : ({ type: "bar", barMaxWidth: 56, barCategoryGap: "22%" } as const);
  return {
    grid: { ...GRID, top: 36, bottom: 40 },
    legend: {
      top: 0,
      right: 0,
      selectedMode: false,
      icon: "roundRect",
      itemWidth: 12,
      itemHeight: 12,
    },
    xAxis: {
      type: "category",
      name: "Rank",
      nameLocation: "middle",
      nameGap: 24,
      data: rows.map((row) => row.rank),
      axisLabel: { interval: 2 ** Math.max(0, Math.ceil(Math.log2(rows.length / 32))) - 1 },
    },
    yAxis: { type: "value", axisLabel: { formatter: (us) => tick(us / 1000) } },
    series: parts.map(([name, color, of]) => ({
      ...shape,
      name,
      stack: "time",
      color: theme.series[color],
      emphasis: { disabled: true },
      data: rows.map((row) => of(row) ?? 0),
    })),
  };
}

function RankFacts({ row }: { row: Row }) {
  const ms = (us: number | null) => (us === null ? null : quantity(us / 1000, "ms"));
  return (
    <Facts
      title={`Rank ${row.rank}`}
      facts={[
        ["Computing", ms(row.computing_us)],
        ["Communication", ms(row.communication_us)],
        ["Overlapped", ms(row.overlapped_us)],
        ["Not overlapped", ms(row.not_overlapped_us)],
        ["Free", ms(row.free_us)],
        ["Overlap", row.overlap_percent === null ? null : quantity(row.overlap_percent, "%")],
        ["Basis", row.basis],
      ]}
    />
  );
}

export function Overlap({
  period: { job, attempt, range, marked, refreshMs },
}: {
  period: Period;
}) {
  const [form, setForm] = useChoice("overlap", ["chart", "table"]);
  const step = range ?? marked;
  const [isDue, place] = useIsDue();
  const answer = useView<Row>("overlap", isDue ? { job, attempt, step } : null, refreshMs);
  const ranks = answer.data?.rows;
  const theme = useTheme();
  const option = useMemo(() => optionOf(ranks ?? [], theme), [ranks, theme]);
  return (
    <Panel
      title="Overlap"
      hint={`How much communication hides behind compute, in ${step ? `step ${step}` : "all steps"}.`}
      actions={
        <Segments
          label="Show as"
          value={form}
          onChange={setForm}
          options={[
            ["chart", "Chart"],
            ["table", "Table"],
          ]}
        />
      }
    >
      <div ref={place} />
      <Loaded answer={answer} empty="No rank has records here. Choose other steps.">
        {(rows, data) =>
          !rows.some((row) => row.computing_us ?? row.communication_us) ? (
            <State kind="empty" title="No times">
              This source says what was called, but not for how long. A collector or a profiler's
              trace does.
            </State>
          ) : form === "table" ? (
            <Table
              label="Overlap"
              id="overlap"
              data={data}
              columns={[
                "rank",
                "computing_us",
                "communication_us",
                "overlapped_us",
                "not_overlapped_us",
                "free_us",
                "overlap_percent",
                "stage_us",
                "bubble_us",
                "basis",
              ]}
            />
          ) : (
            <Chart
              label="Overlap"
              option={option}
              height={260}
              pointAt="axis"
              tip={({ dataIndex }) => <RankFacts row={rows[dataIndex]!} />}
              onPick={({ dataIndex }) => navigate("timeline", { rank: rows[dataIndex]!.rank })}
            />
          )
        }
      </Loaded>
    </Panel>
  );
}
