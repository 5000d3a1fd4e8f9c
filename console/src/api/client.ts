import { parseJson, toJson } from "./json";
import { currentToken, forget } from "./token";
import type { Api } from "./types";
import { describeFaults, listsFields } from "./wording";

export class Problem extends Error {
  constructor(
    detail: string,
    readonly code: string,
    readonly fields: Api["FieldError"][] = [],
    /** Unset if no reply came from Headrace. */
    readonly status?: number,
  ) {
    super(detail);
  }
}

/** The sign-in form says why. This is read after signing in again. */
export function sessionEnded(code = "unauthenticated") {
  return new Problem("Your session had ended. Try again.", code, [], 401);
}

export type Options = { body?: unknown; headers?: Record<string, string>; signal?: AbortSignal };

/** The reply of a request that succeeded. Anything else is thrown as a `Problem`. */
export async function request(url: string, init: RequestInit = {}) {
  const reply = await fetch(url, { cache: "no-store", ...init }).catch(() => {
    throw new Problem("Headrace did not answer. Check that it is running.", "no_answer");
  });
  if (reply.ok) return reply;
  if (reply.headers.get("Content-Type") !== "application/problem+json") {
    throw new Problem(`A proxy in front of Headrace returned HTTP ${reply.status}.`, "no_answer");
  }
  const { detail, code, errors = [] }: Api["ProblemDetails"] = await reply.json();
  const message = listsFields(detail, errors) ? describeFaults(errors) : detail;
  throw new Problem(message, code, errors, reply.status);
}

/** A request under `/v1`, as the user who is signed in. */
export async function send(method: string, path: string, options: Options = {}) {
  const { body, headers, signal } = options;
  const token = currentToken();
  if (!token && !headers?.Authorization) throw sessionEnded();
  return request(`v1/${path}`, {
    method,
    signal,
    headers: { Authorization: `Bearer ${token}`, ...headers },
    body: body === undefined || body instanceof Blob ? body : toJson(body),
  }).catch((problem: Problem) => {
    const { status, code } = problem;
    if (status !== 401 || !token || headers?.Authorization || code === "unsigned_call")
      throw problem;
    forget(token, code === "token_expired" ? "expired" : "refused");
    throw sessionEnded(code);
  });
}

export async function readJson<T>(reply: Response): Promise<T> {
  return parseJson(await reply.text()) as T;
}

export async function get<T>(path: string): Promise<T> {
  return readJson(await send("GET", path));
}

export async function post<T>(path: string, body?: unknown, options?: Options): Promise<T> {
  return readJson(await send("POST", path, { body, ...options }));
}

export type Page<T> = { items: T[]; next?: string | null };

export function getPage<T>(path: string, query: Record<string, string | null | undefined>) {
  const given = Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1]));
  return get<Page<T>>(`${path}?${new URLSearchParams(given)}`);
}

export async function listAll<T>(path: string): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | null | undefined;
  do {
    const page = await getPage<T>(path, { limit: "1000", cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** Server-sent events. The browser's own EventSource cannot send a token. */
export async function* readEvents(path: string, signal: AbortSignal) {
  const { body } = await send("GET", path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    const blocks = (unfinished + part.value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (name && data) yield { name, data: parseJson(data) };
    }
  }
}
