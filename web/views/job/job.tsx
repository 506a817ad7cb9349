import type { JobDetails } from "../../../src/model/job-status.ts";
import type { JobId } from "../../../src/model/ids.ts";
import { traitsOf } from "../../../src/model/job-kinds.ts";
import { matchChoice, useRoute, withQueryParams } from "../../data/router.ts";
import { toSentenceCase, displayStateOf } from "../../data/format.ts";
import { useJob } from "../../data/job-queries.ts";
import { embeddedReport } from "../../data/embedded-report.ts";
import { StateBadge, Link, useDocumentTitle } from "../../components/primitives.tsx";
import { EmptyState, Loading } from "../../components/placeholders.tsx";
import { CopyableText } from "../../components/text.tsx";
import { JobActions } from "./actions.tsx";
import { AttemptsTab } from "./attempts.tsx";
import { CountersTab, SettingsTab } from "./counters-and-settings.tsx";
import { LogsTab } from "./logs.tsx";
import { OverviewTab } from "./overview.tsx";

const TABS = {
  overview: OverviewTab,
  attempts: AttemptsTab,
  logs: LogsTab,
  counters: CountersTab,
  settings: SettingsTab,
};
type Tab = keyof typeof TABS;

export function JobView({ id }: { id: JobId }) {
  const { data: job, error } = useJob(id);
  if (error && !error.isTransient) {
    return (
      <EmptyState level={1} title={error.status === 403 ? "You may not see this job" : "There is no such job"}>
        <p>
          {error.message} {error.status === 403 ? error.remedy : "It may have left the history."}
        </p>
        <Link to="/jobs">All jobs</Link>
      </EmptyState>
    );
  }
  return job ? <JobTabs job={job} /> : <Loading />;
}

function JobTabs({ job }: { job: JobDetails }) {
  const { params } = useRoute();
  // A report holds no logs, only the end of a failed attempt's stderr. A pipeline has no attempts, logs or counters.
  const tabs = (Object.keys(TABS) as Tab[]).filter((tab) =>
    traitsOf(job).hasOwnTasks ? tab !== "logs" || !embeddedReport : tab === "overview" || tab === "settings",
  );
  const current = matchChoice(params.tab, tabs) ?? "overview";
  const View = TABS[current];
  const name = job.name.trim() || job.id;
  useDocumentTitle(`${toSentenceCase(displayStateOf(job))}: ${name}`);
  return (
    <>
      <div className="heading">
        <div className="grow">
          {embeddedReport && embeddedReport.job !== job.id && <Link to="/">← The whole pipeline</Link>}
          <div className="title">
            <h1>{name}</h1>
            <StateBadge state={displayStateOf(job)} />
          </div>
          <div className="byline">
            <CopyableText variant="inline" text={job.id} what="the job’s id" />
            <span>
              {traitsOf(job).label} job of {job.user},{" "}
              {job.trackingUrl ? `in the queue ${job.queue}` : `run on ${job.submitHost}`}
            </span>
          </div>
        </div>
        <JobActions job={job} />
      </div>
      <nav className="tabs ruled" aria-label="Parts of the job">
        {tabs.map((tab) => (
          <Link
            key={tab}
            to={withQueryParams(`/jobs/${job.id}`, {
              tab: tab === "overview" ? null : tab,
              attempt: params.attempt,
            })}
            aria-current={tab === current ? "page" : undefined}
          >
            {toSentenceCase(tab)}
          </Link>
        ))}
      </nav>
      <View job={job} />
    </>
  );
}
