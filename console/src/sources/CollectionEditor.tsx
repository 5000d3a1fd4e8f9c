import { useId } from "preact/hooks";
import type { Api, Source } from "../api/types";
import { useList, useNames } from "../api/useLoad";
import { WithHints } from "../forms/context";
import { Fields } from "../forms/Fields";
import { Button } from "../ui/Button";
import { HostsField } from "./HostsField";
import { ProbeResult, useProbe } from "./Probe";

const MODES = {
  own: { label: "One host", blank: undefined, about: "Queries the connection's own host." },
  hosts: {
    label: "Own list",
    blank: { hosts: [] },
    about: "The list belongs to this source alone.",
  },
  library: {
    label: "Library",
    blank: { library: "" },
    about: "Linked: edits to the library's collection apply to this source immediately.",
  },
  locations: {
    label: "Locations",
    blank: { locations: { property: "" } },
    about: "Linked: each run queries the locations that match at that time.",
  },
};

type Props = { source: Source; onChange: (source: Source) => void };

export function CollectionEditor({ source, onChange }: Props) {
  const group = useId();
  const probe = useProbe();
  const { connection, collection } = source;
  const mode =
    (["hosts", "library", "locations"] as const).find((key) => collection?.[key] != null) ?? "own";
  const collections = useNames(mode === "library" ? "library/collections" : null);
  const locations = useList<Api["Location"]>(mode === "locations" ? "locations" : null).data ?? [];
  const properties = [...new Set(locations.flatMap((each) => Object.keys(each.properties ?? {})))];
  const change = (changed?: Api["Collection"]) => onChange({ ...source, collection: changed });
  return (
    <WithHints
      controls={{ hosts: HostsField }}
      choices={{ library: collections }}
      suggestions={{ property: properties, label_property: properties, "where.key": properties }}
    >
      <div class="row">
        <div class="segments" role="radiogroup" aria-label="Hosts to ask">
          {Object.entries(MODES).map(([key, { label, blank }]) => (
            <label key={key}>
              <input
                type="radio"
                name={group}
                checked={key === mode}
                onChange={() => change(blank)}
              />
              {label}
            </label>
          ))}
        </div>
        <p class="muted grow">{MODES[mode].about}</p>
        <Button disabled={probe.busy} onClick={() => probe.test({ connection, collection })}>
          Test hosts
        </Button>
      </div>
      {collection?.locations ? (
        <Fields
          of="LocationQuery"
          path="collection.locations"
          value={collection.locations}
          onChange={(query) => change({ locations: query })}
        />
      ) : (
        collection && (
          <Fields
            of="Collection"
            path="collection"
            only={[mode]}
            value={collection}
            onChange={(changed) =>
              change(changed.hosts || changed.library ? changed : MODES[mode].blank)
            }
          />
        )
      )}
      <ProbeResult probe={probe} />
    </WithHints>
  );
}
