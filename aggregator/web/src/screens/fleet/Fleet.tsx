import "./fleet.css";

import { isLive } from "../../api/pace";
import { useView } from "../../api/useView";
import { count } from "../../format";
import { useParams } from "../../router";
import { Tiles } from "../../ui/Tiles";
import { Hosts } from "./Hosts";
import { Jobs, OpenIncidents } from "./Jobs";
import { TOP_EVERY_MS, type TopRow } from "./top";

function Totals({ rows }: { rows: TopRow[] }) {
  const live = rows.filter(isLive);
  const stalled = rows.filter((row) => row.state === "stalled").length;
  const open = rows.reduce((sum, row) => sum + row.open_incidents, 0);
  return (
    <Tiles
      label="Totals"
      tiles={[
        ["Live jobs", count(live.length)],
        ["Their ranks", count(live.reduce((sum, row) => sum + row.ranks, 0))],
        ["Stalled jobs", count(stalled), stalled > 0],
        ["Open incidents", count(open), open > 0],
      ]}
    />
  );
}

export function Fleet() {
  const { all, find } = useParams();
  const top = useView<TopRow>("top", { all: Boolean(all ?? find) }, TOP_EVERY_MS);
  const rows = top.data?.rows ?? [];
  return (
    <>
      {rows.length > 0 && <Totals rows={rows} />}
      <Jobs top={top} />
      <OpenIncidents jobs={rows} />
      <Hosts />
    </>
  );
}
