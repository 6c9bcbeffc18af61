import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./shell/shell.css";

import { render } from "preact";

import { App } from "./shell/App";

declare global {
  interface Window {
    trustedTypes?: { createPolicy(name: string, rules: object): unknown };
  }
}

// The chart library empties an element by giving it "" as markup. All other markup is refused.
window.trustedTypes?.createPolicy("default", {
  createHTML: (text: string) => (text === "" ? text : null),
});

const root = document.getElementById("app")!;
root.replaceChildren();
render(<App />, root);
