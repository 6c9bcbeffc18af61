import { useState } from "preact/hooks";

import { useView } from "../../api/useView";
import type { Patch } from "../../router";
import { Select } from "../../ui/Select";

interface Rank {
  rank: number;
  host: string | null;
  device: number | null;
}

export function RankPicker(props: {
  scope: Patch;
  value: string;
  onChange: (rank: string) => void;
}) {
  const [isOpen, setOpen] = useState(false);
  const { data, loading } = useView<Rank>("ranks", isOpen ? props.scope : null);
  const options = (data?.rows ?? []).map(({ rank, host, device }) => ({
    value: String(rank),
    detail: [host, device !== null && `device ${device}`].filter(Boolean).join(", "),
  }));
  return (
    <Select
      label="Rank"
      width={110}
      value={props.value}
      options={options}
      accepts={(text) => /^\d+$/.test(text)}
      hint={loading ? "Loading…" : undefined}
      onToggle={setOpen}
      onChange={props.onChange}
    />
  );
}
