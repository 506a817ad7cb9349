import type { QueueInfo, QueueState } from "../../protocol/api.ts";
import { howdahError } from "../../model/errors.ts";
import { isFinalState } from "../../model/job-status.ts";
import { isQueueAdministrator, accessDeniedError } from "../auth/acls.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { Parts } from "../parts.ts";
import { upsert } from "../db/upsert.ts";

type QueuesDependencies = Pick<Parts, "store" | "settings" | "board">;

export interface QueueLoad {
  jobs: Record<"PREP" | "RUNNING", number>;
  tasks: Record<"maps" | "reduces", { waiting: number; running: number }>;
}

/** The settings say what queues there are. Whether one is stopped is stored, so it outlasts reloads and restarts. */
export class Queues {
  readonly #parts: QueuesDependencies;
  readonly #states: Map<string, QueueState>;

  static async load(parts: QueuesDependencies): Promise<Queues> {
    const rows = await parts.store.db.selectFrom("queues").selectAll().execute();
    return new Queues(parts, new Map(rows.map(({ name, state }) => [name, state])));
  }

  private constructor(parts: QueuesDependencies, states: Map<string, QueueState>) {
    this.#parts = parts;
    this.#states = states;
  }

  stateOf(name: string): QueueState {
    return this.#states.get(name) ?? "RUNNING";
  }

  /** Counted from the jobs themselves each time, so no figure can drift. */
  loads(): Map<string, QueueLoad> {
    const { settings, board } = this.#parts;
    const loads = new Map(
      [...settings.current.queues.keys(), ...board.busyQueues()].map((name) => [name, emptyLoad()]),
    );
    for (const { record, row } of board.all()) {
      const [load, status] = [loads.get(row.queue)!, record.status()];
      if (isFinalState(status.state)) continue;
      load.jobs[status.state]++;
      for (const kind of ["maps", "reduces"] as const) {
        load.tasks[kind].waiting += status[kind].waiting;
        load.tasks[kind].running += status[kind].running;
      }
    }
    return loads;
  }

  list(): QueueInfo[] {
    const loads = this.loads();
    return [...this.#parts.settings.current.queues].map(
      ([name, { weight, minimum, maximum, submit, administer }]) => {
        const { jobs, tasks } = loads.get(name)!;
        const waitingJobs = this.#parts.board.waitingJobs(name, "").inQueue;
        return {
          name,
          state: this.stateOf(name),
          weight,
          minimum,
          maximum,
          submit,
          administer,
          waitingJobs,
          runningJobs: Math.max(jobs.PREP + jobs.RUNNING - waitingJobs, 0),
          waitingTasks: tasks.maps.waiting + tasks.reduces.waiting,
          runningTasks: tasks.maps.running + tasks.reduces.running,
        };
      },
    );
  }

  async setState(caller: Caller, name: string, state: QueueState): Promise<void> {
    const { store, settings } = this.#parts;
    if (!settings.current.queues.has(name))
      throw howdahError("NOT_FOUND", `There is no queue named ${name}.`, "`howdah queue list` shows them.");
    if (!isQueueAdministrator(caller.user, name, settings.current))
      throw accessDeniedError(caller.user, `stop or start the queue ${name}`);
    await store.tryWrite({
      writes: [upsert("queues", "name", { name, state })],
      audit: auditEntry(caller, state === "STOPPED" ? "queue.stop" : "queue.start", name),
    });
    this.#states.set(name, state);
  }
}

function emptyLoad(): QueueLoad {
  return {
    jobs: { PREP: 0, RUNNING: 0 },
    tasks: { maps: { waiting: 0, running: 0 }, reduces: { waiting: 0, running: 0 } },
  };
}
