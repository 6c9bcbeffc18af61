import { useState } from "preact/hooks";

import { fetchView, saveFile } from "../../api/client";
import { useParams } from "../../router";
import { Notes } from "../../ui/State";
import { differences } from "./Projection";

const FORMATS = [
  { format: "html", label: "Report as HTML", ending: "html" },
  { format: "markdown", label: "Report as Markdown", ending: "md" },
] as const;

/** Saves the report, with the unit and the projection that are set on the screen. */
export function Report({ system }: { system: string }) {
  const params = useParams();
  const [failure, setFailure] = useState<string | null>(null);
  const save = async ({ format, ending }: (typeof FORMATS)[number]) => {
    const projection = params.nodes ? { project: params.nodes, ...differences(params) } : {};
    const question = { system, format, nodes: params.unit, memory: params.memory, ...projection };
    const { rows } = await fetchView<{ line: string }>("bench-report", question);
    const lines = rows.map(({ line }) => `${line}\n`);
    saveFile(new Blob(lines, { type: `text/${format}` }), `${system}.${ending}`);
    setFailure(null);
  };
  return (
    <>
      {FORMATS.map((kind) => (
        <button
          key={kind.format}
          onClick={() => void save(kind).catch((error: Error) => setFailure(error.message))}
        >
          {kind.label}
        </button>
      ))}
      <Notes notes={failure ? [`incomplete: no report: ${failure}`] : []} />
    </>
  );
}
