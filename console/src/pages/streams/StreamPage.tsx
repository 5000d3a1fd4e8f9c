import { sortedJson } from "../../api/json";
import { useSession } from "../../api/session";
import type { Api } from "../../api/types";
import { useGet } from "../../api/useLoad";
import { DocumentPage, OpenDocument } from "../../documents/DocumentPage";
import { STREAMS } from "../../documents/kinds";
import type { Draft } from "../../documents/useDocument";
import { queryLink } from "../../sources/drafts";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import type { RouteParams } from "../../ui/Page";
import { PageTabs } from "../../ui/Tabs";
import { RollupCard } from "./RollupCard";
import { StreamLive } from "./StreamLive";
import { StreamSchema } from "./StreamSchema";
import { StreamSettings } from "./StreamSettings";

type Stream = Api["Stream"];

const TOTALS: Api["Rollup"] = { measures: { events: { op: "count" } } };
const FIRST_SQL = `select date_trunc('minute', _received_at) as minute,
  estimate(1) as events, margin(1) as give_or_take
from events
group by minute
order by minute desc`;
const LATEST_SQL = "select *\nfrom events\norder by _received_at desc\nlimit 100";

/** The same text for the same meaning, whatever the order of the keys or the nulls among them. */
const canonical = (value: unknown) => sortedJson(value, (field) => field != null);

export function StreamPage({ name, tab }: RouteParams) {
  const blank = { connection: useSession().connectionsOfType("kafka")[0] ?? "", topic: "" };
  const schema = useGet<Api["StreamSchema"]>(
    name ? `streams/${encodeURIComponent(name)}/schema` : null,
  ).data;
  const inferred = schema && !schema.frozen ? schema.columns : undefined;
  return (
    <OpenDocument<Stream>
      kind={STREAMS}
      name={name}
      blank={blank}
      isNoLoss={(loss, after) =>
        loss.code === "inferred_columns" && canonical(after.columns) === canonical(inferred)
      }
    >
      {(draft) => <Opened draft={draft} tab={tab} />}
    </OpenDocument>
  );
}

function Opened({ draft, tab }: { draft: Draft<Stream>; tab?: string }) {
  const { me, mayQuery } = useSession();
  const { saved, name, path, isNew } = draft;
  const actions = !isNew && (
    <>
      {mayQuery(saved.connection) &&
        Object.entries({ "Latest events": LATEST_SQL, Query: FIRST_SQL }).map(([label, sql]) => (
          <a
            key={label}
            class="button"
            href={queryLink({ connection: saved.connection, query: { stream: name, sql } })}
          >
            {label}
          </a>
        ))}
      {me.admin && (
        <Button disabled={draft.busy} onClick={() => draft.saveOnly({ pinned: !saved.pinned })}>
          {saved.pinned ? "Unpin" : "Pin"}
        </Button>
      )}
    </>
  );

  function body() {
    if (isNew || (tab === "settings" && me.admin)) return <StreamSettings draft={draft} />;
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
