import type { ReactNode } from "react";
import type { UserInfo } from "../../src/protocol/api.ts";
import { useRoute } from "../data/router.ts";
import { formatTimeOfDay, formatDateTime } from "../data/format.ts";
import { embeddedReport } from "../data/embedded-report.ts";
import { signOut } from "../data/session.ts";
import { toggleTheme, useTheme } from "../data/theme.ts";
import { Link } from "./primitives.tsx";
import { Icon, Logo } from "./icon.tsx";
import { ErrorBoundary } from "./placeholders.tsx";

const NAVIGATION_ITEMS = ["Jobs", "Queues", "Workers", "Cache", "Audit"];

/** `lastResponseAtMs` is set while the tracker does not answer, and is 0 if it never has. */
export function AppLayout({
  me,
  lastResponseAtMs,
  children,
}: {
  me?: UserInfo;
  lastResponseAtMs?: number;
  children: ReactNode;
}) {
  const { path } = useRoute();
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
            <Logo />
            Howdah
          </Link>
          {me && (
            <nav className="tabs" aria-label="Views">
              {NAVIGATION_ITEMS.filter((view) => view !== "Audit" || me.isAdministrator).map((view) => (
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
            <span className="muted">
              {embeddedReport ? `Report of ${formatDateTime(embeddedReport.writtenAtMs)}` : me?.name}
            </span>
            {me && (
              <button className="quiet" onClick={() => void signOut()}>
                Sign out
              </button>
            )}
            <button
              className="quiet"
              aria-label={`Use the ${theme === "dark" ? "light" : "dark"} theme`}
              onClick={toggleTheme}
            >
              <Icon name="theme" />
            </button>
          </div>
        </div>
        {lastResponseAtMs !== undefined && (
          <p className="away" role="alert">
            <span className="spinner" />
            <span>
              <strong>The tracker does not answer.</strong> Trying again.
              {lastResponseAtMs > 0 && ` This is how things stood at ${formatTimeOfDay(lastResponseAtMs)}.`}
            </span>
          </p>
        )}
      </header>
      <main tabIndex={-1}>
        <ErrorBoundary key={path}>{children}</ErrorBoundary>
      </main>
    </>
  );
}
