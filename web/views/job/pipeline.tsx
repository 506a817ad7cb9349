import type { JobDetails } from "../../../src/protocol/api.ts";
import { didNotStart } from "../../../src/model/status.ts";
import { duration, elapsedOf, fractionOf, stateOf } from "../../data/format.ts";
import { useNow } from "../../data/live.ts";
import { Badge, Card, Link, Meter, toneOf } from "../../parts/basics.tsx";

const NODE = { width: 200, height: 88 };
const GAP = { x: 56, y: 20 };

type Step = JobDetails["steps"][number];

/** A step stands in the column after the last that it needs. Steps come after those that they need. */
function placesOf(steps: Step[]): Map<string, { column: number; row: number }> {
  const places = new Map<string, { column: number; row: number }>();
  const taken = new Set<string>();
  for (const { name, needs } of steps) {
    const earlier = needs.flatMap((need) => places.get(need) ?? []);
    const column = Math.max(-1, ...earlier.map((place) => place.column)) + 1;
    let row = 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    places.set(name, { column, row });
  }
  return places;
}

export function PipelineGraph({ job, steps }: { job: JobDetails; steps: (JobDetails | undefined)[] }) {
  const nowMs = useNow();
  const places = placesOf(job.steps);
  const cornerOf = (name: string) => {
    const { column, row } = places.get(name)!;
    return { left: column * (NODE.width + GAP.x), top: row * (NODE.height + GAP.y) };
  };
  const corners = job.steps.map(({ name }) => cornerOf(name));
  const size = {
    width: Math.max(0, ...corners.map(({ left }) => left)) + NODE.width,
    height: Math.max(0, ...corners.map(({ top }) => top)) + NODE.height + GAP.y,
  };
  const edge = (need: string, name: string) => {
    const [from, to] = [cornerOf(need), cornerOf(name)];
    const [x1, y1, x2, y2] = [
      from.left + NODE.width,
      from.top + NODE.height / 2,
      to.left,
      to.top + NODE.height / 2,
    ];
    const bend = (xa: number, ya: number, xb: number, yb: number) =>
      `C${(xa + xb) / 2},${ya} ${(xa + xb) / 2},${yb} ${xb},${yb}`;
    // One that skips a column goes between the rows, and not behind a step.
    const lane = Math.min(from.top, to.top) + NODE.height + GAP.y / 2;
    const way =
      x2 - x1 > GAP.x
        ? `${bend(x1, y1, x1 + GAP.x, lane)}H${x2 - GAP.x}${bend(x2 - GAP.x, lane, x2 - 8, y2)}`
        : bend(x1, y1, x2 - 8, y2);
    return `M${x1},${y1}${way}h7m-5,-4l5,4l-5,4`;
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
                .filter((need) => places.has(need))
                .map((need) => <path key={`${need} ${name}`} d={edge(need, name)} />),
            )}
          </svg>
          <ol>
            {job.steps.map(({ name, needs, job: id }, index) => {
              const step = steps[index];
              const isSkipped = step !== undefined && didNotStart(step);
              const state = isSkipped ? "KILLED" : step && stateOf(step);
              return (
                <li key={name} style={{ ...corners[index], ...NODE }}>
                  <Link className="name" to={`/jobs/${id}`} title={name}>
                    {name}
                  </Link>
                  {needs.length > 0 && <span className="unseen">needs {needs.join(", ")}</span>}
                  {step && state && (
                    <>
                      <div className="row">
                        <Badge state={state}>{isSkipped ? "Did not start" : undefined}</Badge>
                        <small>{step.startedAt && !isSkipped && duration(elapsedOf(step, nowMs))}</small>
                      </div>
                      <Meter label={name} parts={[[toneOf(state), fractionOf(step)]]} />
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
