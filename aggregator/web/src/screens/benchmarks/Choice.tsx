import { setParams, useParams } from "../../router";
import { Field } from "../../ui/controls";
import { Select } from "../../ui/Select";

/** The parameter's value if it is one of the choices, or else the first of them. */
export function chosen(given: string | undefined, choices: readonly string[]): string | undefined {
  return choices.find((choice) => choice === given) ?? choices[0];
}

interface Props {
  label: string;
  /** The parameter in the address. */
  name: string;
}

export function Choice(
  props: Props & { value?: string; choices: readonly string[]; none?: string },
) {
  return (
    <Select
      label={props.label}
      value={props.value}
      none={props.none}
      width={160}
      options={props.choices.map((value) => ({ value }))}
      onChange={(value) => setParams({ [props.name]: value })}
    />
  );
}

/** Typed text, which counts once Enter is pressed or the focus leaves. */
export function Entry(props: Props & { example: string }) {
  const value = useParams()[props.name] ?? "";
  return (
    <Field label={props.label}>
      <input
        key={value}
        type="text"
        aria-label={props.label}
        size={16}
        placeholder={props.example}
        defaultValue={value}
        onChange={(event) => setParams({ [props.name]: event.currentTarget.value.trim() })}
      />
    </Field>
  );
}
