import { useSession } from "../../api/session";
import type { Connection } from "../../api/types";
import { DocumentPage, OpenDocument } from "../../documents/DocumentPage";
import { CONNECTIONS } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { driftPath } from "../../fleets/describe";
import { ProbeResult, useProbe } from "../../fleets/Probe";
import { WithHints } from "../../forms/context";
import { blankSource, queryLink } from "../../sources/drafts";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Facts } from "../../ui/Facts";
import { Notice } from "../../ui/Notice";
import { Card, type RouteParams } from "../../ui/Page";
import { ConnectionForm } from "./ConnectionForm";
import { OfferedHostKey } from "./OfferedHostKey";

const ACCESS = {
  view: "view: you may run its saved sources",
  query: "query: you may also write and run new queries",
};
const WRITABLE_ACCESS = {
  view: "view: you may watch the pipelines that write to it",
  query: "query: you may also post messages to its pipelines",
};

export function ConnectionPage({ name, type = "" }: RouteParams) {
  return (
    <OpenDocument<Connection> kind={CONNECTIONS} name={name} blank={{ type }}>
      {(draft) => <Opened draft={draft} />}
    </OpenDocument>
  );
}

function Opened({ draft }: { draft: Draft<Connection> }) {
  const session = useSession();
  const { name, body, isNew, isChanged } = draft;
  const driver = session.drivers.find((each) => each.type === body.type);
  const title = driver?.name ?? body.type;
  const access = (body.writable ? WRITABLE_ACCESS : ACCESS)[session.me.connections[name] ?? "view"];
  // The body includes the name, so an edited connection is tested with its saved secrets.
  const probe = useProbe({ connection: isNew || isChanged ? body : name }, draft.version);
  const actions = (
    <>
      {!isNew && session.queryable.includes(name) && (
        <a class="button" href={queryLink(blankSource(session, name))}>
          Query
        </a>
      )}
      {!isNew && session.fleetConnections.includes(name) && (
        <a class="button" href={`#${driftPath(name)}`}>
          Schema drift
        </a>
      )}
      {session.mayQuery(name) && (
        <Button disabled={probe.busy} onClick={probe.test}>
          Test connection
        </Button>
      )}
    </>
  );
  return (
    <DocumentPage
      draft={draft}
      editable={session.me.admin}
      title={`New ${title} connection`}
      badges={
        !isNew && (
          <>
            <Badge>{title}</Badge>
            {draft.saved.writable && <Badge>writable</Badge>}
            {Boolean(draft.saved.paused) && <Badge>paused</Badge>}
          </>
        )
      }
      actions={actions}
    >
      {typeof draft.saved.paused === "string" && (
        <Notice tone="warn" title="Paused.">
          <span class="verbatim">{draft.saved.paused}</span>
        </Notice>
      )}
      <ProbeResult probe={probe} />
      {session.me.admin && (
        <OfferedHostKey probe={probe.outcome} connection={body} onChange={draft.setBody} />
      )}
      {session.me.admin && driver ? (
        <WithHints error={probe.error}>
          {/* Text that is not a valid value is an edit too, though it changes no draft. */}
          <div onInput={probe.forget}>
            <ConnectionForm draft={draft} driver={driver} />
          </div>
        </WithHints>
      ) : (
        <Card>
          <Facts of={{ Driver: title, "Your access": access }} />
        </Card>
      )}
    </DocumentPage>
  );
}
