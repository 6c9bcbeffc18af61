import { useLayoutEffect, useRef } from "preact/hooks";

import { isDown, refusal } from "../api/session";
import { pending, refreshAll } from "../api/useView";
import { visible } from "../format";
import { route } from "../router";
import { type Screen, SCREENS } from "../screens";
import { useStore } from "../store";
import { Guard } from "../ui/Panel";
import { State } from "../ui/State";
import { postponed } from "../ui/turns";
import { Header } from "./Header";
import { JobFrame } from "./JobFrame";
import { SignIn } from "./SignIn";

function Content({ screen }: { screen: Screen | undefined }) {
  const refused = useStore(refusal);
  if (refused) return <SignIn {...refused} />;
  if (screen) return "page" in screen ? <screen.page /> : <JobFrame {...screen} />;
  return (
    <State kind="error" title="There is no such screen">
      The link may be cut short. Choose a screen above.
    </State>
  );
}

function DownBanner() {
  if (!useStore(isDown)) return null;
  return (
    <div class="banner" role="alert">
      <span>
        <strong>The aggregator does not answer.</strong> What you see may be old. Check that it runs
        and that you can reach it; this page keeps trying.
      </span>
      <button onClick={refreshAll}>Try now</button>
    </div>
  );
}

function Progress() {
  return (
    <div id="progress" data-pending={useStore(pending)} data-postponed={useStore(postponed)} />
  );
}

export function App() {
  const { screen: id, params } = useStore(route);
  const screen = id ? SCREENS.find((each) => each.id === id) : SCREENS[0];
  const job = screen && "ofJob" in screen ? params.job : undefined;
  const main = useRef<HTMLElement>(null);
  const title = [job && visible(job), screen?.title, "commwatch"].filter(Boolean).join(" · ");
  useLayoutEffect(() => {
    document.title = title;
    scrollTo(0, 0);
  }, [title]);

  return (
    <>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Header current={screen} />
      <DownBanner />
      <main ref={main} tabIndex={-1}>
        <h1 class="unseen">{title}</h1>
        <Guard key={id}>
          <Content screen={screen} />
        </Guard>
      </main>
      <footer class="bottom">
        <a href="assets/licenses.txt">Licences</a>
      </footer>
      <Progress />
    </>
  );
}
