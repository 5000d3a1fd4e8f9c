import { useReducer, useRef } from "preact/hooks";
import { Router } from "wouter-preact";
import { OwnerContext } from "../api/cache";
import { get } from "../api/client";
import { SessionContext, useLoadedSession } from "../api/session";
import { useSignIn } from "../api/token";
import type { Api } from "../api/types";
import { useLoad } from "../api/useLoad";
import { Await } from "../ui/Await";
import { useGuardedLocation, wouldLoseWork } from "../ui/navigation";
import { Routes } from "./Routes";
import { Sidebar } from "./Sidebar";
import { OtherUser, SignIn, UnknownUser } from "./SignIn";

/** When a session ends, its pages are only hidden, so that signing in again finds them as they were. */
export function App() {
  const { token, ending, isFinishing } = useSignIn();
  const me = useLoad(token && `me ${token}`, () => get<Api["Me"]>("me"));
  const kept = useRef<Api["Me"]>();
  const [, redraw] = useReducer((count: number) => count + 1, 0);

  const mayReplace = !wouldLoseWork();
  if (ending === "signed out" || (ending === "signed out elsewhere" && mayReplace)) {
    kept.current = undefined;
  }
  if (me.data && (mayReplace || !kept.current || me.data.name === kept.current.name)) {
    kept.current = me.data;
  }
  const owner = kept.current;
  const isSignedIn = Boolean(owner && me.data?.name === owner.name);

  function gate() {
    if (!token && isFinishing) return <UnknownUser me={me} />;
    if (!token) return <SignIn ending={ending} waiting={owner?.name} />;
    if (!me.data || !owner) return <UnknownUser me={me} />;
    const discard = () => {
      kept.current = undefined;
      redraw(undefined);
    };
    return <OtherUser name={me.data.name} waiting={owner.name} onDiscard={discard} />;
  }

  return (
    <>
      {!isSignedIn && gate()}
      {owner && (
        <OwnerContext.Provider key={owner.name} value={{ name: owner.name, isSignedIn }}>
          <div hidden={!isSignedIn}>
            <Pages me={owner} />
          </div>
        </OwnerContext.Provider>
      )}
    </>
  );
}

function Pages({ me }: { me: Api["Me"] }) {
  const loaded = useLoadedSession(me);
  if (!loaded.data) return <Await loaded={loaded}>{() => null}</Await>;
  return (
    <SessionContext.Provider value={loaded.data}>
      <Router hook={useGuardedLocation}>
        <div class="shell">
          <Sidebar />
          <Routes />
        </div>
      </Router>
    </SessionContext.Provider>
  );
}
