import { useView } from "../../api/useView";
import { useParams } from "../../router";
import { Badge, type Tone } from "../../ui/controls";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { Table } from "../../ui/Table";
import { Choice, Entry } from "./Choice";
import { secondsColumn, size } from "./figures";

const TONES = { met: "good", "against-rules": "warn", missing: "bad" } satisfies Record<
  string,
  Tone
>;
type Status = keyof typeof TONES;
const STATUSES = Object.keys(TONES) as Status[];

interface Cell {
  collective: string;
  dtype: string;
  size: string;
  mask: string;
  status: Status;
  size_bytes: number | null;
  latency_s: number | null;
  reason: string | null;
}

function sizeOf(cell: Cell): string {
  const isChosen = cell.size === "Optimal" && cell.size_bytes !== null;
  return isChosen ? `Optimal: ${size(cell.size_bytes)}` : cell.size;
}

export function Coverage({ system }: { system: string }) {
  const { unit, memory, status } = useParams();
  const answer = useView<Cell>("bench-coverage", { system, nodes: unit, memory });
  return (
    <Panel
      title="Coverage"
      hint="The cells of the acceptance test, and the result that fills each."
      actions={
        <>
          <Entry label="Nodes of the unit" name="unit" example="the largest run's" />
          <Choice label="Status" name="status" value={status} choices={STATUSES} none="Any" />
        </>
      }
    >
      <Loaded answer={answer}>
        {(cells, { columns }) => (
          <div class="stack">
            <div class="actions" role="group" aria-label="Totals">
              {STATUSES.map((each) => (
                <Badge key={each} tone={TONES[each]}>
                  {cells.filter((cell) => cell.status === each).length} {each}
                </Badge>
              ))}
            </div>
            <Table<Cell>
              label="Cells"
              id="cells"
              pageSize={80}
              data={{ rows: cells.filter((cell) => !status || cell.status === status), columns }}
              columns={[
                "collective",
                "dtype",
                { name: "size", cell: sizeOf },
                "mask",
                {
                  name: "status",
                  cell: (cell) => <Badge tone={TONES[cell.status]}>{cell.status}</Badge>,
                },
                secondsColumn("latency_s"),
                { name: "reason", wraps: true },
              ]}
            />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
