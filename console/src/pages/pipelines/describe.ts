import type { Api } from "../../api/types";

export type Pipeline = Api["Pipeline"];

export function inputOf({ input }: Pipeline): string {
  if (input.type === "kafka") return `${input.connection} / ${input.topic}`;
  if (input.type === "http") return "Posted messages";
  return `A source, every ${input.every_seconds} s (${input.mode})`;
}

export const outputOf = ({ output }: Pipeline) => `${output.connection} / ${output.table}`;
