import { isAllowedByAcl } from "../../src/model/acl.ts";
import type { QueueInfo, UserInfo } from "../../src/protocol/api.ts";
import type { QueueUsage } from "../../src/protocol/schemas/monitoring.ts";
import { describeResources } from "../../src/model/resources.ts";
import { formatCount, formatPlural } from "../../src/util/text.ts";
import { useRoute, withQueryParams } from "../data/router.ts";
import { DAY_MS, formatElapsedMs, HOUR_MS, MINUTE_MS, formatPercent } from "../data/format.ts";
import { usePolledApi, useNow } from "../data/polling.ts";
import { callApiJson } from "../data/session.ts";
import { ConfirmButton } from "../components/confirm-button.tsx";
import { StateBadge, Card, DescriptionList, PageHeading, Legend, Link } from "../components/primitives.tsx";
import { ToggleFilter } from "../components/filters.tsx";
import { QueryContent } from "../components/placeholders.tsx";
import { FairShareChart } from "./fair-share-chart.tsx";

const POLL_MS = 2000;
const TIME_SPANS_MS = new Map([
  ["5m", 5 * MINUTE_MS],
  ["1h", HOUR_MS],
  ["1d", DAY_MS],
]);

export function QueuesView({ me }: { me: UserInfo }) {
  const spanMs = TIME_SPANS_MS.get(useRoute().params.span ?? "") ?? TIME_SPANS_MS.get("5m")!;
  const queues = usePolledApi<QueueInfo[]>("/queues", {}, POLL_MS);
  const usage = usePolledApi<QueueUsage[]>("/queues/usage", { spanMs }, POLL_MS);
  return (
    <>
      <PageHeading title="Queues">
        <Legend
          items={[
            ["map", "Used"],
            ["fair", "Fair share"],
            ["demand", "Asked for"],
          ]}
        />
        <ToggleFilter
          param="span"
          label="Time shown"
          defaultValue="5m"
          choices={[
            ["5m", "5 min"],
            ["1h", "1 hour"],
            ["1d", "1 day"],
          ]}
        />
      </PageHeading>
      <QueryContent query={usage}>
        {(all) =>
          all.map((each) => {
            const queue = queues.data?.find(({ name }) => name === each.name);
            return queue && <QueueCard key={queue.name} queue={queue} usage={each} spanMs={spanMs} me={me} />;
          })
        }
      </QueryContent>
    </>
  );
}

function QueueCard({
  queue,
  usage,
  spanMs,
  me,
}: {
  queue: QueueInfo;
  usage: QueueUsage;
  spanMs: number;
  me: UserInfo;
}) {
  const { name, state, administer } = queue;
  // The tracker enforces the ACL. This check only hides the button from users who would be refused.
  const canAdminister = isAllowedByAcl(me, administer);
  const limit = (word: string, resources: QueueInfo["minimum"]) =>
    Object.keys(resources).length > 0 && `${word} ${describeResources(Object.entries(resources))}`;
  const limitLabels = [`Weight ${queue.weight}`, limit("at least", queue.minimum), limit("at most", queue.maximum)];
  const verb = state === "STOPPED" ? "start" : "stop";
  return (
    <Card
      title={name}
      aside={
        <>
          {state === "STOPPED" && <StateBadge state={state} />}
          {usage.used < usage.fair / 2 && <StateBadge state="WAITING">Below its share</StateBadge>}
          <span className="muted grow">{limitLabels.filter(Boolean).join(", ")}</span>
          <Link to={withQueryParams("/jobs", { queue: name })}>Its jobs</Link>
          {canAdminister && (
            <ConfirmButton
              name={verb === "stop" ? "Stop" : "Start"}
              question={`${verb === "stop" ? "Stop" : "Start"} the queue ${name}?`}
              onConfirm={() => callApiJson(`/queues/${name}/${verb}`, { method: "POST" })}
            >
              {verb === "stop" ? "It will refuse new jobs. Those in it run on." : "It will take new jobs again."}
            </ConfirmButton>
          )}
        </>
      }
    >
      <div className="queue">
        <div>
          <DescriptionList
            items={{
              Used: formatPercent(usage.used),
              "Fair share": formatPercent(usage.fair),
              "Running jobs": formatCount(queue.runningJobs),
              Tasks: `${formatCount(queue.runningTasks)} running, ${formatCount(queue.waitingTasks)} waiting`,
            }}
          />
          <FairShareChart name={name} samples={usage.history} spanMs={spanMs} />
        </div>
        <WaitingJobList usage={usage} />
      </div>
    </Card>
  );
}

function WaitingJobList({ usage: { waiting, waitingJobs } }: { usage: QueueUsage }) {
  const nowMs = useNow();
  return (
    <div>
      <h3>Who waits</h3>
      {waitingJobs === 0 && <p className="muted">Nobody.</p>}
      {waiting.length > 0 && (
        <ul className="list">
          {waiting.map(({ id, name, user, maps, reduces, startedAt, submittedAt }) => (
            <li key={id}>
              <Link className="name" to={`/jobs/${id}`} title={name}>
                {name.trim() || id}
              </Link>
              <small>
                {user} ·{" "}
                {startedAt
                  ? `${formatPlural(maps.waiting + reduces.waiting, "task")} to go`
                  : `not started after ${formatElapsedMs(nowMs - Date.parse(submittedAt))}`}
              </small>
            </li>
          ))}
        </ul>
      )}
      {waitingJobs > waiting.length && (
        <p className="muted">
          {formatPlural(waitingJobs - waiting.length, waiting.length > 0 ? "more job" : "job")}, not shown.
        </p>
      )}
    </div>
  );
}
