/** What is shown in place of the pages, until their user is signed in. */
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { send } from "../api/client";
import { loadConsoleUrl, signOn, signOutAndRevoke } from "../api/signOn";
import { type Ending, report, signIn, useSignIn } from "../api/token";
import { useAction } from "../api/useAction";
import { type Loaded, useLoad } from "../api/useLoad";
import { Await } from "../ui/Await";
import { Button } from "../ui/Button";
import { ErrorNotice, Notice } from "../ui/Notice";
import { wouldLoseWork } from "../ui/navigation";
import logo from "./logo.svg";

const ENDINGS: Partial<Record<Ending, string>> = {
  expired: "Your token has expired.",
  refused: "Your token is unknown, or has been revoked.",
  "session ended": "Your session has expired, or has been revoked.",
  "signed out elsewhere": "You signed out in another tab.",
};

/** `waiting` is the user whose pages are kept. */
export function SignIn({ ending, waiting }: { ending?: Ending; waiting?: string }) {
  const reason = ending && ENDINGS[ending];
  return (
    <TokenForm>
      {reason && (
        <Notice tone="warn" title={reason}>
          {waiting && `Sign in as ${waiting} to go on where you were.`}
        </Notice>
      )}
    </TokenForm>
  );
}

type OtherProps = { name: string; waiting: string; onDiscard: () => void };

export function OtherUser({ name, waiting, onDiscard }: OtherProps) {
  return (
    <TokenForm>
      <Notice tone="warn" title={`This browser is now signed in as ${name}.`}>
        {`This tab has changes that ${waiting} has not saved. Sign in as ${waiting} to keep them.`}
      </Notice>
      <Button kind="danger" onClick={onDiscard}>
        Discard them, and go on as {name}
      </Button>
    </TokenForm>
  );
}

/** There is a token, but the API has not said whose it is. */
export function UnknownUser({ me }: { me: Loaded<unknown> }) {
  return (
    <main class="sign-in">
      <div class="stack">
        <Await loaded={me}>{() => null}</Await>
        {me.error && <Button onClick={signOutAndRevoke}>Use another token</Button>}
      </div>
    </main>
  );
}

function TokenForm({ children }: { children: ComponentChildren }) {
  const action = useAction();
  const { error } = useSignIn();
  const [stays, setStays] = useState(false);
  const consoleUrl = useLoad("sign-on", loadConsoleUrl).data;
  function beginSignOn(url: string) {
    report({});
    action.perform(() => signOn(url, stays, wouldLoseWork()));
  }
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const token = String(form.get("token")).trim();
    action.perform(async () => {
      await send("GET", "me", { headers: { Authorization: `Bearer ${token}` } });
      signIn(token, stays);
    });
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <img src={logo} alt="" width="36" height="36" />
        <h1>Sign in to Headrace</h1>
        {children}
        {consoleUrl ? (
          <>
            <Button kind="primary" disabled={action.busy} onClick={() => beginSignOn(consoleUrl)}>
              Use single sign-on
            </Button>
            <p class="muted">Or paste a token, if an admin has given you one.</p>
          </>
        ) : (
          <p class="muted">
            An admin can give you a token. The first one is shown when <code>headrace serve</code>{" "}
            first starts.
          </p>
        )}
        <label class="field">
          <span class="label">Token</span>
          <input name="token" type="password" autocomplete="current-password" required />
        </label>
        <label class="row">
          <input type="checkbox" checked={stays} onChange={() => setStays(!stays)} /> Stay signed in
          on this browser
        </label>
        <ErrorNotice error={action.error ?? error} />
        <button type="submit" class={consoleUrl ? undefined : "primary"} disabled={action.busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
