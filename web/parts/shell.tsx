import type { ReactNode } from "react";
import type { UserInfo } from "../../src/protocol/api.ts";
import { useAddress } from "../data/address.ts";
import { clockTime, fullTime } from "../data/format.ts";
import { report } from "../data/report.ts";
import { signOut } from "../data/session.ts";
import { switchTheme, useTheme } from "../data/theme.ts";
import { Link } from "./basics.tsx";
import { Icon, Mark } from "./icon.tsx";
import { Guard } from "./states.tsx";

const VIEWS = ["Jobs", "Queues", "Workers", "Cache", "Audit"];

/** `lastHeardMs` is set while the tracker does not answer, and is 0 if it never has. */
export function Shell({ me, lastHeardMs, children }: { me?: UserInfo; lastHeardMs?: number; children: ReactNode }) {
  const { path } = useAddress();
  const theme = useTheme();
  const current = path.split("/")[1] || "jobs";
  return (
    <>
      <header className="top">
        <button className="skip" onClick={() => document.querySelector("main")!.focus()}>
          Skip to the content
        </button>
        <div className="bar">
          <Link to="/" className="brand">
            <Mark />
            Howdah
          </Link>
          {me && (
            <nav className="tabs" aria-label="Views">
              {VIEWS.filter((view) => view !== "Audit" || me.isAdministrator).map((view) => (
                <Link
                  key={view}
                  to={`/${view.toLowerCase()}`}
                  aria-current={current === view.toLowerCase() ? "page" : undefined}
                >
                  {view}
                </Link>
              ))}
            </nav>
          )}
          <div className="account">
            <span className="muted">{report ? `Report of ${fullTime(report.writtenAtMs)}` : me?.name}</span>
            {me && (
              <button className="quiet" onClick={() => void signOut()}>
                Sign out
              </button>
            )}
            <button
              className="quiet"
              aria-label={`Use the ${theme === "dark" ? "light" : "dark"} theme`}
              onClick={switchTheme}
            >
              <Icon name="theme" />
            </button>
          </div>
        </div>
        {lastHeardMs !== undefined && (
          <p className="away" role="alert">
            <span className="spinner" />
            <span>
              <strong>The tracker does not answer.</strong> Trying again.
              {lastHeardMs > 0 && ` This is how things stood at ${clockTime(lastHeardMs)}.`}
            </span>
          </p>
        )}
      </header>
      <main tabIndex={-1}>
        <Guard key={path}>{children}</Guard>
      </main>
    </>
  );
}
