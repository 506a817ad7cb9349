import { passes } from "../../src/model/acl.ts";
import type { QueueInfo, UserInfo } from "../../src/protocol/api.ts";
import type { QueueUsage } from "../../src/protocol/insight.ts";
import { describeResources } from "../../src/model/resources.ts";
import { formatCount, plural } from "../../src/util/text.ts";
import { useAddress, withParams } from "../data/address.ts";
import { DAY_MS, duration, HOUR_MS, MINUTE_MS, percent } from "../data/format.ts";
import { useApi, useNow } from "../data/live.ts";
import { callJson } from "../data/session.ts";
import { Action } from "../parts/action.tsx";
import { Badge, Card, Facts, Heading, Legend, Link } from "../parts/basics.tsx";
import { Switch } from "../parts/filters.tsx";
import { Loaded } from "../parts/states.tsx";
import { ShareChart } from "./share-chart.tsx";

const LIVE_MS = 2000;
const SPANS = new Map([
  ["5m", 5 * MINUTE_MS],
  ["1h", HOUR_MS],
  ["1d", DAY_MS],
]);

export function Queues({ me }: { me: UserInfo }) {
  const spanMs = SPANS.get(useAddress().params.span ?? "") ?? SPANS.get("5m")!;
  const queues = useApi<QueueInfo[]>("/queues", {}, LIVE_MS);
  const usage = useApi<QueueUsage[]>("/queues/usage", { spanMs }, LIVE_MS);
  return (
    <>
      <Heading title="Queues">
        <Legend
          items={[
            ["map", "Used"],
            ["fair", "Fair share"],
            ["demand", "Asked for"],
          ]}
        />
        <Switch
          param="span"
          label="Time shown"
          usual="5m"
          choices={[
            ["5m", "5 min"],
            ["1h", "1 hour"],
            ["1d", "1 day"],
          ]}
        />
      </Heading>
      <Loaded answer={usage}>
        {(all) =>
          all.map((each) => {
            const queue = queues.data?.find(({ name }) => name === each.name);
            return queue && <Queue key={queue.name} queue={queue} usage={each} spanMs={spanMs} me={me} />;
          })
        }
      </Loaded>
    </>
  );
}

function Queue({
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
  // The tracker decides. This only keeps a button from those whom it would refuse.
  const mayStop = passes(me, administer);
  const limit = (word: string, resources: QueueInfo["minimum"]) =>
    Object.keys(resources).length > 0 && `${word} ${describeResources(Object.entries(resources))}`;
  const terms = [`Weight ${queue.weight}`, limit("at least", queue.minimum), limit("at most", queue.maximum)];
  const verb = state === "STOPPED" ? "start" : "stop";
  return (
    <Card
      title={name}
      aside={
        <>
          {state === "STOPPED" && <Badge state={state} />}
          {usage.used < usage.fair / 2 && <Badge state="WAITING">Below its share</Badge>}
          <span className="muted grow">{terms.filter(Boolean).join(", ")}</span>
          <Link to={withParams("/jobs", { queue: name })}>Its jobs</Link>
          {mayStop && (
            <Action
              name={verb === "stop" ? "Stop" : "Start"}
              question={`${verb === "stop" ? "Stop" : "Start"} the queue ${name}?`}
              act={() => callJson(`/queues/${name}/${verb}`, { method: "POST" })}
            >
              {verb === "stop" ? "It will refuse new jobs. Those in it run on." : "It will take new jobs again."}
            </Action>
          )}
        </>
      }
    >
      <div className="queue">
        <div>
          <Facts
            items={{
              Used: percent(usage.used),
              "Fair share": percent(usage.fair),
              "Running jobs": formatCount(queue.runningJobs),
              Tasks: `${formatCount(queue.runningTasks)} running, ${formatCount(queue.waitingTasks)} waiting`,
            }}
          />
          <ShareChart name={name} samples={usage.history} spanMs={spanMs} />
        </div>
        <Waiting usage={usage} />
      </div>
    </Card>
  );
}

function Waiting({ usage: { waiting, waitingJobs } }: { usage: QueueUsage }) {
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
                  ? `${plural(maps.waiting + reduces.waiting, "task")} to go`
                  : `not started after ${duration(nowMs - Date.parse(submittedAt))}`}
              </small>
            </li>
          ))}
        </ul>
      )}
      {waitingJobs > waiting.length && (
        <p className="muted">
          {plural(waitingJobs - waiting.length, waiting.length > 0 ? "more job" : "job")}, not shown.
        </p>
      )}
    </div>
  );
}
