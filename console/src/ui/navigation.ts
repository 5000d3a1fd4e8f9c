/**
 * The router's location, which a page with unsaved work can refuse to leave.
 *
 * Links, Back and a typed address all change the hash before a page hears of it. So each history
 * entry is numbered, and a refused move is undone by going the same distance the other way.
 */
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { continueSignOnFromAddress } from "../api/signOn";
import { takeTokenFromAddress } from "../api/token";

/** Whether work would be lost by going to this path or, without one, by leaving the console. */
type Guard = (to?: string) => boolean;

const guards = new Set<Guard>();
const moves = new EventTarget();
const pathInAddress = () => `/${location.hash.replace(/^#?\/?/, "")}`;

takeTokenFromAddress();
continueSignOnFromAddress();
let path = pathInAddress();
let entry = { position: Number(history.state?.position ?? 0), hash: location.hash };
history.replaceState({ position: entry.position }, "");

export const wouldLoseWork = (to?: string) => [...guards].some((guard) => guard(to));

export const mayLeave = (to?: string) =>
  !wouldLoseWork(to) || confirm("Leave without saving your changes?");

function arrive(position: number) {
  entry = { position, hash: location.hash };
  path = pathInAddress();
  moves.dispatchEvent(new Event("move"));
}

addEventListener("popstate", () => {
  takeTokenFromAddress();
  // A new entry has no number yet. A link to the same address replaces the current one.
  const step = location.hash === entry.hash ? 0 : 1;
  const position: number = history.state?.position ?? entry.position + step;
  history.replaceState({ position }, "");
  if (position === entry.position) return;
  if (mayLeave(pathInAddress())) arrive(position);
  else history.go(entry.position - position);
});
addEventListener("beforeunload", (event) => wouldLoseWork() && event.preventDefault());

export function navigate(to: string, { replace = false, asks = true } = {}) {
  if (asks && !mayLeave(to)) return;
  const position = entry.position + (replace ? 0 : 1);
  history[replace ? "replaceState" : "pushState"]({ position }, "", `#${to}`);
  arrive(position);
}

/** For wouter's `Router`. */
export function useGuardedLocation(): [string, typeof navigate] {
  const [, setSeen] = useState(entry);
  useLayoutEffect(() => {
    const update = () => setSeen(entry);
    update(); // a redirect may have run before this effect
    moves.addEventListener("move", update);
    return () => moves.removeEventListener("move", update);
  }, []);
  return [path, navigate];
}

export function useGuard(guard: Guard) {
  const latest = useRef(guard);
  latest.current = guard;
  useLayoutEffect(() => {
    const current: Guard = (to) => latest.current(to);
    guards.add(current);
    return () => void guards.delete(current);
  }, []);
}
