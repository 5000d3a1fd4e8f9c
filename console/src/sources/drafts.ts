/** Unsaved sources. A draft is encoded in the URL, so that a query can be shared. */
import { parseJson, toJson } from "../api/json";
import type { Session } from "../api/session";
import type { Source } from "../api/types";
import type { SetAside } from "../forms/SetAside";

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
    return typeof source.connection === "string" || source.inputs ? source : null;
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

/** Stands for `inputs` in a choice of connections. No connection can have this name. */
export const JOIN = "(join)";

/** The source on another connection. Its query is set aside if that one has another language. */
export function switchConnection(
  session: Session,
  source: Source,
  to: string,
  aside: SetAside,
): Source {
  function languageOf(connection: string) {
    const driver = session.driverOf(connection);
    return connection === JOIN ? JOIN : driver?.query_schema ? driver.type : "sql";
  }
  const { connection, inputs, collection, queries, combine, ...common } = source;
  aside.keep(languageOf(connection ?? JOIN), source);
  if (!inputs) aside.keep("fleet", { collection, queries, combine });
  const earlier = aside.get<Source>(languageOf(to));
  if (to === JOIN) return { ...common, inputs: earlier?.inputs ?? {}, query: earlier?.query ?? "" };
  const query = earlier?.query ?? blankSource(session, to).query;
  return {
    ...source,
    ...aside.get<Partial<Source>>("fleet"),
    inputs: undefined,
    connection: to,
    query,
  };
}
