# One relay leads and the other stands by. Run `outbox-relay migrate` first, name your image below, and:
#
#   kubectl create secret generic outbox-relay \
#       --from-literal=OUTBOX_DATABASE_URL=postgresql://... --from-literal=OUTBOX_BROKER_URL=amqps://...
#   kubectl apply -f deploy/container/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: outbox-relay
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: outbox-relay
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outbox-relay
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9788"
    spec:
      automountServiceAccountToken: false
      # A Service named outbox-something would add OUTBOX_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: outbox-relay
      containers:
        - name: relay
          image: outbox-relay:0.2.0
          args: [run]
          envFrom:
            - secretRef:
                name: outbox-relay
          env:
            - name: OUTBOX_HTTP_LISTEN
              value: ":9788"  # in an IPv6 cluster, "[::]:9788"
          ports:
            - name: http
              containerPort: 9788
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: outbox-relay
spec:
  maxUnavailable: 1
  # During an outage of a server neither is ready, and that must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: outbox-relay
