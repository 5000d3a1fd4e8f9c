import { useState } from "preact/hooks";
import type { FieldProps } from "../forms/context";
import { StandardField } from "../forms/Fields";
import { ParsedInput } from "../forms/inputs";
import { Labelled } from "../forms/Labelled";
import { Button } from "../ui/Button";

const parseLines = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** Plain hosts are pasted as lines. Members with other fields take a row each. */
export function HostsField(props: FieldProps) {
  const hosts = (props.value ?? []) as unknown[];
  const [wantsRows, setWantsRows] = useState(false);
  if (wantsRows || hosts.some((host) => typeof host !== "string"))
    return <StandardField {...props} />;
  return (
    <>
      <Labelled
        label="Hosts"
        wide
        path={props.path}
        help="One host per line, or one path for SQLite and DuckDB. Each must match the connection's allowed hosts."
      >
        {(id) => (
          <ParsedInput<string[]>
            id={id}
            lines={4}
            value={hosts as string[]}
            parse={parseLines}
            format={(lines) => lines.join("\n")}
            onChange={(lines) => props.onChange(lines ?? [])}
          />
        )}
      </Labelled>
      <div class="wide">
        <Button onClick={() => setWantsRows(true)}>Give ports, schemas, connections or tags</Button>
      </div>
    </>
  );
}
