import { useMemo } from "preact/hooks";

import { useView } from "../../api/useView";
import { Chart } from "../../chart/Chart";
import { quantity, visible } from "../../format";
import { navigate, setParams, useChoice, useParams } from "../../router";
import { useTheme } from "../../theme";
import { Facts, Segments } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { useIsDue } from "../../ui/turns";
import { type Cell, pictureOf, type Role } from "./heat";
import { type Incident, type Period, span, stepsOf } from "./rows";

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
  const [isDue, place] = useIsDue();
  const answer = useView<Cell>(
    "lateness",
    isDue ? { job, attempt, step: range, against, ...ranks } : null,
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
      <div ref={place} />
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
            plane={picture.plane}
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
