import { useMemo } from "preact/hooks";

import { useView } from "../../api/useView";
import { Chart, type ChartOption } from "../../chart/Chart";
import { quantity, sentence, tick, words } from "../../format";
import { setParams } from "../../router";
import { type Theme, useTheme } from "../../theme";
import { Facts } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { GRID } from "./grid";
import { type Incident, lastsInto, type Period, span, type StepBin, stepsOf } from "./rows";

interface Bin extends StepBin {
  steps: number;
  duration_ms: number;
  longest_ms: number;
  communication_ms: number | null;
  wait_ms: number | null;
}

const BINS = 400;

function optionOf(
  bins: Bin[],
  incidents: Incident[],
  marked: string | undefined,
  theme: Theme,
): ChartOption {
  const [first, last] = [bins[0]!, bins.at(-1)!];
  const line = (name: string, color: string | undefined, of: (bin: Bin) => number | null) => ({
    type: "line" as const,
    name,
    color,
    showSymbol: bins.length <= 40,
    symbol: "circle",
    symbolSize: bins.length === 1 ? 10 : 5,
    emphasis: { disabled: true },
    data: bins.map((bin) => [Number(bin.first_step), of(bin)]),
  });
  // A job that has stopped did so in a step that it never finished.
  const end = Number(last.last_step) + 1;
  const shown = incidents.filter((each) => lastsInto(each, { ...first, last_step: end }));
  const from = (each: Incident) => Math.max(Number(each.onset_step), Number(first.first_step));
  const to = (each: Incident) => Math.min(Number(each.closed_step ?? end), end);
  const margin = bins.length === 1 ? 1 : 0;
  const label = { color: theme.bad, fontWeight: 600, position: "end", align: "left" } as const;
  const onsets = shown.map((each) => ({
    xAxis: from(each),
    name: words(each.kind),
    label: { ...label, formatter: "{b}" },
    lineStyle: { color: theme.bad, type: "solid" as const },
  }));
  const choice = marked
    ? [{ xAxis: Number(marked), label: { show: false }, lineStyle: { color: theme.text } }]
    : [];
  return {
    grid: { ...GRID, top: 48, bottom: 40 },
    legend: { top: 0, right: 0, selectedMode: false, icon: "roundRect", itemHeight: 4 },
    xAxis: {
      type: "value",
      name: "Step",
      nameLocation: "middle",
      nameGap: 24,
      min: Number(first.first_step) - margin,
      max: Math.max(Number(last.last_step), ...shown.map(from)) + margin,
      minInterval: 1,
      splitLine: { show: false },
      axisLabel: { formatter: (step) => String(step) },
    },
    yAxis: { type: "value", splitNumber: 4, axisLabel: { formatter: tick } },
    series: [
      {
        ...line("Step time", theme.series[0], (bin) => bin.duration_ms),
        markLine: { silent: true, symbol: "none", data: [...onsets, ...choice] },
        markArea: {
          silent: true,
          itemStyle: { color: theme.bad, opacity: 0.1 },
          data: shown.map((each) => [{ xAxis: from(each) }, { xAxis: to(each) }]),
        },
      },
      ...(bins.some((bin) => bin.wait_ms !== null)
        ? [
            {
              ...line("Waiting for others", theme.series[1], (bin) => bin.wait_ms),
              areaStyle: { opacity: 0.15 },
            },
          ]
        : []),
      ...(bins.some((bin) => bin.steps > 1)
        ? [
            {
              ...line("Longest step", theme.series[4], (bin) => bin.longest_ms),
              lineStyle: { width: 1 },
              z: 1,
            },
          ]
        : []),
    ],
  };
}

function BinFacts({ bin, incidents }: { bin: Bin; incidents: Incident[] }) {
  const ms = (value: number | null) => (value === null ? null : quantity(value, "ms"));
  const during = incidents.filter((each) => lastsInto(each, bin));
  return (
    <Facts
      title={span("Step", bin.first_step, bin.last_step)}
      facts={[
        ["Step time", ms(bin.duration_ms)],
        ["Longest step", bin.steps > 1 ? ms(bin.longest_ms) : null],
        ["Communicating", ms(bin.communication_ms)],
        ["Waiting for others", ms(bin.wait_ms)],
        ["Incident", during.map((each) => sentence(each.summary)).join(" ") || null],
      ]}
    />
  );
}

export function StepTimes({ period, incidents }: { period: Period; incidents: Incident[] }) {
  const { job, attempt, range, marked } = period;
  const answer = useView<Bin>("steps", { job, attempt, step: range, bins: BINS }, period.refreshMs);
  const bins = answer.data?.rows;
  const theme = useTheme();
  const option = useMemo(
    () => (bins?.length ? optionOf(bins, incidents, marked, theme) : {}),
    [bins, incidents, marked, theme],
  );
  return (
    <Panel
      title="Step time"
      hint="The mean over ranks, with incidents shaded. Click to choose a step for all screens."
      actions={
        (range ?? marked) && <button onClick={() => setParams({ step: null })}>All steps</button>
      }
    >
      <Loaded
        answer={answer}
        emptyTitle="No finished steps"
        empty="The Durations and Matrix screens need none."
      >
        {(rows) => (
          <Chart
            label="Step time"
            option={option}
            height={250}
            pointAt="axis"
            tip={({ dataIndex }) => <BinFacts bin={rows[dataIndex]!} incidents={incidents} />}
            onPick={({ dataIndex }) => setParams({ step: stepsOf(rows[dataIndex]!) })}
          />
        )}
      </Loaded>
    </Panel>
  );
}
