// Loading, empty and error states.

import { Component, type ReactNode } from "react";
import type { ApiError } from "../data/http.ts";
import type { ApiQuery } from "../data/polling.ts";
import { useDocumentTitle } from "./primitives.tsx";
import { RichText } from "./text.tsx";

export function Loading({ what = "Loading" }: { what?: string }) {
  return (
    <div className="loading" role="status">
      <span className="spinner" />
      {what}…
    </div>
  );
}

/** With `level={1}`, the empty state is the whole view, so its title becomes the page's heading. */
export function EmptyState({ title, level, children }: { title: string; level?: 1; children?: ReactNode }) {
  return (
    <div className="empty">
      {level ? <ViewTitle title={title} /> : <strong>{title}</strong>}
      {children && <div>{children}</div>}
    </div>
  );
}

function ViewTitle({ title }: { title: string }) {
  useDocumentTitle(title);
  return <h1>{title}</h1>;
}

export function ErrorNotice({ error }: { error: Pick<ApiError, "message" | "remedy"> }) {
  return (
    <p className="notice bad" role="alert">
      <strong>{error.message}</strong> <RichText text={error.remedy} />
    </p>
  );
}

/** Shows a query's data. The last data stays during an outage, but a refusal replaces it with the error. */
export function QueryContent<T>({
  query: { data, error },
  children,
}: {
  query: ApiQuery<T>;
  children: (data: T) => ReactNode;
}) {
  if (error && (data === undefined || !error.isTransient)) return <ErrorNotice error={error} />;
  return data === undefined ? <Loading /> : children(data);
}

/** Shows an error in place of a view that throws, so that the rest of the page keeps working. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { message?: string }> {
  override state: { message?: string } = {};

  static getDerivedStateFromError(error: Error) {
    return { message: `This view could not be drawn: ${error.message}.` };
  }

  override render() {
    const { message } = this.state;
    return message ? (
      <ErrorNotice error={{ message, remedy: "Reload the page. If it happens again, please report it." }} />
    ) : (
      this.props.children
    );
  }
}
