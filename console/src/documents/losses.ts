/** What a save would discard. The catalog works it out, as it does for `headrace apply`. */
import { Problem, post } from "../api/client";
import type { Api } from "../api/types";
import { CHECKS, COLLECTIONS, CONNECTIONS, type Kind, PIPELINES, STREAMS } from "./kinds";

export type Loss = Api["Loss"];

const WITH_LOSSES = [CHECKS, COLLECTIONS, CONNECTIONS, PIPELINES, STREAMS];
/** A form shows these plainly, and they are easy to undo. */
const NOT_ASKED: Loss["code"][] = ["omitted_fields", "access"];

export async function lossesOfSaving(kind: Kind, name: string, body: unknown): Promise<Loss[]> {
  if (!WITH_LOSSES.includes(kind)) return [];
  const request = { definitions: { [kind.path]: { [name]: body } }, dry_run: true };
  try {
    const { changes } = await post<Api["Applied"]>("definitions", request);
    const losses = changes.flatMap((change) => change.losses ?? []);
    return losses.filter((loss) => !NOT_ASKED.includes(loss.code));
  } catch (error) {
    // The save is refused too, with its mistakes named by field.
    if (error instanceof Problem && error.status === 422) return [];
    throw error;
  }
}
