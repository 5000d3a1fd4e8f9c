import { useEffect, useRef, useState } from "preact/hooks";
import { get, getPage, listAll } from "./client";

export type Loaded<T> = { data?: T; error?: Error; reload: () => void };

/**
 * Loads whenever `key` changes, and nothing while it is null. With `everyMs` it keeps loading,
 * but only while the tab is visible: reading a stream is what keeps it awake.
 */
export function useLoad<T>(key: string | null, load: () => Promise<T>, everyMs = 0): Loaded<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const refresh = useRef(() => {});
  const latest = useRef(load);
  latest.current = load;

  useEffect(() => {
    if (key === null) return;
    let timer = 0;
    let latestRequest = 0;
    const tick = async () => {
      clearTimeout(timer);
      const request = ++latestRequest;
      if (everyMs && document.hidden) return;
      const outcome = await latest.current().then(
        (data) => ({ data, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (request !== latestRequest) return;
      setState((earlier) => ({ ...(earlier.key === key && earlier), key, ...outcome }));
      if (everyMs) timer = setTimeout(tick, everyMs);
    };
    refresh.current = tick;
    tick();
    if (everyMs) document.addEventListener("visibilitychange", tick);
    return () => {
      latestRequest++;
      clearTimeout(timer);
      refresh.current = () => {};
      document.removeEventListener("visibilitychange", tick);
    };
  }, [key, everyMs]);

  return { ...(state.key === key && state), reload: () => refresh.current() };
}

export function useGet<T>(path: string | null, everyMs?: number) {
  return useLoad(path, () => get<T>(path ?? ""), everyMs);
}

export function useList<T>(path: string | null) {
  return useLoad(path, () => listAll<T>(path ?? ""));
}

export function useNames(path: string | null): string[] {
  return useList<{ name: string }>(path).data?.map((each) => each.name) ?? [];
}

/** A long list, one page at a time. */
export function usePages<T>(path: string, query: Record<string, string>, version = "") {
  const [cursors, setCursors] = useState<string[]>([]);
  const params = { ...query, cursor: cursors.at(-1) };
  const page = useLoad(JSON.stringify([path, params, version]), () => getPage<T>(path, params));
  const next = page.data?.next;
  return {
    ...page,
    forward: next ? () => setCursors([...cursors, next]) : undefined,
    back: cursors.length ? () => setCursors(cursors.slice(0, -1)) : undefined,
  };
}
