import { signIn, token } from "../api/session";
import { refreshAll } from "../api/useView";
import { currentLink } from "../router";
import { type Screen, SCREENS } from "../screens";
import { useStore } from "../store";
import { toggleTheme, useTheme } from "../theme";
import { CopyButton } from "../ui/controls";
import { Link } from "../ui/Link";

export function Header(props: { current: Screen | undefined }) {
  const { isDark } = useTheme();
  const isSignedIn = useStore(token) !== null;
  return (
    <header class="top">
      <Link class="brand" screen={SCREENS[0].id}>
        <img src="assets/icon.svg" alt="" width={22} height={22} />
        commwatch
      </Link>
      <nav aria-label="Screens">
        {SCREENS.map((screen) => (
          <Link key={screen.id} screen={screen.id} isCurrent={screen === props.current}>
            {screen.title}
          </Link>
        ))}
      </nav>
      <div class="actions">
        <button onClick={refreshAll}>Refresh</button>
        <CopyButton label="Copy link" text={currentLink} />
        <button onClick={toggleTheme}>{isDark ? "Light" : "Dark"} theme</button>
        {isSignedIn && <button onClick={() => signIn(null)}>Sign out</button>}
      </div>
    </header>
  );
}
