import type { Collection } from "../api/types";
import { counted } from "../ui/format";

function originOf({ hosts, library, locations, source }: Collection): string {
  if (library) return `Collection ${library}`;
  if (locations) return locations.property ? `Locations, by ${locations.property}` : "Locations";
  if (source) return `Listed by ${typeof source === "string" ? source : "a query"}`;
  return counted(hosts?.length, "host");
}

/** A collection in a few words. */
export function membersOf(collection: Collection): string {
  const where = [collection.locations?.where, collection.where]
    .flatMap((each) => Object.entries(each ?? {}))
    .map(([tag, value]) => `${tag} = ${value}`);
  return originOf(collection) + (where.length ? `, where ${where.join(" and ")}` : "");
}

/** A hyphen, which no name can be, stands for a connection that is still to be chosen. */
export const NOT_CHOSEN = "-";

export const driftPath = (connection?: string, collection?: string) =>
  `/drift/${connection || NOT_CHOSEN}${collection ? `/${collection}` : ""}`;
