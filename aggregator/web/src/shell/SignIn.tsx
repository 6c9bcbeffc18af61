import { useState } from "preact/hooks";

import { signIn, token } from "../api/session";
import { sentence } from "../format";
import { Checkbox } from "../ui/controls";

export function SignIn(props: { status: number; message: string }) {
  const [secret, setSecret] = useState("");
  const [remember, setRemember] = useState(false);
  const submit = (event: Event) => {
    event.preventDefault();
    signIn(secret.trim(), remember);
  };
  const wasTried = token.value !== null || props.status === 403;
  return (
    <form class="panel sign-in" aria-label="Sign in" onSubmit={submit}>
      <h2>Sign in</h2>
      <p class="hint">
        This aggregator needs a token with the right <code>read</code>. Whoever runs it keeps them
        in its access file.
      </p>
      {wasTried && (
        <p class="refused" role="alert">
          {sentence(props.message)}
        </p>
      )}
      <input
        ref={(input) => void (document.activeElement === document.body && input?.focus())}
        type="password"
        aria-label="Token"
        placeholder="Token"
        autocomplete="current-password"
        required
        pattern="\s*[!-~][ -~]*"
        title="A token has only printable ASCII characters."
        value={secret}
        onInput={(event) => setSecret(event.currentTarget.value)}
      />
      <Checkbox label="Stay signed in on this browser" value={remember} onChange={setRemember} />
      <button class="primary">Sign in</button>
    </form>
  );
}
