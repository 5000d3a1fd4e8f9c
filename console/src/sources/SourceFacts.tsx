import type { NestedSource, Source } from "../api/types";
import { membersOf } from "../fleets/describe";
import { Code, Facts } from "../ui/Facts";
import { counted, queryText } from "../ui/format";
import { isInline, libraryNameOf } from "./nesting";

export function hostsOf({ collection, inputs }: Source): string {
  if (inputs) return `A join of ${Object.keys(inputs).join(", ")}`;
  return collection ? membersOf(collection) : "The connection's own";
}

function Nested({ title, source }: { title: string; source: NestedSource }) {
  return (
    <section class="nested stack tight">
      <strong>{title}</strong>
      {isInline(source) ? (
        <SourceFacts source={source} />
      ) : (
        <a href={`#/library/sources/${libraryNameOf(source)}`}>library/{libraryNameOf(source)}</a>
      )}
    </section>
  );
}

/** A source for someone who may run it, but not change it. */
export function SourceFacts({ source }: { source: Source }) {
  const { query, queries = {}, inputs, collection, normalise = [], filters = [] } = source;
  const others = Object.entries(queries).map(([type, other]) => [
    `On ${type}`,
    <code key={type}>{queryText(other)}</code>,
  ]);
  return (
    <>
      <Code>{queryText(query)}</Code>
      <Facts
        of={{
          ...Object.fromEntries(others),
          Connection: source.connection,
          Hosts: inputs ? "" : hostsOf(source),
          Answer: source.combine ? "One answer for the fleet" : "",
          Normalise: normalise.map((step) => step.op).join(", "),
          Filters: filters.length ? counted(filters.length, "filter") : "",
          Summarise: source.summarise && <code>{source.summarise}</code>,
        }}
      />
      {collection?.source && <Nested title="Members" source={collection.source} />}
      {Object.entries(inputs ?? {}).map(([name, input]) => (
        <Nested key={name} title={`Input ${name}`} source={input} />
      ))}
    </>
  );
}
