/** Choosers of a job, an attempt and steps. Each asks for its list only while that is open. */
import { useState } from "preact/hooks";

import type { Int } from "../api/json";
import { type Answer, useView } from "../api/useView";
import { duration, plural, sentence, time } from "../format";
import type { Patch } from "../router";
import { Select } from "./Select";

interface Choice {
  label?: string;
  value: string | undefined;
  onChange: (value: string) => void;
}

interface Outline {
  state: string;
  ranks: number;
  started_at: Int | null;
}

function useList<Row>(view: string, params: Patch | null) {
  const [isOpen, setOpen] = useState(false);
  const answer: Answer<Row> = useView<Row>(view, isOpen ? params : null);
  const hint = answer.loading
    ? "Loading…"
    : answer.error
      ? sentence(answer.error.message)
      : undefined;
  return { rows: answer.data?.rows ?? [], hint, onToggle: setOpen };
}

export function JobPicker(props: Choice & { none?: string }) {
  const { rows, ...list } = useList<Outline & { job: string }>("jobs", {});
  const options = rows.map((row) => ({
    value: row.job,
    detail: `${row.state}, ${plural(row.ranks, "rank")}`,
  }));
  return <Select label="Job" width={260} {...props} {...list} options={options} />;
}

export function AttemptPicker(props: Choice & { job: string | undefined }) {
  const asked = props.job ? { job: props.job } : null;
  const { rows, ...list } = useList<Outline & { attempt: number }>("attempts", asked);
  const options = rows.map((row) => ({
    value: String(row.attempt),
    detail: `${row.state}, ${time(row.started_at)}`,
  }));
  return <Select label="Attempt" none="Latest" width={96} {...props} {...list} options={options} />;
}

const STEPS = /^(\d+|\d+:\d*|:\d+)$/;

export function StepPicker(
  props: Choice & { job: string | undefined; attempt?: string; none?: string },
) {
  const asked = props.job ? { job: props.job, attempt: props.attempt } : null;
  const { rows, hint, onToggle } = useList<{ step: Int; duration_ms: number | null }>(
    "steps",
    asked,
  );
  const options = rows.map((row) => ({
    value: String(row.step),
    detail: row.duration_ms === null ? undefined : duration(row.duration_ms),
  }));
  return (
    <Select
      label="Step"
      none="All steps"
      width={130}
      {...props}
      options={options}
      accepts={(text) => STEPS.test(text)}
      hint={hint ?? "Or type a range, such as 10:20."}
      onToggle={onToggle}
    />
  );
}
