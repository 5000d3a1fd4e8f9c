import { useState } from "preact/hooks";
import { send } from "../../api/client";
import { parseJson, parseVerbatim, toJson } from "../../api/json";
import type { Api, Row } from "../../api/types";
import { useAction } from "../../api/useAction";
import { Entries } from "../../forms/Items";
import { TextInput } from "../../forms/inputs";
import { Group, Labelled } from "../../forms/Labelled";
import { Button } from "../../ui/Button";
import { counted } from "../../ui/format";
import { Grid } from "../../ui/Grid";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import type { Pipeline } from "./describe";
import { Problems } from "./Problems";

function messagesIn(text: string): unknown[] {
  try {
    return [parseVerbatim(text)].flat();
  } catch {
    return text.split("\n").flatMap((line, index) => {
      try {
        return line.trim() ? [parseVerbatim(line)] : [];
      } catch (error) {
        throw new Error(`Line ${index + 1} is not JSON: ${(error as Error).message}.`);
      }
    });
  }
}

function samplesHelp(input: Pipeline["input"]): string {
  const help = "JSON objects, one per line or in an array.";
  if (input.type !== "kafka") return help;
  return input.envelope
    ? `${help} Each is a change event with its schema, or a row with \`_op\`.`
    : `${help} Give an Avro or Protobuf message as its decoded JSON.`;
}

type Props = { path: string } & Pick<Pipeline, "input" | "output">;

export function Preview({ path, input, output }: Props) {
  const [text, setText] = useState("");
  const [headers, setHeaders] = useState<Record<string, string>>({});
  const [shown, setShown] = useState<{ of: string; preview: Api["Preview"] }>();
  const { perform, busy, error } = useAction();
  const mapping = { columns: output.columns ?? [], on_extra_fields: output.on_extra_fields };
  const inputKey = toJson([mapping, text, headers]);

  async function load() {
    setShown(undefined);
    const body = { messages: messagesIn(text), headers, ...mapping };
    const reply = await (await send("POST", `${path}/preview`, { body })).text();
    const { rows } = parseVerbatim(reply) as { rows: Row[] };
    setShown({ of: inputKey, preview: { ...(parseJson(reply) as Api["Preview"]), rows } });
  }

  const preview = shown?.of === inputKey ? shown.preview : undefined;
  const button = (
    <Button disabled={busy || !text.trim()} onClick={() => perform(load)}>
      Preview
    </Button>
  );
  return (
    <Card
      title="Preview"
      about="Tries the columns above, saved or not, and writes nothing."
      actions={button}
    >
      <Labelled label="Sample messages" wide help={samplesHelp(input)}>
        {(id) => <TextInput id={id} lines={4} value={text} onChange={setText} />}
      </Labelled>
      {input.type === "kafka" && (
        <Group
          label="Headers"
          help="Each sample gets these. A column reads one as `_headers.NAME`."
        >
          <Entries
            noun="header"
            keyLabel="Header"
            value={headers}
            onChange={setHeaders}
            blank={() => ""}
          >
            {(value, change) => (
              <Labelled label="Value">
                {(id) => <TextInput id={id} value={value} onChange={change} />}
              </Labelled>
            )}
          </Entries>
        </Group>
      )}
      <ErrorNotice error={error} />
      {!!preview?.rows.length && (
        <Grid
          columns={preview.columns}
          rowCount={preview.rows.length}
          rowAt={(at) => preview.rows[at]}
        />
      )}
      {!!preview?.skipped.length && (
        <Notice tone="info">{`${counted(preview.skipped.length, "message")} would be skipped.`}</Notice>
      )}
      {!!preview?.problems.length && (
        <Notice tone="warn" title="These would become dead letters:">
          <Problems problems={preview.problems} />
        </Notice>
      )}
    </Card>
  );
}
