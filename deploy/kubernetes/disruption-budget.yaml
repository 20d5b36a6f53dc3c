apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: variate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: variate
