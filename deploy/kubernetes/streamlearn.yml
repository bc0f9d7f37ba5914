# The workers alone: Kafka, Prometheus and Grafana are the cluster's own.
# Set `image` and STREAMLEARN_BOOTSTRAP_SERVERS, then: kubectl apply -f deploy/kubernetes
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamlearn
spec:
  serviceName: streamlearn
  replicas: 2
  podManagementPolicy: Parallel
  # A volume left behind would keep mail text past its window, and Kafka can rebuild it.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
    whenScaled: Delete
  selector:
    matchLabels:
      app.kubernetes.io/name: streamlearn
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamlearn
    spec:
      # Else a Service named streamlearn-metrics would set STREAMLEARN_METRICS_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # one worker publishes a last snapshot
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: streamlearn
      containers:
        - name: worker
          image: streamlearn:0.3.0
          # A bare name would be looked up in a public registry, where it is not this project's.
          # Remove this line when `image` names your own.
          imagePullPolicy: Never
          args: [run]
          env:
            - name: STREAMLEARN_BOOTSTRAP_SERVERS
              value: kafka:9092
          envFrom:
            - secretRef:
                name: streamlearn # STREAMLEARN_SASL_PASSWORD and the like
                optional: true
          ports:
            - name: metrics
              containerPort: 9464
          # /healthz succeeds all through the first start's compiling, which /readyz waits for.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 25Gi # a restore may hold the 10 GB store twice
---
# Its name resolves to every worker, also to one that is not ready, so Prometheus finds them all.
apiVersion: v1
kind: Service
metadata:
  name: streamlearn
  labels:
    app.kubernetes.io/name: streamlearn
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: streamlearn
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamlearn
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: streamlearn
