import { useView } from "../../api/useView";
import { visible } from "../../format";
import { navigate, useChoice, useParams } from "../../router";
import { Segments } from "../../ui/controls";
import { Link } from "../../ui/Link";
import { Panel } from "../../ui/Panel";
import { Select } from "../../ui/Select";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { Choice } from "./Choice";
import { Comparison } from "./Comparison";
import { Coverage } from "./Coverage";
import { Projection } from "./Projection";
import { Report } from "./Report";
import { Results } from "./Results";
import { Runs } from "./Runs";

type System = Record<string, unknown> & { system: string };

const PARTS = [
  ["coverage", "Coverage"],
  ["results", "Results"],
  ["compare", "Compare"],
  ["projection", "Projection"],
  ["runs", "Runs"],
] as const;

function SystemLink({ system }: System) {
  return (
    <Link screen="benchmarks" params={{ system }}>
      {visible(system)}
    </Link>
  );
}

function OneSystem({ system, systems }: { system: string; systems: readonly string[] }) {
  const { memory, part: given } = useParams();
  const [part, setPart] = useChoice("part", [
    "coverage",
    "results",
    "compare",
    "projection",
    "runs",
  ]);
  return (
    <>
      <div class="toolbar">
        <Select
          label="System"
          value={system}
          none="All systems"
          options={systems.map((value) => ({ value }))}
          onChange={(name) => navigate("benchmarks", { system: name, part: name && given })}
        />
        <Choice
          label="Memory"
          name="memory"
          value={memory}
          choices={["accelerator", "host"]}
          none="The system's"
        />
        <Segments label="Part" value={part} options={PARTS} onChange={setPart} />
        <Report key={system} system={system} />
      </div>
      <div key={system}>
        {part === "coverage" && <Coverage system={system} />}
        {part === "results" && <Results system={system} />}
        {part === "compare" && <Comparison system={system} systems={systems} />}
        {part === "projection" && <Projection system={system} />}
        {part === "runs" && <Runs system={system} />}
      </div>
    </>
  );
}

export function Benchmarks() {
  const { system } = useParams();
  const systems = useView<System>("bench-systems", {});
  if (system)
    return (
      <OneSystem system={system} systems={systems.data?.rows.map((row) => row.system) ?? []} />
    );
  const empty = (
    <>
      <code>commwatch bench plan</code> writes the script for an acceptance test, and{" "}
      <code>commwatch bench import LOG... --system NAME</code> reads its logs.
    </>
  );
  return (
    <Panel title="Systems" hint="Those whose collective benchmarks have been imported.">
      <Loaded answer={systems} emptyTitle="No benchmarks yet" empty={empty}>
        {(_, data) => (
          <Table<System>
            label="Systems"
            id="systems"
            data={data}
            columns={[
              { name: "system", cell: SystemLink },
              "memory",
              "nodes",
              "ranks",
              "logs",
              "runs",
              "failed",
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
