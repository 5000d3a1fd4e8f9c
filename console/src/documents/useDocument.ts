import { useEffect, useRef, useState } from "preact/hooks";
import { Problem, readJson, send } from "../api/client";
import { useAction } from "../api/useAction";
import { useLoad } from "../api/useLoad";
import { useStanding } from "../api/useStanding";
import { navigate, useGuard } from "../ui/navigation";
import { hasInvalidText, validateControls } from "../ui/Page";
import { changedFields, contestedFields, type Edit, isEdited, type Stored } from "./edits";
import type { Kind } from "./kinds";
import { type Loss, lossesOfSaving } from "./losses";

export async function readStored<T>(reply: Response): Promise<Stored<T>> {
  const body = await readJson<T & { name: string }>(reply);
  return { body, name: body.name, etag: reply.headers.get("ETag") ?? undefined };
}

export function useStored<T>(path: string | null) {
  const read = async () => readStored<T>(await send("GET", path ?? ""));
  return useLoad(path && `document ${path}`, read);
}

/** As a run's `definition_version` and `require_version` give it. */
export const versionOf = ({ etag }: Stored<unknown>) => etag?.replace(/^W\/|"/g, "");

export type Draft<T> = ReturnType<typeof useDocument<T>>;

export type DocumentOptions<T> = {
  kind: Kind;
  /** The user is asked before a save loses something, unless the page knows that it will not. */
  isNoLoss?: (loss: Loss, after: T) => boolean;
};

/** By path: what was typed while a new document was being saved, for the page that it opens. */
const handedOver = new Map<string, Edit<unknown>>();

/**
 * A document that follows the server's until it is edited. A save sends the ETag that the edit
 * began from, so it cannot overwrite someone else's.
 */
export function useDocument<T>(
  { kind, isNoLoss }: DocumentOptions<T>,
  stored: Stored<T>,
  onSaved: (saved: Stored<T>) => void,
) {
  const [typedName, setName] = useState("");
  const name = stored.name ?? typedName;
  const path = `${kind.path}/${encodeURIComponent(name.trim())}`;
  const [edit, setEdit] = useState(() => handedOver.get(path) as Edit<T> | undefined);
  useEffect(() => void handedOver.delete(path), []);
  const [knownEtag, setKnownEtag] = useState(stored.etag);
  const { perform, reset, ...action } = useAction();

  const isNew = stored.name === undefined;
  const isChanged = isEdited(edit);
  const shown = edit && (isChanged || edit.base.etag === stored.etag) ? edit : undefined;
  const { base, body } = shown ?? { base: stored, body: stored.body };
  const error = useStanding(action.error, { ...body, name });
  const isBehind = base.etag !== stored.etag;
  const live = useRef({ body, isOpen: true });
  live.current.body = body;
  useEffect(() => () => void Object.assign(live.current, { isOpen: false }), []);

  useGuard((to) => {
    const staysOpen = !isNew && `${to}/`.startsWith(`/${path}/`);
    return hasInvalidText() || (!staysOpen && (isChanged || Boolean(typedName)));
  });

  async function put(changed: T, over: Stored<T>) {
    if (!name.trim()) throw new Error(`Give the ${kind.noun} a name.`);
    // Such a name would make another address of the request's.
    if (/[/.]/.test(name))
      throw new Error("A name takes only lower-case letters, digits, - and _.");
    const request = { body: { ...changed, name: undefined }, headers: conditionOn(over) };
    const saved = await readStored<T>(await send("PUT", path, request));
    setKnownEtag(saved.etag);
    return saved;
  }

  async function acceptsLosses(changed: T) {
    const found = isNew ? [] : await lossesOfSaving(kind, name, changed);
    const losses = found.filter((loss) => !isNoLoss?.(loss, changed)).map((loss) => loss.message);
    return !losses.length || confirm(`${losses.join("\n\n")}\n\nSave anyway?`);
  }

  async function save() {
    if (!(await acceptsLosses(body))) return;
    const saved = await put(body, base);
    const typedSince = isEdited({ base: { body }, body: live.current.body });
    const rest = typedSince ? { base: saved, body: live.current.body } : undefined;
    if (!isNew) {
      onSaved(saved);
      setEdit(rest);
    } else if (live.current.isOpen) {
      if (rest) handedOver.set(path, rest);
      navigate(`/${path}`, { asks: false });
    }
  }

  async function saveOnly(fields: Partial<T>) {
    if (!(await acceptsLosses({ ...stored.body, ...fields }))) return;
    const saved = await put({ ...stored.body, ...fields }, stored);
    onSaved(saved);
    setEdit((now) =>
      now && isEdited(now)
        ? {
            base: now.base.etag === stored.etag ? saved : now.base,
            body: { ...now.body, ...fields },
          }
        : undefined,
    );
  }

  async function remove() {
    const headers = conditionOn(stored);
    try {
      await send("DELETE", path, { headers });
    } catch (error) {
      if (!(error instanceof Problem && error.code === "pipeline_not_empty")) throw error;
      const question = `${error.message}\n\nForce it? The rows will never be written.`;
      if (!confirm(question)) throw error;
      await send("DELETE", `${path}?force=true`, { headers });
    }
    if (live.current.isOpen) navigate(`/${kind.path}`, { asks: false });
  }

  function settle(changed?: Edit<T>) {
    setEdit(changed);
    setKnownEtag(stored.etag);
    reset();
  }

  return {
    ...{ kind, path, name, setName, body, isNew, isChanged, ...action, error },
    setBody: (changed: T) => setEdit({ base, body: changed }),
    saved: stored.body,
    /** Of `saved`. */
    version: versionOf(stored),
    /** Someone else has saved it since the edit on the screen began. */
    isBehind,
    /** The fields that both have changed. */
    contested: isBehind ? contestedFields(base.body, body, stored.body) : [],
    /** Someone else has saved it, and the screen has followed. */
    hasFollowed: !isBehind && !action.busy && knownEtag !== stored.etag,
    acknowledge: () => setKnownEtag(stored.etag),
    save: () => validateControls() && perform(save),
    discard: () => settle(),
    /** Makes the same changes to the newer version, for the user to look over and save. */
    reapply: () =>
      settle({ base: stored, body: { ...stored.body, ...changedFields(base.body, body) } }),
    /** Saves these fields alone, such as a pin, and leaves other edits unsaved. */
    saveOnly: (fields: Partial<T>) => perform(() => saveOnly(fields)),
    remove: () =>
      confirm(`Delete the ${kind.noun} ${name}? This cannot be undone.`) && perform(remove),
  };
}

function conditionOn({ etag }: Stored<unknown>): Record<string, string> {
  return etag ? { "If-Match": etag } : { "If-None-Match": "*" };
}
