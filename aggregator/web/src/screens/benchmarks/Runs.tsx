import { useView } from "../../api/useView";
import { Badge } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";

type Run = Record<string, unknown> & { status: string };

function Status({ status }: Run) {
  return (
    <Badge tone={status === "ok" ? "good" : status === "avg-only" ? "warn" : "bad"}>{status}</Badge>
  );
}

export function Runs({ system }: { system: string }) {
  return (
    <Panel title="Runs" hint="A run that failed fills no cell, and no projection rests on it.">
      <Loaded answer={useView<Run>("bench-runs", { system })} empty="Its logs hold no run.">
        {(_, data) => (
          <Table<Run>
            label="Runs"
            id="runs"
            data={data}
            columns={[
              "file",
              "run",
              "suite",
              "collective",
              { name: "hosts", title: "Nodes" },
              "ranks",
              "mask",
              "aggregation",
              "memory",
              { name: "status", cell: Status },
              { name: "failure", wraps: true },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
