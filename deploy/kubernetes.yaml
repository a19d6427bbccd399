# Two gateways on your Redis. Set the image, the shop's URL and trusted_proxies, make the Secret
# `ropeline` with the keys `secret` and `redis-url`, and point your Ingress at the Service.
# docs/packages.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ropeline
data:
  config.toml: |
    listen = "0.0.0.0:8080"
    secret = { file = "/etc/ropeline-secret/secret" }
    # Your ingress controller's addresses. Without them, every visitor seems to come from it.
    # trusted_proxies = ["10.244.0.0/16"]

    [upstream]
    # Your shop's Service.
    url = "http://shop:3000"

    [store]
    # The node's copy of the rooms made by API is kept beside this.
    file = "/var/lib/ropeline/ropeline.data"

    [admin]
    # For `kubectl exec` and `kubectl port-forward`. To scrape /metrics, use "0.0.0.0:8081".
    listen = "127.0.0.1:8081"

    [limits]
    # A stopping pod still serves for this long, while the ingress learns that it is going.
    shutdown_notice = "10s"
    shutdown_timeout = "25s"

    # With this table, even empty, a starting pod is not ready until it knows the rooms made by API.
    [defaults]

    [rooms.shop]
    admit = 100
    every = "10s"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ropeline
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: ropeline }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ropeline }
    spec:
      # Above limits.shutdown_notice plus limits.shutdown_timeout.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: ropeline }
      containers:
        - name: ropeline
          # Build deploy/Dockerfile, push it to your registry, and name it here.
          image: ropeline:0.2.0
          args: [serve, --config, /etc/ropeline/config.toml, --watch]
          env:
            - name: ROPELINE_REDIS_URL
              valueFrom:
                secretKeyRef: { name: ropeline, key: redis-url }
          ports:
            - { name: http, containerPort: 8080 }
          # `health` is 503 while a pod drains, and while a new one waits for Redis. A restart helps
          # neither, so only readiness asks it. The other two ask whether the port is open.
          startupProbe:
            tcpSocket: { port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /_ropeline/health, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            tcpSocket: { port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # No limits: a throttled or killed gate closes the shop. docs/performance.md helps to size it.
          resources:
            requests: { cpu: 500m, memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Whole directories: Kubernetes never updates a file that is mounted with subPath.
          volumeMounts:
            - { name: config, mountPath: /etc/ropeline, readOnly: true }
            - { name: secret, mountPath: /etc/ropeline-secret, readOnly: true }
            - { name: data, mountPath: /var/lib/ropeline }
      volumes:
        - name: config
          configMap: { name: ropeline }
        - name: secret
          secret: { secretName: ropeline, defaultMode: 0440 }
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: ropeline
spec:
  selector: { app.kubernetes.io/name: ropeline }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ropeline
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: ropeline }
