apiVersion: v1
kind: Service
metadata:
  name: variate
spec:
  selector:
    app.kubernetes.io/name: variate
  ports:
    - name: http
      port: 80
      targetPort: http
