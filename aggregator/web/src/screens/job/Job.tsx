import "./job.css";

import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { count, duration, quantity, UNKNOWN } from "../../format";
import { useParams } from "../../router";
import { Failure, NotesAbove } from "../../ui/State";
import { Tiles } from "../../ui/Tiles";
import type { JobScope } from "..";
import { JobState, TOP_EVERY_MS, type TopRow } from "../fleet/top";
import { Incidents } from "./Incidents";
import { Lateness } from "./Lateness";
import { Overlap } from "./Overlap";
import { Findings, type ReportLine, Verdict } from "./Report";
import type { Incident, Period } from "./rows";
import { StepTimes } from "./StepTimes";

const NONE: Incident[] = [];

function Now({ row }: { row: TopRow }) {
  return (
    <Tiles
      label="The job now"
      tiles={[
        ["State", <JobState key="state" row={row} />],
        ["Ranks", count(row.ranks)],
        ["Latest step", String(row.step ?? UNKNOWN)],
        ["Recent step time", duration(row.step_time_ms)],
        ["Waiting for others", quantity(row.waiting_percent, "%")],
        ["Records lost", count(row.dropped), row.dropped > 0],
      ]}
    />
  );
}

export function Job(scope: JobScope) {
  const { step } = useParams();
  const now = useView<TopRow>("top", scope.attempt ? null : { job: scope.job }, TOP_EVERY_MS).data
    ?.rows[0];
  const { refreshMs } = usePace();
  const report = useView<ReportLine>("report", scope, refreshMs);
  const listing = useView<Incident>("incidents", scope, refreshMs);
  const incidents = listing.data?.rows ?? NONE;
  if (report.error?.status === 404) return <Failure error={report.error} />;

  const isRange = step?.includes(":");
  const period: Period = {
    ...scope,
    range: isRange ? step : undefined,
    marked: isRange ? undefined : step,
    refreshMs,
  };
  return (
    <>
      <Verdict report={report} incidents={incidents} />
      {now && <Now row={now} />}
      <NotesAbove.Provider value={report.data?.notes ?? []}>
        <Incidents answer={listing} />
        <StepTimes period={period} incidents={incidents} />
        {now?.step !== null && <Lateness period={period} incidents={incidents} />}
        <Overlap period={period} />
      </NotesAbove.Provider>
      <Findings report={report} />
    </>
  );
}
