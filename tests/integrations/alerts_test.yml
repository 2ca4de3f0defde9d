rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - name: a healthy pair, with a failover, raises nothing
    interval: 1m
    input_series:
      - {series: 'outbox_leader{job="shop",instance="a"}', values: 1x10 0x10}
      - {series: 'outbox_leader{job="shop",instance="b"}', values: 0x11 1x9}
      - {series: 'outbox_database_up{job="shop",instance="a"}', values: 1x10 0 1x9}
      - {series: 'outbox_broker_up{job="shop",instance="a"}', values: 1x10 0 1x9}
      - {series: 'outbox_broker_blocked{job="shop",instance="a"}', values: 0x21}
      - {series: 'outbox_backlog_age_seconds{job="shop",instance="a"}', values: 0x10 90 0x9}
      - {series: 'outbox_review_events{job="shop",instance="a"}', values: 0x21}
      - {series: 'outbox_health_level{job="shop",instance="a",check="pooler"}', values: 1x21}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 20m, exp_samples: []}

  - name: no leader, whether the relays stand by or are gone
    interval: 1m
    input_series:
      - {series: 'outbox_leader{job="idle",instance="a"}', values: 0x20}
      - {series: 'outbox_leader{job="gone",instance="b"}', values: 1x5 stale}
    alert_rule_test:
      - alertname: OutboxNoLeader
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: idle, severity: critical}
            exp_annotations: {summary: No relay of idle is publishing. Events wait in the database.}
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: No relay of gone is publishing. Events wait in the database.}

  - name: the database answers, but not in time for the figures
    interval: 1m
    input_series:
      - {series: 'outbox_database_up{job="shop",instance="a"}', values: 1x20}
    alert_rule_test:
      - alertname: OutboxFiguresMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations: {summary: The relays of shop cannot read outbox.status(). Their logs say why.}

  - name: everything is wrong, and what two relays both see is raised once
    interval: 1m
    input_series:
      - {series: 'outbox_database_up{job="shop",instance="a"}', values: 0x20}
      - {series: 'outbox_broker_up{job="shop",instance="a"}', values: 0x20}
      - {series: 'outbox_broker_blocked{job="shop",instance="b"}', values: 1x20}
      - {series: 'outbox_backlog_age_seconds{job="shop",instance="b"}', values: 0+60x20}
      - {series: 'outbox_review_events{job="shop",instance="a"}', values: 3x20}
      - {series: 'outbox_review_events{job="shop",instance="b"}', values: 3x20}
      - {series: 'outbox_health_level{job="shop",instance="b",check="review"}', values: 2x20}
      - {series: 'outbox_health_level{job="shop",instance="b",check="paused"}', values: 2x20}
      - {series: 'outbox_health_level{job="shop",instance="b",check="blocked_keys"}', values: 3x20}
    alert_rule_test:
      - alertname: OutboxDatabaseUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: Relay a cannot reach PostgreSQL. Its log says why.}
      - alertname: OutboxBrokerUnreachable
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: shop, instance: a, severity: warning}
            exp_annotations: {summary: Relay a cannot reach RabbitMQ. Its log says why.}
      - alertname: OutboxBrokerBlocked
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: shop, severity: critical}
            exp_annotations: {summary: "RabbitMQ is in a memory or disk alarm, and takes no events from shop."}
      - alertname: OutboxLagging
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations: {summary: An event of shop has been due for 7m 0s.}
      - alertname: OutboxEventsInReview
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: shop, severity: warning}
            exp_annotations: {summary: 3 events of shop need a decision. Run 'outbox-relay review groups'.}
      - alertname: OutboxCheckCritical
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: shop, check: blocked_keys, severity: critical}
            exp_annotations: {summary: The check blocked_keys of shop is critical. Run 'outbox-relay doctor'.}
      - alertname: OutboxCheckWarning
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: shop, check: paused, severity: warning}
            exp_annotations: {summary: The check paused of shop warns. Run 'outbox-relay doctor'.}
