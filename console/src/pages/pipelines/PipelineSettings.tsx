import { useSession } from "../../api/session";
import type { Source } from "../../api/types";
import { NameFields } from "../../documents/DocumentPage";
import type { Draft } from "../../documents/useDocument";
import { type FieldProps, WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { Group } from "../../forms/Labelled";
import { useRun } from "../../runs/useRun";
import { COPY_HELP, CopyMenu } from "../../sources/CopyMenu";
import { blankSource } from "../../sources/drafts";
import { useListParameters } from "../../sources/nesting";
import { Workbench } from "../../sources/Workbench";
import { Card } from "../../ui/Page";
import type { Pipeline } from "./describe";

function SourceField({ value, onChange, path }: FieldProps) {
  const session = useSession();
  const runner = useRun();
  const source = (value as Source) || blankSource(session);
  return (
    <Group label="Source" help={COPY_HELP} path={path}>
      <CopyMenu onCopy={(_, copy) => onChange(copy)} />
      <Workbench runner={runner} source={source} onChange={onChange} runs={source} />
    </Group>
  );
}

export function PipelineSettings({ draft }: { draft: Draft<Pipeline> }) {
  const { connectionsOfType } = useSession();
  const { body, setBody } = draft;
  const form = { of: "Pipeline", value: body, onChange: setBody, bare: true };
  const source = body.input.type === "source" && (body.input.source as Source);
  const lists = useListParameters(source ? [source] : []);
  return (
    <>
      <Card>
        <NameFields draft={draft} />
      </Card>
      <Card title="Input">
        <WithHints
          choices={{ connection: connectionsOfType("kafka") }}
          controls={{ source: SourceField }}
          lists={lists}
        >
          <Fields {...form} only={["input"]} />
        </WithHints>
      </Card>
      <Card
        title="Output"
        about={
          draft.isNew && "After saving, you can test the columns on sample messages under Mapping."
        }
      >
        <WithHints choices={{ connection: connectionsOfType("tidepool") }}>
          <Fields
            of="TidepoolOutput"
            path="output"
            omit={draft.isNew ? [] : ["columns"]}
            value={body.output}
            onChange={(output) => setBody({ ...body, output })}
          />
        </WithHints>
      </Card>
      <Card title="Buffer">
        <Fields {...form} only={["buffer"]} />
        {draft.isNew && <Fields {...form} bare={false} only={["paused"]} />}
      </Card>
    </>
  );
}
