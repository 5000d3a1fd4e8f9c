import { useMemo, useRef } from "preact/hooks";
import { useSession } from "../api/session";
import type { Column, Driver, Source } from "../api/types";
import { WithHints } from "../forms/context";
import { Fields } from "../forms/Fields";
import { Select } from "../forms/inputs";
import { Prose } from "../ui/Notice";
import { type Tab, Tabs } from "../ui/Tabs";
import { CollectionEditor } from "./CollectionEditor";
import { blankSource } from "./drafts";
import { FiltersEditor } from "./FiltersEditor";
import { QueryEditor } from "./QueryEditor";
import { SqlEditor } from "./SqlEditor";

type Props = {
  source: Source;
  onChange: (source: Source) => void;
  columns: Column[];
  path?: string;
};

const languageOf = (driver?: Driver) => (driver?.query_schema ? driver.type : "sql");

function Hint({ children }: { children: string }) {
  return (
    <p class="muted">
      <Prose text={children} />
    </p>
  );
}

export function SourceEditor({ source, onChange, columns, path }: Props) {
  const session = useSession();
  const driver = session.driverOf(source.connection);
  const data = useMemo(() => [{ name: "data", columns }], [columns]);
  const names = columns.map((column) => column.name);
  const parameters = Object.keys(source.parameters ?? {});
  const form = { of: "Source", value: source, onChange, path };
  const columnsHint = names.length ? "" : " Run the query once to get column suggestions.";

  // Keeps one query per language, so that switching connection and back loses nothing.
  const queryByLanguage = useRef(new Map<string, Source["query"]>());
  function connect(connection: string) {
    queryByLanguage.current.set(languageOf(driver), source.query);
    const earlier = queryByLanguage.current.get(languageOf(session.driverOf(connection)));
    onChange({ ...source, connection, query: earlier ?? blankSource(session, connection).query });
  }

  const tabs: Tab[] = [
    { name: "Query", body: () => <QueryEditor source={source} onChange={onChange} /> },
    {
      name: "Parameters",
      count: parameters.length,
      body: () => (
        <>
          <Hint>{"Write `{{ name }}` in the query. It is a bound value, never pasted text."}</Hint>
          <Fields {...form} only={["parameters"]} bare />
          {(parameters.length > 0 || Object.keys(source.recodes ?? {}).length > 0) && (
            <Fields {...form} only={["recodes"]} />
          )}
        </>
      ),
    },
    {
      name: "Collection",
      count: source.collection?.hosts?.length,
      shown: Boolean(driver?.fans_out || source.collection),
      body: () => <CollectionEditor source={source} onChange={onChange} />,
    },
    {
      name: "Normalise",
      count: source.normalise?.length,
      body: () => (
        <>
          <Hint>{`Steps that tidy the rows, in order.${columnsHint}`}</Hint>
          <Fields {...form} only={["normalise"]} bare />
        </>
      ),
    },
    {
      name: "Filters",
      count: source.filters?.length,
      body: () => (
        <>
          <Hint>{`Filters apply after Normalise. The result shows how many rows they removed.${columnsHint}`}</Hint>
          <FiltersEditor
            filters={source.filters ?? []}
            onChange={(filters) => onChange({ ...source, filters })}
          />
        </>
      ),
    },
    {
      name: "Summarise",
      count: source.summarise ? 1 : 0,
      body: () => (
        <>
          <Hint>{"Optional SQL over the filtered rows, which are in the table `data`."}</Hint>
          <SqlEditor
            label="Summarise SQL"
            example="select _source, count(*) from data group by all"
            tables={data}
            value={source.summarise ?? ""}
            onChange={(sql) => onChange({ ...source, summarise: sql || undefined })}
          />
        </>
      ),
    },
    {
      name: "Settings",
      body: () => <Fields {...form} only={["description", "timeout_seconds", "max_rows"]} />,
    },
  ];
  const connections = session.queryable.map((name) => [
    name,
    `${name} · ${session.driverOf(name)?.name}`,
  ]);
  const beside = (
    <Select
      label="Connection"
      options={Object.fromEntries(connections)}
      value={source.connection}
      onChange={connect}
    />
  );
  return (
    <WithHints suggestions={{ column: names, columns: names, "recodes.key": parameters }}>
      <Tabs label="Source" tabs={tabs} beside={beside} />
    </WithHints>
  );
}
