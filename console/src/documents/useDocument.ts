import { useEffect, useRef, useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-hash-location";
import { Problem, readJson, send } from "../api/client";
import { toJson } from "../api/json";
import { useAction } from "../api/useAction";
import { validateControls } from "../ui/Page";
import type { Kind } from "./kinds";

export type Stored<T> = { body: T; name?: string; etag?: string };

export async function readStored<T>(reply: Response): Promise<Stored<T>> {
  const body = await readJson<T & { name: string }>(reply);
  return { body, name: body.name, etag: reply.headers.get("ETag") ?? undefined };
}

export type Draft<T> = ReturnType<typeof useDocument<T>>;

/** A document being edited. Saves send the ETag, so they cannot overwrite someone else's. */
export function useDocument<T>(kind: Kind, initial: Stored<T>, onStored?: () => void) {
  const [stored, setStored] = useState(initial);
  const [body, setBody] = useState(initial.body);
  const [name, setName] = useState(initial.name ?? "");
  const { perform, ...action } = useAction();
  const isNew = stored.name === undefined;
  const isChanged = toJson(body) !== toJson(stored.body);
  const path = `${kind.path}/${encodeURIComponent(name.trim())}`;
  const headers: Record<string, string> = stored.etag
    ? { "If-Match": stored.etag }
    : { "If-None-Match": "*" };
  useLeaveWarning(isChanged, `#/${path}`);

  async function put(changed: T) {
    if (!name.trim()) throw new Error(`Give the ${kind.noun} a name.`);
    const request = { body: { ...changed, name: undefined }, headers };
    const saved = await readStored<T>(await send("PUT", path, request));
    setStored(saved);
    onStored?.();
    if (isNew) navigate(`/${path}`);
    return saved.body;
  }

  return {
    ...{ kind, path, name, setName, body, isNew, isChanged, ...action },
    setBody: (changed: T) => setBody(changed),
    saved: stored.body,
    save: () => validateControls() && perform(async () => setBody(await put(body))),
    discard: () => setBody(stored.body),
    /** Saves these fields alone, such as a pin, and leaves other edits unsaved. */
    saveOnly: (fields: Partial<T>) =>
      perform(async () => {
        const saved = await put({ ...stored.body, ...fields });
        setBody(isChanged ? { ...body, ...fields } : saved);
      }),
    remove: () =>
      confirm(`Delete the ${kind.noun} ${name}? This cannot be undone.`) &&
      perform(async () => {
        try {
          await send("DELETE", path, { headers });
        } catch (error) {
          if (!(error instanceof Problem && error.code === "pipeline_not_empty")) throw error;
          const question = `${error.message}\n\nForce it? The rows will never be written.`;
          if (!confirm(question)) throw error;
          await send("DELETE", `${path}?force=true`, { headers });
        }
        onStored?.();
        navigate(`/${kind.path}`);
      }),
  };
}

function useLeaveWarning(isChanged: boolean, ownAddress: string) {
  const latest = useRef({ isChanged, ownAddress });
  latest.current = { isChanged, ownAddress };
  useEffect(() => {
    const onUnload = (event: Event) => latest.current.isChanged && event.preventDefault();
    const onClick = (event: MouseEvent) => {
      const target = (event.target as Element).closest("a")?.hash;
      const leaves = target && !`${target}/`.startsWith(`${latest.current.ownAddress}/`);
      if (leaves && latest.current.isChanged && !confirm("Leave without saving your changes?")) {
        event.preventDefault();
      }
    };
    addEventListener("beforeunload", onUnload);
    addEventListener("click", onClick);
    return () => {
      removeEventListener("beforeunload", onUnload);
      removeEventListener("click", onClick);
    };
  }, []);
}
