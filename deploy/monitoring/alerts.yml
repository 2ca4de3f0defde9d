# Prometheus rules. They expect the relays of one database to share a job, and no others to be in it.
groups:
  - name: outbox-relay
    rules:
      - alert: OutboxNoLeader
        # The second part notices that every relay is gone, for a day.
        expr: >
          max by (job) (outbox_leader) == 0
          or (0 * max by (job) (max_over_time(outbox_leader[1d])) unless max by (job) (outbox_leader))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No relay of {{ $labels.job }} is publishing. Events wait in the database."
      - alert: OutboxDatabaseUnreachable
        expr: outbox_database_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Relay {{ $labels.instance }} cannot reach PostgreSQL. Its log says why."
      - alert: OutboxBrokerUnreachable
        expr: outbox_broker_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Relay {{ $labels.instance }} cannot reach RabbitMQ. Its log says why."
      - alert: OutboxBrokerBlocked
        expr: max by (job) (outbox_broker_blocked) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "RabbitMQ is in a memory or disk alarm, and takes no events from {{ $labels.job }}."
      - alert: OutboxFiguresMissing
        # Without them, the rules below say nothing.
        expr: max by (job) (outbox_database_up) == 1 unless max by (job) (outbox_review_events)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The relays of {{ $labels.job }} cannot read outbox.status(). Their logs say why."
      - alert: OutboxLagging
        expr: max by (job) (outbox_backlog_age_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An event of {{ $labels.job }} has been due for {{ $value | humanizeDuration }}."
      - alert: OutboxEventsInReview
        expr: max by (job) (outbox_review_events) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events of {{ $labels.job }} need a decision. Run 'outbox-relay review groups'."
      - alert: OutboxCheckCritical
        expr: max by (job, check) (outbox_health_level{check!="relay"}) == 3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The check {{ $labels.check }} of {{ $labels.job }} is critical. Run 'outbox-relay doctor'."
      - alert: OutboxCheckWarning
        expr: max by (job, check) (outbox_health_level{check!~"lag|review"}) == 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} of {{ $labels.job }} warns. Run 'outbox-relay doctor'."
