import { inWords } from "./format";
import type { Tone } from "./Notice";

const WORDS: Record<Tone, string[]> = {
  good: ["succeeded", "answered", "match", "passing", "consuming", "running", "exact"],
  warn: [
    ...["partial", "incomplete", "inconclusive", "unreachable", "retrying"],
    ...["estimated", "lower_bound", "unsaved", "in doubt", "delete"],
  ],
  bad: ["failed", "mismatch", "failing", "error", "unavailable", "new", "refused", "held"],
  info: ["keys match", "not compared", "starting", "approximate", "admin", "pinned"],
};

/** A state as the API names it, in the colour that goes with it. */
export function Badge({ children }: { children: string }) {
  const tone = Object.entries(WORDS).find(([, words]) => words.includes(children))?.[0];
  return <span class={`badge ${tone ?? ""}`}>{inWords(children)}</span>;
}
