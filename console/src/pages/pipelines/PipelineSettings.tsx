import { useSession } from "../../api/session";
import type { Source } from "../../api/types";
import { Naming } from "../../documents/DocumentPage";
import type { Draft } from "../../documents/useDocument";
import { type FieldProps, WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { Group } from "../../forms/Labelled";
import { useRun } from "../../runs/useRun";
import { COPIED, CopyMenu } from "../../sources/CopyMenu";
import { blankSource, listsAmong } from "../../sources/drafts";
import { Workbench } from "../../sources/Workbench";
import { Card } from "../../ui/Page";
import type { Pipeline } from "./describe";

function SourceField({ value, onChange, path }: FieldProps) {
  const session = useSession();
  const runner = useRun();
  const source = (value as Source) || blankSource(session);
  return (
    <Group label="Source" help={COPIED} path={path}>
      <CopyMenu onCopy={(_, copy) => onChange(copy)} />
      <Workbench runner={runner} source={source} onChange={onChange} runs={source} />
    </Group>
  );
}

export function PipelineSettings({ draft }: { draft: Draft<Pipeline> }) {
  const { ofType } = useSession();
  const { body, setBody } = draft;
  const form = { of: "Pipeline", value: body, onChange: setBody, bare: true };
  const sources = body.input.type === "source" ? [body.input.source as Source] : [];
  return (
    <>
      <Card>
        <Naming draft={draft} />
      </Card>
      <Card title="Input">
        <WithHints
          choices={{ connection: ofType("kafka") }}
          controls={{ source: SourceField }}
          lists={listsAmong(sources)}
        >
          <Fields {...form} only={["input"]} />
        </WithHints>
      </Card>
      <Card
        title="Output"
        about={draft.isNew && "Once it is saved, Mapping tries its columns on sample messages."}
      >
        <WithHints choices={{ connection: ofType("tidepool") }}>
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
