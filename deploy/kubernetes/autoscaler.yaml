apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: variate
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: variate
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          # Small requests alone fill one core of the two, and that must be enough to scale.
          averageUtilization: 40
