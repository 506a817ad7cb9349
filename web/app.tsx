import { useEffect, type ReactNode } from "react";
import type { UserInfo } from "../src/protocol/api.ts";
import { isJobId } from "../src/model/ids.ts";
import { useAddress } from "./data/address.ts";
import { useApi } from "./data/live.ts";
import { queryClient } from "./data/query-client.ts";
import { report } from "./data/report.ts";
import { useSession } from "./data/session.ts";
import { Shell } from "./parts/shell.tsx";
import { Empty, Loading, Problem } from "./parts/states.tsx";
import { Audit } from "./views/audit.tsx";
import { Cache } from "./views/cache.tsx";
import { Job } from "./views/job/job.tsx";
import { Jobs } from "./views/jobs.tsx";
import { Queues } from "./views/queues.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { Workers } from "./views/workers.tsx";

const PULSE_MS = 2000;

export function App() {
  const { path } = useAddress();
  const { token, isSigningIn } = useSession();
  if (report) {
    const id = report.snapshots.find(({ details }) => path === `/jobs/${details.id}`)?.details.id ?? report.job;
    return (
      <Shell>
        <Job key={id} id={id} />
      </Shell>
    );
  }
  if (token && !isSigningIn) return <SignedIn key={token} path={path} />;
  return <Shell>{isSigningIn ? <Loading what="Signing in" /> : <SignIn />}</Shell>;
}

function SignedIn({ path }: { path: string }) {
  // Asking who we are is also how we learn that the tracker has gone, or is back.
  const { data: me, error, dataUpdatedAt } = useApi<UserInfo>("/me", {}, PULSE_MS);
  const isAway = error?.isPassing ?? false;
  useEffect(() => (isAway ? () => void queryClient.invalidateQueries() : undefined), [isAway]);
  return (
    <Shell me={me} lastHeardMs={isAway ? dataUpdatedAt : undefined}>
      {me ? viewAt(path, me) : error && !isAway ? <Problem error={error} /> : <Loading what="Connecting" />}
    </Shell>
  );
}

function viewAt(path: string, me: UserInfo): ReactNode {
  const [, view = "", id] = path.split("/");
  if (view === "jobs" && id && isJobId(id)) return <Job key={id} id={id} />;
  if (id === undefined) {
    if (view === "" || view === "jobs") return <Jobs me={me} />;
    if (view === "queues") return <Queues me={me} />;
    if (view === "workers") return <Workers me={me} />;
    if (view === "cache") return <Cache me={me} />;
    if (view === "audit") return <Audit me={me} />;
  }
  return (
    <Empty title="There is nothing at this address" level={1}>
      A job’s id looks like job_1767225600000_0001.
    </Empty>
  );
}
