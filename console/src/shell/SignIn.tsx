import { send } from "../api/client";
import { signIn } from "../api/token";
import { useAction } from "../api/useAction";
import { ErrorNotice } from "../ui/Notice";
import logo from "./logo.svg";

export function SignIn() {
  const action = useAction();
  function submit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const token = String(form.get("token")).trim();
    action.perform(async () => {
      await send("GET", "me", { headers: { Authorization: `Bearer ${token}` } });
      signIn(token, form.has("stay"));
    });
  }
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <img src={logo} alt="" width="36" height="36" />
        <h1>Sign in to Headrace</h1>
        <p class="muted">
          An admin can give you a token. The first one is shown when <code>headrace serve</code>{" "}
          first starts.
        </p>
        <label class="field">
          <span class="label">Token</span>
          <input name="token" type="password" autocomplete="current-password" required />
        </label>
        <label class="row">
          <input name="stay" type="checkbox" /> Stay signed in on this browser
        </label>
        <ErrorNotice error={action.error} />
        <button type="submit" class="primary" disabled={action.busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
