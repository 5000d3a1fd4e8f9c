/** Values as people type them: `17` is a number, `"17"` and `017` are text, `a, b` is a list. */
import { toJson } from "../api/json";

const KEYWORDS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ["null", null],
]);

export function unquoted(text: string): string {
  return /^".*"$/s.test(text) ? text.slice(1, -1).replaceAll('""', '"') : text;
}

/** A number that JavaScript would format differently stays text, which the API reads exactly. */
export function parseScalar(typed: string): unknown {
  const text = typed.trim();
  if (KEYWORDS.has(text)) return KEYWORDS.get(text);
  const number = Number(text);
  return Number.isFinite(number) && String(number) === text ? number : unquoted(text);
}

export function formatScalar(value: unknown, inList = false): string {
  if (typeof value !== "string") return toJson(value);
  const isPlain = value !== "" && parseScalar(value) === value && !(inList && /[,"]/.test(value));
  return isPlain ? value : `"${value.replaceAll('"', '""')}"`;
}

/** Split at the commas that are outside quotes. */
export function splitList(text: string): string[] {
  const items = text.match(/\s*"(?:[^"]|"")*"\s*(?=,|$)|[^,]+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}

export const parseList = (text: string) => splitList(text).map(parseScalar);

export const formatList = (value: unknown) =>
  [value]
    .flat()
    .map((item) => formatScalar(item, true))
    .join(", ");
