import { howdahError } from "../../model/errors.ts";
import { isFinalState } from "../../model/job-status.ts";
import type { QueueInfo, QueueState } from "../../protocol/api.ts";
import { assertDefined } from "../../util/assert.ts";
import { isQueueAdministrator, accessDeniedError } from "../auth/acls.ts";
import { auditEntry, type Caller } from "../auth/audit.ts";
import type { SettingsFile } from "../config/settings-file.ts";
import { readQueueStates, saveQueueState } from "../db/cluster-queries.ts";
import type { TrackerDatabase } from "../db/tracker-database.ts";
import type { LiveJobRegistry } from "./live-jobs.ts";
import type { JobReservations } from "./reservations.ts";

interface QueuesDependencies {
  database: TrackerDatabase;
  settings: SettingsFile;
  liveJobs: LiveJobRegistry;
  reservations: JobReservations;
}

export interface QueueLoad {
  jobs: Record<"PREP" | "RUNNING", number>;
  tasks: Record<"maps" | "reduces", { waiting: number; running: number }>;
}

/** The queues' states and loads. The settings define the queues, and the database remembers which are stopped. */
export class Queues {
  readonly #deps: QueuesDependencies;
  readonly #states: Map<string, QueueState>;

  static async load(deps: QueuesDependencies): Promise<Queues> {
    return new Queues(deps, await readQueueStates(deps.database.db));
  }

  private constructor(deps: QueuesDependencies, states: Map<string, QueueState>) {
    this.#deps = deps;
    this.#states = states;
  }

  stateOf(name: string): QueueState {
    return this.#states.get(name) ?? "RUNNING";
  }

  /** Counts each queue's jobs and tasks from the jobs themselves on each call, so that no figure can drift. */
  loads(): Map<string, QueueLoad> {
    const { settings, liveJobs } = this.#deps;
    const loads = new Map(
      [...settings.current.queues.keys(), ...liveJobs.busyQueues()].map((name) => [name, emptyLoad()]),
    );
    for (const { record, row } of liveJobs.all()) {
      const load = assertDefined(loads.get(row.queue), "a live job's queue is busy");
      const status = record.status();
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
    return [...this.#deps.settings.current.queues].map(
      ([name, { weight, minimum, maximum, submit, administer }]) => {
        const { jobs, tasks } = assertDefined(loads.get(name), "each configured queue has a load");
        const waitingJobs = this.#deps.reservations.waitingJobsInQueue(name);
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
    const { database, settings } = this.#deps;
    if (!settings.current.queues.has(name))
      throw howdahError("NOT_FOUND", `There is no queue named ${name}.`, "`howdah queue list` shows them.");
    if (!isQueueAdministrator(caller.user, name, settings.current))
      throw accessDeniedError(caller.user, `stop or start the queue ${name}`);
    await database.tryWrite({
      writes: [saveQueueState(name, state)],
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
