import { useView } from "../../api/useView";
import { quantity, visible } from "../../format";
import type { Patch } from "../../router";
import { signed } from "../../ui/BothSides";
import { Panel } from "../../ui/Panel";
import { Loaded } from "../../ui/State";

interface Row {
  section: string;
  name: string;
  text: string | null;
  unit: string | null;
  per: string | null;
  value: number | null;
  baseline_value: number | null;
  diff_value: number | null;
}

const TILES = ["step", "total", "computing", "exposed communication", "transit", "wait"];

function Tile({ row }: { row: Row }) {
  const unit = row.unit ?? "";
  return (
    <li title={row.per ? `The mean for each ${row.per}` : undefined}>
      <span class="hint">{row.name}</span>
      <strong>
        {signed(row.diff_value)} <small>{unit}</small>
      </strong>
      <span class="hint">
        {quantity(row.baseline_value, "")} → {quantity(row.value, unit)}
      </span>
    </li>
  );
}

/** Hosts, versions and settings that differ. */
function changes(rows: Row[]): string[] {
  return rows.flatMap(({ section, name, text }) =>
    section === "Changes" && text && name !== "none" && name !== "unknown" ? [visible(text)] : [],
  );
}

export function Verdict({ scope }: { scope: Patch }) {
  const answer = useView<Row>("compare", scope);
  const lines = (rows: Row[], section: string) =>
    rows.flatMap((row) => (row.section === section && row.text ? [visible(row.text)] : []));
  return (
    <Panel title="Verdict">
      <Loaded answer={answer} hideNotes>
        {(rows) => (
          <div class="compare-verdict">
            <div>
              {lines(rows, "Verdict").map((line) => (
                <p key={line}>{line}</p>
              ))}
              <ul class="hint" aria-label="What was compared">
                {[...lines(rows, "Compared"), ...changes(rows)].map((line) => (
                  <li key={line}>{line}</li>
                ))}
              </ul>
            </div>
            <ul class="compare-tiles" aria-label="Changes in time">
              {rows
                .filter((row) => row.section === "Time" && TILES.includes(row.name))
                .map((row) => (
                  <Tile key={row.name} row={row} />
                ))}
            </ul>
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
