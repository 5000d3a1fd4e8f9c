import { toJson } from "../api/json";
import type { Source } from "../api/types";
import { Code, Facts } from "../ui/Facts";
import { counted } from "../ui/format";

export function hostsOf({ collection }: Source): string {
  if (collection?.library) return `Collection ${collection.library}`;
  if (collection?.locations) return `Locations, by ${collection.locations.property}`;
  return collection?.hosts ? counted(collection.hosts.length, "host") : "The connection's own";
}

/** A source for someone who may run it, but not change it. */
export function SourceFacts({ source }: { source: Source }) {
  const { query, normalise = [], filters = [] } = source;
  return (
    <>
      <Code>{typeof query === "string" ? query : toJson(query, 2)}</Code>
      <Facts
        of={{
          Connection: source.connection,
          Hosts: hostsOf(source),
          Normalise: normalise.map((step) => step.op).join(", "),
          Filters: filters.length ? counted(filters.length, "filter") : "",
          Summarise: source.summarise && <code>{source.summarise}</code>,
        }}
      />
    </>
  );
}
