# Prometheus alerts for Headrace. docs/operating/monitoring.md lists them.
#
# Give the scrape job a name that starts with `headrace`. Every replica reports each pipeline and
# check, so the rules take the `max` and alert once. `job` keeps two installations apart.
groups:
  - name: headrace-services
    rules:
      - alert: HeadraceServiceDown
        expr: |
          absent(headrace_start_time_seconds{component="gateway"})
          or absent(headrace_start_time_seconds{component="catalog"})
          or absent(headrace_start_time_seconds{component="query-runner"})
          or absent(headrace_start_time_seconds{component="stream-window"})
          or absent(headrace_start_time_seconds{component="ingest-writer"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No {{ $labels.component }} gives metrics, so its other alerts cannot fire. Read the
            gateway's /readyz and the service's log. If all five are missing, check the gateway,
            the catalog and Prometheus's token.

      - alert: HeadraceScrapeFailing
        expr: up{job=~"headrace.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Prometheus cannot scrape {{ $labels.instance }}. Its Targets page gives the cause.
            Restart the replica if it is down.

      - alert: HeadraceRestarting
        expr: changes(headrace_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: >-
            The {{ $labels.component }} at {{ $labels.instance }} restarted {{ $value }} times in
            30 minutes. Read the end of its log, and check whether it ran out of memory.

      - alert: HeadraceDatabaseUnwritable
        expr: headrace_database_writable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot write to Headrace's own database. Check that the database
            is up, is not read-only, and has disk space.

      - alert: HeadraceDiskFilling
        expr: |
          min by (job) (
            headrace_disk_bytes{kind="free"} / ignoring (kind) sum without (kind) (headrace_disk_bytes)
          ) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The disk of Headrace's data folder has {{ $value | humanizePercentage }} free. Add
            space, or lower HEADRACE_RUN_RETENTION_DAYS.

      - alert: HeadraceDefinitionsStale
        expr: headrace_definitions_age_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} has not heard from the catalog for
            {{ $value | humanizeDuration }}, so it may run old pipelines, streams or schedules, or
            none. Check its HEADRACE_CATALOG_URL and HEADRACE_SERVICE_KEY.

      - alert: HeadraceServerErrors
        expr: |
          increase(headrace_replies_total{status="5xx"}[5m])
            / ignoring (status) sum without (status) (increase(headrace_replies_total[5m])) > 0.05
          and ignoring (status) increase(headrace_replies_total{status="5xx"}[5m]) >= 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests. Find
            the lines of its log whose status is 500 or more, and follow their request_id.

      # `increase` misses an error from before a new process was first scraped.
      - alert: HeadraceUnexpectedError
        expr: |
          increase(headrace_unexpected_errors_total[15m]) > 0
          or (
            headrace_unexpected_errors_total > 0
            and on (job, instance) time() - headrace_start_time_seconds < 15 * 60
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} met a fault in Headrace itself. Find the lines of its log whose
            level is error, and report them.

      - alert: HeadraceResultMemoryFull
        expr: |
          headrace_result_memory_bytes{kind="busy"}
            / ignoring (kind) headrace_result_memory_bytes{kind="cap"} > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Runs and downloads hold {{ $value | humanizePercentage }} of the result memory at
            {{ $labels.instance }}, so new runs may be refused. Raise HEADRACE_RESULT_MEMORY_MB, or
            add a query runner.

      - alert: HeadraceOpenFilesHigh
        expr: |
          process_open_fds / process_max_fds > 0.8
          and on (job, instance) headrace_start_time_seconds
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} uses {{ $value | humanizePercentage }} of the files and sockets
            that it may open. Raise its limit (ulimit -n).

  - name: headrace-pipelines
    rules:
      - alert: HeadracePipelineStopped
        expr: |
          max by (job, pipeline) (headrace_pipeline_state{state="failed"})
          unless on (job, pipeline) headrace_pipeline_error{code=~"restored|connection_paused"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The pipeline {{ $labels.pipeline }} has stopped. `headrace status` gives the cause. It
            goes on by itself once that is fixed.

      - alert: HeadracePipelineHeld
        expr: |
          max by (job, pipeline) (
            headrace_pipeline_state{state="held"} or headrace_pipeline_error{code="restored"}
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The pipeline {{ $labels.pipeline }} delivers nothing since a backup was restored. Choose
            where it goes on, with `headrace resolve-restore`.

      # It lasts through changes of state, so it also finds a pipeline that never stays failed.
      - alert: HeadracePipelineNotRunning
        expr: |
          max by (job, pipeline) (headrace_pipeline_state{state=~"starting|retrying|failed"})
          unless on (job, pipeline)
            ALERTS{alertname=~"HeadracePipeline(Stopped|Held)", alertstate="firing"}
          unless on (job, pipeline) headrace_pipeline_error{code="connection_paused"}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            The pipeline {{ $labels.pipeline }} has been starting or retrying for 10 minutes.
            `headrace status` says what it is waiting for.

      # More than one batch, and more than it has got through in the last five minutes.
      - alert: HeadracePipelineBehind
        expr: |
          max by (job, pipeline) (headrace_pipeline_lag)
            > max by (job, pipeline) (headrace_pipeline_batch_max_messages)
            > max by (job, pipeline) (
                increase(headrace_pipeline_rows_written_total[5m])
                + increase(headrace_pipeline_rows_filtered_total[5m])
                + increase(headrace_pipeline_rows_skipped_total[5m])
              )
          and on (job, pipeline) headrace_pipeline_state{state=~"running|retrying"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The pipeline {{ $labels.pipeline }} is {{ $value | humanize }} messages behind. Check
            how fast its table takes writes, raise buffer.max_messages, or add an ingest writer.

      - alert: HeadracePipelineOutboxFilling
        expr: max by (job, pipeline) (headrace_pipeline_outbox_used_ratio) > 0.75
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The outbox of {{ $labels.pipeline }} is {{ $value | humanizePercentage }} full, and
            posts are refused at 100%. Get the pipeline running, or raise HEADRACE_MAX_OUTBOX_MB.

      - alert: HeadracePipelineDeadLetters
        expr: max by (job, pipeline) (headrace_pipeline_dead_letter_rows) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} rows of {{ $labels.pipeline }} are not in its table. Read its dead letters,
            fix the cause, and replay or delete them.

      - alert: HeadracePipelineDeadLettersFilling
        expr: max by (job, pipeline) (headrace_pipeline_dead_letters_used_ratio) > 0.75
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            The dead letters of {{ $labels.pipeline }} are at {{ $value | humanizePercentage }} of
            their cap, and it stops at 100%. Replay or delete them.

      - alert: HeadracePipelineRunIncomplete
        expr: |
          max by (job, pipeline) (headrace_pipeline_needs_attention{reason="run_incomplete"}) == 1
          unless on (job, pipeline) headrace_pipeline_state{state="paused"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The source of {{ $labels.pipeline }} gives incomplete results, so its table may lack
            rows. `last_run` in its status says why.

      # The count is stored, so compare it across replicas that come and go, and from zero if new.
      - alert: HeadracePipelineSkippedGap
        expr: |
          max by (job, pipeline) (headrace_pipeline_gaps_skipped_total) > 0
          unless
            max by (job, pipeline) (headrace_pipeline_gaps_skipped_total)
            <= max by (job, pipeline) (
                 max_over_time(headrace_pipeline_gaps_skipped_total[1d] offset 30m)
               )
        labels: {severity: warning}
        annotations:
          summary: >-
            The pipeline {{ $labels.pipeline }} passed over messages that it could no longer read.
            If nobody chose that, load the missing rows from their origin.

  - name: headrace-streams
    rules:
      - alert: HeadraceStreamFailing
        expr: max by (job, stream) (headrace_stream_failing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The stream {{ $labels.stream }} cannot read its topic, so its window and rollups miss
            messages. `headrace status` gives the cause.

      - alert: HeadracePinnedStreamAsleep
        expr: |
          max by (job, stream) (headrace_stream_pinned)
          unless on (job, stream) headrace_stream_failing
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            No replica reads the pinned stream {{ $labels.stream }}. Raise
            HEADRACE_STREAM_MAX_ACTIVE, unpin another stream, or add a replica.

      # The counts start again each time a stream wakes, so `rate` is taken before the sum.
      - alert: HeadraceStreamLosingMessages
        expr: |
          sum by (job, stream) (rate(headrace_stream_messages_total{fate=~"skipped|malformed"}[5m]))
            / sum by (job, stream) (rate(headrace_stream_messages_total{fate!="sampled_away"}[5m]))
            > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The stream {{ $labels.stream }} skips, or cannot decode,
            {{ $value | humanizePercentage }} of the messages that it should keep. Read `warnings`
            in its status. If it cannot keep up, give the stream window more CPU.

  - name: headrace-checks
    rules:
      - alert: HeadraceCheckMismatch
        expr: |
          max by (job, check) (headrace_check_verdict{trigger="schedule", verdict="mismatch"}) == 1
        labels: {severity: warning}
        annotations:
          summary: >-
            The last scheduled run of {{ $labels.check }} found differences. Open the check in the
            console, and fix or accept them.

      - alert: HeadraceCheckFailing
        expr: |
          max by (job, check) (
            headrace_check_scheduled_run_failed == 1
            or headrace_check_verdict{trigger="schedule", verdict="inconclusive"} == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The last scheduled run of {{ $labels.check }} failed or was inconclusive, so a
            difference could go unseen. `headrace status --runs` says why.

      - alert: HeadraceCheckOverdue
        expr: time() - max by (job, check) (headrace_check_next_run_timestamp_seconds) > 60 * 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            The run of {{ $labels.check }} that was due {{ $value | humanizeDuration }} ago has not
            ended. Look for a slow run, or raise HEADRACE_SCHEDULED_CHECKS_AT_ONCE.

      # A call that is given up no longer waits, and the webhook is still broken.
      - alert: HeadraceWebhookFailing
        expr: |
          max by (job, check) (
            headrace_check_webhook_calls_pending > 0 or headrace_check_webhook_failing == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            The webhook of {{ $labels.check }} is not accepting calls, so nobody hears its verdicts.
            `webhook_error` in the check's status says why. Fix it, and send a test call.
