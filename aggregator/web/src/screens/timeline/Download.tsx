import { useState } from "preact/hooks";

import { type ApiError, download } from "../../api/client";
import { sentence } from "../../format";
import type { Patch } from "../../router";
import { Field } from "../../ui/controls";

function fileName({ job, step, rank }: Patch): string {
  const parts = [job, step != null && `step-${step}`, rank != null && `rank-${rank}`];
  return `${parts
    .filter(Boolean)
    .join("-")
    .replace(/[^\p{L}\p{N}_.-]+/gu, "-")}.json`;
}

/** Saves the steps that are drawn as a Chrome trace. */
export function Download({ params }: { params: Patch }) {
  const [isBusy, setBusy] = useState(false);
  const [failure, setFailure] = useState<string | null>(null);
  const save = (rank: Patch[string]) => {
    const asked = { ...params, rank, by: null, format: "chrome" };
    setBusy(true);
    setFailure(null);
    download("timeline", asked, fileName(asked))
      .catch((error: ApiError) => setFailure(sentence(error.message)))
      .finally(() => setBusy(false));
  };
  return (
    <Field label="Download for Perfetto">
      <div class="actions">
        {failure && (
          <span class="refused" role="alert">
            {failure}
          </span>
        )}
        <span class="segments" role="group" aria-label="Download for Perfetto" aria-busy={isBusy}>
          <button disabled={isBusy} onClick={() => save(params.rank)}>
            This rank
          </button>
          <button disabled={isBusy} onClick={() => save(null)}>
            All ranks
          </button>
        </span>
      </div>
    </Field>
  );
}
