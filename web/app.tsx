import { useEffect, type ReactNode } from "react";
import type { UserInfo } from "../src/protocol/api.ts";
import { isJobId } from "../src/model/ids.ts";
import { useRoute } from "./data/router.ts";
import { usePolledApi } from "./data/polling.ts";
import { queryClient } from "./data/query-client.ts";
import { embeddedReport } from "./data/embedded-report.ts";
import { useSession } from "./data/session.ts";
import { AppLayout } from "./components/app-layout.tsx";
import { EmptyState, Loading, ErrorNotice } from "./components/placeholders.tsx";
import { AuditView } from "./views/audit.tsx";
import { CacheView } from "./views/cache.tsx";
import { JobView } from "./views/job/job.tsx";
import { JobListView } from "./views/jobs.tsx";
import { QueuesView } from "./views/queues.tsx";
import { SignInView } from "./views/sign-in.tsx";
import { WorkersView } from "./views/workers.tsx";

const CONNECTION_CHECK_MS = 2000;

export function App() {
  const { path } = useRoute();
  const { token, isSigningIn } = useSession();
  if (embeddedReport) {
    const id =
      embeddedReport.snapshots.find(({ details }) => path === `/jobs/${details.id}`)?.details.id ??
      embeddedReport.job;
    return (
      <AppLayout>
        <JobView key={id} id={id} />
      </AppLayout>
    );
  }
  if (token && !isSigningIn) return <SignedInApp key={token} path={path} />;
  return <AppLayout>{isSigningIn ? <Loading what="Signing in" /> : <SignInView />}</AppLayout>;
}

function SignedInApp({ path }: { path: string }) {
  // Polling for the current user also detects when the tracker goes away or comes back.
  const { data: me, error, dataUpdatedAt } = usePolledApi<UserInfo>("/me", {}, CONNECTION_CHECK_MS);
  const isTrackerUnreachable = error?.isTransient ?? false;
  useEffect(() => {
    if (!isTrackerUnreachable) return undefined;
    // The clean-up runs when the tracker answers again, and refreshes everything on the page.
    return () => void queryClient.invalidateQueries();
  }, [isTrackerUnreachable]);
  const placeholder =
    error && !isTrackerUnreachable ? <ErrorNotice error={error} /> : <Loading what="Connecting" />;
  return (
    <AppLayout me={me} lastResponseAtMs={isTrackerUnreachable ? dataUpdatedAt : undefined}>
      {me ? renderRoute(path, me) : placeholder}
    </AppLayout>
  );
}

function renderRoute(path: string, me: UserInfo): ReactNode {
  const [, view = "", id] = path.split("/");
  if (view === "jobs" && id && isJobId(id)) return <JobView key={id} id={id} />;
  if (id === undefined) {
    if (view === "" || view === "jobs") return <JobListView me={me} />;
    if (view === "queues") return <QueuesView me={me} />;
    if (view === "workers") return <WorkersView me={me} />;
    if (view === "cache") return <CacheView me={me} />;
    if (view === "audit") return <AuditView me={me} />;
  }
  return (
    <EmptyState title="There is nothing at this address" level={1}>
      A job’s id looks like job_1767225600000_0001.
    </EmptyState>
  );
}
