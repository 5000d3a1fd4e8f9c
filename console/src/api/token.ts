/** The token lasts as long as the tab, unless its user asks to stay signed in. Open tabs share it. */
import { useLayoutEffect, useState } from "preact/hooks";

const KEY = "headrace.token";

/** Why there is no token. `refused` is for one that has been revoked, or was never valid. */
export type Ending =
  "expired" | "refused" | "session ended" | "signed out" | "signed out elsewhere";
/** How single sign-on is going in this tab. */
type Progress = { isFinishing?: boolean; error?: Error };
type SignIn = { token: string | null; stays?: boolean; ending?: Ending } & Progress;

let current: SignIn = { token: sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) };
const changes = new EventTarget();
const otherTabs = new BroadcastChannel(KEY);
otherTabs.onmessage = ({ data }: MessageEvent<SignIn>) => change(data);

function change(to: SignIn) {
  current = to;
  if (to.ending?.startsWith("signed out")) sessionStorage.clear();
  sessionStorage.removeItem(KEY);
  if (to.token && !to.stays) sessionStorage.setItem(KEY, to.token);
  changes.dispatchEvent(new Event("change"));
}

export const currentToken = () => current.token;

export const isSession = (token: string) => token.startsWith("hrs_");

export function report(progress: Progress) {
  current = { ...current, isFinishing: false, error: undefined, ...progress };
  changes.dispatchEvent(new Event("change"));
}

export function useSignIn(): SignIn {
  const [, setSeen] = useState(current);
  useLayoutEffect(() => {
    const update = () => setSeen(current);
    update(); // a sign-in may have ended before this effect
    changes.addEventListener("change", update);
    return () => changes.removeEventListener("change", update);
  }, []);
  return current;
}

export function signIn(token: string, stays = false) {
  if (stays) localStorage.setItem(KEY, token);
  else localStorage.removeItem(KEY);
  change({ token, stays });
  otherTabs.postMessage(current);
}

export function signOut() {
  localStorage.removeItem(KEY);
  change({ token: null, ending: "signed out" });
  otherTabs.postMessage({ token: null, ending: "signed out elsewhere" });
}

/** For a token that the API has refused. Other tabs learn that from their own requests. */
export function forget(token: string, ending: Ending) {
  if (localStorage.getItem(KEY) === token) localStorage.removeItem(KEY);
  if (current.token === token)
    change({ token: null, ending: isSession(token) ? "session ended" : ending });
}

/** Signs in from `#token=…`, and takes the token out of the address bar. */
export function takeTokenFromAddress() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (token) {
    history.replaceState(history.state, "", "#/");
    signIn(decodeURIComponent(token));
  }
}
