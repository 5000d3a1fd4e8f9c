/** Unsaved sources. A draft is encoded in the URL, so that a query can be shared. */
import { parseJson, toJson } from "../api/json";
import type { Session } from "../api/session";
import type { Source } from "../api/types";

export function encodeDraft(source: Source): string {
  const bytes = new TextEncoder().encode(toJson({ ...source, name: undefined }));
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Returns null if the link is truncated or corrupt. */
export function decodeDraft(draft: string): Source | null {
  try {
    const text = atob(draft.replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
    const source = parseJson(new TextDecoder().decode(bytes)) as Source;
    return typeof source.connection === "string" ? source : null;
  } catch {
    return null;
  }
}

export const queryLink = (source: Source) => `#/query/${encodeDraft(source)}`;

export function blankSource(session: Session, connection?: string): Source {
  const takesSql = (name: string) => !session.driverOf(name)?.query_schema;
  const chosen = connection ?? session.queryable.find(takesSql) ?? session.queryable[0] ?? "";
  return { connection: chosen, query: takesSql(chosen) ? "" : {} };
}

/** The names of the parameters that take a list. */
export const listParameterNames = (sources: Source[]) =>
  sources
    .flatMap((source) => Object.entries(source.parameters ?? {}))
    .flatMap(([name, parameter]) => (parameter.list ? [name] : []));
