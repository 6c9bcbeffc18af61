/** The reader's token, and whether the server takes it. */
import { recall, save } from "../saved";
import { Store } from "../store";

export const token = new Store(recall("token", "sessionStorage") ?? recall("token"));

/** Why the server turned the page away, or null while it does not. */
export const refusal = new Store<{ status: number; message: string } | null>(null);

/** Whether the last request found no server. */
export const isDown = new Store(false);

export function signIn(secret: string | null, remember = false): void {
  save("token", secret, "sessionStorage");
  save("token", remember ? secret : null);
  token.set(secret);
  refusal.set(null);
}
