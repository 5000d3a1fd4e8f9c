import { useEffect, useState } from "preact/hooks";
import { useLocation } from "wouter-preact";
import { useSession } from "../api/session";
import { signOutAndRevoke } from "../api/signOn";
import { Button } from "../ui/Button";
import { Icon, type IconName } from "../ui/Icon";
import { mayLeave } from "../ui/navigation";
import logo from "./logo.svg";
import { toggleTheme } from "./theme";

type Entry = [label: string, path: string, icon: IconName, shown?: boolean];

/** The entry to mark on a page that has none of its own. */
const PARENTS = new Map([
  ["locations", "library"],
  ["drift", "connections"],
]);

export function Sidebar() {
  const { me, writesQueries } = useSession();
  const [here] = useLocation();
  const [isOpen, setOpen] = useState(false); // only a phone's can be closed
  useEffect(() => setOpen(false), [here]);
  const sections: Record<string, Entry[]> = {
    "": [["Home", "/", "home"]],
    Ask: [
      ["Query", "/query", "query", writesQueries],
      ["Library", "/library/sources", "library"],
      ["Checks", "/checks", "check"],
      ["Runs", "/runs", "clock"],
    ],
    Watch: [["Streams", "/streams", "pulse"]],
    Deliver: [["Pipelines", "/pipelines", "deliver"]],
    "Set up": [
      ["Connections", "/connections", "database"],
      ["Files", "/files", "file", me.admin],
      ["Users", "/users", "user", me.admin],
      ["Groups", "/groups", "group", me.admin],
      ["Audit", "/audit", "list", me.admin],
    ],
  };
  const area = (path: string) => path.replace(/^\/(new\/)?/, "").split("/")[0] || "home";
  const current = PARENTS.get(area(here)) ?? area(here);
  return (
    <nav class={isOpen ? "sidebar open" : "sidebar"} aria-label="Main">
      <a class="brand" href="#/">
        <img src={logo} alt="" width="22" height="22" /> Headrace
      </a>
      <button
        type="button"
        class="menu-button"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <Icon name="list" /> Menu
      </button>
      {Object.entries(sections).map(([title, entries]) => (
        <div key={title} class="section">
          {title && <p>{title}</p>}
          {entries
            .filter(([, , , shown = true]) => shown)
            .map(([label, path, icon]) => (
              <a key={path} href={`#${path}`} aria-current={area(path) === current && "page"}>
                <Icon name={icon} /> {label}
              </a>
            ))}
        </div>
      ))}
      <div class="account">
        <span title={me.name}>{me.name}</span>
        <Button icon="theme" label="Switch between light and dark" onClick={toggleTheme} />
        <Button icon="leave" label="Sign out" onClick={() => mayLeave() && signOutAndRevoke()} />
      </div>
    </nav>
  );
}
