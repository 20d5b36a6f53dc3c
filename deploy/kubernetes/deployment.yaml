apiVersion: apps/v1
kind: Deployment
metadata:
  name: variate
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: variate
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: variate
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      automountServiceAccountToken: false
      # Kubernetes would set VARIATE_PORT to the URL of the Service.
      enableServiceLinks: false
      # Longer than VARIATE_DRAIN_SECONDS and VARIATE_GRACE_SECONDS together.
      terminationGracePeriodSeconds: 75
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
              app.kubernetes.io/name: variate
      containers:
        - name: variate
          image: variate
          ports:
            - name: http
              containerPort: 8000
          env:
            # Time for the cluster to stop sending requests here.
            - name: VARIATE_DRAIN_SECONDS
              value: "5"
            # Time for a request to reach its deadline.
            - name: VARIATE_GRACE_SECONDS
              value: "65"
            - name: VARIATE_API_KEYS
              valueFrom:
                secretKeyRef:
                  name: variate
                  key: api-keys
                  optional: true
          # The server sizes its threads and its memory budget from the limits.
          resources:
            requests:
              cpu: "2"
              memory: 2Gi
            limits:
              cpu: "2"
              memory: 2Gi
          startupProbe:
            httpGet:
              path: /health/live
              port: http
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet:
              path: /health/live
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /health/ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # Where several workers pool their metrics.
        - name: tmp
          emptyDir:
            medium: Memory
            sizeLimit: 64Mi
