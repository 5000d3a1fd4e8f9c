import { post } from "../../api/client";
import { useSession } from "../../api/session";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { useGet } from "../../api/useLoad";
import type { Draft } from "../../documents/useDocument";
import { Fields } from "../../forms/Fields";
import { ColumnTable } from "../../runs/details";
import { Await } from "../../ui/Await";
import { Button } from "../../ui/Button";
import { Empty, ErrorNotice } from "../../ui/Notice";
import { Card } from "../../ui/Page";

const EVERY_MS = 5000;
const FROZEN = "Frozen: these columns stay as they are, whatever events arrive.";
const INFERRED = "Inferred from the events. A field that has only been null is json for now.";
const RESTARTS = "If the columns change, the window is emptied for all users. Infer again?";

export function StreamSchema({ draft }: { draft: Draft<Api["Stream"]> }) {
  const { admin } = useSession().me;
  const { body, setBody, path } = draft;
  const schema = useGet<Api["StreamSchema"]>(`${path}/schema`, EVERY_MS);
  const inferring = useAction();

  if (admin && body.columns) {
    const unfreeze = <Button onClick={() => setBody({ ...body, columns: null })}>Unfreeze</Button>;
    return (
      <Card title="Columns" about={FROZEN} actions={unfreeze}>
        <Fields of="Stream" only={["columns"]} bare value={body} onChange={setBody} />
      </Card>
    );
  }
  const actions = admin && (
    <>
      {!draft.saved.columns && (
        <Button
          disabled={inferring.busy}
          onClick={() =>
            confirm(RESTARTS) &&
            inferring.perform(() => post(`${path}/schema/infer`).then(schema.reload))
          }
        >
          Infer again
        </Button>
      )}
      <Button
        disabled={!schema.data}
        onClick={() => setBody({ ...body, columns: schema.data?.columns })}
      >
        Edit and freeze
      </Button>
    </>
  );
  return (
    <Card title="Columns" about={body.columns ? FROZEN : INFERRED} actions={actions}>
      <ErrorNotice error={inferring.error} />
      <Await loaded={schema}>
        {({ columns }) =>
          columns.length ? (
            <ColumnTable columns={columns} />
          ) : (
            <Empty title="No columns yet">
              They are inferred from the first events. Open Live to wake the stream.
            </Empty>
          )
        }
      </Await>
    </Card>
  );
}
