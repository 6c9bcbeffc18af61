/** Choosers of a group and an operator. A job can have too many to send, so the server searches. */
import { useState } from "preact/hooks";

import { useView } from "../api/useView";
import type { Patch } from "../router";
import { type Option, Select } from "./Select";
import { reworded } from "./wording";

interface Props {
  /** The job, and the filters that narrow the list. With a `baseline`, it lists both sides'. */
  params: Patch;
  value: string | undefined;
  /** "" stands for all. */
  onChange: (value: string) => void;
  none?: string;
}

interface Choice {
  value: string;
  kind: "group" | "type" | "operation";
  detail: string | null;
}

/** Leaves room for the option that stands for all. */
const LIMIT = 99;

function useChoices(of: string, params: Patch) {
  const [typed, onSearch] = useState<string | null>(null);
  const search = typed?.trim();
  const { data, error, loading } = useView<Choice>(
    "choices",
    search === undefined ? null : { ...params, of, search, limit: LIMIT },
  );
  const found: Option[] = (data?.rows ?? []).map(({ value, kind, detail }) => ({
    value,
    detail: kind === "type" ? "all of this type" : (detail ?? undefined),
  }));
  // Until the answer comes, Enter must not take what an earlier search has found.
  const fits = ({ value }: Option) => value.toLowerCase().includes(search?.toLowerCase() ?? "");
  const said = error ? [error.message] : (data?.notes ?? []);
  const hint = loading ? "Searching…" : said.map(reworded).join(" ") || undefined;
  return { options: loading ? found.filter(fits) : found, hint, onSearch };
}

export function GroupPicker({ params, ...choice }: Props) {
  const list = useChoices("group", { ...params, group: null, op: null });
  return <Select label="Group" none="All groups" width={200} {...choice} {...list} />;
}

/** Offers types and then single operations, unless it is for `typesOnly`. */
export function OpPicker({ params, typesOnly, ...choice }: Props & { typesOnly?: boolean }) {
  const list = useChoices(typesOnly ? "type" : "op", { ...params, op: null });
  return (
    <Select
      label="Operator"
      none="All operators"
      width={220}
      accepts={(text) => !typesOnly && /^\w+#\d+$/.test(text)}
      {...choice}
      {...list}
    />
  );
}
