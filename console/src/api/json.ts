/** JSON that keeps every digit of large numbers, which JSON.parse would round. */
import { isSafeNumber, LosslessNumber, parse, stringify } from "lossless-json";

const lastWins = ({ newValue }: { newValue: unknown }) => newValue;

/** Uses a native number wherever that loses no precision. */
export function parseJson(text: string): unknown {
  return parse(text, null, {
    parseNumber: (digits) => (isSafeNumber(digits) ? Number(digits) : new LosslessNumber(digits)),
    onDuplicateKey: lastWins,
  });
}

/** Every number keeps its spelling, so that 1.50 is still 1.50. */
export function parseVerbatim(text: string): unknown {
  return parse(text, null, { onDuplicateKey: lastWins });
}

export function toJson(value: unknown, indent?: number): string {
  return stringify(value, undefined, indent) ?? "";
}
