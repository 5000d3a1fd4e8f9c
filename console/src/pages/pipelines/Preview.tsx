import { useState } from "preact/hooks";
import { send } from "../../api/client";
import { parseJson, parseVerbatim, toJson } from "../../api/json";
import type { Api, Row } from "../../api/types";
import { useAction } from "../../api/useAction";
import { TextInput } from "../../forms/inputs";
import { Labelled } from "../../forms/Labelled";
import { Button } from "../../ui/Button";
import { counted } from "../../ui/format";
import { Grid } from "../../ui/Grid";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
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

export function Preview({ path, output }: { path: string; output: Api["TidepoolOutput"] }) {
  const [text, setText] = useState("");
  const [shown, setShown] = useState<{ of: string; preview: Api["Preview"] }>();
  const { perform, busy, error } = useAction();
  const mapping = { columns: output.columns ?? [], on_extra_fields: output.on_extra_fields };
  const inputKey = toJson([mapping, text]);

  async function load() {
    setShown(undefined);
    const body = { messages: messagesIn(text), ...mapping };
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
      <Labelled label="Sample messages" wide help="JSON objects, one per line or in an array.">
        {(id) => <TextInput id={id} lines={4} value={text} onChange={setText} />}
      </Labelled>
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
