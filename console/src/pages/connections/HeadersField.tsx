import { useState } from "preact/hooks";
import type { Body } from "../../api/types";
import { type FieldProps, useHints } from "../../forms/context";
import { Entries } from "../../forms/Items";
import { Group } from "../../forms/Labelled";
import { PlainField } from "../../forms/PlainField";

const UNTOUCHED: { edits: Body; added: Body } = { edits: {}, added: {} };

/** Each header is a secret. A saved one cannot be renamed, because we cannot read its value. */
export function HeadersField({ path, schema, value, onChange }: FieldProps) {
  const prefix = `${path}.`;
  const saved = useHints().secretsSet.filter((each) => each.startsWith(prefix));
  const [typed, setTyped] = useState(UNTOUCHED);
  const { edits, added } = value === undefined ? UNTOUCHED : typed;
  function change(changed: typeof UNTOUCHED) {
    setTyped(changed);
    onChange({ ...changed.edits, ...changed.added });
  }
  const secret = (name: string, label: string, current: unknown, set: (to: unknown) => void) => (
    <PlainField
      {...{ label, name: path, path: prefix + name }}
      shape="secret"
      schema={{}}
      value={current}
      onChange={set}
    />
  );
  return (
    <Group label="Headers" path={path} help={schema.description}>
      <div class="fields">
        {saved
          .map((each) => each.slice(prefix.length))
          .map((name) =>
            secret(name, name, edits[name], (to) =>
              change({ added, edits: { ...edits, [name]: to } }),
            ),
          )}
      </div>
      <Entries<unknown>
        noun="header"
        keyLabel="Name"
        value={added}
        blank={() => ""}
        onChange={(to) => change({ edits, added: to })}
      >
        {(current, set, name) => secret(name, "Value", current, (to) => set(to ?? ""))}
      </Entries>
    </Group>
  );
}
