import "./compare.css";

import { navigate, setParams, useChoice, useParams } from "../../router";
import { Field, Segments } from "../../ui/controls";
import { AttemptPicker, JobPicker, StepPicker } from "../../ui/pickers";
import { State } from "../../ui/State";
import { MatrixOf } from "../matrix/Matrix";
import { CompareDurations } from "./CompareDurations";
import { type Side, type Sides, sidesOf, toParams, toScope } from "./sides";
import { NO_CALL } from "./Thumbnails";
import { Verdict } from "./Verdict";

const FORMS = ["matrix", "durations"] as const;

function SidePickers(props: { name: string; side: Side; onChange: (side: Side) => void }) {
  const { name, side, onChange } = props;
  return (
    <div class="toolbar" role="group" aria-label={name}>
      <JobPicker
        label={`${name} job`}
        value={side.job}
        onChange={(job) => onChange({ job, attempt: undefined, step: undefined })}
      />
      <AttemptPicker
        label={`${name} attempt`}
        job={side.job}
        value={side.attempt}
        onChange={(attempt) => onChange({ ...side, attempt, step: undefined })}
      />
      <StepPicker
        label={`${name} step`}
        {...{ job: side.job, attempt: side.attempt, value: side.step }}
        onChange={(step) => onChange({ ...side, step })}
      />
    </div>
  );
}

function Content({ sides, form }: { sides: Sides; form: (typeof FORMS)[number] }) {
  const { baseline, comparison } = sides;
  if (!comparison.job) {
    return (
      <State kind="empty" title="No job is chosen">
        Choose the job in question as the comparison, and a good run as its baseline.
      </State>
    );
  }
  if ((["job", "attempt", "step"] as const).every((key) => baseline[key] === comparison[key])) {
    return (
      <State kind="empty" title="Both sides are the same">
        Choose a baseline: another job, an earlier attempt, or other steps of this one.
      </State>
    );
  }
  const scope = toScope(sides);
  return (
    <>
      <Verdict scope={scope} />
      {form === "matrix" ? <MatrixOf scope={scope} /> : <CompareDurations sides={sides} />}
    </>
  );
}

export function Compare() {
  const params = useParams();
  const [form, setForm] = useChoice("form", FORMS);
  const sides = sidesOf(params);
  // Groups, operators and ranks belong to a job, and the rest to the reader.
  const choose = (next: Sides) => {
    const kept = { form: params.form, value: params.value, figure: params.figure };
    if (next.comparison.job === params.job && next.baseline.job === sides.baseline.job)
      setParams({ ...NO_CALL, ...toParams(next) });
    else navigate("compare", { ...kept, ...toParams(next) });
  };
  return (
    <>
      <div class="toolbar compare-sides">
        <SidePickers
          name="Baseline"
          side={sides.baseline}
          onChange={(baseline) => choose({ ...sides, baseline })}
        />
        <button
          aria-label="Swap the sides"
          title="Swap the sides"
          onClick={() =>
            setParams({
              ...toParams({ baseline: sides.comparison, comparison: sides.baseline }),
              ...{ ...NO_CALL, min: null, max: null },
            })
          }
        >
          ⇄
        </button>
        <SidePickers
          name="Comparison"
          side={sides.comparison}
          onChange={(comparison) => choose({ ...sides, comparison })}
        />
        <Field label="Compare by">
          <Segments
            label="Compare by"
            value={form}
            options={[
              ["matrix", "Matrix"],
              ["durations", "Durations"],
            ]}
            onChange={setForm}
          />
        </Field>
      </div>
      <Content key={`${sides.baseline.job} ${params.job}`} sides={sides} form={form} />
    </>
  );
}
