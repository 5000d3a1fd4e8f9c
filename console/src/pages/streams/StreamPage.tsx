import { useSession } from "../../api/session";
import type { Api } from "../../api/types";
import { useGet } from "../../api/useLoad";
import { DocumentPage, NameFields, OpenDocument } from "../../documents/DocumentPage";
import { STREAMS } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { WithHints } from "../../forms/context";
import { Fields } from "../../forms/Fields";
import { queryLink } from "../../sources/drafts";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Card, type RouteParams } from "../../ui/Page";
import { PageTabs } from "../../ui/Tabs";
import { RollupCard } from "./RollupCard";
import { StreamLive } from "./StreamLive";
import { StreamSchema } from "./StreamSchema";

type Stream = Api["Stream"];

const TOTALS: Api["Rollup"] = { measures: { events: { op: "count" } } };
const FIRST_SQL = "select *\nfrom events\norder by _received_at desc\nlimit 100";

export function StreamPage({ name, tab }: RouteParams) {
  const blank = { connection: useSession().connectionsOfType("kafka")[0] ?? "", topic: "" };
  return (
    <OpenDocument<Stream> kind={STREAMS} name={name} blank={blank}>
      {(draft) => <Opened draft={draft} tab={tab} />}
    </OpenDocument>
  );
}

function Opened({ draft, tab }: { draft: Draft<Stream>; tab?: string }) {
  const { me, mayQuery } = useSession();
  const { saved, name, path, isNew } = draft;
  const actions = !isNew && (
    <>
      {mayQuery(saved.connection) && (
        <a
          class="button"
          href={queryLink({
            connection: saved.connection,
            query: { stream: name, sql: FIRST_SQL },
          })}
        >
          Query
        </a>
      )}
      {me.admin && (
        <Button disabled={draft.busy} onClick={() => draft.saveOnly({ pinned: !saved.pinned })}>
          {saved.pinned ? "Unpin" : "Pin"}
        </Button>
      )}
    </>
  );

  function body() {
    if (isNew || (tab === "settings" && me.admin)) return <Settings draft={draft} />;
    if (tab === "schema") return <StreamSchema draft={draft} />;
    return (
      <>
        <StreamLive path={path} />
        {Object.entries({ ...saved.rollups, totals: TOTALS }).map(([title, rollup]) => (
          <RollupCard key={title} path={`${path}/rollups/${title}`} title={title} rollup={rollup} />
        ))}
      </>
    );
  }

  return (
    <DocumentPage
      draft={draft}
      editable={me.admin}
      actions={actions}
      badges={saved.pinned && <Badge>pinned</Badge>}
    >
      {!isNew && (
        <PageTabs
          links={[
            ["Live", `/${path}`],
            ["Schema", `/${path}/schema`],
            ["Settings", `/${path}/settings`, me.admin],
          ]}
        />
      )}
      {body()}
    </DocumentPage>
  );
}

function Settings({ draft }: { draft: Draft<Stream> }) {
  const schema = useGet<Api["StreamSchema"]>(draft.isNew ? null : `${draft.path}/schema`).data;
  const columns = schema?.columns.map((column) => column.name) ?? [];
  const form = { of: "Stream", value: draft.body, onChange: draft.setBody };
  return (
    <WithHints
      choices={{ connection: useSession().connectionsOfType("kafka") }}
      suggestions={{ column: columns, group_by: columns }}
    >
      <Card title="Settings">
        <NameFields draft={draft} />
        <Fields {...form} omit={["name", "description", "columns", "rollups"]} />
      </Card>
      <Card title="Rollups" about="Per-minute aggregates, kept for a day.">
        <Fields {...form} only={["rollups"]} bare />
      </Card>
    </WithHints>
  );
}
