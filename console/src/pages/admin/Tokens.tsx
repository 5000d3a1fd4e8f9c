import { useState } from "preact/hooks";
import { post, send } from "../../api/client";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { derived, useList, useNames } from "../../api/useLoad";
import { Select, TextInput, WordsInput } from "../../forms/inputs";
import { Labelled } from "../../forms/Labelled";
import { Await } from "../../ui/Await";
import { Button } from "../../ui/Button";
import { dateTime } from "../../ui/format";
import { Empty, ErrorNotice, Notice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { type Cells, Table } from "../../ui/Table";

const DAY_SECONDS = 86_400;
const LIFETIMES = { 0: "Never expires", 1: "For a day", 30: "For 30 days", 365: "For a year" };
const RIGHTS = { all: "Do all that its user may", limited: "Only read its scopes" };
const SCOPES_HELP =
  "`library/NAME` allows the link to that source's rows. `review` allows dry runs of definitions. `metrics` is for admins.";

export function Tokens({ path }: { path: string }) {
  const tokens = useList<Api["Token"]>(path);
  const { perform, busy, error } = useAction();
  const [description, setDescription] = useState("");
  const [days, setDays] = useState("0");
  const [created, setCreated] = useState<Api["NewToken"]>();
  const [rights, setRights] = useState("all");
  const [scopes, setScopes] = useState<string[]>([]);
  const isLimited = rights === "limited";
  const sources = useNames(isLimited ? "library/sources" : null);
  const suggestions = derived(sources, (all) => [
    ...all.map((name) => `library/${name}`),
    "metrics",
    "review",
  ]);

  async function create() {
    if (isLimited && !scopes.length) throw new Error("Add a scope for the token to read.");
    const request = {
      description,
      expires_in_seconds: Number(days) * DAY_SECONDS || undefined,
      scopes: isLimited ? scopes : undefined,
    };
    setCreated(await post<Api["NewToken"]>(path, request));
    setDescription("");
  }
  const revoke = (id: string) =>
    confirm("Revoke this token? Whatever uses it stops working.") &&
    perform(async () => {
      await send("DELETE", `${path}/${id}`);
      if (created?.id === id) setCreated(undefined);
    });

  const cells: Cells<Api["Token"]> = {
    Token: (token) => token.description || token.id,
    "Limited to": (token) => token.scopes?.join(", ") ?? "Not limited",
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
      <div class="fields">
        <Labelled label="A new token may">
          {(id) => <Select id={id} options={RIGHTS} value={rights} onChange={setRights} />}
        </Labelled>
        {isLimited && (
          <Labelled label="Scopes" help={SCOPES_HELP} wide>
            {(id) => (
              <WordsInput id={id} value={scopes} onChange={setScopes} suggestions={suggestions} />
            )}
          </Labelled>
        )}
      </div>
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
