# Each alert has an entry in docs/reference/alerts.md and cases in tests/deploy.
#
# Every worker exports the whole service's fold, so a fold metric is never summed over workers:
# its change is taken on each worker, and then the largest.
#
# Prometheus 2 includes a sample at the very start of a range, and Prometheus 3 does not. So every
# range is a second longer than a round time, and both see the same samples.
groups:
  - name: streamlearn-workers
    rules:
      - alert: StreamlearnDown
        expr: (sum(streamlearn_ready{job="streamlearn"}) or vector(0)) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready, so mail gets no verdicts.
          runbook: docs/reference/alerts.md#streamlearndown

      - alert: StreamlearnWorkerDown
        expr: (streamlearn_ready or up{job="streamlearn"}) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or is not ready."
          runbook: docs/reference/alerts.md#streamlearnworkerdown

      - alert: StreamlearnWorkerStuck
        expr: time() - streamlearn_last_loop_timestamp_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The loop of {{ $labels.instance }} has stopped turning."
          runbook: docs/reference/alerts.md#streamlearnworkerstuck

      # An idle service still writes a tick to the journal every ten seconds.
      - alert: StreamlearnJournalStalled
        expr: changes(streamlearn_journal_offset[5m1s]) < 1 and streamlearn_ready > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} reads nothing new from the journal, so it is not learning."
          runbook: docs/reference/alerts.md#streamlearnjournalstalled

      - alert: StreamlearnTransactionHanging
        expr: max by (job) (streamlearn_hanging_transactions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A Kafka transaction was never finished, and blocks the readers of its partitions.
          runbook: docs/reference/alerts.md#streamlearntransactionhanging

      - alert: StreamlearnLagging
        expr: sum by (job, topic) (streamlearn_lag_offsets{topic!="journal"}) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 10,000 records of {{ $labels.topic }} are unread."
          runbook: docs/reference/alerts.md#streamlearnlagging

      - alert: StreamlearnVerdictsSlow
        expr: >
          histogram_quantile(0.9,
            sum by (job, le) (rate(streamlearn_verdict_latency_seconds_bucket[5m1s]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one mail in ten waits over 30 s for its verdict.
          runbook: docs/reference/alerts.md#streamlearnverdictsslow

      # A worker that finds its state different reloads at once, so the digests alone would miss it.
      - alert: StreamlearnWorkersDisagree
        expr: >
          count by (job) (count_values by (job) ("digest", streamlearn_snapshot_digest > 0)) > 1
          or sum by (job) (increase(streamlearn_reloads_total[1h1s])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers came to different states from the same journal.
          runbook: docs/reference/alerts.md#streamlearnworkersdisagree

      - alert: StreamlearnModelSetAside
        expr: max by (job, model) (streamlearn_set_aside) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The added model {{ $labels.model }} is no longer called."
          runbook: docs/reference/alerts.md#streamlearnmodelsetaside

      - alert: StreamlearnEncoderSkipped
        expr: >
          sum by (job) (max by (job, reason) (increase(streamlearn_emails_unencoded_total[15m])))
          > 0.1 * sum by (job) (max by (job, verdict) (increase(streamlearn_emails_total[15m])))
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the mail is judged without the encoder.
          runbook: docs/reference/alerts.md#streamlearnencoderskipped

  - name: streamlearn-learning
    rules:
      - record: job:streamlearn_ham_lost:delta10m
        expr: max by (job) (delta(streamlearn_mistakes{kind="ham_lost"}[10m1s]))

      - record: job:streamlearn_ham_lost:delta6h
        expr: max by (job) (delta(streamlearn_mistakes{kind="ham_lost"}[6h1s]))

      # The share alone would always be high where people report only mistakes, and the count alone
      # would rise with the traffic. A service with no history counts as having lost nothing.
      # The second half is for a small site, whose users report a few mails an hour on a bad day.
      - alert: StreamlearnHamLossRising
        expr: >
          job:streamlearn_ham_lost:delta10m > 20
          and job:streamlearn_ham_lost:delta10m
            > 0.02 * max by (job) (delta(streamlearn_labelled_emails{label="ham"}[10m1s]))
          and job:streamlearn_ham_lost:delta10m
            > 3 * (avg_over_time(job:streamlearn_ham_lost:delta10m[1d1s] offset 10m)
                   or 0 * job:streamlearn_ham_lost:delta10m)
          or job:streamlearn_ham_lost:delta6h > 5.5
          and sum by (job) (max by (job, verdict) (rate(streamlearn_emails_total[10m1s]))) < 5
          and job:streamlearn_ham_lost:delta6h
            > 0.005 * (max by (job) (increase(streamlearn_emails_total{verdict="ham"}[6h1s])) > 0)
          and job:streamlearn_ham_lost:delta6h
            > 3 * (avg_over_time(job:streamlearn_ham_lost:delta6h[7d1s] offset 6h)
                   or 0 * job:streamlearn_ham_lost:delta6h)
        labels: {severity: critical}
        annotations:
          summary: Far more blocked mail than usual is being labelled as ham.
          runbook: docs/reference/alerts.md#streamlearnhamlossrising

      # A regret can fall, so the workers are merged before its change is taken.
      - record: job:streamlearn_regret_against:max
        expr: max by (job, sample, comparator, advice) (streamlearn_regret_against)

      # Where people report only mistakes, every comparator beats the filter. So labelled mail
      # counts only while nearly all mail is labelled. Mail that was drawn by lot always counts.
      - record: job:streamlearn_regret_against:trusted_delta
        expr: >
          delta(job:streamlearn_regret_against:max{sample="drawn"}[1d1s])
          or delta(job:streamlearn_regret_against:max{sample="labelled"}[1h1s])
          and on (job) (
            sum by (job) (max by (job, label) (delta(streamlearn_labelled_emails[1h1s])))
            > 0.9 * sum by (job) (max by (job, verdict) (increase(streamlearn_emails_total[1h1s]))))

      # The leader is no label of the alert, since a change of leader would restart the wait.
      - alert: StreamlearnRegretRising
        expr: >
          max by (job, sample) (job:streamlearn_regret_against:trusted_delta) > 35
          > 0.5 * max by (job, sample) (delta(streamlearn_cost{sample="drawn"}[1d1s])
                                        or delta(streamlearn_cost{sample="labelled"}[1h1s]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ with printf "topk(1, job:streamlearn_regret_against:trusted_delta{job=%q,sample=%q})"
            $labels.job $labels.sample | query | first }}"{{ label "comparator" . }}" would have cost
            under half as much on recent {{ label "sample" . }} mail: {{ label "advice" . }}.{{ end }}
          runbook: docs/reference/alerts.md#streamlearnregretrising

      - record: job:streamlearn_drifts:rate5m
        expr: max by (job) (rate(streamlearn_drifts_total[5m1s]))

      # Real mail comes in bursts and shifts all day, so only a change of pace is news.
      - alert: StreamlearnDrift
        expr: >
          avg_over_time(job:streamlearn_drifts:rate5m[30m1s])
          > 3 * avg_over_time(job:streamlearn_drifts:rate5m[1d1s])
        labels: {severity: info}
        annotations:
          summary: The scores have shifted more often than they usually do.
          runbook: docs/reference/alerts.md#streamlearndrift

      - record: job:streamlearn_labels:sum
        expr: sum by (job) (max by (job, outcome) (streamlearn_labels_total))

      # Whether an hour had labels, and not how many: one person can move a whole folder at once.
      - record: job:streamlearn_labels:any1h
        expr: clamp_max(changes(job:streamlearn_labels:sum[1h1s]), 1)

      - record: job:streamlearn_emails:sum
        expr: sum by (job) (max by (job, verdict) (streamlearn_emails_total))

      - record: job:streamlearn_ham:increase6h
        expr: max by (job) (increase(streamlearn_emails_total{verdict="ham"}[6h1s]))

      # People label nothing at night, at weekends or on holidays, while spam goes on. So six hours
      # without a label count only where labels were due. In order: the same hours of last week had
      # them, with at most twice the ham; they came all day and night; five days have passed, which
      # is longer than Easter. Once it fires, only a label ends it.
      - alert: StreamlearnNoLabels
        expr: >
          changes(job:streamlearn_labels:sum[6h1s]) < 1
          and on (job) (
            avg_over_time(job:streamlearn_labels:any1h[6h1s] offset 7d) > 0.8
            and job:streamlearn_labels:any1h offset 7d6h
            and job:streamlearn_ham:increase6h > 0.5 * job:streamlearn_ham:increase6h offset 7d
            or min_over_time(job:streamlearn_labels:any1h[1d1s] offset 7h) > 0
            and job:streamlearn_labels:any1h offset 31h
            and increase(job:streamlearn_emails:sum[6h1s]) > 100
            or job:streamlearn_labels:sum == job:streamlearn_labels:sum offset 5d
            and (job:streamlearn_emails:sum - job:streamlearn_emails:sum offset 5d) > 100
            and (job:streamlearn_labels:sum < 1
                 or (job:streamlearn_emails:sum - job:streamlearn_emails:sum offset 5d)
                    * job:streamlearn_labels:sum / job:streamlearn_emails:sum > 10)
            or max_over_time(ALERTS{alertname="StreamlearnNoLabels", alertstate="firing"}[1h1s]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Mail is arriving, but labels have stopped.
          runbook: docs/reference/alerts.md#streamlearnnolabels

      - alert: StreamlearnLabelsNotMatching
        expr: >
          sum by (job) (max by (job, outcome) (
            increase(streamlearn_labels_total{outcome=~"unmatched|ambiguous|invalid"}[1h1s])))
          > 10 + 0.2 * sum by (job) (max by (job, outcome) (increase(streamlearn_labels_total[1h1s])))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the labels reach no mail, and teach nothing.
          runbook: docs/reference/alerts.md#streamlearnlabelsnotmatching

      # Each also fires when a new service has such records in its very first sample.
      - alert: StreamlearnRecordsNotUnderstood
        expr: >
          max by (job) (streamlearn_emails_not_understood_total)
          > (max by (job) (max_over_time(streamlearn_emails_not_understood_total[15d1s:5m] offset 1h))
             or 0 * max by (job) (streamlearn_emails_not_understood_total))
        labels: {severity: warning}
        annotations:
          summary: Records in which no message was found are passing as unsure.
          runbook: docs/reference/alerts.md#streamlearnrecordsnotunderstood

      - alert: StreamlearnRecordsNotRouted
        expr: >
          max by (job) (streamlearn_emails_not_routed_total)
          > (max by (job) (max_over_time(streamlearn_emails_not_routed_total[15d1s:5m] offset 1h))
             or 0 * max by (job) (streamlearn_emails_not_routed_total))
        labels: {severity: critical}
        annotations:
          summary: Records were too large for their route, and have not been passed on.
          runbook: docs/reference/alerts.md#streamlearnrecordsnotrouted

      - alert: StreamlearnUntrained
        expr: >
          max by (job) (streamlearn_trained) < 1
          and sum by (job) (max by (job, label) (streamlearn_labelled_emails)) > 100
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The filter has not learned both spam and ham, so every verdict is unsure.
          runbook: docs/reference/alerts.md#streamlearnuntrained

  - name: streamlearn-storage
    rules:
      - alert: StreamlearnStoreNearCap
        expr: max by (job) (streamlearn_store_bytes / streamlearn_store_cap_bytes) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store of mail that waits for labels is over 90% full.
          runbook: docs/reference/alerts.md#streamlearnstorenearcap

      - alert: StreamlearnUserStandsOut
        expr: max by (job) (streamlearn_users_standing_out) > 0
        labels: {severity: warning}
        annotations:
          summary: A user's labels keep contradicting the model. `streamlearn status` names them.
          runbook: docs/reference/alerts.md#streamlearnuserstandsout

      - alert: StreamlearnSnapshotStale
        expr: >
          time() - max by (job) (streamlearn_last_snapshot_timestamp_seconds)
          > 3 * max by (job) (streamlearn_snapshot_interval_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No snapshot has been published for three intervals.
          runbook: docs/reference/alerts.md#streamlearnsnapshotstale

      - alert: StreamlearnJournalDamaged
        expr: streamlearn_journal_damaged == 1
        labels: {severity: critical}
        annotations:
          summary: A server's journal.sqlite is damaged, so no backup of it can be made.
          runbook: docs/reference/alerts.md#streamlearnjournaldamaged

      - alert: StreamlearnClockOff
        expr: >
          min by (job) (abs(streamlearn_journal_timestamp_seconds - time()) and streamlearn_ready == 1)
          > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The clock that stamps the journal is more than 5 minutes from Prometheus's.
          runbook: docs/reference/alerts.md#streamlearnclockoff

      # A gap follows a long stop, when there were no samples for increase() to start from.
      - alert: StreamlearnRecordsLost
        expr: >
          max by (job, topic) (streamlearn_gap_offsets_total)
          > (max by (job, topic) (max_over_time(streamlearn_gap_offsets_total[15d1s:5m] offset 1h))
             or 0 * max by (job, topic) (streamlearn_gap_offsets_total))
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records of {{ $labels.topic }} before they were read."
          runbook: docs/reference/alerts.md#streamlearnrecordslost
