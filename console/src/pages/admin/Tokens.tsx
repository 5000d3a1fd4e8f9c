import { useState } from "preact/hooks";
import { post, send } from "../../api/client";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { useList } from "../../api/useLoad";
import { Select, TextInput } from "../../forms/inputs";
import { Await } from "../../ui/Await";
import { Button } from "../../ui/Button";
import { dateTime } from "../../ui/format";
import { Empty, ErrorNotice, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { type Cells, Table } from "../../ui/Table";

const DAY_SECONDS = 86_400;
const LIFETIMES = { 0: "Never expires", 1: "For a day", 30: "For 30 days", 365: "For a year" };

export function Tokens({ path }: { path: string }) {
  const tokens = useList<Api["Token"]>(path);
  const { perform, busy, error } = useAction();
  const [description, setDescription] = useState("");
  const [days, setDays] = useState("0");
  const [created, setCreated] = useState<Api["NewToken"]>();

  async function create() {
    const request = { description, expires_in_seconds: Number(days) * DAY_SECONDS || undefined };
    setCreated(await post<Api["NewToken"]>(path, request));
    setDescription("");
    tokens.reload();
  }
  const revoke = (id: string) =>
    confirm("Revoke this token? Whatever uses it stops working.") &&
    perform(async () => {
      await send("DELETE", `${path}/${id}`);
      if (created?.id === id) setCreated(undefined);
      tokens.reload();
    });

  const cells: Cells<Api["Token"]> = {
    Token: (token) => token.description || token.id,
    Made: (token) => dateTime(token.created_at),
    Expires: (token) => (token.expires_at ? dateTime(token.expires_at) : "Never"),
    "": (token) => (
      <Button kind="danger" onClick={() => revoke(token.id)}>
        Revoke
      </Button>
    ),
  };
  const actions = (
    <>
      <TextInput
        label="What the token is for"
        placeholder="What it is for"
        value={description}
        onChange={setDescription}
      />
      <Select label="Lifetime" options={LIFETIMES} value={days} onChange={setDays} />
      <Button icon="add" disabled={busy} onClick={() => perform(create)}>
        New token
      </Button>
    </>
  );
  return (
    <Card title="Tokens" actions={actions}>
      <ErrorNotice error={error} />
      {created && (
        <Notice tone="good" title="Copy it now. It is shown only once:">
          <code class="secret">{created.token}</code>
        </Notice>
      )}
      <Await loaded={tokens}>
        {(items) =>
          items.length ? (
            <Table items={items} cells={cells} />
          ) : (
            <Empty title="No tokens">This user needs one to sign in.</Empty>
          )
        }
      </Await>
    </Card>
  );
}
