apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
images:
  # Name the image that you built and pushed here.
  - name: variate
    newName: registry.example.com/variate
    newTag: 0.1.0
