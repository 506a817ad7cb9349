import { hasFailedDependency, type JobDetails } from "../../../src/model/job-status.ts";
import { formatElapsedMs, jobElapsedMs, jobProgressOf, displayStateOf } from "../../data/format.ts";
import { useNow } from "../../data/polling.ts";
import { StateBadge, Card, Link, ProgressBar, toneOf } from "../../components/primitives.tsx";

const NODE = { width: 200, height: 88 };
const GAP = { x: 56, y: 20 };

type Step = JobDetails["steps"][number];

/** Puts each step in the column after those of the steps that it needs. `steps` is in topological order. */
function layOutSteps(steps: Step[]): Map<string, { column: number; row: number }> {
  const positions = new Map<string, { column: number; row: number }>();
  const taken = new Set<string>();
  for (const { name, needs } of steps) {
    const earlier = needs.flatMap((need) => positions.get(need) ?? []);
    const column = Math.max(-1, ...earlier.map((position) => position.column)) + 1;
    let row = 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    positions.set(name, { column, row });
  }
  return positions;
}

export function PipelineGraph({ job, steps }: { job: JobDetails; steps: (JobDetails | undefined)[] }) {
  const nowMs = useNow();
  const positions = layOutSteps(job.steps);
  const topLeftOf = (name: string) => {
    const { column, row } = positions.get(name)!;
    return { left: column * (NODE.width + GAP.x), top: row * (NODE.height + GAP.y) };
  };
  const corners = job.steps.map(({ name }) => topLeftOf(name));
  const size = {
    width: Math.max(0, ...corners.map(({ left }) => left)) + NODE.width,
    height: Math.max(0, ...corners.map(({ top }) => top)) + NODE.height + GAP.y,
  };
  const edge = (need: string, name: string) => {
    const from = topLeftOf(need);
    const to = topLeftOf(name);
    const x1 = from.left + NODE.width;
    const y1 = from.top + NODE.height / 2;
    const x2 = to.left;
    const y2 = to.top + NODE.height / 2;
    const bend = (xa: number, ya: number, xb: number, yb: number) =>
      `C${(xa + xb) / 2},${ya} ${(xa + xb) / 2},${yb} ${xb},${yb}`;
    // An edge that skips a column runs between the rows, so that no step hides it.
    const lane = Math.min(from.top, to.top) + NODE.height + GAP.y / 2;
    const way =
      x2 - x1 > GAP.x
        ? `${bend(x1, y1, x1 + GAP.x, lane)}H${x2 - GAP.x}${bend(x2 - GAP.x, lane, x2 - 8, y2)}`
        : bend(x1, y1, x2 - 8, y2);
    const arrowhead = "h7m-5,-4l5,4l-5,4";
    return `M${x1},${y1}${way}${arrowhead}`;
  };
  return (
    <Card
      title="Steps"
      aside={
        <span className="muted">
          {steps.filter((step) => step?.state === "SUCCEEDED").length} of {steps.length} done
        </span>
      }
    >
      <div className="graph">
        <div style={size}>
          <svg {...size} aria-hidden="true">
            {job.steps.flatMap(({ name, needs }) =>
              needs
                .filter((need) => positions.has(need))
                .map((need) => <path key={`${need} ${name}`} d={edge(need, name)} />),
            )}
          </svg>
          <ol>
            {job.steps.map(({ name, needs, job: id }, index) => {
              const step = steps[index];
              const isSkipped = step !== undefined && hasFailedDependency(step);
              const state = isSkipped ? "KILLED" : step && displayStateOf(step);
              return (
                <li key={name} style={{ ...corners[index], ...NODE }}>
                  <Link className="name" to={`/jobs/${id}`} title={name}>
                    {name}
                  </Link>
                  {needs.length > 0 && <span className="unseen">needs {needs.join(", ")}</span>}
                  {step && state && (
                    <>
                      <div className="row">
                        <StateBadge state={state}>{isSkipped ? "Did not start" : undefined}</StateBadge>
                        <small>{step.startedAt && !isSkipped && formatElapsedMs(jobElapsedMs(step, nowMs))}</small>
                      </div>
                      <ProgressBar label={name} parts={[[toneOf(state), jobProgressOf(step)]]} />
                    </>
                  )}
                </li>
              );
            })}
          </ol>
        </div>
      </div>
    </Card>
  );
}
