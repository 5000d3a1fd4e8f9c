import { toJson } from "../api/json";

export const count = (number = 0) => number.toLocaleString("en", { maximumFractionDigits: 1 });

export const counted = (number: number | undefined, noun: string) =>
  `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms?: number | null): string {
  if (ms == null) return "";
  return ms < 1000 ? `${ms} ms` : `${count(ms / 1000)} s`;
}

export const dateTime = (iso: string) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

const SPELLINGS: Record<string, string> = { ca: "CA", op: "operation", ms: "ms" };
const ACRONYMS = /^(tls|url|sql|sasl|http|id)$/;

/** `ca_certificate` as "CA certificate". */
export function labelOf(name: string): string {
  const words = name
    .split("_")
    .map((word) => (ACRONYMS.test(word) ? word.toUpperCase() : (SPELLINGS[word] ?? word)))
    .join(" ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const cellText = (value: unknown) => (typeof value === "string" ? value : toJson(value));

export const queryText = (query: unknown) => (typeof query === "string" ? query : toJson(query, 2));
