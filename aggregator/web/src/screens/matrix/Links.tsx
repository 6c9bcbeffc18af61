import { usePace } from "../../api/pace";
import { useView } from "../../api/useView";
import { type Patch, setParams } from "../../router";
import { type Joined, signed } from "../../ui/BothSides";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";
import { type ColumnSpec, Table } from "../../ui/Table";
import { cellKey } from "./picture";

const FIGURES = [
  ["bandwidth_gb_s", "Bandwidth"],
  ["size_mb", "Size"],
  ["time_ms", "Time"],
] as const;

const keyOf = (row: Joined) => cellKey(String(row.src), String(row.dst));

function columnsOf(rows: readonly Joined[], isCompared: boolean): ColumnSpec<Joined>[] {
  const ifKnown = (name: string, title: string) =>
    rows.some((row) => row[name] != null) ? [{ name, title }] : [];
  const figures = FIGURES.flatMap(([name, title]): ColumnSpec<Joined>[] => {
    const change = `diff_${name}`;
    const cell = (row: Joined) => signed(row[change] as number | null);
    return isCompared
      ? [
          { name, title },
          { name: `baseline_${name}`, title: "Baseline" },
          { name: change, title: "Change", cell },
        ]
      : [{ name, title }];
  });
  const select = (row: Joined) => (
    <button class="link" onClick={() => setParams({ cell: keyOf(row) })}>
      Select
    </button>
  );
  return [
    { name: "src", title: "Source" },
    { name: "dst", title: "Destination" },
    ...(isCompared ? [] : ifKnown("src_host", "From host")),
    ...(isCompared ? [] : ifKnown("dst_host", "To host")),
    "transport",
    ...figures,
    "basis",
    ...ifKnown("op_name", "Operator"),
    { name: "select", title: "", cell: select },
  ];
}

/** The cells of a matrix of single ranks, with all their figures. */
export function Links(props: { question: Patch; isCompared: boolean; selected?: string }) {
  const answer = useView<Joined>("matrix", props.question, usePace().refreshMs);
  return (
    <Panel title="Links">
      <Loaded answer={answer} hideNotes>
        {(rows, data) => (
          <Table
            label="Links"
            id="links"
            data={data}
            pageSize={12}
            columns={columnsOf(rows, props.isCompared)}
            isSelected={(row) => keyOf(row) === props.selected}
          />
        )}
      </Loaded>
    </Panel>
  );
}
