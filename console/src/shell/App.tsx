import { useLayoutEffect, useState } from "preact/hooks";
import { Router } from "wouter-preact";
import { useHashLocation } from "wouter-preact/use-hash-location";
import { loadSession, SessionContext } from "../api/session";
import { currentToken, takeTokenFromAddress, tokenChanges } from "../api/token";
import { useLoad } from "../api/useLoad";
import { Await } from "../ui/Await";
import { Routes } from "./Routes";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

export function App() {
  const [token, setToken] = useState(currentToken);
  useLayoutEffect(() => {
    const update = () => setToken(currentToken());
    tokenChanges.addEventListener("change", update);
    return () => tokenChanges.removeEventListener("change", update);
  }, []);
  const session = useLoad(token, loadSession);

  if (!token) return <SignIn />;
  return (
    <Await loaded={session}>
      {(data) => (
        <SessionContext.Provider value={{ ...data, reload: session.reload }}>
          <Router hook={useHashLocation}>
            <div class="shell">
              <Sidebar />
              <Routes />
            </div>
          </Router>
        </SessionContext.Provider>
      )}
    </Await>
  );
}
