import type { FunctionComponent } from "preact";

import { Paced } from "../api/pace";
import { navigate, setParams, useParams } from "../router";
import type { JobScope } from "../screens";
import { AttemptPicker, JobPicker, StepPicker } from "../ui/pickers";
import { State } from "../ui/State";

/** A screen about one job, under the controls that choose it. */
export function JobFrame(props: {
  id: string;
  ofJob: FunctionComponent<JobScope>;
  hasSteps?: boolean;
}) {
  const { job, attempt, step } = useParams();
  return (
    <>
      <div class="toolbar scope">
        <JobPicker value={job} onChange={(name) => navigate(props.id, { job: name })} />
        {job && (
          <AttemptPicker
            job={job}
            value={attempt}
            onChange={(number) => navigate(props.id, { attempt: number, step: null })}
          />
        )}
        {job && props.hasSteps && (
          <StepPicker
            job={job}
            attempt={attempt}
            value={step}
            onChange={(steps) => setParams({ step: steps })}
          />
        )}
      </div>
      {job ? (
        <Paced key={job} scope={{ job, attempt }}>
          <props.ofJob job={job} attempt={attempt} />
        </Paced>
      ) : (
        <State kind="empty" title="No job is chosen">
          Choose one above, or on the Fleet screen.
        </State>
      )}
    </>
  );
}
