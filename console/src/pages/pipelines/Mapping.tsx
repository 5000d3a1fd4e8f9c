import { useSession } from "../../api/session";
import type { Draft } from "../../documents/useDocument";
import { WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { Card } from "../../ui/Page";
import { Table } from "../../ui/Table";
import type { Pipeline } from "./describe";
import { Preview } from "./Preview";

/** What a mapping can read besides a message's own fields. */
function addedFields({ input }: Pipeline): string[] {
  if (input.type !== "kafka") return [];
  return input.envelope ? ["_headers", "_op"] : ["_headers"];
}

export function Mapping({ draft: { body, setBody, path } }: { draft: Draft<Pipeline> }) {
  const { me, mayQuery } = useSession();
  const { output } = body;
  const about = output.columns?.length
    ? "Each column of the table, and the field of a message that fills it."
    : "No columns are listed, so each table column is filled from the field of the same name.";
  return (
    <>
      <Card title="Columns" about={about}>
        {me.admin ? (
          <WithHints suggestions={{ field: addedFields(body) }}>
            <Fields
              of="TidepoolOutput"
              path="output"
              only={["columns"]}
              bare
              value={output}
              onChange={(changed) => setBody({ ...body, output: changed })}
            />
          </WithHints>
        ) : (
          <Table
            items={output.columns ?? []}
            cells={{
              Column: (each) => <code>{each.name}</code>,
              Type: (each) => each.type,
              From: (each) =>
                each.message ? "The whole message" : <code>{each.field ?? each.name}</code>,
              Nullable: (each) => (each.nullable ? "yes" : "no"),
            }}
          />
        )}
      </Card>
      {mayQuery(output.connection) && <Preview path={path} input={body.input} output={output} />}
    </>
  );
}
