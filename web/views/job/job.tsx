import type { JobDetails } from "../../../src/protocol/api.ts";
import type { JobId } from "../../../src/model/ids.ts";
import { oneOf, useAddress, withParams } from "../../data/address.ts";
import { inWords, KIND_NAMES, stateOf } from "../../data/format.ts";
import { useJob } from "../../data/job.ts";
import { report } from "../../data/report.ts";
import { Badge, Link, useTitle } from "../../parts/basics.tsx";
import { Empty, Loading } from "../../parts/states.tsx";
import { Copyable } from "../../parts/text.tsx";
import { Actions } from "./actions.tsx";
import { Attempts } from "./attempts.tsx";
import { Counters, Settings } from "./lists.tsx";
import { Logs } from "./logs.tsx";
import { Overview } from "./overview.tsx";

const TABS = { overview: Overview, attempts: Attempts, logs: Logs, counters: Counters, settings: Settings };
type Tab = keyof typeof TABS;

export function Job({ id }: { id: JobId }) {
  const { data: job, error } = useJob(id);
  if (error && !error.isPassing) {
    return (
      <Empty level={1} title={error.status === 403 ? "You may not see this job" : "There is no such job"}>
        <p>
          {error.message} {error.status === 403 ? error.remedy : "It may have left the history."}
        </p>
        <Link to="/jobs">All jobs</Link>
      </Empty>
    );
  }
  return job ? <Found job={job} /> : <Loading />;
}

function Found({ job }: { job: JobDetails }) {
  const { params } = useAddress();
  // Logs stay on the workers, so a report has only the end of a failed attempt's. A pipeline's steps have their own.
  const tabs = (Object.keys(TABS) as Tab[]).filter((tab) =>
    job.kind === "pipeline" ? tab === "overview" || tab === "settings" : tab !== "logs" || !report,
  );
  const current = oneOf(params.tab, tabs) ?? "overview";
  const View = TABS[current];
  const name = job.name.trim() || job.id;
  useTitle(`${inWords(stateOf(job))}: ${name}`);
  return (
    <>
      <div className="heading">
        <div className="grow">
          {report && report.job !== job.id && <Link to="/">← The whole pipeline</Link>}
          <div className="title">
            <h1>{name}</h1>
            <Badge state={stateOf(job)} />
          </div>
          <div className="byline">
            <Copyable look="inline" text={job.id} what="the job’s id" />
            <span>
              {KIND_NAMES[job.kind]} job of {job.user},{" "}
              {job.trackingUrl ? `in the queue ${job.queue}` : `run on ${job.submitHost}`}
            </span>
          </div>
        </div>
        <Actions job={job} />
      </div>
      <nav className="tabs ruled" aria-label="Parts of the job">
        {tabs.map((tab) => (
          <Link
            key={tab}
            to={withParams(`/jobs/${job.id}`, { tab: tab === "overview" ? null : tab, attempt: params.attempt })}
            aria-current={tab === current ? "page" : undefined}
          >
            {inWords(tab)}
          </Link>
        ))}
      </nav>
      <View job={job} />
    </>
  );
}
