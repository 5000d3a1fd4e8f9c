import type { Api, Column } from "../../api/types";
import { Segments } from "../../forms/Segments";
import { Button } from "../../ui/Button";
import { Grid } from "../../ui/Grid";
import { Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Tabs } from "../../ui/Tabs";
import type { Pipeline } from "./describe";
import { Outcome, PreviewRows } from "./PreviewRows";
import { SampleFields } from "./SampleFields";
import type { Preview } from "./usePreview";

type Reply = Api["PipelinePreview"];

const TYPED = { label: "Typed messages", about: "Messages of your own, to try a case." };
const REAL = {
  kafka: { label: "Real messages", about: "The topic's latest messages." },
  source: { label: "Real messages", about: "The first rows of one run of the source." },
};

const TEXT: Column = { name: "message", type: "json" };
const FROM_KAFKA: Column[] = [
  TEXT,
  { name: "key", type: "text" },
  { name: "headers", type: "json" },
  { name: "timestamp", type: "timestamptz" },
  { name: "partition", type: "integer" },
  { name: "offset", type: "integer" },
];

export function PreviewCard({ input, preview }: { input: Pipeline["input"]; preview: Preview }) {
  const { reply, error, isCurrent, isTyped } = preview;
  const samples = isTyped && (
    <SampleFields input={input} value={preview.samples} onChange={preview.setSamples} />
  );
  return (
    <Card
      title="Preview"
      about="Follows your edits, and writes nothing. The destination checks its own constraints only when it writes."
      actions={
        <Button icon="refresh" onClick={preview.readAgain}>
          Read again
        </Button>
      }
    >
      {input.type === "http" ? (
        samples
      ) : (
        <Segments
          label="Messages to try"
          options={{ real: REAL[input.type], typed: TYPED }}
          value={isTyped ? "typed" : "real"}
          onChange={(kind) => preview.setPrefersTyped(kind === "typed")}
        >
          {samples}
        </Segments>
      )}
      <PreviewVerdict preview={preview} />
      {reply && !error && (
        <div class={isCurrent ? undefined : "outdated"} inert={!isCurrent}>
          <Details reply={reply} />
        </div>
      )}
    </Card>
  );
}

/** Never speaks of an earlier edit. */
export function PreviewVerdict({ preview }: { preview: Preview }) {
  const { reply, error, isCurrent, isTyped } = preview;
  if (error) {
    return (
      <Notice tone="bad" title="No preview.">
        {error.message}
      </Notice>
    );
  }
  if (!reply || !isCurrent) {
    return (
      <p class="muted" role="status">
        {reply ? "The preview is out of date. Updating…" : "Reading messages…"}
      </p>
    );
  }
  const warnings = reply.complete
    ? reply.warnings
    : ["Part of the input was not read.", ...reply.warnings];
  return (
    <>
      <Outcome reply={reply} />
      {warnings.length > 0 && <Notice tone="warn">{warnings.join("\n")}</Notice>}
      {!reply.messages.length && (
        <Notice tone="info" title="No message was tried.">
          {isTyped
            ? "Type a sample in the mapping's preview to see its row."
            : "None could be read from the input. You can type your own in the mapping's preview."}
        </Notice>
      )}
    </>
  );
}

function Details({ reply }: { reply: Reply }) {
  const { rows, messages, table_columns } = reply;
  return (
    <Tabs
      label="Preview"
      tabs={[
        {
          name: "Rows",
          count: rows.length,
          shown: rows.length > 0,
          body: () => <PreviewRows reply={reply} />,
        },
        {
          name: "Messages",
          count: messages.length,
          shown: messages.length > 0,
          body: () => <MessagesRead messages={messages} />,
        },
        { name: "Table", body: () => <TableColumns columns={table_columns} /> },
      ]}
    />
  );
}

function MessagesRead({ messages }: Pick<Reply, "messages">) {
  const rows = messages.map((each) => [
    each.text,
    each.key,
    each.headers,
    each.timestamp,
    each.partition,
    each.offset,
  ]);
  const columns = messages.some(({ offset }) => offset !== null) ? FROM_KAFKA : [TEXT];
  return <Grid columns={columns} rowCount={rows.length} rowAt={(at) => rows[at]} />;
}

function TableColumns({ columns }: { columns: Reply["table_columns"] }) {
  const notes = ({ key, nullable, has_default, generated }: Api["DestinationColumn"]) => [
    key && "key",
    !nullable && "not null",
    generated ? "generated" : has_default && "has a default",
  ];
  return (
    <Table
      items={columns}
      cells={{
        Column: (each) => <code>{each.name}</code>,
        Type: (each) => each.type,
        Notes: (each) => notes(each).filter(Boolean).join(", "),
        "Map it as": (each) => each.mapping_types.join(", "),
      }}
    />
  );
}
