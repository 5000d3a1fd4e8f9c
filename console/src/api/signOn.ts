/** Single sign-on. Only this tab holds its attempt, so no other browser's response can finish it. */
import { readJson, request } from "./client";
import { currentToken, isSession, report, signIn, signOut } from "./token";

const KEY = "headrace.attempt";

/** `page` is a path in the console. It never leaves the browser. */
type Plan = { page: string; stays: boolean; closes: boolean };

async function call<T>(path: string, body: unknown): Promise<T> {
  return readJson(await request(`auth/${path}`, { method: "POST", body: JSON.stringify(body) }));
}

/** Null if single sign-on is off. */
export async function loadConsoleUrl() {
  return (await readJson<{ console_url: string | null }>(await request("auth"))).console_url;
}

/** With `inNewTab`, this tab keeps its unsaved work and gets the session from the other. */
export async function signOn(consoleUrl: string, stays: boolean, inNewTab: boolean) {
  const page = location.hash.replace(/^#?\/?/, "/");
  const query = new URLSearchParams({ page, stays: `${stays}`, closes: `${inNewTab}` });
  const link = `${consoleUrl}#sign-on=${query}`;
  if (inNewTab) open(link, "_blank", "noopener");
  // The provider returns to that origin, so the attempt must be stored there.
  else if (new URL(link).origin !== location.origin) location.assign(link);
  else await begin({ page, stays, closes: false });
}

async function begin(plan: Plan) {
  const started = await call<{ url: string; attempt: string }>("start", { client: "console" });
  sessionStorage.setItem(KEY, JSON.stringify({ ...plan, attempt: started.attempt }));
  location.assign(started.url);
}

async function finish(kept: (Plan & { attempt: string }) | null, response: string) {
  if (!kept) throw new Error("That sign-in did not begin in this tab. Sign in again.");
  const { token } = await call<{ token: string }>("finish", { attempt: kept.attempt, response });
  signIn(token, kept.stays);
  if (kept.closes) close();
}

/** Acts on `#sign-on=…` or `#signed-on=…`, and puts the page that was asked for in its place. */
export function continueSignOnFromAddress() {
  const [, step, query = ""] = location.hash.match(/^#(sign-on|signed-on)=(.*)/) ?? [];
  if (!step) return;
  const kept = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  sessionStorage.removeItem(KEY);
  const given = new URLSearchParams(query);
  const asked: string | undefined = step === "sign-on" ? given.get("page") : kept?.page;
  const page = asked?.startsWith("/") ? asked : "/";
  history.replaceState(history.state, "", `#${page}`);
  const [stays, closes] = [given.get("stays") === "true", given.get("closes") === "true"];
  report({ isFinishing: step === "signed-on" });
  const work = step === "sign-on" ? begin({ page, stays, closes }) : finish(kept, query);
  work.catch((error: Error) => report({ error }));
}

/** Signs out here first, so that a request under way does not take the revocation for news. */
export async function signOutAndRevoke() {
  const token = currentToken();
  signOut();
  if (!token || !isSession(token)) return;
  const headers = { Authorization: `Bearer ${token}` };
  await request("v1/me/session", { method: "DELETE", headers, keepalive: true }).catch((cause) => {
    const failure = `This browser is signed out, but the session was not revoked. ${cause.message}`;
    if (cause.status !== 401) report({ error: new Error(failure) });
  });
}
