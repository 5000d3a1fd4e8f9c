import type { Collection } from "../api/types";
import { Entries } from "../forms/Items";
import { TextInput } from "../forms/inputs";
import { Group, Labelled } from "../forms/Labelled";

type Props = {
  path: string;
  collection: Collection;
  onChange: (where: Collection["where"]) => void;
};

/** A collection's `where`. It suggests the tags of the members that are listed in the form. */
export function WhereField({ path, collection, onChange }: Props) {
  const tags = (collection.hosts ?? []).flatMap((member) =>
    typeof member === "string" ? [] : Object.entries(member.tags ?? {}),
  );
  const valuesOf = (tag: string) => tags.flatMap(([name, value]) => (name === tag ? [value] : []));
  return (
    <Group label="Select by tag" help="Only the members that meet every condition." path={path}>
      <Entries<string>
        noun="condition"
        keyLabel="Tag"
        keys={[...new Set(tags.map(([name]) => name))]}
        value={collection.where}
        blank={() => ""}
        onChange={(where) => onChange(Object.keys(where).length ? where : undefined)}
      >
        {(value, change, tag) => (
          <Labelled label="Equals" path={`${path}.${tag}`}>
            {(id) => (
              <TextInput
                id={id}
                value={value}
                suggestions={[...new Set(valuesOf(tag))]}
                onChange={change}
              />
            )}
          </Labelled>
        )}
      </Entries>
    </Group>
  );
}
