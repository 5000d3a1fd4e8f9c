import { useState } from "preact/hooks";
import type { Connection } from "../../api/types";
import { Fields } from "../../forms/Fields";
import { Entries } from "../../forms/Items";
import { Group } from "../../forms/Labelled";
import { Button } from "../../ui/Button";

type LoginMap = NonNullable<Connection["logins"]>;
type Login = NonNullable<LoginMap[string]>;

type Props = { saved: LoginMap; value?: LoginMap; onChange: (logins: LoginMap) => void };

const NONE: Record<string, Login> = {};

/**
 * A save keeps whatever it omits, so removing a login or a user sends null.
 * A saved login cannot be relabelled, because we cannot read its password.
 */
export function Logins({ saved, value, onChange }: Props) {
  const labels = Object.keys(saved);
  const [typed, setTyped] = useState<{ of?: LoginMap; added: typeof NONE }>({ added: NONE });
  // After a save or a discard, the value is no longer the one that these rows made.
  const added = typed.of === value ? typed.added : NONE;
  const edits = Object.fromEntries(labels.map((label) => [label, value?.[label] ?? null]));

  function change(changedEdits: LoginMap, changedAdded: typeof NONE) {
    const logins = { ...changedAdded, ...changedEdits };
    setTyped({ of: logins, added: changedAdded });
    onChange(logins);
  }

  const fields = (label: string, login: Login, set: (login: Login) => void) => (
    <Fields
      of="Login"
      path={`logins.${label}`}
      value={login}
      onChange={(changed) => set({ ...changed, user: changed.user ?? null })}
    />
  );

  function savedLogin(label: string) {
    const login = edits[label];
    const set = (changed: Login | null) => change({ ...edits, [label]: changed }, added);
    return (
      <fieldset key={label} class="item" aria-label={`Login of ${label}`}>
        <div class="fields">
          <div class="field">
            <span class="label">Member's label</span>
            <p class="fixed">{label}</p>
          </div>
          {login ? (
            fields(label, login, set)
          ) : (
            <div class="field adder">
              <p class="fixed muted">Will be removed</p>
            </div>
          )}
        </div>
        <div class="item-actions">
          {login ? (
            <Button
              icon="remove"
              label={`Remove the login of ${label}`}
              onClick={() => set(null)}
            />
          ) : (
            <Button onClick={() => set(saved[label] ?? {})}>Keep it</Button>
          )}
        </div>
      </fieldset>
    );
  }

  return (
    <Group
      label="Logins"
      path="logins"
      help="For members with a login of their own. One that has no user, or no password, uses the connection's."
    >
      {labels.map(savedLogin)}
      <Entries<Login>
        noun="login"
        keyLabel="Member's label"
        taken={labels}
        value={added}
        blank={() => ({})}
        onChange={(changed) => change(edits, changed)}
      >
        {(login, set, label) => fields(label, login, set)}
      </Entries>
    </Group>
  );
}
