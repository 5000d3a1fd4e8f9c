import { send } from "../../api/client";
import type { Api } from "../../api/types";
import { useAction } from "../../api/useAction";
import { usePages } from "../../api/useLoad";
import { Await } from "../../ui/Await";
import { Button } from "../../ui/Button";
import { Facts } from "../../ui/Facts";
import { dateTime } from "../../ui/format";
import { Empty, ErrorNotice } from "../../ui/Notice";
import { Card } from "../../ui/Page";
import { type Cells, Pager, Table } from "../../ui/Table";

export function Sessions({ user, identity }: { user: string; identity: Api["Identity"] }) {
  const sessions = usePages<Api["Session"]>("sessions", { user });
  const { perform, busy, error } = useAction();
  const revoke = (path: string, question: string) =>
    confirm(question) && perform(() => send("DELETE", path));

  const cells: Cells<Api["Session"]> = {
    Session: (session) => session.id,
    From: (session) => session.client,
    Started: (session) => dateTime(session.created_at),
    Expires: (session) => dateTime(session.expires_at),
    "": (session) => (
      <Button
        kind="danger"
        onClick={() => revoke(`sessions/${session.id}`, "Revoke this session?")}
      >
        Revoke
      </Button>
    ),
  };
  const revokeAll = (
    <Button
      disabled={busy || !sessions.data?.items.length}
      onClick={() => revoke(`users/${user}/sessions`, `Sign ${user} out everywhere?`)}
    >
      Revoke all
    </Button>
  );
  return (
    <Card title="Single sign-on" actions={revokeAll}>
      <p class="muted">
        The provider sets this user's groups and role at each sign-in. You can take them away until
        then, or disable the user.
      </p>
      <Facts of={{ Issuer: identity.issuer, Subject: identity.subject }} />
      <ErrorNotice error={error} />
      <Await loaded={sessions}>
        {({ items }) =>
          items.length ? (
            <Table items={items} cells={cells} />
          ) : (
            <Empty title="No sessions">This user is not signed in anywhere.</Empty>
          )
        }
      </Await>
      <Pager {...sessions} />
    </Card>
  );
}
