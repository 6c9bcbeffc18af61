import type { CustomSeriesRenderItemAPI, CustomSeriesRenderItemReturn } from "echarts";
import { color } from "echarts/core";
import { useMemo } from "preact/hooks";

import { useView } from "../../api/useView";
import { Chart, type ChartOption } from "../../chart/Chart";
import { quantity, visible } from "../../format";
import { navigate, setParams, useChoice, useParams } from "../../router";
import { type Theme, useTheme } from "../../theme";
import { Facts, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { GRID } from "./grid";
import { type Incident, lastsInto, type Period, span, type StepBin, stepsOf } from "./rows";

interface Cell extends StepBin {
  first_rank: number;
  last_rank: number;
  rank: number;
  host: string | null;
  late_ms: number;
  late_percent: number | null;
}

/** The colours reach at least to this share of a step, so that a healthy job's noise stays pale. */
const LEAST_SCALE_PERCENT = 10;

const LEAST_FOR_GAPS = 12;
const MARGINS = { top: 36, bottom: 40 };

const ranksOf = (cell: Cell) =>
  cell.first_rank === cell.last_rank ? `${cell.rank}` : `${cell.first_rank}–${cell.last_rank}`;

/** Each text's place on an axis. */
const places = (texts: string[]) => new Map([...new Set(texts)].map((text, at) => [text, at]));

type Role = "cause" | "victim" | undefined;

/** What the incidents of a cell's steps make of its rank. */
function rolesOf(cells: Cell[], incidents: Incident[]): Role[] {
  const cases = incidents.map((incident) => ({ incident, victims: new Set(incident.victims) }));
  return cells.map((cell) => {
    const during = cases.filter(({ incident }) => lastsInto(incident, cell));
    if (during.some(({ incident }) => incident.ranks.includes(cell.rank))) return "cause";
    return during.some(({ victims }) => victims.has(cell.rank)) ? "victim" : undefined;
  });
}

/** On whole pixels, so that no seams show between cells. */
function drawCell(
  api: CustomSeriesRenderItemAPI,
  fill: string,
  theme: Theme,
): CustomSeriesRenderItemReturn {
  const [x = 0, y = 0] = api.coord([api.value(0), api.value(1)]);
  const [width = 0, height = 0] = api.size!([1, 1]) as number[];
  const edge = (at: number) => Math.round(at + 1e-6);
  const [left, top] = [edge(x - width / 2), edge(y - height / 2)];
  const gap = Math.min(width, height) >= LEAST_FOR_GAPS ? 1 : 0;
  return {
    type: "rect",
    shape: {
      x: left,
      y: top,
      width: edge(x + width / 2) - left - gap,
      height: edge(y + height / 2) - top - gap,
    },
    style: { fill },
    emphasis: { style: { stroke: theme.text, lineWidth: 1.5 } },
  };
}

function pictureOf(cells: Cell[], incidents: Incident[], theme: Theme) {
  const roles = rolesOf(cells, incidents);
  const columns = places(cells.map((cell) => `${cell.first_step}`));
  const rows = places([...cells].sort((a, b) => a.first_rank - b.first_rank).map(ranksOf));
  const most = Math.ceil(
    Math.max(LEAST_SCALE_PERCENT, ...cells.map((cell) => cell.late_percent ?? 0)),
  );
  const axis = {
    type: "category",
    axisTick: { show: false },
    axisLine: { show: false },
    nameLocation: "middle",
  } as const;
  const option: ChartOption = {
    grid: { ...GRID, ...MARGINS },
    xAxis: { ...axis, name: "Step", nameGap: 24, data: [...columns.keys()] },
    yAxis: {
      ...axis,
      name: "Rank",
      nameLocation: "start",
      nameTextStyle: { align: "right" },
      inverse: true,
      data: [...rows.keys()],
    },
    visualMap: {
      dimension: 2,
      min: 0,
      max: most,
      text: [`${most}% of a step late`, "On time"],
      orient: "horizontal",
      right: 0,
      top: 0,
      itemWidth: 10,
      hoverLink: false,
      inRange: { color: theme.heat },
    },
    series: {
      // ECharts' own heat map is painted over many frames.
      type: "custom",
      encode: { x: 0, y: 1 },
      // A victim whose wait is not recorded seems to work, and must not look like the cause.
      renderItem: ({ dataIndex }, api) => {
        const grey = () =>
          color.lerp(Number(api.value(2)) / most, [theme.sunken, theme.series[7]!]);
        return drawCell(
          api,
          roles[dataIndex] === "victim" ? grey() : (api.visual("color") as string),
          theme,
        );
      },
      data: cells.map((cell) => [
        columns.get(`${cell.first_step}`)!,
        rows.get(ranksOf(cell))!,
        Math.max(0, cell.late_percent ?? 0),
      ]),
    },
  };
  const rowHeight = Math.max(5, Math.min(26, Math.floor(340 / rows.size)));
  return {
    option,
    roles,
    rows: rows.size,
    height: rows.size * rowHeight + MARGINS.top + MARGINS.bottom,
  };
}

function CellFacts({ cell, role }: { cell: Cell; role: Role }) {
  const isOne = cell.first_rank === cell.last_rank;
  return (
    <Facts
      title={`Rank ${cell.rank}, ${span("step", cell.first_step, cell.last_step)}`}
      facts={[
        ["Late by", quantity(cell.late_ms, "ms")],
        ["Of a step", quantity(cell.late_percent, "%")],
        ["Host", cell.host && visible(cell.host)],
        ["In the incident", role && (role === "cause" ? "the cause" : "a victim")],
        ["Latest of", isOne ? null : span("rank", cell.first_rank, cell.last_rank)],
      ]}
    />
  );
}

/** First to the cell's ranks, then to its steps, and at last to what that rank did then. */
function lookCloser(cell: Cell): void {
  if (cell.first_rank !== cell.last_rank) {
    setParams({ "first-rank": cell.first_rank, "last-rank": cell.last_rank });
  } else if (cell.first_step !== cell.last_step) {
    setParams({ step: stepsOf(cell) });
  } else {
    navigate("timeline", { rank: cell.rank, step: cell.first_step });
  }
}

export function Lateness({ period, incidents }: { period: Period; incidents: Incident[] }) {
  const { job, attempt, range, refreshMs } = period;
  const params = useParams();
  const [against, setAgainst] = useChoice("against", ["peers", "usual"]);
  const ranks = { "first-rank": params["first-rank"], "last-rank": params["last-rank"] };
  const answer = useView<Cell>(
    "lateness",
    { job, attempt, step: range, against, ...ranks },
    refreshMs,
  );
  const cells = answer.data?.rows;
  const theme = useTheme();
  const picture = useMemo(
    () => pictureOf(cells ?? [], incidents, theme),
    [cells, incidents, theme],
  );
  const actions = (
    <>
      {Object.values(ranks).some(Boolean) && (
        <button onClick={() => setParams({ "first-rank": null, "last-rank": null })}>
          All ranks
        </button>
      )}
      <Segments
        label="Measure against"
        value={against}
        onChange={setAgainst}
        options={[
          ["peers", "Against the median rank"],
          ["usual", "Against its own usual"],
        ]}
      />
    </>
  );
  return (
    <Panel
      title="Lateness"
      hint="How much longer each rank works in a step. An incident's victims are grey. Click to look closer."
      actions={actions}
    >
      <Loaded
        answer={answer}
        emptyTitle="No steps to compare ranks in"
        empty="The Durations screen shows who waits for whom without them."
      >
        {(rows) => (
          <Chart
            label="Lateness"
            option={picture.option}
            height={picture.height}
            walk={{ columnLength: picture.rows }}
            tip={({ dataIndex }) => (
              <CellFacts cell={rows[dataIndex]!} role={picture.roles[dataIndex]} />
            )}
            onPick={({ dataIndex }) => lookCloser(rows[dataIndex]!)}
          />
        )}
      </Loaded>
    </Panel>
  );
}
