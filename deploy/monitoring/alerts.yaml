# Prometheus alert rules for a Howdah tracker that is scraped as the job "howdah". See docs/guides/monitoring.md.
groups:
  - name: howdah
    rules:
      - alert: HowdahTrackerDown
        # Of several trackers, one that leads is enough.
        expr: absent(howdah_tracker_epoch{job="howdah"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Howdah tracker answers.
          description: Tasks run on, but nothing new starts. Check the tracker's service and its log.

      - alert: HowdahHeartbeatsLate
        # The second half catches a delay that began and ended between two scrapes.
        expr: >-
          max by (instance, worker) (max_over_time(howdah_worker_heartbeat_age_seconds[5m])) > 5
          or max by (instance, worker) (
            howdah_worker_heartbeat_late_seconds > 4 and changes(howdah_worker_heartbeat_late_seconds[5m]) > 0
          )
        labels: { severity: warning }
        annotations:
          summary: The heartbeats of the worker {{ $labels.worker }} are late.
          description: It is given up if it stays silent for workerTimeout. Check its load, its memory and its network.

      - alert: HowdahWorkersUnwell
        # A worker that was shut down is LOST for a day, so that state is left out.
        expr: howdah_workers{state=~"LOW_DISK|SET_ASIDE|DISCONNECTED"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Some workers are {{ $labels.state }}, and take no work.
          description: The Workers page, or `howdah worker list`, names them.

      - alert: HowdahDownloadStuck
        # A stalled download is tried again, which may set its clock back, so this looks at a stretch of time.
        expr: max_over_time(howdah_cache_stall_seconds[2m]) > 15
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A download on the worker {{ $labels.worker }} makes no progress.
          description: Tasks wait for it. The Cache page, or `howdah cache list`, names its source.

      - alert: HowdahDownloadsFailing
        expr: increase(howdah_cache_failures_total[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: Downloads keep failing on the worker {{ $labels.worker }}.
          description: Its log says which source fails, and how.

      - alert: HowdahQueueStarved
        expr: howdah_queue_used_ratio < 0.5 * howdah_queue_fair_share_ratio
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} gets less than half of its fair share.
          description: Long tasks of other queues may hold the room. Give it a minimum and preemptAfter.

      - alert: HowdahNoSlots
        expr: howdah_slots == 0 and on (instance) sum by (instance) (howdah_tasks_waiting) + on (instance) howdah_jobs_preparing > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Jobs wait, and no worker takes work.
          description: Start or resume workers. If pools should have, the Workers page says why they did not.
