import { toTrackerOptions, TRACKER_DIR_OPTION, TRACKER_OPTIONS } from "../../options/tracker-options.ts";
import { defineCommand } from "../../parser/command.ts";
import { createShutdownSignal, waitForAbort } from "../../services/shutdown-signal.ts";
import { checkOptionPattern } from "../../../terminal/option-values.ts";

export const start = defineCommand({
  summary: "Runs a tracker.",
  description: "When the tracker is ready, it writes `admin.env` and `worker.env` in its folder.",
  details: "See [Run a cluster](../guides/run-a-cluster.md).",
  options: {
    dir: { ...TRACKER_DIR_OPTION, required: true },
    ...TRACKER_OPTIONS,
    labelPods: {
      value: "OWN,OTHERS",
      description:
        "Names this tracker's Kubernetes Pod, and then the other trackers' Pods, in one comma list. While this tracker is the leader, it keeps the label `howdah/leader` on its own Pod and off the others.",
      details: "See [Kubernetes](../guides/kubernetes.md).",
      parse: (option: string, list: string) =>
        checkOptionPattern(option, list, /^[a-z\d.-]+(,[a-z\d.-]+)*$/, "a comma list of Pods").split(","),
    },
  },

  async run(values) {
    const stop = createShutdownSignal();
    const { serveAsTracker } = await import("../../../server/service.ts");
    const options = toTrackerOptions(values, "info");
    const whileLeading = async (termEnded: AbortSignal) => {
      if (!values.labelPods) return;
      const { maintainLeaderLabel } = await import("../../../server/failover/leader-label.ts");
      await maintainLeaderLabel(values.labelPods, options.log, termEnded);
    };
    // SIGHUP reloads the settings, and is ignored until the tracker is ready.
    let reloadSettings = () => {};
    process.on("SIGHUP", () => reloadSettings());
    await serveAsTracker({ ...options, stop, whileLeading }, (tracker) => {
      reloadSettings = () => tracker.reload();
      tracker.writeEnvFiles();
      return waitForAbort(stop);
    });
  },
});
